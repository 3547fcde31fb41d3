//! The `srccode` field: a thread's line of source, whenever the thread reaches another.

use ptframe_session::Location;
use ptframe_text::{append, escape};
use rustc_hash::FxHashMap;
use std::fs;
use std::sync::Arc;

/// The largest source file that is read. Its path comes from the traced binary, so it could name
/// any file.
const MAX_FILE_BYTES: u64 = 64 << 20;

/// Prints lines of source, and keeps the files that it has read.
#[derive(Default)]
pub struct SourceCode {
    /// The lines of each file, by its path.
    files: FxHashMap<Arc<str>, Vec<Box<[u8]>>>,
    /// The file and line that were last shown, by tid.
    shown: FxHashMap<i32, (Arc<str>, u32)>,
}

impl SourceCode {
    /// Appends the line of source at a location, unless it is the last that the thread has shown.
    pub fn print(&mut self, text: &mut Vec<u8>, tid: i32, location: &Location) {
        let Some((_, image)) = location.image else {
            return;
        };
        let Some(source) = image.source_line(location.offset) else {
            return;
        };
        if let Some((file, line)) = self.shown.get(&tid)
            && *file == source.file
            && *line == source.line
        {
            return;
        }
        let entry = self.files.entry(source.file.clone());
        let lines = entry.or_insert_with_key(|path| read_lines(path));
        if let Some(index) = source.line.checked_sub(1)
            && let Some(line) = lines.get(index as usize)
        {
            append!(text, "|{:<8} ", source.line);
            escape(text, line);
            text.push(b'\n');
            self.shown.insert(tid, (source.file, source.line));
        }
    }
}

/// Reads a source file. One that cannot be read counts as empty.
fn read_lines(path: &str) -> Vec<Box<[u8]>> {
    let is_source = fs::metadata(path)
        .is_ok_and(|file| file.is_file() && (1..=MAX_FILE_BYTES).contains(&file.len()));
    let bytes = if is_source {
        fs::read(path).unwrap_or_default()
    } else {
        Vec::new()
    };
    bytes
        .split(|&byte| byte == b'\n')
        .map(|line| line.strip_suffix(b"\r").unwrap_or(line).into())
        .collect()
}
