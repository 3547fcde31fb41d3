//! The options that several commands share.

mod decoding;
mod files;
mod selection;
mod source;
mod weight;

pub use decoding::DecodingArguments;
pub use files::FileArguments;
pub use source::SourceArguments;
pub use weight::{WeightName, choose_weight};
