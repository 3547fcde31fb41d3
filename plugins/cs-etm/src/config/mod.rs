//! Where each unit's trace lies in the input, and how to read it. Each kind of input has a file here.

mod fragments;
pub mod metadata;
mod perf;
mod raw;
mod snapshot;

use std::ops::Range;
use std::sync::OnceLock;

use ptframe_sdk::{Clock, Description, Error, Input, NO_LEVEL, Stream};

pub use raw::OPTIONS;

use crate::framing::Framing;
use crate::unit::TraceUnit;

pub const AUXTRACE_TYPE: u32 = 3;

/// One unit's share of a stretch of a buffer. Decoding starts afresh in each.
#[derive(Clone, Debug)]
pub struct Chunk {
    /// Its offset in the stream.
    pub offset: u64,
    pub buffer: usize,
    pub range: Range<usize>,
    pub framing: Framing,
    /// An index into [`Layout::units`].
    pub unit: usize,
    /// When the kernel collected it, or 0.
    pub time: u64,
    /// Trace before it was overwritten.
    pub follows_loss: bool,
}

impl Chunk {
    fn whole(input: &Input, buffer: usize, framing: Framing, unit: usize) -> Chunk {
        let range = 0..input.buffers[buffer].bytes.len();
        Chunk {
            offset: 0,
            buffer,
            range,
            framing,
            unit,
            time: 0,
            follows_loss: false,
        }
    }

    pub fn bytes<'a>(&self, input: &Input<'a>) -> &'a [u8] {
        &input.buffers.get_all()[self.buffer].bytes.get_all()[self.range.clone()]
    }

    pub fn end(&self) -> u64 {
        self.offset + self.range.len() as u64
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Timing {
    Untimed,
    /// The trace's timestamps convert to the kernel's time.
    Kernel(Clock),
    /// They only order the streams.
    Foreign,
}

impl Timing {
    pub fn is_timed(self) -> bool {
        !matches!(self, Timing::Untimed)
    }

    /// The time that the host gets for a timestamp. 0 stands for a clock that does not run.
    pub fn time(self, timestamp: u64) -> u64 {
        match self {
            Timing::Kernel(clock) if timestamp != 0 => clock.nanoseconds(timestamp),
            _ => timestamp,
        }
    }
}

pub struct TraceConfig {
    pub units: Vec<TraceUnit>,
    pub streams: Vec<Stream>,
    /// For each stream.
    pub pieces: Vec<Vec<Chunk>>,
    pub timing: Timing,
    /// The level of the host's kernel, or `NO_LEVEL`.
    pub host_level: u8,
    /// Whether level 0 may be a guest's or the host's, so that the level above it must be remembered.
    pub tracks_outer_level: bool,
    /// Whether a stream's last branch is a sample. perf has none for it, and simpleperf has.
    pub reports_last_branch: bool,
    pub description: Description,
    /// For the user.
    pub notes: Vec<String>,
    /// All pieces in the order of the buffers, once a dump has needed them.
    in_buffer_order: OnceLock<Vec<Chunk>>,
}

impl TraceConfig {
    pub fn of(input: &Input) -> Result<TraceConfig, Error> {
        let layout = match input.auxtrace_type {
            AUXTRACE_TYPE => perf::layout(input)?.without_options(input),
            _ if input.property("buffer.0.format").is_some() => {
                snapshot::layout(input)?.without_options(input)
            }
            _ => raw::layout(input)?,
        };
        if layout.units.iter().any(|unit| unit.data_has_atoms) {
            return Err("the trace has atoms for loads and stores (TRCCONFIGR.INSTP0), which is not supported".into());
        }
        Ok(layout)
    }

    /// For an input that has its own settings.
    fn without_options(mut self, input: &Input) -> TraceConfig {
        let given = OPTIONS
            .iter()
            .map(|option| option.key.to_text())
            .filter(|key| input.option(key).is_some());
        self.notes.extend(
            given.map(|key| {
                format!("the option `{key}` is ignored: it applies only to a raw trace")
            }),
        );
        self
    }

    fn new(units: Vec<TraceUnit>) -> TraceConfig {
        TraceConfig {
            units,
            streams: Vec::new(),
            pieces: Vec::new(),
            timing: Timing::Untimed,
            host_level: NO_LEVEL,
            tracks_outer_level: false,
            reports_last_branch: false,
            description: Description::default(),
            notes: Vec::new(),
            in_buffer_order: OnceLock::new(),
        }
    }

    /// Adds the stream of the thread `tid`, or for -1 that of the pieces' unit.
    fn add_stream(&mut self, tid: i32, mut pieces: Vec<Chunk>) {
        pieces.retain(|piece| !piece.range.is_empty());
        let Some(unit) = pieces.first().map(|piece| &self.units[piece.unit]) else {
            return;
        };
        let mut length = 0;
        for piece in &mut pieces {
            piece.offset = length;
            length = piece.end();
        }
        let cpu = if tid == -1 { unit.cpu } else { -1 };
        self.streams.push(Stream {
            length,
            id: unit.trace_id.into(),
            cpu,
            tid,
            reserved: 0,
        });
        self.pieces.push(pieces);
    }

    pub fn pieces_of_buffer(&self, buffer: usize) -> &[Chunk] {
        let pieces = self.in_buffer_order.get_or_init(|| {
            let mut pieces = self.pieces.concat();
            pieces.sort_by_key(|piece| (piece.buffer, piece.range.start));
            pieces
        });
        &pieces[pieces.partition_point(|it| it.buffer < buffer)
            ..pieces.partition_point(|it| it.buffer <= buffer)]
    }

    /// A stream's pieces, from the one that holds `offset`.
    pub fn pieces_from(&self, stream: usize, offset: u64) -> &[Chunk] {
        let pieces = &self.pieces[stream];
        &pieces[pieces.partition_point(|piece| piece.end() <= offset)..]
    }
}
