//! A mock host and a builder of recordings, for testing ptframe plugins.

mod mock_host;
pub mod recording;

pub use mock_host::{MockHost, Report, taken_branches};
