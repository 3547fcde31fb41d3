//! The text of `perf script`.
//!
//! A line has two parts:
//!
//! ```text
//! app  4711 [002] 12.000001:  1  branches:u:  401000 main+0x0 (/app) => 401080 f+0x0 (/app)
//! |------------ head -----------||------------------------- body -------------------------|
//! ```
//!
//! A trace repeats the same few thousand bodies, so each is rendered once, kept in `site_cache`,
//! and then copied. `repeats` copies the lines of whole steps, and is the fast path. `relocation`
//! lets one body serve processes that have its code at different addresses. `printer` chooses
//! between these ways, and `format` says which fields each event has. The other modules render one
//! group of fields each.

mod body;
mod branch_code;
mod branch_stack;
mod call_indent;
mod chain;
mod flags;
mod format;
mod head;
mod options;
mod printer;
mod relocation;
mod repeats;
mod sideband;
mod site_cache;
mod source_code;
mod span;
mod symbolizer;
mod synthetic;

pub use flags::flag_words;
pub(crate) use format::TextFormat;
pub use options::{Sideband, TextOptions};
pub(crate) use printer::Printer;
pub(crate) use relocation::{Placeholders, mark_if_relocated};
pub(crate) use repeats::RepeatQueue;
pub(crate) use site_cache::SiteCache;
pub(crate) use span::Span;
pub use synthetic::details_text;
