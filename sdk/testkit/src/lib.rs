//! Tests ptframe plugins without ptframe.
//!
//! | To | Use |
//! |---|---|
//! | See what a decoder reports for some trace and code | [`MockHost`] |
//! | Run the checks of `ptframe plugins check` in a test | [`conformance`] |
//! | Make a perf.data file, and the programs that it names | [`recording`] |

#![deny(missing_docs)]

pub mod conformance;
mod mock_host;
pub mod recording;

pub use mock_host::{MockHost, Report, taken_branches};
