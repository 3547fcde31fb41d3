//! Lists the places in a stream where execution turns up in another context, or after a gap.

use memchr::memmem::Finder;
use ptframe_sdk::Input;

use crate::config::{Chunk, TraceConfig};
use crate::framing::{Deformatter, Reach};
use crate::packets::etm4::{self, TimingPacket};
use crate::packets::{Element, Exception, PacketGroup, Parser, TimedGroup, a_sync_bytes};
use crate::unit::TraceUnit;

/// What lies between an arrival and the trace before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Way {
    /// Nothing.
    #[default]
    Direct,
    /// Code that is not traced, as a Trace On packet says.
    Untraced,
    /// Trace that was lost, or the start of a chunk.
    Unknown,
}

/// A change of context, or the start of a piece of trace.
#[derive(Clone, Copy, Debug, Default)]
pub struct Arrival {
    /// The stream offset of the first packet that tells of it.
    pub offset: u64,
    pub way: Way,
    /// The exception that ended the run before it.
    pub exception: Option<Exception>,
    /// The newest timestamp before it.
    pub timestamp: u64,
    /// The time at which the kernel collected its chunk, or 0.
    pub chunk_time: u64,
    /// The address of the first instruction.
    pub address: Option<u64>,
    pub level: u8,
    pub is_non_secure: bool,
    /// The context ID and the VMID, if they are traced.
    pub context_id: Option<u32>,
    pub vmid: Option<u32>,
}

/// Passes on the arrivals in about the first `limit` bytes of a stream, in order. Returns the end
/// of the stream as one more arrival, whose way is unknown.
pub fn scan(
    config: &TraceConfig,
    input: &Input,
    stream: usize,
    limit: u64,
    visit: &mut dyn FnMut(&Arrival),
) -> Arrival {
    let mut scanner = Scanner {
        visit,
        next: Arrival::default(),
        is_due: false,
        has_context: false,
        timestamp: 0,
    };
    for chunk in config.chunks_from(stream, 0) {
        if chunk.stream_offset >= limit {
            break;
        }
        scanner.read_chunk(&config.units[chunk.unit], chunk, input, limit);
    }
    scanner.begin(config.streams[stream].length, Way::Unknown);
    scanner.next
}

struct Scanner<'a> {
    visit: &'a mut dyn FnMut(&Arrival),
    /// The current context, and what is known so far of the next arrival.
    next: Arrival,
    /// Whether `next` has begun. It is complete when something runs.
    is_due: bool,
    /// Whether there has been a context since the last loss.
    has_context: bool,
    timestamp: u64,
}

impl Scanner<'_> {
    fn read_chunk(&mut self, unit: &TraceUnit, chunk: &Chunk, input: &Input, limit: u64) {
        let a_syncs = Finder::new(a_sync_bytes(unit.protocol));
        let mut view = Deformatter::near(chunk.source(input, unit), 0, Reach::WHOLE);
        let mut parser = None;
        let mut elements = Vec::new();
        let mut index = 0;
        self.lose(chunk.stream_offset);
        self.next.chunk_time = chunk.time;
        loop {
            // As in decoding, no packet may run over an A-sync.
            let distance = a_syncs.find(&view.bytes()[index..]);
            let end = distance.map_or(view.bytes().len(), |distance| index + distance);
            let stop = end.min(view.packet_limit());
            while index < stop {
                let Some(synced) = &mut parser else {
                    index = stop;
                    break;
                };
                let skipped = skip_running(synced, &view.bytes()[index..stop], &mut self.timestamp);
                if skipped != 0 {
                    self.run();
                    index += skipped;
                    continue;
                }
                let read = synced.read(&view.bytes()[index..end], &mut elements);
                let mut offset = || chunk.stream_offset + view.exact_offset(index) as u64;
                let Ok(length) = read else {
                    self.lose(offset());
                    parser = None;
                    continue;
                };
                for element in &elements {
                    self.apply(element, &mut offset);
                }
                index += length;
            }
            let offset = chunk.stream_offset + view.frame_offset(index) as u64;
            if offset >= limit {
                return;
            }
            if index < view.packet_limit() {
                parser = Some(Parser::new(unit));
                index += a_syncs.needle().len();
            } else if !view.reaches_section_end() {
                view.advance(index);
                index = 0;
            } else if view.next_section() {
                self.lose(offset);
                parser = None;
                index = 0;
            } else {
                return;
            }
        }
    }

    /// Follows one element. `offset` gives the stream offset of its packet.
    fn apply(&mut self, element: &Element, offset: &mut impl FnMut() -> u64) {
        match *element {
            Element::TraceOn => {
                self.finish_if_located();
                self.begin(offset(), Way::Untraced);
            }
            Element::Overflow | Element::Discard => self.lose(offset()),
            Element::Context(context) => {
                self.finish_if_located();
                self.begin(offset(), Way::Direct);
                self.has_context = true;
                self.next.level = context.level;
                self.next.is_non_secure = context.security == 0;
                self.next.context_id = context.context_id.or(self.next.context_id);
                self.next.vmid = context.vmid.or(self.next.vmid);
            }
            Element::Address(address) => self.next.address = Some(address.address()),
            Element::Exception(exception) => {
                let return_address = exception.return_address.map(|address| address.address());
                self.next.address = self.next.address.or(return_address);
                self.run();
                self.next.exception = Some(exception);
            }
            Element::Atoms(_) | Element::SourceAddress(_) | Element::Q { .. } => self.run(),
            Element::Timestamp(ticks) => self.timestamp = ticks,
            _ => {}
        }
    }

    /// Begins an arrival, unless one has begun.
    fn begin(&mut self, offset: u64, way: Way) {
        if !self.is_due {
            self.is_due = true;
            self.next.offset = offset;
            self.next.timestamp = self.timestamp;
            self.next.way = way;
            self.next.address = None;
        }
        self.next.way = self.next.way.max(way);
    }

    fn lose(&mut self, offset: u64) {
        self.finish_if_located();
        self.begin(offset, Way::Unknown);
        self.has_context = false;
    }

    /// Completes an arrival after which nothing ran before the next one.
    fn finish_if_located(&mut self) {
        if self.is_due && self.next.address.is_some() {
            self.run();
        }
    }

    /// Notes that code runs, which completes an arrival.
    fn run(&mut self) {
        if self.is_due && self.has_context {
            (self.visit)(&self.next);
            self.is_due = false;
        }
        self.next.exception = None;
        self.next.address = None;
    }
}

/// Skips the packets at the start of `bytes` that say only that code runs on: whole packet groups,
/// and then Atom packets. Returns their length, and keeps their newest `timestamp`.
fn skip_running(parser: &mut Parser, bytes: &[u8], timestamp: &mut u64) -> usize {
    let is_atom = |&header: &u8| header >= etm4::MIN_ATOM_HEADER;
    let mut length = 0;
    if let Parser::Etm4(parser) = parser {
        if parser.awaits_address() || !bytes.first().is_some_and(is_atom) {
            return 0;
        }
        while let Some(group) = read_group(parser, &bytes[length..], timestamp) {
            if let Some((format, payload)) = group.address {
                let address = parser.history.decompress(format, payload);
                parser.history.push(address);
            }
            length += group.length;
        }
    }
    length + bytes[length..].iter().copied().take_while(is_atom).count()
}

/// Reads a packet group, and passes its newest timestamp to `parser` and `timestamp`.
#[inline(always)]
fn read_group(parser: &mut etm4::Parser, bytes: &[u8], timestamp: &mut u64) -> Option<PacketGroup> {
    if let Some(group) = PacketGroup::read(bytes, bytes.len()) {
        return Some(group);
    }
    let mut newest = *timestamp;
    let timed = TimedGroup::read(parser, bytes, |packet, _| {
        if let TimingPacket::Timestamp(ticks) = packet {
            newest = ticks;
        }
        true
    })?;
    parser.timestamp = timed.timestamp;
    *timestamp = newest;
    Some(timed.group)
}
