//! A mock host and a builder of recordings, for testing ptframe plugins.

pub mod recording;
