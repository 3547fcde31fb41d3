//! How each thread reached the end of its trace.

mod describe;
mod lines;
mod log;
mod recorder;

use crate::json::hexadecimal;
use crate::{FunctionName, ThreadName};
use describe::Describer;
use ptframe_engine::Decoding;
use ptframe_source::SourceFiles;
use ptframe_stacks::Framing;
use recorder::Recorder;
use serde::Serialize;
use std::io;

/// What the events of an [`Ending`] are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Grain {
    /// Calls and returns.
    Call,
    /// Each change to another line of source.
    Line,
    /// Each branch, whether or not it was taken.
    Branch,
}

/// Each thread's last events and its final stack.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Endings {
    /// Whether the trace has times.
    pub timed: bool,
    /// The number of places at which trace is missing.
    pub gaps: u64,
    /// The one that ran last comes last, where a terminal shows it.
    pub threads: Vec<Ending>,
}

/// The end of one thread's trace.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Ending {
    /// The thread.
    #[serde(flatten)]
    pub thread: ThreadName,
    /// How many instructions it has run.
    pub instructions: u64,
    /// The time of the last.
    pub time_ns: Option<u64>,
    /// The oldest first.
    pub events: Vec<CallEvent>,
    /// The innermost first.
    pub stack: Vec<FinalFrame>,
}

/// Something that a thread did.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CallEvent {
    /// Such as `call`, `return`, `line`, `taken` or `gap`.
    pub kind: &'static str,
    /// When it happened.
    pub time_ns: Option<u64>,
    /// How many instructions the thread had run.
    pub instructions: u64,
    /// How many frames were below it.
    pub depth: usize,
    /// The function that was entered or left, or that the line or the branch is in.
    pub function: Option<FunctionName>,
    /// Whether the trace does not show that function being called.
    pub guessed: bool,
    /// The cause, if the event is a gap.
    pub cause: Option<&'static str>,
    /// The instruction that did it.
    pub at: Option<Place>,
    /// Where a branch went.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub to: Option<Place>,
    /// The text of a line, if its file was found.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
}

/// A frame of the last stack.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct FinalFrame {
    /// The function that runs in it.
    pub function: FunctionName,
    /// Whether the trace does not show its call.
    pub guessed: bool,
    /// The call that it waits in, or where the trace ends.
    pub at: Option<Place>,
}

/// An instruction.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Place {
    /// Its address in the traced program.
    #[serde(serialize_with = "hexadecimal")]
    pub address: u64,
    /// `main+0x1c`.
    pub symbol: Option<String>,
    /// `main.c:12`.
    pub source: Option<String>,
}

impl Endings {
    /// Keeps the last `count` events of each thread.
    pub(crate) fn of(
        decoding: &Decoding,
        framing: &Framing,
        count: usize,
        grain: Grain,
        sources: &mut SourceFiles,
    ) -> io::Result<Endings> {
        let mut recorder = Recorder::new(decoding, count, grain, framing.has_inlined_frames());
        let functions = if grain == Grain::Call && framing.is_plain() {
            ptframe_stacks::skim_calls(decoding, &mut recorder)?
        } else {
            ptframe_stacks::follow_frames(decoding, framing, &mut recorder)?
        };
        let mut describer = Describer {
            decoding,
            functions,
            inline: framing.inline,
            sources,
        };
        let logs = recorder.finish().into_iter();
        let endings = logs.filter_map(|(thread, log)| describer.ending(thread, log));
        let mut threads = Vec::from_iter(endings);
        threads.sort_by_key(|ending| (ending.time_ns, ending.thread.pid, ending.thread.tid));
        Ok(Endings {
            timed: decoding.timing().matches_records,
            gaps: decoding.losses().gaps(),
            threads,
        })
    }
}
