//! The settings that both formats need. Neither records any, so they come from the user.

use crate::instruction::Isa;
use ptframe_sdk::abi::ARCHITECTURE_ID;
use ptframe_sdk::{Clock, Description, Error, Input, Stream};
use std::ops::RangeInclusive;

/// The keys and the help of the options that [`Settings`] reads.
pub mod options {
    use ptframe_sdk::Property;

    pub const XLEN: Property =
        Property::new("xlen", "32 or 64 (default: that of the ELF file, or 64)");
    pub const ZCMP: Property =
        Property::new("zcmp", "1 if the hart has Zcmp or Zcmt in place of c.fsdsp");
    pub const SOURCE_BITS: Property = Property::new(
        "src-bits",
        "the width of the field that names the hart (default 0)",
    );
    pub const FREQUENCY: Property = Property::new(
        "frequency",
        "the timestamps' ticks in a second (default: the recording's, or 10^9)",
    );
}

const MAX_SOURCE_BITS: u64 = 16;
const NANOSECONDS_PER_SECOND: u128 = 1_000_000_000;

pub struct Settings {
    /// The width of the registers, unless each file's own is to be taken.
    xlen: Option<u8>,
    /// The width of the registers where no file tells it.
    pub usual_xlen: u8,
    has_zcmp: bool,
    pub source_bits: u32,
    clock: Clock,
    /// Whether the host knows the levels of guests.
    pub(crate) names_guest_levels: bool,
    /// Whether times can be compared with those of the recording's records.
    has_records_clock: bool,
}

/// The value of an option, in decimal or after `0x`, which must be in `range`.
pub fn number_option(
    input: &Input,
    key: &str,
    range: RangeInclusive<u64>,
) -> Result<Option<u64>, Error> {
    let Some(text) = input.option(key) else {
        return Ok(None);
    };
    let number = match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16),
        None => text.parse(),
    };
    match number {
        Ok(number) if range.contains(&number) => Ok(Some(number)),
        _ => {
            let (low, high) = range.into_inner();
            Err(
                format!("the option {key} must be a number from {low} to {high}, and is `{text}`")
                    .into(),
            )
        }
    }
}

/// Whether an option that is 0 or 1 is set.
pub fn flag_option(input: &Input, key: &str) -> Result<bool, Error> {
    Ok(number_option(input, key, 0..=1)? == Some(1))
}

impl Settings {
    pub fn read(input: &Input) -> Result<Settings, Error> {
        let xlen = match input.option("xlen") {
            None => None,
            Some("32") => Some(32),
            Some("64") => Some(64),
            Some(other) => {
                return Err(format!("the option xlen must be 32 or 64, and is `{other}`").into());
            }
        };
        let has_records_clock = input.clock.multiplier != 0;
        let clock = match number_option(input, "frequency", 1..=u64::MAX)? {
            Some(frequency) => clock_of(frequency),
            None if has_records_clock => input.clock,
            None => Clock::IDENTITY,
        };
        let recorded_xlen = if input.property("arch") == Some("riscv32") {
            32
        } else {
            64
        };
        Ok(Settings {
            xlen,
            usual_xlen: xlen.unwrap_or(recorded_xlen),
            has_zcmp: flag_option(input, "zcmp")?,
            source_bits: number_option(input, "src-bits", 0..=MAX_SOURCE_BITS)?.unwrap_or(0) as u32,
            clock,
            names_guest_levels: input.host_knows(ARCHITECTURE_ID),
            has_records_clock: clock == input.clock,
        })
    }

    /// The instruction set of code whose file has this width, which is 0 if it is unknown.
    pub fn isa(&self, bitness: u8) -> Isa {
        let xlen = if bitness == 0 {
            self.usual_xlen
        } else {
            self.xlen.unwrap_or(bitness)
        };
        let width = if xlen == 32 { Isa::RV32 } else { 0 };
        let extensions = if self.has_zcmp { Isa::ZCMP } else { 0 };
        Isa(width | extensions)
    }

    /// The instruction set for an `isa` from the host, which passes 0 when it knows none.
    pub fn isa_from_host(&self, isa: u8) -> Isa {
        Isa(isa | self.isa(0).0)
    }

    pub fn description(&self, input: &Input, streams: &[Stream], is_timed: bool) -> Description {
        let mut flags = Description::STEPS_STAY_IN_WORKER | Description::BRIEF_ABOUT_MISSING_FILES;
        if streams.iter().any(|stream| stream.cpu >= 0) {
            flags |= Description::SHOWS_CPU;
        }
        if is_timed {
            flags |= Description::TIMED;
            if input.auxtrace_type != 0 && !self.has_records_clock {
                flags |= Description::FOREIGN_CLOCK;
            }
        }
        Description {
            clock: self.clock,
            flags,
            ..Description::default()
        }
    }
}

/// The clock of a counter with this frequency, with as many bits as the multiplier holds.
fn clock_of(frequency: u64) -> Clock {
    let multiplier = |shift: u32| (NANOSECONDS_PER_SECOND << shift).div_ceil(frequency.into());
    let fits = |&shift: &u32| multiplier(shift) <= u32::MAX.into();
    let shift = (0..u64::BITS).rfind(fits).unwrap_or(0);
    Clock {
        shift,
        multiplier: multiplier(shift) as u32,
        ..Clock::IDENTITY
    }
}
