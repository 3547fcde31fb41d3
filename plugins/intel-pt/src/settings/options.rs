//! `--option KEY=VALUE`: what a raw trace cannot say about itself. Options override a recording too.

use super::{Cpu, Detail, Filters, Settings, number};
use ptframe_sdk::{Clock, Description, Input, Property, event, wants};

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

pub fn apply(input: &Input, settings: &mut Settings) -> Result<(), String> {
    let switch = |key| option(input, key, "`on` or `off`", on_or_off);
    if let Some(cpu) = option(input, "cpu", "FAMILY/MODEL, such as 6/94", Cpu::parse)? {
        settings.cpu = cpu;
    }
    if let Some(period) = option(input, "mtc-period", "a number from 0 to 15", |text| {
        number(text).filter(|&n| n < 16)
    })? {
        settings.rates.mtc_period = period as u32;
    }
    if let Some(fraction) = option(input, "tsc-ctc-ratio", "a fraction such as 168/2", fraction)? {
        settings.rates.tsc_per_ctc = Some(fraction);
    }
    if let Some(ratio) = option(
        input,
        "nominal-ratio",
        "a number from 1 to 255",
        positive::<u8>,
    )? {
        settings.rates.nominal_ratio = ratio;
        if input.auxtrace_type == 0 && !input.wants(wants::TIMELESS) {
            // The TSC ticks `ratio` times in the 10 ns of a bus cycle.
            settings.description.clock = Clock {
                shift: 28,
                multiplier: (10 << 28) / u32::from(ratio),
                ..Clock::IDENTITY
            };
            settings.description.flags |= Description::TIMED | Description::FOREIGN_CLOCK;
        }
    }
    settings.compresses_returns =
        switch("return-compression")?.unwrap_or(settings.compresses_returns);
    settings.traces_branches = switch("branches")?.unwrap_or(settings.traces_branches);
    if switch("tnt")? == Some(false) {
        settings.detail = Detail::AddressesOnly;
    }
    if switch("event-trace")? == Some(true) {
        settings.has_interrupt_flag = true;
        settings.description.events |= 1 << event::INTERRUPT_FLAG;
    }
    if let Some(text) = input.option("filter") {
        settings.filters = Filters::parse(text)?;
    }
    let offsets = |text: &str| text.split(',').map(guest_offset).collect();
    settings.guest_offsets =
        option(input, "tsc-offset", "OFFSET[:VMCS],...", offsets)?.unwrap_or_default();
    Ok(())
}

fn option<T>(
    input: &Input,
    key: &str,
    form: &str,
    parse: impl Fn(&str) -> Option<T>,
) -> Result<Option<T>, String> {
    let parse =
        |text| parse(text).ok_or_else(|| format!("option `{key}` is `{text}`, and must be {form}"));
    input.option(key).map(parse).transpose()
}

fn on_or_off(text: &str) -> Option<bool> {
    match text.trim().to_ascii_lowercase().as_str() {
        "on" | "yes" | "true" | "1" => Some(true),
        "off" | "no" | "false" | "0" => Some(false),
        _ => None,
    }
}

fn positive<T: TryFrom<u64>>(text: &str) -> Option<T> {
    number(text).filter(|&number| number != 0)?.try_into().ok()
}

fn fraction(text: &str) -> Option<(u32, u32)> {
    let (numerator, denominator) = text.split_once('/').unwrap_or((text, "1"));
    positive(numerator).zip(positive(denominator))
}

fn guest_offset(text: &str) -> Option<(Option<u64>, u64)> {
    let (offset, vmcs) = match text.split_once(':') {
        Some((offset, vmcs)) => (offset, Some(number(vmcs)?)),
        None => (text, None),
    };
    let offset = match offset.trim().strip_prefix('-') {
        Some(magnitude) => number(magnitude)?.wrapping_neg(),
        None => number(offset)?,
    };
    Some((vmcs, offset))
}
