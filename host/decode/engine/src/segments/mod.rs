//! Splits streams into segments (`plan`), and has the plugin decode one (`services`).

mod lender;
mod open_gap;
mod plan;
mod queries;
mod samples;
mod scan_tokens;
mod services;
mod sharing;

pub(crate) use plan::{Plan, PlannedSegment};
pub(crate) use services::{Batch, Sink, decode};
