//! The payload of a TIP, TIP.PGE, TIP.PGD or FUP packet.

/// An address of which the packet may hold only the low bytes. The rest comes from the
/// [`LastIp`](crate::state::LastIp).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CompressedIp {
    /// The `IPBytes` field of the packet's first byte.
    pub form: u8,
    pub payload: u64,
}

impl CompressedIp {
    /// The form without an address.
    pub const SUPPRESSED: u8 = 0;
    /// The form with 48 bits that are sign-extended.
    pub const SIGN_EXTENDED: u8 = 3;
    /// The form with all 64 bits.
    pub const FULL: u8 = 6;
    /// The size in bytes of the payload of each form.
    pub const SIZES: [u8; 8] = [0, 2, 4, 6, 6, 0, 8, 0];

    /// Whether `form` is one that no packet may have.
    #[inline]
    pub fn is_reserved(form: u8) -> bool {
        form == 5 || form == 7
    }

    /// Whether the packet gives the whole address, without help from the last one.
    pub fn stands_alone(self) -> bool {
        matches!(self.form, CompressedIp::SIGN_EXTENDED | CompressedIp::FULL)
    }

    /// Whether the packet has no address.
    pub fn is_suppressed(self) -> bool {
        self.form == CompressedIp::SUPPRESSED
    }
}
