//! Gets the bytes of a recording into the address space, without putting them on the heap.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use memmap2::{Mmap, UncheckedAdvice};

use crate::format::header;
use crate::{Error, Result};

/// One run of bytes that records lie in: a file, or what its compressed records held.
pub struct Part {
    storage: Storage,
    /// How errors name the part. The main file has no name.
    pub name: Option<String>,
}

enum Storage {
    Mapped(Mmap),
    Static(&'static [u8]),
}

/// The copies of `/proc` files that `perf record --kcore` keeps beside a recording.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KcoreDir {
    /// `None` for the host.
    pub machine_pid: Option<i32>,
    /// The folder with `kcore`, `kallsyms` and `modules`.
    pub path: PathBuf,
}

impl Part {
    pub fn from_static(bytes: &'static [u8]) -> Self {
        Self {
            storage: Storage::Static(bytes),
            name: None,
        }
    }

    pub fn map(file: &File, name: Option<String>) -> Result<Self> {
        // SAFETY: the mapping is read-only, and every access is checked against its length. As with any mapped
        // file, another process must not shorten or rewrite it meanwhile; perf renames an old recording instead.
        let map = unsafe { Mmap::map(file) }.map_err(Error::io("cannot map the file"))?;
        Ok(Self {
            storage: Storage::Mapped(map),
            name,
        })
    }

    /// Copies a stream to an unlinked temporary file, and maps that.
    pub fn spool(mut reader: impl Read) -> Result<Self> {
        // Look at the magic first, so that an endless stream of something else does not fill the disk.
        let mut magic = Vec::new();
        reader
            .by_ref()
            .take(8)
            .read_to_end(&mut magic)
            .map_err(Error::io("cannot read"))?;
        header::byte_order(&magic)?;
        let mut file = temporary_file()?;
        let copied = file.write_all(&magic).and_then(|()| {
            io::copy(
                &mut io::BufReader::with_capacity(1 << 16, reader),
                &mut file,
            )
        });
        copied.map_err(Error::io(
            "cannot copy the input to a temporary file (TMPDIR chooses where)",
        ))?;
        Self::map(&file, None)
    }

    /// Maps a file of a directory. The user did not name it, so it must not be a FIFO or a device.
    pub fn open_member(path: &Path) -> Result<Self> {
        let name = path
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned();
        let opened = fs::metadata(path).and_then(|metadata| {
            if metadata.is_file() {
                File::open(path)
            } else {
                Err(io::Error::other("not a regular file"))
            }
        });
        Self::map(
            &opened.map_err(Error::io(format!("cannot open `{name}`")))?,
            Some(name),
        )
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        match &self.storage {
            Storage::Mapped(map) => map,
            Storage::Static(bytes) => bytes,
        }
    }

    /// Takes the pages of a range out of the address space. Reading them brings them back.
    pub fn release(&self, range: Range<usize>) {
        if let (Storage::Mapped(map), Some(bytes)) =
            (&self.storage, self.bytes().get(range.clone()))
        {
            // SAFETY: the mapping is a file's and read-only, so its contents do not change.
            _ = unsafe {
                map.unchecked_advise_range(UncheckedAdvice::DontNeed, range.start, bytes.len())
            };
        }
    }

    /// Adds the part's name to an error that has an offset in it.
    pub fn locate(&self, error: Error) -> Error {
        match (&self.name, &error) {
            (Some(name), Error::Malformed { .. }) => Error::InPart {
                part: name.clone(),
                cause: Box::new(error),
            },
            _ => error,
        }
    }

    /// An offset as warnings give it.
    pub fn place(&self, offset: u64) -> String {
        match &self.name {
            Some(name) => format!("offset {offset:#x} of {name}"),
            None => format!("offset {offset:#x}"),
        }
    }
}

pub fn temporary_file() -> Result<File> {
    tempfile::tempfile().map_err(Error::io(
        "cannot make a temporary file (TMPDIR chooses where)",
    ))
}

/// What a recording's folder holds beside `data`.
#[derive(Default)]
pub struct Directory {
    /// `data.N`, in the order of N.
    pub thread_files: Vec<PathBuf>,
    pub kcore_dirs: Vec<KcoreDir>,
}

impl Directory {
    pub fn list(folder: &Path) -> Result<Self> {
        let entries = fs::read_dir(folder).and_then(Iterator::collect::<io::Result<Vec<_>>>);
        let (mut numbered, mut kcore_dirs) = (Vec::new(), Vec::new());
        for entry in entries.map_err(Error::io("cannot list the folder"))? {
            let (name, path) = (entry.file_name(), entry.path());
            let name = name.to_string_lossy();
            if let Some(number) = name
                .strip_prefix("data.")
                .and_then(|number| number.parse::<u32>().ok())
            {
                numbered.push((number, path));
            } else if name == "kcore_dir" {
                kcore_dirs.push(KcoreDir {
                    machine_pid: None,
                    path,
                });
            } else if let Some(pid) = name
                .strip_prefix("kcore_dir__")
                .and_then(|pid| pid.parse().ok())
            {
                kcore_dirs.push(KcoreDir {
                    machine_pid: Some(pid),
                    path,
                });
            }
        }
        numbered.sort();
        kcore_dirs.sort_by_key(|dir| dir.machine_pid);
        Ok(Self {
            thread_files: numbered.into_iter().map(|(_, path)| path).collect(),
            kcore_dirs,
        })
    }
}
