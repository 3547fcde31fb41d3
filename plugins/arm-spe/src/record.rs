//! Joins packets into records.

use crate::packet::{self, Kind, Packet, address, counter};
use ptframe_sdk::{Input, Piece, prefetch};

/// The architecture's limit.
pub const MAX_RECORD_BYTES: usize = 2048;
/// How far ahead the trace is loaded. The CPU's own prefetcher stops at the end of each page.
const PREFETCH_BYTES: usize = 1024;
/// More than all the usual packets take together.
const USUAL_BYTES: usize = 96;
/// The header of the packet that ends most records.
const TIMESTAMP: u8 = 0x71;

/// What SPE has observed of one operation. A field whose packet is absent is 0 or `None`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Record {
    /// Where it starts in the stream, which is just after the one before.
    pub offset: u64,
    /// It has a bad packet, is empty, or is two records with no end between them.
    pub is_damaged: bool,
    pub time: u64,
    /// The payloads of its address packets.
    pub instruction: Option<u64>,
    pub target: u64,
    pub data_address: u64,
    pub physical_address: u64,
    pub total_latency: u16,
    pub issue_latency: u16,
    pub translation_latency: u16,
    /// The value of CONTEXTIDR, in which Linux keeps the thread's id.
    pub context: Option<u32>,
    /// The class and the payload of its operation packet.
    pub operation: Option<(u8, u64)>,
    pub events: u64,
    /// Its meaning depends on the CPU.
    pub data_source: u16,
}

impl Record {
    /// Adds one or more packets from `position` on, and moves past them. Returns whether the record
    /// has ended.
    #[inline(always)]
    fn read_packets(&mut self, buffer: &[u8], position: &mut usize) -> bool {
        if let Some(bytes) = buffer[*position..].first_chunk() {
            *position += self.read_usual_packets(bytes);
        }
        // Padding may be half of a record, so it is passed a word at a time.
        while let Some(&word) = buffer[*position..].first_chunk() {
            let word = u64::from_le_bytes(word);
            if word != 0 {
                *position += (word.trailing_zeros() / u8::BITS) as usize;
                break;
            }
            *position += size_of::<u64>();
        }
        match buffer.get(*position) {
            Some(&TIMESTAMP) => self.read_packet(TIMESTAMP, buffer, position),
            Some(&header) => self.read_packet(header, buffer, position),
            None => false,
        }
    }

    /// Adds packets as far as they come in the order in which Arm's cores write them, and returns
    /// their length. Each header gets a copy of the code, in which its kind and size are constants.
    #[inline(always)]
    fn read_usual_packets(&mut self, bytes: &[u8; USUAL_BYTES]) -> usize {
        let mut position = 0;
        macro_rules! read_if_next {
            ($($header:literal)*) => {$(
                if bytes[position] == $header {
                    self.read_packet($header, bytes, &mut position);
                }
            )*};
        }
        // The instruction, the context, two latencies and the events.
        read_if_next!(0xb0 0x64 0x65 0x99 0x98 0x52 0x62);
        // The operation, and a branch's target.
        read_if_next!(0x48 0x49 0x4a 0xb1);
        // The data's address, the latency of its translation, its physical address and its source.
        read_if_next!(0xb2 0x9a 0xb3 0x43 0x53);
        position
    }

    #[inline(always)]
    fn read_packet(&mut self, header: u8, buffer: &[u8], position: &mut usize) -> bool {
        let packet = packet::parse_with_header(header, buffer, *position);
        *position += packet.size;
        self.add(packet)
    }

    /// Adds a packet, and returns whether that is its last.
    #[inline(always)]
    pub fn add(&mut self, packet: Packet) -> bool {
        let payload = packet.payload;
        match (packet.kind, packet.index) {
            (Kind::End | Kind::Timestamp, _) => {
                if packet.kind == Kind::Timestamp {
                    self.time = payload;
                }
                self.is_damaged |=
                    self.instruction.is_none() && self.operation.is_none() && self.events == 0;
                return true;
            }
            (Kind::Address, address::INSTRUCTION) => {
                self.is_damaged |= self.instruction.is_some();
                self.instruction = Some(payload);
            }
            (Kind::Address, address::TARGET) => self.target = payload,
            (Kind::Address, address::DATA) => self.data_address = payload,
            (Kind::Address, address::PHYSICAL) => self.physical_address = payload,
            (Kind::Counter, counter::TOTAL) => self.total_latency = payload as u16,
            (Kind::Counter, counter::ISSUE) => self.issue_latency = payload as u16,
            (Kind::Counter, counter::TRANSLATION) => self.translation_latency = payload as u16,
            (Kind::Context, _) => self.context = Some(payload as u32),
            (Kind::Operation, class) => self.operation = Some((class, payload)),
            (Kind::Events, _) => self.events |= payload,
            (Kind::DataSource, _) => self.data_source = payload as u16,
            (Kind::Bad, _) => self.is_damaged = true,
            (Kind::Padding | Kind::Address | Kind::Counter, _) => {}
        }
        false
    }
}

/// The records of a stream, from a place where one starts. One may go on in the next piece, but no
/// packet does. One that is cut off by missing trace is left out.
pub struct Records<'a> {
    input: &'a Input<'a>,
    /// The current piece, and those after it.
    pieces: &'a [Piece],
    /// The offset in the stream of the next packet.
    offset: u64,
}

impl<'a> Records<'a> {
    /// `offset` must be in the first of the pieces.
    pub fn new(input: &'a Input<'a>, pieces: &'a [Piece], offset: u64) -> Self {
        Records {
            input,
            pieces,
            offset,
        }
    }

    /// The offset in the stream just past the last record.
    pub fn offset(&self) -> u64 {
        self.offset
    }
}

impl Iterator for Records<'_> {
    type Item = Record;

    #[inline(always)]
    fn next(&mut self) -> Option<Record> {
        let mut record = Record {
            offset: self.offset,
            ..Record::default()
        };
        loop {
            let (piece, later) = self.pieces.split_first()?;
            let buffer = &self.input.buffers[piece.buffer].bytes[..piece.range.end];
            let mut position = piece.range.start + (self.offset - piece.offset) as usize;
            prefetch(buffer, position + PREFETCH_BYTES);
            while position < buffer.len() {
                if record.read_packets(buffer, &mut position) {
                    self.offset = piece.offset + (position - piece.range.start) as u64;
                    return Some(record);
                }
            }
            self.offset = piece.end();
            self.pieces = later;
            if !later.first()?.continues {
                record = Record {
                    offset: self.offset,
                    ..Record::default()
                };
            }
        }
    }
}
