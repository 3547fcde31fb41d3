//! Reads numbers out of the parts of a recording that the perf.data reader leaves as bytes.

use ptframe_perf_data::ByteOrder;

/// Reads numbers in a recording's byte order. The result is `None` past the end of the bytes.
#[derive(Clone, Copy)]
pub(super) struct Numbers(pub ByteOrder);

impl Numbers {
    pub fn u32(self, bytes: &[u8], at: usize) -> Option<u32> {
        let bytes = *bytes.get(at..)?.first_chunk()?;
        if self.0 == ByteOrder::Big {
            Some(u32::from_be_bytes(bytes))
        } else {
            Some(u32::from_le_bytes(bytes))
        }
    }

    pub fn u64(self, bytes: &[u8], at: usize) -> Option<u64> {
        let bytes = *bytes.get(at..)?.first_chunk()?;
        if self.0 == ByteOrder::Big {
            Some(u64::from_be_bytes(bytes))
        } else {
            Some(u64::from_le_bytes(bytes))
        }
    }
}
