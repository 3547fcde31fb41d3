//! ELF files of either class and byte order, reduced to what code and names need.

mod layout;
mod plt;
mod reader;
mod source_files;
pub(crate) mod symbols;

pub use layout::{ElfLayout, Segment};
pub(crate) use reader::{Elf, RawSymbol, Relocation, Section, build_id_in_native_notes};
pub(crate) use source_files::SourceFiles;
