//! The address space of a host's or a guest's kernel, as ordinary mappings of images.
//!
//! Code comes from a copy of kcore if there is one, because only that has the kernel's own patches.
//! Otherwise it comes from vmlinux and the modules' files. kallsyms supplies the names that those
//! lack.
//!
//! `search` chooses the files, and `address_space` joins their mappings.

mod address_space;
mod entry_alias;
mod kallsyms;
mod kcore;
mod linking;
mod map;
mod module_layout;
mod module_list;
mod modules;
mod options;
mod patches;
mod search;
mod vmlinux;

pub use address_space::Kernel;
pub use map::KernelMap;
pub use options::{KernelOptions, Module, Trampoline};
