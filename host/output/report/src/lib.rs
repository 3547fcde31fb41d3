//! Reports by function and by source line, flame graphs, timelines and coverage.
//!
//! A [`Reporter`] turns a [`Query`] into the decodes that answer it. The answers are plain data,
//! which `text` and `json` print:
//!
//! | Answer | Holds | Made from |
//! |---|---|---|
//! | [`Profile`] | the cost of each call path | call stacks |
//! | [`Latency`] | how long one function's calls took | call stacks |
//! | [`Explanation`] | a slow call against a typical one | call stacks, edge by edge |
//! | [`Endings`] | each thread's last events and final stack | call stacks |
//! | [`SourceTable`], [`Annotation`] | the counts of lines and branches | counts |
//! | [`Difference`] | two recordings side by side | two profiles, or their lines |
//! | [`Sampled`] | a plugin's own samples | counts |
//!
//! `html`, `perfetto` and `formats` write files.

mod diff;
mod endings;
mod explain;
mod formats;
mod html;
pub mod json;
mod latency;
mod perfetto;
mod profile;
mod query;
mod reporter;
mod sampled;
mod source;
mod sum;
pub mod text;
mod threads;

pub use diff::{Change, Difference, Figures, Measurement, ProfilePair, Totals};
pub use endings::{CallEvent, Ending, Endings, FinalFrame, Grain, Place};
pub use explain::{ExplainedCall, Explanation, LineChange, Parting, Ways};
pub use latency::{Latency, SlowCall};
pub use perfetto::TimelineOptions;
pub use profile::{Profile, ProfileSum, Pruning, Row, Sort};
pub use ptframe_stacks::{Cost, FunctionName, NameError, Weight};
pub use query::{CallChoice, Error, Query};
pub use reporter::Reporter;
pub use sampled::{Sampled, SampledInstruction, SampledRow, Tally};
pub use source::{
    AnnotatedFunction, AnnotatedInstruction, AnnotatedLine, Annotation, AnnotationOptions, Branch,
    BranchTarget, By, Listing, Loop, SourceRow, SourceTable,
};
pub use sum::{BinaryNames, Sum, Summand};
pub use threads::ThreadName;
