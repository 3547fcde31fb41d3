//! Trace without perf's records: a raw file, or the buffers of an Arm snapshot.

use memmap2::Mmap;
use ptframe_engine::RawTrace;
use ptframe_snapshot::Snapshot;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

pub struct SnapshotTrace(pub Snapshot);

impl RawTrace for SnapshotTrace {
    fn buffers(&self) -> Vec<&[u8]> {
        self.0.buffers.iter().map(|buffer| buffer.bytes()).collect()
    }

    fn properties(&self) -> &[(String, String)] {
        &self.0.properties
    }
}

pub struct RawFile(Mmap);

impl RawFile {
    /// `-` is standard input.
    pub fn open(path: &Path) -> io::Result<RawFile> {
        let file = if path == Path::new("-") {
            copy_to_temporary_file(io::stdin())?
        } else {
            let file = File::open(path)?;
            if file.metadata()?.is_file() {
                file
            } else {
                copy_to_temporary_file(file)?
            }
        };
        // SAFETY: the map is read-only. As with every mapped input, the user must not change the
        // file meanwhile.
        unsafe { Mmap::map(&file) }.map(RawFile)
    }
}

/// A stream cannot be mapped.
fn copy_to_temporary_file(mut stream: impl Read) -> io::Result<File> {
    let mut file = tempfile::tempfile()?;
    io::copy(&mut stream, &mut file)?;
    Ok(file)
}

impl RawTrace for RawFile {
    fn buffers(&self) -> Vec<&[u8]> {
        vec![&self.0]
    }
}
