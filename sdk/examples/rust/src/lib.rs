//! A ptframe decoder for a made-up trace of AArch64 code.

#![forbid(unsafe_code)]

mod code;
mod flow;
pub mod packet;

use packet::Packet;
use ptframe_sdk::{
    BlockCache, Decoder, Error, Host, Info, Input, Queue, Segment, Slice, Stream, SyncPoint, Text,
};
use std::fmt;

/// The type in a recording's AUXTRACE_INFO record. Those with the top bit set are free for private use.
pub const AUXTRACE_TYPE: u32 = 0x8000_0001;
/// The first word of that record.
pub const FORMAT_VERSION: u64 = 1;

ptframe_sdk::export!(TraceDecoder);

pub struct TraceDecoder {
    queues: Vec<Queue>,
    streams: Vec<Stream>,
}

impl Decoder for TraceDecoder {
    const INFO: Info = Info {
        name: Text::of("tiny-trace"),
        version: Text::of(env!("CARGO_PKG_VERSION")),
        summary: Text::of("A made-up trace of AArch64 code"),
        auxtrace_types: Slice::new(&[AUXTRACE_TYPE]),
        options: Slice::EMPTY,
    };

    type Worker = BlockCache;

    fn open(input: &Input) -> Result<Self, Error> {
        // A raw trace has no AUXTRACE_INFO record.
        if let Some(version) = input
            .info
            .first()
            .filter(|&&version| version != FORMAT_VERSION)
        {
            return Err(format!(
                "the trace has version {version}, and this decoder reads {FORMAT_VERSION}"
            )
            .into());
        }
        let queues = Queue::all(input);
        Ok(TraceDecoder {
            streams: queues.iter().map(Queue::stream).collect(),
            queues,
        })
    }

    fn streams(&self) -> &[Stream] {
        &self.streams
    }

    fn next_sync(&self, input: &Input, stream: usize, from: u64) -> Option<SyncPoint> {
        let found = packet::read(input, &self.queues[stream], from)
            .find(|it| matches!(it.packet, Packet::Sync(_)))?;
        Some(SyncPoint {
            offset: found.offset,
            buffer: found.buffer,
            ..SyncPoint::default()
        })
    }

    fn decode(
        &self,
        blocks: &mut BlockCache,
        input: &Input,
        segment: &Segment,
        host: &mut Host,
    ) -> Result<(), Error> {
        blocks.trim();
        let packets = packet::read(input, &self.queues[segment.stream as usize], segment.start);
        flow::decode(
            packets.take_while(|it| it.offset < segment.end),
            blocks,
            host,
        );
        Ok(())
    }

    fn dump(&self, input: &Input, buffer: usize, out: &mut dyn fmt::Write) -> fmt::Result {
        let mut words = input.buffers[buffer].bytes.chunks(packet::SIZE).enumerate();
        words.try_for_each(|(index, word)| {
            writeln!(
                out,
                ".  {:08x}: {:x?}",
                index * packet::SIZE,
                Packet::parse(word)
            )
        })
    }
}
