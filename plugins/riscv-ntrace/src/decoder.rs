//! The plugin's implementation of the SDK's [`Decoder`] trait.

use crate::dump;
use crate::flow::Flow;
use crate::message::Message;
use crate::parser::Messages;
use crate::settings::{OPTIONS, Settings};
use ptframe_riscv::{Harts, Isa, Walker, Worker};
use ptframe_sdk::{
    Decoder, Description, Error, Host, Info, Input, Instruction, Segment, Slice, Stream, SyncPoint,
    Syntax, Text, wants,
};
use std::collections::BTreeSet;
use std::fmt;

/// The N-Trace decoder, opened on one recording. All workers share it.
pub struct NTrace {
    settings: Settings,
    harts: Harts,
    description: Description,
    is_timed: bool,
}

impl NTrace {
    /// The messages of a stream's hart from `offset` on.
    fn messages<'a>(
        &'a self,
        input: &'a Input<'a>,
        stream: usize,
        offset: u64,
    ) -> Option<Messages<'a>> {
        let (queue, source) = self.harts.get(stream)?;
        Some(Messages::new(
            queue.reader(input, offset),
            &self.settings,
            Some(source),
        ))
    }
}

impl Decoder for NTrace {
    const INFO: Info = Info {
        name: Text::of("riscv-ntrace"),
        version: Text::of(env!("CARGO_PKG_VERSION")),
        summary: Text::of("RISC-V N-Trace (Nexus)"),
        // Linux has assigned no number yet.
        auxtrace_types: Slice::new(&[]),
        options: Slice::new(OPTIONS),
    };
    const LEVELS: &'static [Text<'static>] = ptframe_riscv::LEVELS;

    type Worker = Worker;

    fn open(input: &Input) -> Result<Self, Error> {
        let settings = Settings::read(input)?;
        let mut is_timed = false;
        let harts = Harts::find(input, &settings.common, |queue| {
            let syncs =
                Messages::new(queue.reader(input, 0), &settings, None).filter(Message::is_sync);
            let mut sources = BTreeSet::new();
            for message in syncs {
                is_timed |= sources.insert(message.source) && message.timestamp.is_some();
                if sources.len() == 1 << settings.common.source_bits {
                    break;
                }
            }
            Ok(sources)
        })?;
        is_timed &= !input.wants(wants::TIMELESS);
        let description = settings
            .common
            .description(input, harts.streams(), is_timed);
        Ok(NTrace {
            settings,
            harts,
            description,
            is_timed,
        })
    }

    fn description(&self) -> Description {
        self.description
    }

    fn streams(&self) -> &[Stream] {
        self.harts.streams()
    }

    fn next_sync(&self, input: &Input, stream: usize, from: u64) -> Option<SyncPoint> {
        let mut messages = self.messages(input, stream, from.saturating_sub(1))?;
        if from != 0 {
            messages.skip_rest();
        }
        // A message without a time leaves the one from before it in force.
        let tells_time = |message: &Message| message.timestamp.is_some_and(|time| time != 0);
        let sync = messages
            .find(|message| message.is_sync() && (!self.is_timed || tells_time(message)))?;
        let time = if self.is_timed {
            sync.timestamp.unwrap_or(0)
        } else {
            0
        };
        self.harts.sync_point(stream, sync.offset, time)
    }

    fn decode(
        &self,
        worker: &mut Worker,
        input: &Input,
        segment: &Segment,
        host: &mut Host,
    ) -> Result<(), Error> {
        let messages = self
            .messages(input, segment.stream as usize, segment.start)
            .ok_or("no such stream")?;
        let walker = Walker::new(host, &self.settings.common, worker);
        Flow::new(messages, walker, &self.settings, self.is_timed).decode(segment);
        Ok(())
    }

    fn dump(&self, input: &Input, buffer: usize, out: &mut dyn fmt::Write) -> fmt::Result {
        let queue = ptframe_riscv::queue_of_buffer(input, buffer);
        let size = queue.length() as usize;
        let messages = Messages::new(queue.reader(input, 0), &self.settings, None);
        dump::messages(size, messages, self.settings.common.source_bits != 0, out)
    }

    fn instruction_length(_isa: u8, code: &[u8]) -> Option<usize> {
        ptframe_riscv::length(code)
    }

    fn disassemble(
        isa: u8,
        _: Syntax,
        address: u64,
        code: &[u8],
        out: &mut dyn fmt::Write,
    ) -> fmt::Result {
        ptframe_riscv::disassemble(Isa(isa), address, code, out)
    }

    fn disassemble_recorded(
        &self,
        isa: u8,
        _: Syntax,
        address: u64,
        code: &[u8],
        out: &mut dyn fmt::Write,
    ) -> fmt::Result {
        ptframe_riscv::disassemble(self.settings.common.isa_from_host(isa), address, code, out)
    }

    fn classify(&self, isa: u8, address: u64, code: &[u8]) -> Option<Instruction> {
        ptframe_riscv::classify(self.settings.common.isa_from_host(isa), address, code)
    }
}
