//! Decodes hardware branch traces: Intel PT, Intel BTS, Arm CoreSight, and whatever a plugin adds.
//!
//! A [`Trace`] is an open recording. It can be anything that the `ptframe` command reads: a
//! perf.data file or folder, an archive, an Arm snapshot or a raw trace.
//!
//! ```no_run
//! use ptframe::{Options, Trace};
//!
//! let trace = Trace::open("perf.data", &Options::default())?;
//! let profile = trace.profile()?;
//! for function in profile.functions().take(10) {
//!     println!("{:>12} {}", function.own.instructions, function.name);
//! }
//! for loss in profile.losses() {
//!     eprintln!("not decoded: {:?}", loss.cause);
//! }
//! # Ok::<(), ptframe::Error>(())
//! ```
//!
//! | Method | Gives | As in the command |
//! |---|---|---|
//! | [`Trace::description`] | the machine, events, streams and binaries | `info` |
//! | [`Trace::counts`] | instructions and branches, by binary and thread | `stats` |
//! | [`Trace::samples`] | each branch, instruction or event, in order | `decode` |
//! | [`Trace::calls`] | each call, with its times and its size | `export --format sqlite` |
//! | [`Trace::profile`] | the cost of each function and call path | `report` |
//! | [`Trace::report`] | latency, source lines, differences and files | `report`, `annotate`, `diff`, `export` |
//! | [`Trace::batches`], [`Trace::write_parquet`] | tables, in Arrow's form | `export --format parquet` |
//! | [`Trace::losses`] | what could not be decoded, and why | the warnings |
//!
//! Each but the first decodes the trace anew, on all cores, and also gives its [`Losses`]. Look at
//! them: a missing binary or a full buffer is no error, but makes the result incomplete.
//!
//! The library prints nothing, never ends the process, and keeps nothing between one `Trace` and
//! another. A `Trace` can be shared between threads.
//!
//! # Samples
//! These examples run on the synthetic recording that is built in. This one stops at the first call
//! of a function:
//!
//! ```
//! use ptframe::{Options, Trace};
//! use std::ops::ControlFlow;
//!
//! let trace = Trace::demo(&Options::default())?;
//! let mut caller = None;
//! trace.samples(&"c".parse()?, |sample| {
//!     if sample.addr().symbol() != Some("fibonacci") {
//!         return ControlFlow::Continue(());
//!     }
//!     caller = sample.ip().symbol().map(String::from);
//!     ControlFlow::Break(())
//! })?;
//! assert_eq!(caller.as_deref(), Some("main"));
//! # Ok::<(), ptframe::Error>(())
//! ```
//!
//! # A part of the trace
//! [`Trace::select`] narrows every result in the same way.
//!
//! ```
//! use ptframe::{Options, Selection, Trace};
//!
//! let trace = Trace::demo(&Options::default())?;
//! let mut selection = Selection::default();
//! selection.symbols.push("fibonacci".into());
//! let part = trace.select(&selection);
//! assert!(part.counts()?.instructions < trace.counts()?.instructions);
//! assert_eq!(part.counts()?.instructions, part.profile()?.total().instructions);
//! # Ok::<(), ptframe::Error>(())
//! ```
//!
//! # Cargo features
//! All are on by default. `parquet` has [`Trace::batches`] and [`Trace::write_parquet`], and
//! `capstone` disassembles Arm and RISC-V code. Each decoder has a feature with its name, such as
//! `intel-pt`, which builds it in. `sqlite` is only for the command.
//!
//! # What stays
//! What is documented here keeps working in later releases. Structs and enums may gain fields and
//! variants. The crates that this one is built from are internal and change freely, apart from the
//! plugin SDK: `ptframe-abi`, `ptframe-sdk` and `ptframe-testkit`.

#![deny(missing_docs)]

mod built_ins;
mod calls;
mod counts;
mod demo;
mod description;
mod error;
mod guest_clock;
#[doc(hidden)]
pub mod internal;
mod losses;
mod missing;
mod note;
mod open;
mod options;
mod profile;
mod raw;
mod record_counts;
mod report;
mod samples;
mod selection;
mod symbols;
#[cfg(feature = "parquet")]
mod table;
mod thread;
mod trace;
mod view;

#[cfg(feature = "parquet")]
pub use arrow_array;
#[cfg(feature = "parquet")]
pub use arrow_schema;
pub use calls::{Call, Function};
pub use counts::{BinaryCounts, Counts, KindCounts, ThreadCounts};
pub use description::{
    Binary, Description, Dropped, Event, InputKind, Machine, Stream, TimeSpan, TraceData,
};
pub use error::{Error, ErrorKind, Result};
pub use losses::{Cause, Loss, Losses};
pub use missing::{Attempt, BinaryKind, MissingCode, MissingReason};
pub use note::{Note, NoteKind};
pub use options::{BinaryCache, GuestData, Options, PlacedImage};
pub use profile::{Cost, Profile, ProfileRow};
pub use ptframe_report::{
    AnnotatedFunction, AnnotatedInstruction, AnnotatedLine, Annotation, AnnotationOptions, Branch,
    BranchTarget, By, CallChoice, CallEvent, Change, Difference, Ending, Endings, ExplainedCall,
    Explanation, Figures, FinalFrame, FunctionName, Grain, Latency, LineChange, Listing, Loop,
    Parting, Place, Query, SlowCall, SourceRow, SourceTable, ThreadName, Totals, Ways, Weight,
};
pub use ptframe_sdk::branch;
#[cfg(feature = "parquet")]
pub use ptframe_tables::Table;
pub use record_counts::NoTrace;
pub use report::{Answer, ExportFormat, ExportOptions, Report};
pub use samples::{Itrace, Location, Sample, SampleKind};
pub use selection::Selection;
#[cfg(feature = "parquet")]
pub use table::TableOptions;
pub use thread::Thread;
pub use trace::Trace;
pub use view::View;
