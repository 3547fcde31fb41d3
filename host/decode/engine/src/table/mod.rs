//! What the numbers in decoded trace stand for: edges, steps and threads.
//!
//! All workers get their numbers from one shared [`Interner`], so that any of them can render what
//! another has decoded. Each reads from its own copy of the [`EdgeTable`], which needs no lock and
//! shares its memory with the original. The numbers depend on the order in which workers ask, so
//! no output may depend on them.

mod edge_table;
mod interner;
mod paged_vec;

pub use edge_table::{EdgeId, EdgeTable, Step, is_whole_branch};
pub(crate) use interner::Interner;
pub use interner::Seen;
