//! The packets of a record (Arm ARM, "Statistical Profiling Extension Sample Record
//! Specification").

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Padding,
    /// Ends a record that has no timestamp.
    End,
    /// Ends a record too.
    Timestamp,
    Address,
    Counter,
    Context,
    Operation,
    Events,
    DataSource,
    /// A byte that starts no packet, or one that is cut off.
    Bad,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Packet {
    pub kind: Kind,
    /// Which address, counter or context it holds, or the class of its operation.
    pub index: u8,
    pub payload: u64,
    /// Its length in bytes.
    pub size: usize,
}

/// The indexes of address packets.
pub mod address {
    pub const INSTRUCTION: u8 = 0;
    pub const TARGET: u8 = 1;
    pub const DATA: u8 = 2;
    pub const PHYSICAL: u8 = 3;
    pub const PREVIOUS_TARGET: u8 = 4;

    /// The bits of a payload that hold the address.
    pub const BITS: u64 = (1 << 56) - 1;

    /// The exception level in the payload of an instruction's address.
    pub fn level(payload: u64) -> u8 {
        (payload >> 61 & 3) as u8
    }

    pub fn is_non_secure(payload: u64) -> bool {
        payload >> 63 != 0
    }
}

/// The indexes of counter packets, which hold latencies in cycles.
pub mod counter {
    pub const TOTAL: u8 = 0;
    pub const ISSUE: u8 = 1;
    pub const TRANSLATION: u8 = 2;
}

/// The classes of operation, and the bits of their payloads.
pub mod operation {
    pub const OTHER: u8 = 0;
    pub const MEMORY: u8 = 1;
    pub const BRANCH: u8 = 2;

    pub const STORE: u64 = 1 << 0;
    pub const CONDITIONAL: u64 = 1 << 0;
    pub const INDIRECT: u64 = 1 << 1;
    /// The field in which newer CPUs tell calls and returns from jumps, and two of its values.
    pub const CALL_OR_RETURN: u64 = 3 << 3;
    pub const CALL: u64 = 1 << 3;
    pub const RETURN: u64 = 2 << 3;
}

/// The bits of an events packet.
pub mod event {
    pub const RETIRED: u64 = 1 << 1;
    pub const L1D_ACCESS: u64 = 1 << 2;
    pub const L1D_REFILL: u64 = 1 << 3;
    pub const TLB_ACCESS: u64 = 1 << 4;
    pub const TLB_WALK: u64 = 1 << 5;
    pub const NOT_TAKEN: u64 = 1 << 6;
    pub const MISPREDICTED: u64 = 1 << 7;
    pub const LLC_ACCESS: u64 = 1 << 8;
    pub const LLC_MISS: u64 = 1 << 9;
    pub const REMOTE_ACCESS: u64 = 1 << 10;
}

const BAD: Packet = Packet {
    kind: Kind::Bad,
    index: 0,
    payload: 0,
    size: 1,
};

/// The packet at `position` in a buffer, which must lie inside it.
#[inline(always)]
pub fn parse(buffer: &[u8], position: usize) -> Packet {
    parse_with_header(buffer[position], buffer, position)
}

/// The same, for a caller that has read the header. If that is a constant, little code is left.
#[inline(always)]
pub fn parse_with_header(header: u8, buffer: &[u8], position: usize) -> Packet {
    let bytes = &buffer[position..];
    let (kind, index) = match header {
        0x00 => {
            return Packet {
                kind: Kind::Padding,
                ..BAD
            };
        }
        0x01 => {
            return Packet {
                kind: Kind::End,
                ..BAD
            };
        }
        0x20..=0x23 => return extended(bytes, position),
        0x42 | 0x52 | 0x62 | 0x72 => (Kind::Events, 0),
        0x43 | 0x53 | 0x63 | 0x73 => (Kind::DataSource, 0),
        0x48..=0x4b => (Kind::Operation, header & 3),
        0x64..=0x67 => (Kind::Context, header & 3),
        0x71 => (Kind::Timestamp, 0),
        0x98..=0x9f => (Kind::Counter, header & 7),
        0xb0..=0xb7 => (Kind::Address, header & 7),
        _ => return BAD,
    };
    with_payload(kind, index, header, bytes)
}

/// A packet whose last header byte is the first of `bytes`. That tells the payload's size.
#[inline(always)]
fn with_payload(kind: Kind, index: u8, header: u8, bytes: &[u8]) -> Packet {
    let size = 1 << (header >> 4 & 3);
    let word = match bytes[1..].first_chunk() {
        Some(&word) => word,
        None if bytes.len() > size => padded(&bytes[1..]),
        None => return BAD,
    };
    let payload = u64::from_le_bytes(word) & u64::MAX >> (64 - 8 * size);
    Packet {
        kind,
        index,
        payload,
        size: 1 + size,
    }
}

#[cold]
fn padded(bytes: &[u8]) -> [u8; 8] {
    std::array::from_fn(|index| bytes.get(index).copied().unwrap_or(0))
}

/// A packet with a header of two bytes, which has room for higher indexes.
#[cold]
fn extended(bytes: &[u8], position: usize) -> Packet {
    let &[first, second, ..] = bytes else {
        return BAD;
    };
    let kind = match second {
        // Early versions of SPE pad with a packet that reaches to a multiple of some size.
        0x00 => {
            let alignment = 2 << (first & 3);
            return Packet {
                kind: Kind::Padding,
                size: bytes.len().min(alignment - position % alignment),
                ..BAD
            };
        }
        0x98..=0x9f => Kind::Counter,
        0xb0..=0xb7 => Kind::Address,
        _ => return BAD,
    };
    match with_payload(kind, (first & 3) << 3 | second & 7, second, &bytes[1..]) {
        BAD => BAD,
        packet => Packet {
            size: packet.size + 1,
            ..packet
        },
    }
}
