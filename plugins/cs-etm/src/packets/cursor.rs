//! Reads the fields of a packet.

/// Why packets cannot be read until the next A-sync.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PacketError {
    /// The trace ends inside the packet.
    Cut,
    Reserved,
    /// The packet cannot follow those before it.
    OutOfOrder,
}

impl PacketError {
    pub fn message(self) -> &'static str {
        match self {
            PacketError::Cut => "A packet is cut short",
            PacketError::Reserved => "Bad packet",
            PacketError::OutOfOrder => "Packets are out of sequence",
        }
    }
}

/// No packet is longer; a run of zeros is read in parts.
const MAX_PACKET_LENGTH: usize = 64;

pub struct Cursor<'a>(&'a [u8]);

impl<'a> Cursor<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Cursor(bytes)
    }

    pub fn rest(&self) -> &'a [u8] {
        self.0
    }

    pub fn byte(&mut self) -> Result<u8, PacketError> {
        self.0.split_off_first().copied().ok_or(PacketError::Cut)
    }

    pub fn take(&mut self, count: usize) -> Result<&'a [u8], PacketError> {
        self.0.split_off(..count).ok_or(PacketError::Cut)
    }

    /// A little-endian number of up to 8 bytes.
    pub fn number(&mut self, bytes: usize) -> Result<u64, PacketError> {
        Ok(self
            .take(bytes)?
            .iter()
            .rev()
            .fold(0, |number, &byte| number << 8 | u64::from(byte)))
    }

    /// A number with 7 bits in each byte, whose top bit says that another follows.
    pub fn count(&mut self) -> Result<u32, PacketError> {
        Ok(self.low_bits(5, 0)? as u32)
    }

    /// The same in at most `limit` bytes, of which the last has 8 bits. They replace the low bits of `old`.
    pub fn low_bits(&mut self, limit: u32, old: u64) -> Result<u64, PacketError> {
        let mut value = 0;
        for index in 0..limit - 1 {
            let byte = self.byte()?;
            value |= u64::from(byte & 0x7f) << (7 * index);
            if byte < 0x80 {
                return Ok(old & !0 << (7 * index + 7) | value);
            }
        }
        Ok(value | u64::from(self.byte()?) << (7 * (limit - 1)))
    }

    /// Skips the rest of an A-sync, or of the zeros that pad a buffer.
    pub fn zeros(&mut self) -> Result<(), PacketError> {
        let count = self
            .0
            .iter()
            .take(MAX_PACKET_LENGTH)
            .take_while(|&&byte| byte == 0)
            .count();
        match self.0.get(count) {
            None => self.take(count).map(drop),
            Some(_) if count == MAX_PACKET_LENGTH => self.take(count / 2).map(drop),
            Some(0x80) if count >= 4 => self.take(count + 1).map(drop),
            Some(_) => Err(PacketError::Reserved),
        }
    }
}
