//! One record of a perf.data file, and the values in its header.

use super::Fields;

/// The privilege level and machine that a record is about: the low bits of its `misc` field.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CpuMode {
    /// The host's kernel.
    Kernel = 1,
    /// The host's user space.
    #[default]
    User = 2,
    /// A hypervisor below the kernel.
    Hypervisor = 3,
    /// A guest's kernel.
    GuestKernel = 4,
    /// A guest's user space.
    GuestUser = 5,
}

#[derive(Clone, Debug)]
pub(super) struct Record {
    pub kind: u32,
    pub misc: u16,
    pub body: Fields,
    /// Bytes that follow the record and that its size does not count.
    pub payload: Vec<u8>,
}

impl Record {
    pub fn new(kind: u32, misc: u16, body: Fields) -> Record {
        Record {
            kind,
            misc,
            body,
            payload: Vec::new(),
        }
    }

    pub fn framed(&self) -> Fields {
        let size = u16::try_from(self.body.len() + 8).expect("a record holds less than 64 KiB");
        Fields::new()
            .u32(self.kind)
            .u16(self.misc)
            .u16(size)
            .append(self.body.clone())
    }

    pub fn write(&self, out: &mut Vec<u8>, big_endian: bool) {
        out.extend_from_slice(self.framed().to_bytes(big_endian));
        out.extend_from_slice(&self.payload);
    }
}
