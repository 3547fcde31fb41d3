//! The options that several commands share.

mod decoding;
mod files;
mod selection;
mod source;

pub use decoding::DecodingArguments;
pub use files::FileArguments;
pub use source::SourceArguments;
