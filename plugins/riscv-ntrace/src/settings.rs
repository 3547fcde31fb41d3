//! The settings of the encoder that change how messages are read.

use ptframe_riscv::{flag_option, number_option, options};
use ptframe_sdk::{Error, Input, Property};

const EXTEND_ADDRESSES: &str = "extend-addr-msb";
const ADDRESS_BITS: &str = "addr-bits";
const XOR_TIMESTAMPS: &str = "xor-timestamps";

pub const OPTIONS: &[Property] = &[
    options::XLEN,
    options::ZCMP,
    options::SOURCE_BITS,
    options::FREQUENCY,
    Property::new(
        EXTEND_ADDRESSES,
        "1 if addresses leave out leading ones (trTeInstExtendAddrMSB)",
    ),
    Property::new(
        ADDRESS_BITS,
        "the width of addresses, whose top bit is extended; 48 for Linux on SiFive's cores (default 64)",
    ),
    Property::new(
        XOR_TIMESTAMPS,
        "1 if a timestamp is the XOR with the last, as from SiFive's encoders before N-Trace 1.0",
    ),
];

pub struct Settings {
    pub common: ptframe_riscv::Settings,
    pub extends_addresses: bool,
    /// How many of the highest bits of an address are not sent.
    pub unsent_address_bits: u32,
    pub xors_timestamps: bool,
}

impl Settings {
    pub fn read(input: &Input) -> Result<Settings, Error> {
        Ok(Settings {
            common: ptframe_riscv::Settings::read(input)?,
            extends_addresses: flag_option(input, EXTEND_ADDRESSES)?,
            unsent_address_bits: number_option(input, ADDRESS_BITS, 32..=64)?
                .map_or(0, |bits| 64 - bits as u32),
            xors_timestamps: flag_option(input, XOR_TIMESTAMPS)?,
        })
    }
}
