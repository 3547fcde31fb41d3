//! Looks up the names and the times in a thread's log.

use super::log::{Address, EventKind, OpenFrame, RawEvent, ThreadLog};
use super::{CallEvent, Ending, FinalFrame, Place};
use crate::threads::gap_name;
use crate::{FunctionName, ThreadName};
use ptframe_engine::Decoding;
use ptframe_images::SourceLine;
use ptframe_session::Location;
use ptframe_source::SourceFiles;
use ptframe_stacks::Functions;

pub(super) struct Describer<'a> {
    pub decoding: &'a Decoding<'a>,
    pub functions: Functions<'a>,
    pub inline: bool,
    pub sources: &'a mut SourceFiles,
}

impl<'a> Describer<'a> {
    pub fn ending(&mut self, thread: ThreadName, mut log: ThreadLog) -> Option<Ending> {
        let last = log.last?;
        let mut frames = log.final_frames.unwrap_or(log.frames);
        if let Some(top) = frames.last_mut() {
            top.at = log.position;
        }
        log.events.rotate_left(log.oldest);
        let stack = frames.iter().rev().flat_map(|frame| self.frames(frame));
        Some(Ending {
            thread,
            instructions: last.instructions,
            time_ns: self.time(last.time),
            stack: stack.collect(),
            events: log.events.iter().map(|event| self.event(event)).collect(),
        })
    }

    fn time(&self, ticks: u64) -> Option<u64> {
        let timing = self.decoding.timing();
        timing.matches_records.then(|| timing.nanoseconds(ticks))
    }

    fn event(&mut self, event: &RawEvent) -> CallEvent {
        let mut described = CallEvent {
            kind: event.kind.name(),
            time_ns: self.time(event.time),
            instructions: event.instructions,
            depth: event.depth,
            function: None,
            guessed: matches!(event.kind, EventKind::Enter(_, entry) if entry.is_guessed()),
            cause: None,
            at: self.place(event.at),
            to: None,
            text: None,
        };
        match event.kind {
            EventKind::Enter(id, _) | EventKind::Return(id) | EventKind::Unwind(id) => {
                described.function = Some(FunctionName::of(self.functions.get(id)));
            }
            EventKind::TraceEnd(_) => {}
            EventKind::Gap(cause) => described.cause = Some(gap_name(cause)),
            EventKind::Line => {
                described.function = Some(self.function_at(event.at));
                let location = self.locate(event.at);
                let image = location.image.map(|(_, image)| image);
                let line = location.position().line;
                described.text = line.and_then(|line| self.sources.line(image, &line));
            }
            EventKind::NotTaken => described.function = Some(self.function_at(event.at)),
            EventKind::Taken(target) => {
                described.function = Some(self.function_at(event.at));
                described.to = self.place(target);
            }
        }
        described
    }

    /// A real frame, after any that are inlined into it. Each of those has its own line.
    fn frames(&self, frame: &OpenFrame) -> Vec<FinalFrame> {
        let real = FinalFrame {
            function: FunctionName::of(self.functions.get(frame.function)),
            guessed: frame.guessed || frame.spans_gap,
            at: self.place(frame.at),
        };
        if !self.inline || frame.at == Address::NONE {
            return vec![real];
        }
        let position = self.locate(frame.at).position();
        let at_depth = |depth: u32, function: FunctionName| {
            let mut frame = real.clone();
            frame.function = function;
            if let Some(place) = &mut frame.at {
                place.source = position.line_at(depth).map(SourceLine::to_string);
            }
            frame
        };
        let mut frames = Vec::new();
        for call in position.inlined_calls().into_iter().rev() {
            let name = FunctionName::new(&call.function.name, &real.function.binary, true);
            frames.push(at_depth(call.depth, name));
        }
        frames.push(at_depth(0, real.function.clone()));
        frames
    }

    fn function_at(&mut self, address: Address) -> FunctionName {
        self.functions
            .name_at(address.space, address.value, self.inline)
    }

    fn locate(&self, address: Address) -> Location<'a> {
        self.decoding.session().locate(address.space, address.value)
    }

    fn place(&self, address: Address) -> Option<Place> {
        if address == Address::NONE {
            return None;
        }
        let location = self.locate(address);
        let symbol = location
            .image
            .and_then(|(_, it)| it.symbol(location.offset));
        let symbol = symbol.map(|symbol| {
            let distance = location.offset.wrapping_sub(symbol.start);
            format!("{}+{distance:#x}", symbol.full_name())
        });
        Some(Place {
            address: address.value,
            symbol,
            source: location.position().line.map(|line| line.to_string()),
        })
    }
}
