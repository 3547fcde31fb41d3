//! A ptframe decoder for a made-up trace of AArch64 code.
//!
//! ptframe calls `open` once for a recording, and splits its streams into segments at the places
//! that `next_sync` finds. It then calls `decode` for each segment, on many threads at once.

#![forbid(unsafe_code)]

mod code;
mod flow;
pub mod packet;

use packet::Packet;
use ptframe_sdk::{
    BlockCache, Decoder, Error, Host, Info, Input, Queue, Segment, Slice, Stream, SyncPoint, Text,
};
use std::fmt;

/// The number that identifies this trace format in a recording's AUXTRACE_INFO record. Numbers with
/// the top bit set are free for private use.
pub const AUXTRACE_TYPE: u32 = 0x8000_0001;
/// The version of the trace format, which is the first word of the AUXTRACE_INFO record.
pub const FORMAT_VERSION: u64 = 1;

ptframe_sdk::export!(TraceDecoder);

/// The decoder's state for one recording. All decoding threads share it.
pub struct TraceDecoder {
    /// The trace of each stream.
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

    /// Each decoding thread keeps the blocks of code that it has read.
    type Worker = BlockCache;

    fn open(input: &Input) -> Result<Self, Error> {
        // A raw trace has no AUXTRACE_INFO record.
        if let Some(&version) = input.info.first()
            && version != FORMAT_VERSION
        {
            let message =
                format!("the trace has version {version}, and this decoder reads {FORMAT_VERSION}");
            return Err(message.into());
        }
        let queues = Queue::all(input);
        let streams = queues.iter().map(Queue::stream).collect();
        Ok(TraceDecoder { queues, streams })
    }

    fn streams(&self) -> &[Stream] {
        &self.streams
    }

    fn next_sync(&self, input: &Input, stream: usize, from: u64) -> Option<SyncPoint> {
        let mut packets = packet::read(input, &self.queues[stream], from);
        let found = packets.find(|located| matches!(located.packet, Packet::Sync(_)))?;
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
        // This bounds the cache's memory. It invalidates block ids, so it is done between segments.
        blocks.trim();
        let queue = &self.queues[segment.stream as usize];
        let packets = packet::read(input, queue, segment.start)
            .take_while(|located| located.offset < segment.end);
        flow::decode(packets, blocks, host);
        Ok(())
    }

    fn dump(&self, input: &Input, buffer: usize, out: &mut dyn fmt::Write) -> fmt::Result {
        for (index, word) in input.buffers[buffer].bytes.chunks(packet::SIZE).enumerate() {
            let offset = index * packet::SIZE;
            writeln!(out, ".  {offset:08x}: {:x?}", Packet::parse(word))?;
        }
        Ok(())
    }
}
