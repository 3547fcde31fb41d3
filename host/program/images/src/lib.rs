//! Finds the traced binaries and reads their code, symbols and source lines.
//!
//! This crate knows files, not recordings or threads. A [`Finder`] turns a name and a build id into
//! an [`Image`]. All positions in an image are *offsets* into its file; a mapping
//! (`address - start + offset`) leads there.
//!
//! Everything is `Send + Sync` and lazy: no file is opened until code is asked for, no symbol table
//! is read until a symbol is asked for, and no name is demangled until it is asked for.
//!
//! The modules are in layers, and none imports from a later one:
//!
//! 1. `build_id`, `bytes`, `paths`, `missing`, `text`, `compression` and `opener` are the basics.
//! 2. `symbols`, `elf` and `dwarf` read what is in a file.
//! 3. `file`, `used_file` and `find` look for files.
//! 4. `contents` and `image` join a file's code, symbols and lines into an [`Image`].
//! 5. `user_image`, `jit` and `kernel` give [`Finder`] the methods that make each kind of image.

#![deny(missing_docs)]

mod build_id;
mod bytes;
mod compression;
mod contents;
mod dwarf;
mod elf;
mod file;
mod find;
mod image;
mod jit;
mod kernel;
mod missing;
mod opener;
mod paths;
mod shared_tables;
mod symbols;
mod text;
mod used_file;
mod user_image;

pub use build_id::BuildId;
pub use dwarf::{Declaration, Frame, Position, Scope, SourceLine};
pub use elf::{ElfLayout, Segment};
pub use find::{CopiedFile, Finder, MappedFile, Options, SourceFile};
pub use image::Image;
pub use jit::{JitCode, Jitdump, is_jitdump};
pub use kernel::{Kernel, KernelMap, KernelOptions, Module, Trampoline};
pub use missing::{Attempt, Missing, Reason};
pub use paths::is_anonymous;
pub use ptframe_demangle::demangle;
pub use ptframe_isa::Machine;
pub use shared_tables::SharedTables;
pub use symbols::{Symbol, SymbolTable};
pub use used_file::{Role, UsedFile};
