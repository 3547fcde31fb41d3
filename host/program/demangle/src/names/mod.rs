//! What is done with a name once it is demangled: finding it by a part of it, and shortening it.

mod brackets;
mod matching;
mod shortening;

pub use matching::{Ambiguous, choose, is_whole_name, last_identifier, plain_path};
pub use shortening::shorten;
