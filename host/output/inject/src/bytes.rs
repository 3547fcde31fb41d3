//! Records in the input's byte order.

use ptframe_perf_data::{AuxtraceError, ByteOrder, kind};
use std::io;

const MESSAGE_SIZE: usize = 64;

pub(crate) struct Builder {
    pub order: ByteOrder,
    pub bytes: Vec<u8>,
}

impl Builder {
    /// Starts a record, in place of the last one.
    pub fn start(&mut self, kind: u32, misc: u16) {
        self.bytes.clear();
        self.number(kind.to_le_bytes());
        self.number(misc.to_le_bytes());
        self.number([0; 2]);
    }

    /// Appends a number, given in little-endian order.
    pub fn number<const N: usize>(&mut self, number: [u8; N]) {
        self.bytes.extend(reorder(self.order, number));
    }

    pub fn finish(&mut self) -> io::Result<&[u8]> {
        let too_long = |_| {
            io::Error::other("a sample would be longer than the 65535 bytes that perf.data allows")
        };
        let size = u16::try_from(self.bytes.len()).map_err(too_long)?;
        self.bytes[6..8].copy_from_slice(&reorder(self.order, size.to_le_bytes()));
        Ok(&self.bytes)
    }

    pub fn error(&mut self, error: &AuxtraceError) -> io::Result<&[u8]> {
        // Version 2 adds the guest.
        let version = if error.machine_pid == 0 { 1 } else { 2 };
        self.start(kind::AUXTRACE_ERROR, 0);
        for field in [
            error.kind,
            error.code,
            error.cpu as u32,
            error.pid as u32,
            error.tid as u32,
            version,
        ] {
            self.number(field.to_le_bytes());
        }
        self.number(error.ip.to_le_bytes());
        self.number(error.time.to_le_bytes());
        let message = error.message.iter().copied().take(MESSAGE_SIZE - 1);
        self.bytes
            .extend(message.chain(std::iter::repeat(0)).take(MESSAGE_SIZE));
        self.number(error.machine_pid.to_le_bytes());
        self.number(error.vcpu.to_le_bytes());
        self.finish()
    }
}

/// From little-endian to `order`, or back.
pub(crate) fn reorder<const N: usize>(order: ByteOrder, mut number: [u8; N]) -> [u8; N] {
    if order == ByteOrder::Big {
        number.reverse();
    }
    number
}
