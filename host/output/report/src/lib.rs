//! Call trees, and the reports, flame graphs and timelines made from them.
//!
//! Each is made by one of four sinks for `ptframe_stacks::follow_calls`:
//!
//! | Sink | Keeps | Written as |
//! |---|---|---|
//! | [`Profile`] | the cost of each call path | tables, JSON, folded stacks, a page |
//! | [`Latency`] | how long one function's calls took | text, JSON |
//! | [`Endings`] | each thread's last calls and final stack | text, JSON |
//! | `perfetto` | only the open calls | a timeline, as it goes |
//!
//! [`Sampled`] needs no calls: it sums a plugin's own samples by function and by instruction.

mod cost;
mod endings;
mod folded;
mod html;
pub mod json;
mod latency;
mod names;
mod perfetto;
mod profile;
mod sampled;
pub mod text;
mod threads;

pub use cost::{Cost, Weight};
pub use endings::Endings;
pub use folded::write_folded;
pub use html::write_html;
pub use latency::Latency;
pub use names::{Function, UnknownFunction};
pub use perfetto::{TimelineOptions, write_perfetto};
pub use profile::{Profile, Pruning, Row, Sort};
pub use sampled::{Sampled, SampledInstruction, SampledRow, Tally};
