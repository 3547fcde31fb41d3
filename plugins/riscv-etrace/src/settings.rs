//! The encoder's parameters. The defaults are those of the specification's reference encoder.

use ptframe_riscv::{flag_option, number_option, options};
use ptframe_sdk::{Error, Input, Property};
use riscv_etrace::config::{Features, Parameters};
use riscv_etrace::packet::unit::{IOptions, ReferenceIOptions};
use std::num::NonZeroU8;
use std::ops::RangeInclusive;

pub const OPTIONS: &[Property] = &[
    options::XLEN,
    options::ZCMP,
    options::SOURCE_BITS,
    options::FREQUENCY,
    Property::new(
        "timestamp-bytes",
        "the size of the encapsulation's timestamp (default 0)",
    ),
    Property::new(
        "type-bits",
        "the width of the encapsulation's type (default 0)",
    ),
    Property::new("iaddress-width", "iaddress_width_p (default: xlen)"),
    Property::new(
        "extend-addr-msb",
        "1 if an address's top bit is to be extended, as for a kernel",
    ),
    Property::new("iaddress-lsb", "iaddress_lsb_p (default 0)"),
    Property::new("privilege-width", "privilege_width_p (default 2)"),
    Property::new("ecause-width", "ecause_width_p (default 5)"),
    Property::new(
        "context-width",
        "context_width_p, or 0 for nocontext_p (default 32)",
    ),
    Property::new("time-width", "time_width_p, or 0 for notime_p (default 0)"),
    Property::new("return-stack-size", "return_stack_size_p (default 0)"),
    Property::new("call-counter-size", "call_counter_size_p (default 0)"),
    Property::new("sijump", "1 if jumps after lui or auipc are left out"),
    Property::new(
        "full-address",
        "1 if addresses are not differences, until a support packet says",
    ),
    Property::new(
        "implicit-return",
        "1 if returns are left out, until a support packet says",
    ),
];

/// The binary logarithm of the deepest return stack.
const MAX_STACK_SIZE: u64 = 16;

pub struct Settings {
    pub common: ptframe_riscv::Settings,
    pub parameters: Parameters,
    pub extends_addresses: bool,
    pub timestamp_bytes: u8,
    pub type_bits: u8,
    /// The modes before the first support packet.
    pub modes: ReferenceIOptions,
}

impl Settings {
    pub fn read(input: &Input) -> Result<Settings, Error> {
        let common = ptframe_riscv::Settings::read(input)?;
        let number = |key, range: RangeInclusive<u64>, default: u8| -> Result<u8, Error> {
            Ok(number_option(input, key, range)?.map_or(default, |number| number as u8))
        };
        let width = |number| NonZeroU8::new(number).unwrap_or(NonZeroU8::MIN);
        let context_width = number("context-width", 0..=64, 32)?;
        let time_width = number("time-width", 0..=64, 0)?;
        let parameters = Parameters {
            iaddress_width_p: width(number("iaddress-width", 8..=64, common.usual_xlen)?),
            iaddress_lsb_p: number("iaddress-lsb", 0..=2, 0)?,
            privilege_width_p: width(number("privilege-width", 1..=8, 2)?),
            ecause_width_p: width(number("ecause-width", 1..=16, 5)?),
            context_width_p: width(context_width),
            nocontext_p: context_width == 0,
            time_width_p: width(time_width),
            notime_p: time_width == 0,
            return_stack_size_p: number("return-stack-size", 0..=MAX_STACK_SIZE, 0)?,
            call_counter_size_p: number("call-counter-size", 0..=MAX_STACK_SIZE, 0)?,
            sijump_p: flag_option(input, "sijump")?,
            ..Parameters::default()
        };
        Ok(Settings {
            parameters,
            extends_addresses: flag_option(input, "extend-addr-msb")?,
            timestamp_bytes: number("timestamp-bytes", 0..=8, 0)?,
            type_bits: number("type-bits", 0..=8, 0)?,
            modes: ReferenceIOptions {
                full_address: flag_option(input, "full-address")?,
                implicit_return: flag_option(input, "implicit-return")?,
                ..ReferenceIOptions::default()
            },
            common,
        })
    }

    /// The address that the low `iaddress_width_p` bits of a number stand for.
    #[inline]
    pub fn address(&self, bits: u64) -> u64 {
        let unused_bits = u64::BITS - u32::from(self.parameters.iaddress_width_p.get());
        let shifted = bits << unused_bits;
        if self.extends_addresses {
            (shifted.cast_signed() >> unused_bits).cast_unsigned()
        } else {
            shifted >> unused_bits
        }
    }

    /// Says why trace in these modes cannot be decoded, if it cannot.
    pub fn check_modes(&self, modes: ReferenceIOptions) -> Result<(), String> {
        if let Err(mode) = modes.update_features(&mut Features::default()) {
            return Err(format!(
                "the trace uses {mode}, which cannot be decoded: turn that off in the encoder"
            ));
        }
        let has_stack =
            self.parameters.return_stack_size_p != 0 || self.parameters.call_counter_size_p != 0;
        if modes.implicit_return && !has_stack {
            return Err("the trace has implicit returns: give the encoder's \
                        --option return-stack-size or call-counter-size"
                .into());
        }
        Ok(())
    }

    /// The width in bits of the times in the trace. The encapsulation's come first.
    pub fn time_width(&self) -> u32 {
        match self.timestamp_bytes {
            0 if self.parameters.notime_p => 0,
            0 => self.parameters.time_width_p.get().into(),
            bytes => u32::from(bytes) * u8::BITS,
        }
    }
}
