//! The bytes with which packets start.

/// A whole PSB (packet stream boundary). It is the only packet that can be found without knowing
/// where the others start.
pub const PSB: [u8; 16] = [
    2, 0x82, 2, 0x82, 2, 0x82, 2, 0x82, 2, 0x82, 2, 0x82, 2, 0x82, 2, 0x82,
];
/// A whole OVF.
pub const OVF: [u8; 2] = [EXTENDED, extended::OVF];

// These are whole first bytes.
pub const PAD: u8 = 0x00;
/// A second byte from [`extended`] follows this one.
pub const EXTENDED: u8 = 0x02;
pub const TSC: u8 = 0x19;
pub const MTC: u8 = 0x59;
pub const MODE: u8 = 0x99;
pub const TRIG: u8 = 0xd9;

// Any other even first byte is a short TNT. The rest have an opcode in their low bits.
pub const CYC_MASK: u8 = 0b11;
pub const CYC: u8 = 0b11;
/// Inside a block of PEBS items, a BIP takes the place of some short TNTs.
pub const BIP_MASK: u8 = 0b111;
pub const BIP: u8 = 0b100;
/// Packets with an address have the form of its compression in the three bits above this mask.
pub const IP_MASK: u8 = 0x1f;
pub const IP_FORM_SHIFT: u8 = 5;
pub const TIP: u8 = 0x0d;
pub const TIP_PGE: u8 = 0x11;
pub const TIP_PGD: u8 = 0x01;
pub const FUP: u8 = 0x1d;

/// The second bytes of extended packets. `_IP` is the form that a FUP follows.
pub mod extended {
    pub const PSB: u8 = 0x82;
    pub const PSB_END: u8 = 0x23;
    pub const TRACE_STOP: u8 = 0x83;
    pub const OVF: u8 = 0xf3;
    pub const LONG_TNT: u8 = 0xa3;
    pub const PIP: u8 = 0x43;
    pub const CBR: u8 = 0x03;
    pub const VMCS: u8 = 0xc8;
    pub const TMA: u8 = 0x73;
    pub const MNT: u8 = 0xc3;
    /// An MNT has this third byte.
    pub const MNT_THIRD_BYTE: u64 = 0x88;
    pub const MWAIT: u8 = 0xc2;
    pub const PWRE: u8 = 0x22;
    pub const PWRX: u8 = 0xa2;
    pub const BBP: u8 = 0x63;
    pub const CFE: u8 = 0x13;
    pub const EVD: u8 = 0x53;

    pub const IP_BIT: u8 = 0x80;
    pub const EXSTOP: u8 = 0x62;
    pub const EXSTOP_IP: u8 = EXSTOP | IP_BIT;
    pub const BEP: u8 = 0x33;
    pub const BEP_IP: u8 = BEP | IP_BIT;
    pub const PTW_32: u8 = 0x12;
    pub const PTW_32_IP: u8 = PTW_32 | IP_BIT;
    pub const PTW_64: u8 = 0x32;
    pub const PTW_64_IP: u8 = PTW_64 | IP_BIT;
}
