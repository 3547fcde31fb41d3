//! A sorted table of named ranges, whatever file they came from.

mod builder;
mod cold;
mod entry;
mod names;
mod overlap;
mod table;

pub(crate) use builder::{TableBuilder, end_of_next_page};
pub(crate) use entry::{Binding, Entry};
pub(crate) use names::{Name, StringTableId};
pub use table::{Symbol, SymbolTable};
