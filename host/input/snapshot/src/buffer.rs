//! Trace buffers.

use std::io::Read;
use std::path::PathBuf;

use memmap2::Mmap;

use crate::Error;
use crate::folder::{self, Folder};
use crate::ini::{self, Ini};

#[derive(Debug)]
pub struct TraceBuffer {
    pub name: String,
    pub(crate) format: String,
    contents: Contents,
}

#[derive(Debug)]
enum Contents {
    Mapped(Mmap),
    Joined(Vec<u8>),
}

impl TraceBuffer {
    pub fn bytes(&self) -> &[u8] {
        match &self.contents {
            Contents::Mapped(bytes) => bytes,
            Contents::Joined(bytes) => bytes,
        }
    }
}

/// The names of the sections that describe buffers.
pub fn sections(trace: &Ini) -> impl Iterator<Item = &str> {
    ini::list(trace.get("trace_buffers", "buffers").unwrap_or_default())
}

/// Reads the buffer named `wanted`, or all. A buffer that cannot be read is only an error if no other can.
pub fn read_all(
    folder: &Folder,
    trace: &Ini,
    wanted: Option<&str>,
    notes: &mut Vec<String>,
) -> Result<Vec<TraceBuffer>, Error> {
    let name = |section| trace.get(section, "name").unwrap_or(section).to_owned();
    let is_wanted = |section: &_| {
        wanted.is_none_or(|wanted| name(*section).eq_ignore_ascii_case(wanted.trim()))
    };
    let (mut buffers, mut failures) = (Vec::new(), Vec::new());
    for section in sections(trace).filter(is_wanted) {
        let format = trace
            .get(section, "format")
            .unwrap_or("coresight")
            .to_ascii_lowercase();
        let paths: Vec<PathBuf> = ini::list(trace.require(section, "file")?)
            .map(|file| folder.path(file))
            .collect();
        match read(&paths) {
            Ok(contents) => buffers.push(TraceBuffer {
                name: name(section),
                format,
                contents,
            }),
            Err(failure) => failures.push((name(section), failure)),
        }
    }
    if buffers.is_empty() {
        return Err(match (failures.into_iter().next(), wanted) {
            (Some((_, failure)), _) => failure,
            (None, Some(wanted)) if sections(trace).next().is_some() => Error::NoSuchBuffer {
                name: wanted.to_owned(),
                available: sections(trace).map(name).collect(),
            },
            _ => trace.missing("trace_buffers", "buffers"),
        });
    }
    notes.extend(
        failures
            .iter()
            .map(|(name, failure)| format!("skipped the buffer {name}: {failure}")),
    );
    Ok(buffers)
}

fn read(paths: &[PathBuf]) -> Result<Contents, Error> {
    let failed = |path: &PathBuf, source| Error::Read {
        path: path.clone(),
        source,
    };
    if let [path] = paths {
        // SAFETY: the mapping is read-only; like every tool that maps its input, we rely on the file not shrinking.
        let mapped = folder::open(path).and_then(|file| unsafe { Mmap::map(&file) });
        return mapped
            .map(Contents::Mapped)
            .map_err(|source| failed(path, source));
    }
    let mut bytes = Vec::new();
    for path in paths {
        folder::open(path)
            .and_then(|mut file| file.read_to_end(&mut bytes))
            .map_err(|source| failed(path, source))?;
    }
    Ok(Contents::Joined(bytes))
}
