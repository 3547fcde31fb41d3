//! The `srccode` field: a thread's source line, whenever it reaches another.

use crate::append;
use ptframe_session::Location;
use ptframe_text::escape;
use rustc_hash::FxHashMap;
use std::fs;

/// No source file is larger, and the path comes from the traced binary.
const MAX_FILE_BYTES: u64 = 64 << 20;

#[derive(Default)]
pub struct SourceCode {
    files: FxHashMap<String, Vec<Box<[u8]>>>,
    /// The file and line last shown, by tid.
    shown: FxHashMap<i32, (String, u32)>,
}

impl SourceCode {
    pub fn print(&mut self, text: &mut Vec<u8>, tid: i32, location: &Location) {
        let Some(place) = location
            .image
            .and_then(|(_, image)| image.source_line(location.offset))
        else {
            return;
        };
        let place = (place.file, place.line);
        if self.shown.get(&tid) == Some(&place) {
            return;
        }
        let lines = self
            .files
            .entry(place.0.clone())
            .or_insert_with_key(|path| read_lines(path));
        if let Some(line) = place
            .1
            .checked_sub(1)
            .and_then(|index| lines.get(index as usize))
        {
            append!(text, "|{:<8} ", place.1);
            escape(text, line);
            text.push(b'\n');
            self.shown.insert(tid, place);
        }
    }
}

fn read_lines(path: &str) -> Vec<Box<[u8]>> {
    let is_source = fs::metadata(path)
        .is_ok_and(|file| file.is_file() && (1..=MAX_FILE_BYTES).contains(&file.len()));
    let bytes = is_source
        .then(|| fs::read(path).ok())
        .flatten()
        .unwrap_or_default();
    bytes
        .split(|&byte| byte == b'\n')
        .map(|line| line.strip_suffix(b"\r").unwrap_or(line).into())
        .collect()
}
