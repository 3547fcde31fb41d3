//! Reads the fields of a packet.

/// The reason why a packet is bad. No more packets can be read until the next A-sync.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PacketError {
    /// The trace ends inside the packet.
    Truncated,
    /// The packet has a reserved encoding.
    Reserved,
    /// The packet cannot follow those before it.
    OutOfSequence,
}

impl PacketError {
    /// Returns the text that the user sees.
    pub fn message(self) -> &'static str {
        match self {
            PacketError::Truncated => "A packet is cut short",
            PacketError::Reserved => "Bad packet",
            PacketError::OutOfSequence => "Packets are out of sequence",
        }
    }
}

/// No packet is longer than this. A longer sequence of zeros is read in parts.
const MAX_PACKET_LENGTH: usize = 64;

/// The bit of a byte that says that the field continues in the next byte.
pub const CONTINUATION: u8 = 0x80;

/// The bytes that have not been read yet.
pub struct Cursor<'a>(&'a [u8]);

impl<'a> Cursor<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Cursor(bytes)
    }

    /// Returns the unread bytes without consuming them.
    pub fn rest(&self) -> &'a [u8] {
        self.0
    }

    /// Reads one byte.
    pub fn byte(&mut self) -> Result<u8, PacketError> {
        let byte = self.0.split_off_first();
        byte.copied().ok_or(PacketError::Truncated)
    }

    /// Reads `count` bytes.
    pub fn take(&mut self, count: usize) -> Result<&'a [u8], PacketError> {
        self.0.split_off(..count).ok_or(PacketError::Truncated)
    }

    /// Reads a little-endian number of `length` bytes, which is at most 8.
    pub fn little_endian(&mut self, length: usize) -> Result<u64, PacketError> {
        let mut number = 0;
        for &byte in self.take(length)?.iter().rev() {
            number = number << 8 | u64::from(byte);
        }
        Ok(number)
    }

    /// Reads a 32-bit number with 7 bits and a continuation bit in each byte.
    pub fn varint(&mut self) -> Result<u32, PacketError> {
        Ok(self.varint_over(0, 5)? as u32)
    }

    /// Reads a number with 7 bits and a continuation bit in each byte, and returns `old` with its
    /// low bits replaced by those. If the number has `max_length` bytes, the last has 8 bits.
    pub fn varint_over(&mut self, old: u64, max_length: u32) -> Result<u64, PacketError> {
        let mut value = 0;
        for index in 0..max_length - 1 {
            let byte = self.byte()?;
            value |= u64::from(byte & !CONTINUATION) << (7 * index);
            if byte & CONTINUATION == 0 {
                let unchanged = old & !0 << (7 * index + 7);
                return Ok(unchanged | value);
            }
        }
        Ok(value | u64::from(self.byte()?) << (7 * (max_length - 1)))
    }

    /// Skips the rest of an A-sync, or of the zeros that pad a buffer.
    pub fn skip_zeros(&mut self) -> Result<(), PacketError> {
        /// The shortest A-sync has this many zeros after its header.
        const MIN_A_SYNC_ZEROS: usize = 4;
        const A_SYNC_END: u8 = 0x80;

        let bytes = self.0.iter().take(MAX_PACKET_LENGTH);
        let zeros = bytes.take_while(|&&byte| byte == 0).count();
        let length = match self.0.get(zeros) {
            None => zeros,
            // This leaves enough zeros for an A-sync, in case they end in one.
            Some(_) if zeros == MAX_PACKET_LENGTH => zeros / 2,
            Some(&A_SYNC_END) if zeros >= MIN_A_SYNC_ZEROS => zeros + 1,
            Some(_) => return Err(PacketError::Reserved),
        };
        self.take(length)?;
        Ok(())
    }
}
