//! Trace without perf's records: raw files, or the buffers of an Arm snapshot.

use anyhow::Context;
use memmap2::Mmap;
use ptframe_engine::RawTrace;
use ptframe_images::Finder;
use ptframe_inputs::Inputs;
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

pub struct RawFiles {
    files: Vec<Mmap>,
    properties: Vec<(String, String)>,
}

impl RawFiles {
    pub fn open(inputs: &Inputs) -> anyhow::Result<RawFiles> {
        let paths = std::iter::once(&inputs.path).chain(&inputs.more_raw_files);
        let files =
            paths.map(|path| map(path).with_context(|| format!("cannot read {}", path.display())));
        let machine = inputs
            .session
            .images
            .iter()
            .find_map(|image| machine_of(&image.path));
        Ok(RawFiles {
            files: files.collect::<anyhow::Result<_>>()?,
            properties: Vec::from_iter(machine.map(|name| ("arch".into(), name.into()))),
        })
    }
}

/// `-` is standard input.
fn map(path: &Path) -> io::Result<Mmap> {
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
    unsafe { Mmap::map(&file) }
}

/// What `uname -m` calls the machine of an ELF file.
fn machine_of(path: &Path) -> Option<&'static str> {
    let image = Finder::new(Default::default()).raw_image(path).ok()?;
    let layout = image.layout()?;
    layout.machine.uname(layout.is_64_bit)
}

/// A stream cannot be mapped.
fn copy_to_temporary_file(mut stream: impl Read) -> io::Result<File> {
    let mut file = tempfile::tempfile()?;
    io::copy(&mut stream, &mut file)?;
    Ok(file)
}

impl RawTrace for RawFiles {
    fn buffers(&self) -> Vec<&[u8]> {
        self.files.iter().map(|file| &file[..]).collect()
    }

    fn properties(&self) -> &[(String, String)] {
        &self.properties
    }
}
