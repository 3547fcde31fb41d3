//! The Arm CoreSight decoder: ETMv3, PTM, ETMv4 and ETE.
//!
//! Trace passes through these modules in order:
//!
//! | Module | Turns | Into |
//! |---|---|---|
//! | `config` | a recording, a snapshot or a raw file | trace units, and streams of trace |
//! | `framing` | formatter frames | the bytes of one trace ID |
//! | `packets` | bytes | trace elements, which are the same for all protocols |
//! | `speculation` | elements | the elements that were committed |
//! | `flow` | elements, and code that `isa` classifies | edges and events |
//!
//! `segment` drives them from one sync point to another, and `sync_point` finds those points.
//! `guests` finds beforehand where a KVM guest runs.
//! `dump` lists packets without following the code. `plugin` connects it all to the SDK.

mod config;
mod dump;
mod flow;
mod framing;
mod guests;
mod isa;
mod packets;
mod plugin;
mod segment;
mod speculation;
mod sync_point;
mod unit;

pub use plugin::CsEtm;
