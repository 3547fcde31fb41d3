//! Reads the settings from the AUXTRACE_INFO record and the events' attributes.

use super::errata::Cpu;
use super::filters::Filters;
use super::info::{AuxtraceInfo, InfoWord};
use super::options;
use super::types::{BUS_HERTZ, ClockRates, Detail, NANOSECONDS_PER_SECOND, Settings};
use ptframe_sdk::{Attr, Clock, Description, Input, NONE, event, wants};

/// Bits of the event's `config`, which are those of IA32_RTIT_CTL.
mod config {
    /// Without this bit the kernel turns branch tracing on, whatever `BRANCHES` says.
    pub const PASS_THROUGH: u64 = 1;
    pub const POWER_EVENTS: u64 = 1 << 4;
    pub const BRANCHES: u64 = 1 << 13;
    pub const CYCLE_THRESHOLD: u64 = 15 << 19;
    pub const EVENT_TRACE: u64 = 1 << 31;
    pub const NO_TNT: u64 = 1 << 55;
}

/// The two of perf's sources of context switches that name the incoming thread.
mod switch_source {
    pub const SCHED_SWITCH: u64 = 1;
    pub const CPU_WIDE_RECORDS: u64 = 3;
}

/// Works out the settings for `input`. The error is a message for the user.
pub fn read(input: &Input) -> Result<Settings, String> {
    let mut settings = if input.auxtrace_type == 0 {
        for_raw_trace()
    } else {
        for_perf_recording(input)?
    };
    settings.cpu = input
        .property("cpuid")
        .and_then(Cpu::parse)
        .unwrap_or_default();
    options::apply(input, &mut settings)?;
    settings.errata = settings.cpu.errata();
    if input.wants(wants::QUICKER) {
        settings.detail = Detail::PsbsOnly;
    } else if input.wants(wants::QUICK) {
        settings.detail = Detail::AddressesOnly;
    }
    // Only a walk through the code reaches the instruction that changes thread.
    if settings.detail != Detail::Full || !settings.traces_branches {
        settings.switch_address = None;
    }
    if settings.has_cyc {
        settings.description.flags |= Description::CYCLE_ACCURATE;
    }
    Ok(settings)
}

/// Nothing says what a raw trace holds, so these settings allow for anything.
fn for_raw_trace() -> Settings {
    let description = Description {
        events: event_kinds(config::POWER_EVENTS | config::EVENT_TRACE, false, false),
        flags: Description::COUNTS_CYCLES,
        ..Description::default()
    };
    Settings {
        description,
        traces_branches: true,
        may_filter_cr3: true,
        compresses_returns: true,
        has_cyc: true,
        ..Settings::default()
    }
}

fn for_perf_recording(input: &Input) -> Result<Settings, String> {
    let info = AuxtraceInfo::parse(input.info.get_all())?;
    let attrs = input.attrs.get_all();
    let is_pt = |attr: &Attr| u64::from(attr.kind) == info.get(InfoWord::PmuType);
    let first_pt_attr = attrs.iter().position(is_pt);
    let config = first_pt_attr.map_or(0, |index| attrs[index].config[0]);
    // The record says where some bits of `config` are.
    let is_configured = |word| config & info.get(word) != 0;

    let multiplier = info.get(InfoWord::TimeMultiplier) as u32;
    let has_clock = multiplier != 0;
    let clock = Clock {
        shift: info.get(InfoWord::TimeShift) as u32,
        multiplier: multiplier.max(1),
        zero: info.get(InfoWord::TimeZero),
        ..Clock::default()
    };
    let has_time = |attr: &Attr| attr.sample_type & Attr::SAMPLE_TIME != 0;
    let is_timed = is_configured(InfoWord::TscBit)
        && has_clock
        && info.get(InfoWord::HasTimeZero) != 0
        && attrs.iter().all(has_time)
        && !input.wants(wants::TIMELESS);
    let is_per_cpu = info.get(InfoWord::PerCpu) != 0;
    let in_samples = attrs.iter().any(|attr| attr.aux_sample_size != 0);
    let has_pebs = attrs.iter().any(|attr| attr.flags & Attr::AUX_OUTPUT != 0);
    let has_interrupt_flag = info.event_trace == Some(true);
    let has_cyc = is_configured(InfoWord::CycBit);
    let traces_branches = config & config::PASS_THROUGH == 0 || config & config::BRANCHES != 0;

    let names_incoming_thread = matches!(
        info.get(InfoWord::SwitchSource),
        switch_source::SCHED_SWITCH | switch_source::CPU_WIDE_RECORDS
    );
    let traces_kernel = attrs
        .iter()
        .any(|attr| is_pt(attr) && attr.flags & Attr::EXCLUDE_KERNEL == 0);
    let sees_switches =
        names_incoming_thread && traces_kernel && is_timed && is_per_cpu && !in_samples;
    let uses_switch_address = sees_switches && input.switch_address != 0;

    let mut flags = Description::COUNTS_CYCLES | Description::BRIEF_ABOUT_MISSING_FILES;
    if is_timed {
        flags |= Description::TIMED;
    }
    if is_per_cpu {
        flags |= Description::SHOWS_CPU;
    }
    Ok(Settings {
        description: Description {
            clock,
            events: event_kinds(config, has_interrupt_flag, has_pebs),
            attr: first_pt_attr.map_or(NONE, |index| index as u32),
            flags,
        },
        detail: if traces_branches && config & config::NO_TNT != 0 {
            Detail::AddressesOnly
        } else {
            Detail::Full
        },
        rates: clock_rates(&info, config, &clock),
        filters: Filters::parse(&info.filter)?,
        traces_branches,
        recovers_as_perf: true,
        compresses_returns: !is_configured(InfoWord::NoReturnCompressionBit),
        knows_tsc_frequency: has_clock,
        has_cyc,
        has_cyc_threshold: has_cyc && config & config::CYCLE_THRESHOLD != 0,
        has_interrupt_flag,
        buffers_overlap: in_samples || info.get(InfoWord::Snapshot) != 0,
        switch_address: uses_switch_address.then_some(input.switch_address),
        ..Settings::default()
    })
}

fn clock_rates(info: &AuxtraceInfo, config: u64, clock: &Clock) -> ClockRates {
    let period_mask = info.get(InfoWord::MtcPeriodBits);
    let mtc_period = (config & period_mask)
        .checked_shr(period_mask.trailing_zeros())
        .unwrap_or(0);
    let numerator = info.get(InfoWord::TscPerCtcNumerator) as u32;
    let denominator = info.get(InfoWord::TscPerCtcDenominator) as u32;
    let mut nominal_ratio = info.get(InfoWord::NominalRatio);
    if nominal_ratio == 0 {
        // The TSC runs at the nominal ratio times the bus clock, so its frequency gives the ratio.
        let tsc_hertz = clock.ticks_in(NANOSECONDS_PER_SECOND);
        nominal_ratio = tsc_hertz.saturating_add(BUS_HERTZ / 2) / BUS_HERTZ;
    }
    ClockRates {
        mtc_period: mtc_period as u32 & ClockRates::MAX_MTC_PERIOD,
        tsc_per_ctc: (numerator != 0 && denominator != 0).then_some((numerator, denominator)),
        nominal_ratio: nominal_ratio as u8,
    }
}

/// The kinds of event that the trace can give, with one bit for each kind.
fn event_kinds(config: u64, has_interrupt_flag: bool, has_pebs: bool) -> u64 {
    use event::*;
    let mut kinds = vec![
        CLOCK,
        INSTRUCTION,
        SYNC,
        FREQUENCY,
        PAYLOAD,
        TRANSACTION,
        LOG,
        GUEST_CLOCK,
    ];
    if config & config::POWER_EVENTS != 0 {
        kinds.extend([SLEEP_REQUEST, SLEEP_ENTRY, EXECUTION_STOP, SLEEP_EXIT]);
    }
    if config & config::EVENT_TRACE != 0 {
        kinds.push(CONTROL_FLOW);
    }
    if has_interrupt_flag {
        kinds.push(INTERRUPT_FLAG);
    }
    if has_pebs {
        kinds.push(SAMPLE);
    }
    kinds.iter().fold(0, |bits, kind| bits | 1 << kind)
}
