//! IP compression (SDM vol. 3C, "IP Compression").

use crate::packet::CompressedIp;

/// The address against which the next one is compressed. It is zero after a PSB.
#[derive(Clone, Copy, Debug, Default)]
pub struct LastIp {
    address: u64,
    forgotten: bool,
}

/// For each form, the bits that the payload gives.
const GIVEN: [u64; 8] = [
    0,
    0xffff,
    0xffff_ffff,
    (1 << 48) - 1,
    (1 << 48) - 1,
    0,
    u64::MAX,
    0,
];
const SIGN_EXTENDED: u8 = 3;
const FULL: u8 = 6;

impl LastIp {
    /// What `ip` stands for. Bits above its payload are ignored, so the caller need not mask them.
    #[inline]
    pub fn expand(&self, ip: CompressedIp) -> u64 {
        let given = GIVEN[usize::from(ip.form & 7)];
        let upper = if ip.form == SIGN_EXTENDED {
            ((ip.payload << 16) as i64 >> 63) as u64
        } else {
            self.address
        };
        upper & !given | ip.payload & given
    }

    /// Takes in a packet's address and returns it, unless it is suppressed or cannot be known.
    pub fn update(&mut self, ip: CompressedIp) -> Option<u64> {
        if ip.is_suppressed() || self.forgotten && ip.form != SIGN_EXTENDED && ip.form != FULL {
            return None;
        }
        self.set(self.expand(ip));
        Some(self.address)
    }

    #[inline]
    pub fn set(&mut self, address: u64) {
        *self = LastIp {
            address,
            forgotten: false,
        };
    }

    /// Accepts only an address that is given in full next.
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
