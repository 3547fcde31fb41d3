//! The trace buffers of a snapshot.

use std::io::Read;
use std::path::PathBuf;

use memmap2::Mmap;

use crate::error::Error;
use crate::folder::{self, Folder};
use crate::ini::{self, Ini};

/// The contents of one trace buffer, to which several sources may have written.
#[derive(Debug)]
pub struct TraceBuffer {
    /// The name by which the snapshot and the user refer to it, such as `ETB_0`.
    pub name: String,
    /// How the trace is framed, such as `coresight`, in lower case.
    pub(crate) format: String,
    contents: Contents,
}

#[derive(Debug)]
enum Contents {
    /// The buffer is one file.
    Mapped(Mmap),
    /// The buffer is several files, which have been read one after the other.
    Joined(Vec<u8>),
}

impl TraceBuffer {
    /// Returns the trace as it was captured.
    pub fn bytes(&self) -> &[u8] {
        match &self.contents {
            Contents::Mapped(bytes) => bytes,
            Contents::Joined(bytes) => bytes,
        }
    }
}

/// Returns the names of the sections in the trace metadata that describe buffers.
pub fn sections(metadata: &Ini) -> impl Iterator<Item = &str> {
    ini::list(metadata.get("trace_buffers", "buffers").unwrap_or_default())
}

/// Returns the names of the files of every buffer.
pub fn file_names(metadata: &Ini) -> impl Iterator<Item = &str> {
    sections(metadata)
        .filter_map(|section| metadata.get(section, "file"))
        .flat_map(ini::list)
}

/// Reads the buffer named `wanted`, or else all of them.
///
/// A buffer that cannot be read only adds a note, unless no other can be read either.
pub fn read_all(
    folder: &Folder,
    metadata: &Ini,
    wanted: Option<&str>,
    notes: &mut Vec<String>,
) -> Result<Vec<TraceBuffer>, Error> {
    let mut buffers = Vec::new();
    let mut failures = Vec::new();
    for section in sections(metadata) {
        let name = buffer_name(metadata, section);
        if wanted.is_some_and(|wanted| !name.eq_ignore_ascii_case(wanted.trim())) {
            continue;
        }
        let format = metadata.get(section, "format").unwrap_or("coresight");
        let files = ini::list(metadata.require(section, "file")?);
        let paths: Vec<PathBuf> = files.map(|file| folder.resolve(file)).collect();
        match read(&paths) {
            Ok(contents) => buffers.push(TraceBuffer {
                name,
                format: format.to_ascii_lowercase(),
                contents,
            }),
            Err(failure) => failures.push((name, failure)),
        }
    }
    if buffers.is_empty() {
        return Err(match failures.into_iter().next() {
            Some((_, failure)) => failure,
            None => not_listed(metadata, wanted),
        });
    }
    for (name, failure) in failures {
        notes.push(format!("skipped the buffer {name}: {failure}"));
    }
    Ok(buffers)
}

fn buffer_name(metadata: &Ini, section: &str) -> String {
    metadata.get(section, "name").unwrap_or(section).to_owned()
}

/// Makes the error for metadata that lists no buffers, or not the wanted one.
fn not_listed(metadata: &Ini, wanted: Option<&str>) -> Error {
    let available: Vec<_> = sections(metadata)
        .map(|section| buffer_name(metadata, section))
        .collect();
    match wanted {
        Some(name) if !available.is_empty() => Error::NoSuchBuffer {
            name: name.to_owned(),
            available,
        },
        _ => metadata.missing("trace_buffers", "buffers"),
    }
}

fn read(paths: &[PathBuf]) -> Result<Contents, Error> {
    if let [path] = paths {
        let file = folder::open(path).map_err(Error::reading(path))?;
        // SAFETY: the mapping is read-only. Like every tool that maps its input, we rely on the
        // file not shrinking.
        let map = unsafe { Mmap::map(&file) }.map_err(Error::reading(path))?;
        return Ok(Contents::Mapped(map));
    }
    let mut bytes = Vec::new();
    for path in paths {
        let mut file = folder::open(path).map_err(Error::reading(path))?;
        file.read_to_end(&mut bytes).map_err(Error::reading(path))?;
    }
    Ok(Contents::Joined(bytes))
}
