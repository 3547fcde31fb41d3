//! Maps the bytes of a recording into memory, so that they are never copied to the heap.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::ops::Range;
use std::path::Path;

use memmap2::{Mmap, UncheckedAdvice};

use crate::format::header;
use crate::{Error, Result};

const COPY_BUFFER_SIZE: usize = 1 << 16;

/// A run of bytes that holds records: one file of a recording, or that file's decompressed records.
pub struct Part {
    storage: Storage,
    /// The name that errors give to the part. A recording that is one file needs none.
    pub name: Option<String>,
}

enum Storage {
    Mapped(Mmap),
    Static(&'static [u8]),
    Owned(Vec<u8>),
}

impl Part {
    pub fn from_static(bytes: &'static [u8]) -> Self {
        Self {
            storage: Storage::Static(bytes),
            name: None,
        }
    }

    /// Takes records that were inside a feature section.
    pub fn from_section(bytes: Vec<u8>, name: &str) -> Self {
        Self {
            storage: Storage::Owned(bytes),
            name: Some(name.into()),
        }
    }

    pub fn map(file: &File, name: Option<String>) -> Result<Self> {
        // SAFETY: the mapping is read-only, and every access is checked against its length. As with
        // any mapped file, another process must not shorten or rewrite it meanwhile. perf does not:
        // it renames an old recording.
        let map = unsafe { Mmap::map(file) }.map_err(Error::io("cannot map the file"))?;
        Ok(Self {
            storage: Storage::Mapped(map),
            name,
        })
    }

    /// Copies a stream to an unlinked temporary file, and maps that.
    pub fn from_reader(mut reader: impl Read) -> Result<Self> {
        // Look at the magic number first, so that an endless stream of something else does not fill
        // the disk.
        let mut magic = Vec::new();
        reader
            .by_ref()
            .take(header::MAGIC.len() as u64)
            .read_to_end(&mut magic)
            .map_err(Error::io("cannot read"))?;
        header::byte_order(&magic)?;

        let action = "cannot copy the input to a temporary file (TMPDIR chooses where)";
        let mut file = temporary_file()?;
        file.write_all(&magic).map_err(Error::io(action))?;
        let mut reader = io::BufReader::with_capacity(COPY_BUFFER_SIZE, reader);
        io::copy(&mut reader, &mut file).map_err(Error::io(action))?;
        Self::map(&file, None)
    }

    /// Maps a file of a directory. The user did not name it, so it must not be a FIFO or a device.
    pub fn open_in_directory(path: &Path) -> Result<Self> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let file = open_regular_file(path).map_err(Error::io(format!("cannot open `{name}`")))?;
        Self::map(&file, Some(name.into_owned()))
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        match &self.storage {
            Storage::Mapped(map) => map,
            Storage::Static(bytes) => bytes,
            Storage::Owned(bytes) => bytes,
        }
    }

    /// Drops the pages of a range from memory. Reading them again brings them back.
    pub fn release(&self, range: Range<usize>) {
        if let Storage::Mapped(map) = &self.storage
            && let Some(bytes) = map.get(range.clone())
        {
            // SAFETY: the mapping is a file's and read-only, so its contents do not change.
            _ = unsafe {
                map.unchecked_advise_range(UncheckedAdvice::DontNeed, range.start, bytes.len())
            };
        }
    }

    /// Adds the part's name to an error that has an offset in it.
    pub fn add_name(&self, error: Error) -> Error {
        match (&self.name, &error) {
            (Some(name), Error::Malformed { .. }) => Error::InPart {
                part: name.clone(),
                cause: Box::new(error),
            },
            _ => error,
        }
    }

    /// Describes an offset in this part, for a warning.
    pub fn describe_offset(&self, offset: u64) -> String {
        match &self.name {
            Some(name) => format!("offset {offset:#x} of {name}"),
            None => format!("offset {offset:#x}"),
        }
    }
}

fn open_regular_file(path: &Path) -> io::Result<File> {
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("not a regular file"));
    }
    File::open(path)
}

/// Makes a file that has no name, and so goes away when it is closed.
pub fn temporary_file() -> Result<File> {
    tempfile::tempfile().map_err(Error::io(
        "cannot make a temporary file (TMPDIR chooses where)",
    ))
}
