//! Splits the trace into packets, and keeps the state that lasts across sync points.
//!
//! A packet is a header with its length, a source id, a timestamp if the header says so, a type and
//! a payload. Only a long run of null bytes marks where one starts.

use crate::settings::Settings;
use ptframe_sdk::Reader;
use riscv_etrace::packet::payload::{InstructionTrace, Payload};
use riscv_etrace::packet::sync::Synchronization;
use riscv_etrace::packet::unit::ReferenceIOptions;
use riscv_etrace::packet::{Builder, Error, builder};

const LENGTH: u8 = 0x1f;
const HAS_TIMESTAMP: u8 = 0x80;
/// The longest packet, and room to read a word at any place in it.
const CAPACITY: usize = 64;
/// The format of the payloads that synchronize, or that tell of the encoder's state.
const SYNC_FORMAT: u64 = 3;

pub struct Packet {
    /// Where it starts in the stream.
    pub offset: u64,
    /// Its length in bytes.
    pub size: usize,
    bytes: [u8; CAPACITY],
}

impl Packet {
    /// Whether it only marks the place where trace is missing between two buffers.
    #[inline]
    pub fn is_gap(&self) -> bool {
        self.size == 0
    }

    /// The field that starts this many bits after the header.
    #[inline]
    fn field(&self, start: u32, width: u32) -> u64 {
        let first = 1 + (start / u8::BITS) as usize;
        let word = self.bytes[first..]
            .first_chunk()
            .map_or(0, |&bytes| u128::from_le_bytes(bytes));
        (word >> (start % u8::BITS) & ((1 << width) - 1)) as u64
    }
}

/// Reads packets as an encoder with these settings writes them.
pub struct Format<'a> {
    settings: &'a Settings,
    builder: Builder,
}

impl<'a> Format<'a> {
    pub fn new(settings: &'a Settings) -> Self {
        let builder = builder()
            .with_params(&settings.parameters)
            .with_hart_index_width(settings.common.source_bits as u8)
            .with_trace_type_width(settings.type_bits);
        Format { settings, builder }
    }

    /// The next packet that is not null. One that is cut off by the end of the trace is none.
    #[inline]
    pub fn read(&self, reader: &mut Reader) -> Option<Packet> {
        let mut packet = Packet {
            offset: 0,
            size: 0,
            bytes: [0; CAPACITY],
        };
        if self.read_before_gap(reader, &mut packet).is_none() {
            packet.offset = reader.offset();
            packet.size = 0;
            return reader.cross_gap().then_some(packet);
        }
        Some(packet)
    }

    #[inline]
    fn read_before_gap(&self, reader: &mut Reader, packet: &mut Packet) -> Option<()> {
        packet.bytes[0] = reader.find(|header| header & LENGTH != 0)?;
        packet.offset = reader.offset() - 1;
        let source_bytes = (self.settings.common.source_bits / u8::BITS) as u8;
        packet.size = usize::from(
            1 + source_bytes + self.timestamp_bytes(packet) + (packet.bytes[0] & LENGTH),
        );
        for byte in &mut packet.bytes[1..packet.size] {
            *byte = reader.next()?;
        }
        Some(())
    }

    #[inline]
    fn timestamp_bytes(&self, packet: &Packet) -> u8 {
        if packet.bytes[0] & HAS_TIMESTAMP != 0 {
            self.settings.timestamp_bytes
        } else {
            0
        }
    }

    /// The hart that has sent a packet.
    #[inline]
    pub fn source(&self, packet: &Packet) -> u32 {
        packet.field(0, self.settings.common.source_bits) as u32
    }

    #[inline]
    pub fn timestamp(&self, packet: &Packet) -> Option<u64> {
        let width = u32::from(self.timestamp_bytes(packet)) * u8::BITS;
        (width != 0).then(|| packet.field(self.settings.common.source_bits, width))
    }

    /// Like [`Format::payload`] for one of format 3, and much faster for any other.
    #[inline]
    pub fn sync_payload(&self, packet: &Packet) -> Option<Synchronization> {
        let timestamp_bits = u32::from(self.timestamp_bytes(packet)) * u8::BITS;
        let start =
            self.settings.common.source_bits + timestamp_bits + u32::from(self.settings.type_bits);
        if packet.field(start, 2) != SYNC_FORMAT {
            return None;
        }
        match self.payload(packet) {
            Ok(Payload::InstructionTrace(InstructionTrace::Synchronization(sync))) => Some(sync),
            _ => None,
        }
    }

    #[inline]
    pub fn payload(&self, packet: &Packet) -> Result<Payload, Error> {
        // The crate counts a timestamp in the length even of a packet that has none.
        let builder = self
            .builder
            .with_timestamp_width(self.timestamp_bytes(packet));
        let packet = builder
            .decoder(&packet.bytes[..packet.size])
            .decode_encap_packet()?;
        packet
            .into_normal()
            .map_or(Ok(Payload::DataTrace), |normal| normal.decode_payload())
    }

    /// Takes from a packet, and its payload if that is of format 3, what lasts across sync points.
    #[inline]
    pub fn update(&self, state: &mut State, packet: &Packet, sync: Option<&Synchronization>) {
        // An encoder synchronizes after it has announced its modes. Any other support packet is
        // damage, or the rest of overwritten trace.
        match sync {
            Some(Synchronization::Support(support)) => state.announced = Some(support.ioptions),
            Some(sync) if is_sync_point(sync) => {
                state.modes = state.announced.take().unwrap_or(state.modes)
            }
            Some(_) => {}
            None => state.announced = None,
        }
        let time_in_payload = match sync {
            Some(Synchronization::Start(start)) => start.ctx.time,
            Some(Synchronization::Trap(trap)) => trap.ctx.time,
            Some(Synchronization::Context(context)) => context.time,
            Some(Synchronization::Support(_)) | None => None,
        };
        let low_bits = if self.settings.timestamp_bytes == 0 {
            time_in_payload
        } else {
            self.timestamp(packet)
        };
        if let Some(low_bits) = low_bits {
            // The counter is taken to have wrapped at most once.
            let mask = u64::MAX >> (u64::BITS - self.settings.time_width());
            state.time = state
                .time
                .wrapping_add(low_bits.wrapping_sub(state.time) & mask);
        }
    }
}

/// What a hart's earlier packets have told, and a sync point does not repeat.
#[derive(Clone, Copy)]
pub struct State {
    pub modes: ReferenceIOptions,
    /// The modes from the next sync point on.
    announced: Option<ReferenceIOptions>,
    /// In ticks, or 0 if it is unknown.
    pub time: u64,
}

impl State {
    pub fn initial(settings: &Settings) -> State {
        State {
            modes: settings.modes,
            announced: None,
            time: 0,
        }
    }
}

/// Whether decoding can start with a payload.
pub fn is_sync_point(sync: &Synchronization) -> bool {
    match sync {
        Synchronization::Start(_) => true,
        Synchronization::Trap(trap) => trap.thaddr,
        _ => false,
    }
}
