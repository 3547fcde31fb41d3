//! IP compression (SDM vol. 3C, "IP Compression").

use crate::packet::CompressedIp;

/// The address against which the next one is compressed. It is zero after a PSB or an OVF.
#[derive(Clone, Copy, Debug, Default)]
pub struct LastIp {
    address: u64,
    /// Whether `address` must not be used to expand another.
    forgotten: bool,
}

/// For each form of compression, the bits of the address that come from the payload.
const PAYLOAD_MASKS: [u64; 8] = [
    0,
    0xffff,
    0xffff_ffff,
    (1 << 48) - 1,
    (1 << 48) - 1,
    0,
    u64::MAX,
    0,
];

impl LastIp {
    /// The full address for `ip`. Bits above its payload are ignored, so the caller need not mask
    /// them.
    #[inline]
    pub fn expand(&self, ip: CompressedIp) -> u64 {
        let mask = PAYLOAD_MASKS[usize::from(ip.form & 7)];
        let upper = if ip.form == CompressedIp::SIGN_EXTENDED {
            // Every bit becomes a copy of bit 47.
            ((ip.payload << 16) as i64 >> 63) as u64
        } else {
            self.address
        };
        (upper & !mask) | (ip.payload & mask)
    }

    /// Expands a packet's address, remembers it and returns it. The result is `None` if the packet
    /// has no address, or needs one that was forgotten.
    pub fn update(&mut self, ip: CompressedIp) -> Option<u64> {
        if ip.is_suppressed() || (self.forgotten && !ip.stands_alone()) {
            return None;
        }
        self.set(self.expand(ip));
        Some(self.address)
    }

    /// Remembers `address` as the last one.
    #[inline]
    pub fn set(&mut self, address: u64) {
        *self = LastIp {
            address,
            forgotten: false,
        };
    }

    /// Makes [`LastIp::update`] reject compressed addresses until a packet gives a whole one.
    pub fn forget(&mut self) {
        self.forgotten = true;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ip(form: u8, payload: u64) -> CompressedIp {
        CompressedIp { form, payload }
    }

    #[test]
    fn each_form_keeps_its_share_of_the_last_address() {
        let mut last = LastIp::default();
        assert_eq!(
            last.update(ip(6, 0x1122_3344_5566_7788)),
            Some(0x1122_3344_5566_7788)
        );
        assert_eq!(last.update(ip(0, 0)), None);
        assert_eq!(last.update(ip(1, 0xaaaa)), Some(0x1122_3344_5566_aaaa));
        assert_eq!(last.update(ip(2, 0xbbbb_bbbb)), Some(0x1122_3344_bbbb_bbbb));
        assert_eq!(
            last.update(ip(4, 0x8000_0000_0001)),
            Some(0x1122_8000_0000_0001)
        );
        assert_eq!(
            last.update(ip(3, 0x8000_0000_0001)),
            Some(0xffff_8000_0000_0001)
        );
        assert_eq!(last.update(ip(3, 0x7000_0000_0001)), Some(0x7000_0000_0001));
    }

    #[test]
    fn a_forgotten_address_needs_a_full_one() {
        let mut last = LastIp::default();
        last.forget();
        assert_eq!(
            [ip(2, 7), ip(3, 0x1_0000), ip(1, 7)].map(|ip| last.update(ip)),
            [None, Some(0x1_0000), Some(0x1_0007)]
        );
    }
}
