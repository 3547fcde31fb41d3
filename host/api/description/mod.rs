//! What a recording says about itself. The field names are those of `ptframe info --json`.

mod facts;
mod gather;

pub use facts::{
    Binary, Description, Dropped, Event, InputKind, Machine, Stream, TimeSpan, TraceData,
};
