//! Finds the traced binaries and reads their code, symbols and source lines.
//!
//! This crate knows files, not recordings or threads. A [`Finder`] turns a name and a build id into an [`Image`]. All
//! positions in an image are *offsets* into its file; a mapping (`address - start + offset`) leads there.
//!
//! Everything is `Send + Sync` and lazy: no file is opened until code is asked for, no symbol table is read until a
//! symbol is asked for, and no name is demangled until it is asked for.

mod build_id;
mod bytes;
mod compression;
mod dwarf;
mod elf;
mod find;
mod image;
mod jit;
mod kernel;
mod missing;
mod symbols;
mod text;

pub use build_id::BuildId;
pub use bytes::has_opened;
pub use dwarf::{Frame, SourceLine};
pub use elf::{ElfLayout, Machine, Segment};
pub use find::{CopiedFile, Finder, Options, is_anonymous};
pub use image::{Image, Role, UsedFile};
pub use jit::{JitCode, Jitdump, is_jitdump};
pub use kernel::{Kernel, KernelMap, KernelOptions, Module, Trampoline};
pub use missing::{Attempt, Missing, Reason};
pub use ptframe_demangle::demangle;
pub use symbols::{Symbol, SymbolTable};
