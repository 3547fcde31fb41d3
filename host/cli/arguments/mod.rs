//! The options that several commands share.

mod clock;
mod decoding;
mod files;
mod perf_habits;
mod printing;
mod query;
mod selection;
mod source;

pub use clock::ClockArguments;
pub use decoding::DecodingArguments;
pub use files::FileArguments;
pub use perf_habits::PerfHabits;
pub use printing::{PrintingArguments, limit_or};
pub use query::QueryArguments;
pub use selection::whole_names;
pub use source::SourceArguments;
