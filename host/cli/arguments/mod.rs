//! The options that several commands share.

mod clock;
mod decoding;
mod files;
mod selection;
mod source;
mod weight;

pub use clock::ClockArguments;
pub use decoding::DecodingArguments;
pub use files::FileArguments;
pub use source::SourceArguments;
pub use weight::{WeightName, choose_weight};
