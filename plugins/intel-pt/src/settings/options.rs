//! The plugin's `--option KEY=VALUE` options. They give what a raw trace cannot say about itself,
//! and they override what a recording says.

use super::errata::Cpu;
use super::filters::Filters;
use super::number::parse_number;
use super::types::{BUS_HERTZ, ClockRates, Detail, GivenOffset, NANOSECONDS_PER_SECOND, Settings};
use ptframe_sdk::{Clock, Description, Input, Property, event, wants};

/// The key and the help text of each option.
pub const OPTIONS: &[Property] = &[
    Property::new(
        "cpu",
        "FAMILY/MODEL of the traced CPU, which decides the errata to work around",
    ),
    Property::new("mtc-period", "IA32_RTIT_CTL.MTCFreq, 0 to 15 (default 0)"),
    Property::new(
        "tsc-ctc-ratio",
        "EBX/EAX of CPUID leaf 0x15; without it MTC packets are ignored",
    ),
    Property::new(
        "nominal-ratio",
        "the highest core-to-bus ratio without turbo; with it a raw trace has times",
    ),
    Property::new("return-compression", "on (default) or off"),
    Property::new(
        "branches",
        "off if the trace was made with BranchEn clear (default on)",
    ),
    Property::new(
        "tnt",
        "off if the trace was made with DisTNT set (default on)",
    ),
    Property::new(
        "event-trace",
        "on if the trace was made with EventEn set (default off)",
    ),
    Property::new(
        "filter",
        "address filters, such as `filter 0x1000/0x200,tracestop 0x4000/0x10`",
    ),
    Property::new(
        "tsc-offset",
        "guests' TSC offsets, as OFFSET or OFFSET:VMCS, with commas (default: from the trace)",
    ),
];

/// Changes `settings` as the user's options say. The error names the first option that is wrong.
pub fn apply(input: &Input, settings: &mut Settings) -> Result<(), String> {
    if let Some(cpu) = option(input, "cpu", "FAMILY/MODEL, such as 6/94", Cpu::parse)? {
        settings.cpu = cpu;
    }
    apply_clock_options(input, settings)?;

    let on_or_off = |key| option(input, key, "`on` or `off`", parse_on_or_off);
    if let Some(on) = on_or_off("return-compression")? {
        settings.compresses_returns = on;
    }
    if let Some(on) = on_or_off("branches")? {
        settings.traces_branches = on;
    }
    if on_or_off("tnt")? == Some(false) {
        settings.detail = Detail::AddressesOnly;
    }
    if on_or_off("event-trace")? == Some(true) {
        settings.has_interrupt_flag = true;
        settings.description.events |= 1 << event::INTERRUPT_FLAG;
    }
    if let Some(text) = input.option("filter") {
        settings.filters = Filters::parse(text)?;
    }
    let parse_offsets = |text: &str| text.split(',').map(parse_guest_offset).collect();
    if let Some(offsets) = option(input, "tsc-offset", "OFFSET[:VMCS],...", parse_offsets)? {
        settings.guest_offsets = offsets;
    }
    Ok(())
}

fn apply_clock_options(input: &Input, settings: &mut Settings) -> Result<(), String> {
    let form = "a number from 0 to 15";
    if let Some(period) = option(input, "mtc-period", form, parse_mtc_period)? {
        settings.rates.mtc_period = period;
    }
    let form = "a fraction such as 168/2";
    if let Some(fraction) = option(input, "tsc-ctc-ratio", form, parse_fraction)? {
        settings.rates.tsc_per_ctc = Some(fraction);
    }
    let form = "a number from 1 to 255";
    if let Some(ratio) = option(input, "nominal-ratio", form, parse_positive::<u8>)? {
        settings.rates.nominal_ratio = ratio;
        let is_raw_trace = input.auxtrace_type == 0;
        if is_raw_trace && !input.wants(wants::TIMELESS) {
            settings.description.clock = clock_of_nominal_ratio(ratio);
            settings.description.flags |= Description::TIMED;
        }
    }
    Ok(())
}

/// The clock of a TSC that ticks `ratio` times in each cycle of the bus.
fn clock_of_nominal_ratio(ratio: u8) -> Clock {
    const BUS_CYCLE_NANOSECONDS: u32 = (NANOSECONDS_PER_SECOND / BUS_HERTZ) as u32;
    /// This is the largest shift with which the multiplier fits in 32 bits.
    const SHIFT: u32 = 28;
    Clock {
        shift: SHIFT,
        multiplier: (BUS_CYCLE_NANOSECONDS << SHIFT) / u32::from(ratio),
        ..Clock::IDENTITY
    }
}

/// Parses the option `key`, if the user gave it. `form` describes valid values, for the error.
fn option<T>(
    input: &Input,
    key: &str,
    form: &str,
    parse: impl Fn(&str) -> Option<T>,
) -> Result<Option<T>, String> {
    let Some(text) = input.option(key) else {
        return Ok(None);
    };
    match parse(text) {
        Some(value) => Ok(Some(value)),
        None => Err(format!("option `{key}` is `{text}`, and must be {form}")),
    }
}

fn parse_on_or_off(text: &str) -> Option<bool> {
    match text.trim().to_ascii_lowercase().as_str() {
        "on" | "yes" | "true" | "1" => Some(true),
        "off" | "no" | "false" | "0" => Some(false),
        _ => None,
    }
}

fn parse_mtc_period(text: &str) -> Option<u32> {
    let period = u32::try_from(parse_number(text)?).ok()?;
    (period <= ClockRates::MAX_MTC_PERIOD).then_some(period)
}

/// Parses a number that is not 0, and fits in `T`.
fn parse_positive<T: TryFrom<u64>>(text: &str) -> Option<T> {
    match parse_number(text)? {
        0 => None,
        number => number.try_into().ok(),
    }
}

/// Parses `NUMERATOR/DENOMINATOR`, or a whole number.
fn parse_fraction(text: &str) -> Option<(u32, u32)> {
    let (numerator, denominator) = text.split_once('/').unwrap_or((text, "1"));
    Some((parse_positive(numerator)?, parse_positive(denominator)?))
}

/// Parses `OFFSET` or `OFFSET:VMCS`. The offset may be negative.
fn parse_guest_offset(text: &str) -> Option<GivenOffset> {
    let (offset, vmcs) = match text.split_once(':') {
        Some((offset, vmcs)) => (offset, Some(parse_number(vmcs)?)),
        None => (text, None),
    };
    let offset = match offset.trim().strip_prefix('-') {
        Some(magnitude) => parse_number(magnitude)?.wrapping_neg(),
        None => parse_number(offset)?,
    };
    Some(GivenOffset { vmcs, offset })
}
