//! What opening an image finds out. Each kind of image fills this in in its own way.

use std::ops::Range;
use std::sync::{Arc, LazyLock};

use crate::bytes::Bytes;
use crate::file::LoadedFile;
use crate::missing::Missing;
use crate::symbols::{Entry, SymbolTable, TableBuilder};
use crate::used_file::UsedFile;

/// A value that a closure makes when it is first needed.
pub(crate) type Lazy<T> = LazyLock<T, Box<dyn FnOnce() -> T + Send>>;

pub(crate) fn lazy<T>(make: impl FnOnce() -> T + Send + 'static) -> Lazy<T> {
    LazyLock::new(Box::new(make))
}

/// An image's code, and whatever does not come from the code's own file.
pub(crate) struct Contents {
    pub code: Result<LoadedFile, Missing>,
    /// Symbols that replace those of the code's file.
    pub symbols: Option<Lazy<Box<SymbolTable>>>,
    /// Source lines that replace DWARF, in the order of their offsets.
    pub lines: Vec<LineStart>,
    /// The files that were read, unless that is just the code's own.
    pub used_files: Vec<UsedFile>,
    /// The result of [`crate::Image::long_name`], if it is not the image's name.
    pub long_name: Option<String>,
    /// Where the bytes start in their file.
    pub file_offset: u64,
    /// For code that is put together from sections: the offsets of each, and its start in the file.
    pub sections: Vec<(Range<u64>, u64)>,
    /// The offsets at which `code` does not hold what ran. They are sorted, and do not overlap.
    pub holes: Vec<Range<u64>>,
    /// The result of [`crate::Image::why_holes`].
    pub why_holes: Option<String>,
    /// The result of [`crate::Image::caveat`].
    pub caveat: Option<String>,
    /// The result of [`crate::Image::damage`].
    pub damage: Option<String>,
    /// The result of [`crate::Image::traced_inode`].
    pub traced_inode: Option<u64>,
}

/// The offset at which the code of a source line starts.
pub(crate) struct LineStart {
    pub offset: u64,
    pub file: Arc<str>,
    pub line: u32,
}

impl Contents {
    pub fn new(code: Result<LoadedFile, Missing>) -> Self {
        Self {
            code,
            symbols: None,
            lines: Vec::new(),
            used_files: Vec::new(),
            long_name: None,
            file_offset: 0,
            sections: Vec::new(),
            holes: Vec::new(),
            why_holes: None,
            caveat: None,
            damage: None,
            traced_inode: None,
        }
    }

    /// Code that is all one function.
    pub fn function(code: Bytes, name: String, demangle: bool) -> Self {
        let size = code.len() as u64;
        Self::new(Ok(LoadedFile::from_code(code))).with_one_symbol(name, size, demangle)
    }

    /// Takes the symbols from `read`, which runs when they are first needed.
    pub fn with_symbols(mut self, read: impl FnOnce() -> SymbolTable + Send + 'static) -> Self {
        self.symbols = Some(lazy(|| read().into()));
        self
    }

    /// Gives the first `size` bytes a name, unless that is empty.
    pub fn with_one_symbol(self, name: String, size: u64, demangle: bool) -> Self {
        self.with_symbols(move || {
            let mut builder = TableBuilder::new(demangle);
            if !name.is_empty() {
                let name = builder.copy_name(name.as_bytes());
                builder.add(Entry::new(0, size, name));
            }
            builder.finish()
        })
    }
}
