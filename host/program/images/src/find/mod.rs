//! Where files are looked for. `finder` has the [`Finder`] and the places that all searches share;
//! `binary`, `debug_file`, `source` and `debuginfod` each add one search to it, and `container`
//! adds the files that only a running process sees.

mod binary;
mod container;
mod copies;
mod debug_file;
mod debuginfod;
mod finder;
mod mapped_file;
mod options;
mod source;
mod vdso;

pub use copies::CopiedFile;
pub use finder::Finder;
pub(crate) use finder::file_in_cache_entry;
pub use mapped_file::MappedFile;
pub use options::Options;
pub use source::SourceFile;
