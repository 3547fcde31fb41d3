//! Writes a recording that is derived from another: some of its events and records, and new
//! samples.
//!
//! `writer` defines the [`Writer`], and `copy` adds the method that copies a record of the input.
//! The other modules encode one kind of structure each, with the help of `encoder`.

mod copy;
mod encoder;
mod events;
mod features;
mod records;
mod rewrite_sample;
mod sample_builder;
mod sample_encoder;
mod writer;

pub use rewrite_sample::RecordedSample;
pub use sample_builder::SampleBuilder;
pub use sample_encoder::{NewSample, SampleEncoder};
pub use writer::Writer;
