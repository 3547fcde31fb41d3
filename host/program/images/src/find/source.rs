//! Finds the source files that DWARF names.

use std::path::{Path, PathBuf};

use super::finder::Finder;
use crate::build_id::BuildId;
use crate::file::{LoadedFile, open_first};
use crate::missing::Reason;
use crate::paths::join_under;

/// The largest source file that is read. Its path comes from the traced binary, so it could name
/// any file.
const MAX_SOURCE_BYTES: usize = 64 << 20;

/// A source file that was found.
pub struct SourceFile {
    /// Where it is on this machine. A file that is embedded in this program has no path.
    pub path: Option<PathBuf>,
    /// Its content.
    pub bytes: Vec<u8>,
}

impl SourceFile {
    /// Its text, line by line. As for a compiler, a line may end in LF, CRLF or CR.
    pub fn lines(&self) -> Vec<String> {
        let text = ptframe_text::decode(&self.bytes).replace("\r\n", "\n");
        let lines = text.split_terminator(['\n', '\r']);
        lines.map(String::from).collect()
    }
}

impl Finder {
    /// The file that the DWARF of the binary with `build_id` calls `name`.
    pub(crate) fn find_source(&self, name: &str, build_id: Option<BuildId>) -> Option<SourceFile> {
        if let Some(bytes) = self.options.memory_file(name) {
            return Some(SourceFile {
                path: None,
                bytes: bytes.into(),
            });
        }
        let open = |path: &Path| {
            let file = LoadedFile::new(Some(path), self.opener.map(path)?);
            if file.bytes.is_empty() || file.bytes.len() > MAX_SOURCE_BYTES {
                return Err(Reason::NotFound);
            }
            Ok(file)
        };
        let mut tried = Vec::new();
        let file = open_first(self.source_paths(name), &mut tried, open)
            .or_else(|| self.ask_debuginfod_for_source(build_id?, name, &mut tried, open))?;
        Some(SourceFile {
            bytes: file.bytes.to_vec(),
            path: file.path,
        })
    }

    /// The places for a source file. The last is the name itself even with a `symfs`, because that
    /// stands for the traced machine, and sources are on the one that built the program.
    fn source_paths(&self, name: &str) -> Vec<PathBuf> {
        let mut paths = Vec::new();
        for (old, new) in &self.options.source_map {
            // The names have lost their `./`.
            let old = old.strip_prefix(".").unwrap_or(old);
            if let Ok(rest) = Path::new(name).strip_prefix(old)
                && !rest.has_root()
            {
                paths.push(new.join(rest));
            }
        }
        paths.extend(self.options.source_copies.get(name).cloned());
        let folders = self.options.extra_folders.iter();
        paths.extend(folders.map(|folder| join_under(folder, name)));
        paths.push(self.rooted(name));
        if self.options.sources_in_place {
            paths.push(name.into());
        }
        paths
    }
}
