//! How the trace was recorded: from the AUXTRACE_INFO record, the events' attributes and the user's options.

mod errata;
mod filters;
mod info;
mod options;

pub use errata::{Cpu, Errata};
pub use filters::Filters;
pub use info::AuxtraceInfo;
pub use options::OPTIONS;

use info::InfoWord;
use ptframe_sdk::{Attr, Clock, Description, Input, NONE, event, wants};

/// Bits of the event's `config`, which are those of IA32_RTIT_CTL.
mod config {
    /// Without it the kernel turns branch tracing on, whatever `BRANCHES` says.
    pub const PASS_THROUGH: u64 = 1;
    pub const POWER_EVENTS: u64 = 1 << 4;
    pub const BRANCHES: u64 = 1 << 13;
    pub const CYCLE_THRESHOLD: u64 = 15 << 19;
    pub const EVENT_TRACE: u64 = 1 << 31;
    pub const NO_TNT: u64 = 1 << 55;
}

/// How much of the flow is reconstructed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Detail {
    #[default]
    Full,
    /// Only the addresses in the trace.
    AddressesOnly,
    /// Only the addresses at sync points.
    PsbsOnly,
}

/// How the CPU's clocks relate to its timestamp counter.
#[derive(Clone, Copy, Debug, Default)]
pub struct ClockRates {
    /// An MTC is due every `1 << mtc_period` ticks of the crystal clock.
    pub mtc_period: u32,
    /// TSC ticks for each tick of the crystal clock, as a fraction. Without it, MTC packets cannot be used.
    pub tsc_per_ctc: Option<(u32, u32)>,
    /// The core-to-bus ratio at which a cycle lasts one TSC tick, or 0.
    pub nominal_ratio: u8,
}

#[derive(Debug, Default)]
pub struct Settings {
    pub description: Description,
    pub detail: Detail,
    pub rates: ClockRates,
    pub cpu: Cpu,
    pub errata: Errata,
    pub filters: Filters,
    pub traces_branches: bool,
    /// Tracing may be limited to one CR3, which perf never does.
    pub may_filter_cr3: bool,
    /// After an error, skip what perf skips, so that the text is perf's. Otherwise resume as early as is safe.
    pub recovers_as_perf: bool,
    pub compresses_returns: bool,
    pub knows_tsc_frequency: bool,
    pub has_cyc: bool,
    /// CYC packets are left out while few cycles have passed.
    pub has_cyc_threshold: bool,
    /// MODE.Exec packets tell the interrupt flag.
    pub has_interrupt_flag: bool,
    /// Snapshots and samples may repeat the end of the buffer before.
    pub buffers_overlap: bool,
    /// The instruction at which the thread changes, if that is more exact than the time of the switch.
    pub switch_address: Option<u64>,
    /// The TSC offsets that the user gave, for one VMCS or for all.
    pub guest_offsets: Vec<(Option<u64>, u64)>,
}

impl Settings {
    pub fn new(input: &Input) -> Result<Settings, String> {
        let mut settings = if input.auxtrace_type == 0 {
            Self::raw()
        } else {
            Self::recorded(input)?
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
        // Without a walk, the instruction that changes thread is not seen.
        settings
            .switch_address
            .take_if(|_| settings.detail != Detail::Full || !settings.traces_branches);
        if settings.has_cyc {
            settings.description.flags |= Description::CYCLE_ACCURATE;
        }
        Ok(settings)
    }

    pub fn is_timed(&self) -> bool {
        self.description.flags & Description::TIMED != 0
    }

    /// The speed of the bus clock.
    pub fn bus_kilohertz(&self) -> u64 {
        let ticks_per_second = self.description.clock.ticks_in(1_000_000_000);
        match self.rates.nominal_ratio {
            ratio if ratio != 0 && self.knows_tsc_frequency => {
                ticks_per_second / u64::from(ratio) / 1000
            }
            _ => 100_000,
        }
    }

    /// Nothing says what a raw trace holds, so it may hold anything.
    fn raw() -> Settings {
        let events = event_kinds(config::POWER_EVENTS | config::EVENT_TRACE, false, false);
        let description = Description {
            events,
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

    fn recorded(input: &Input) -> Result<Settings, String> {
        let info = AuxtraceInfo::parse(input.info.get_all())?;
        let is_ours = |attr: &Attr| u64::from(attr.kind) == info.get(InfoWord::PmuType);
        let ours = || input.attrs.iter().filter(|attr| is_ours(attr));
        let config = ours().next().map_or(0, |attr| attr.config[0]);
        let is_set = |word| config & info.get(word) != 0;

        let has_clock = info.get(InfoWord::TimeMultiplier) as u32 != 0;
        let clock = Clock {
            shift: info.get(InfoWord::TimeShift) as u32,
            multiplier: (info.get(InfoWord::TimeMultiplier) as u32).max(1),
            zero: info.get(InfoWord::TimeZero),
            ..Clock::default()
        };
        let timed = is_set(InfoWord::TscBit)
            && has_clock
            && info.get(InfoWord::HasTimeZero) != 0
            && input
                .attrs
                .iter()
                .all(|attr| attr.sample_type & Attr::SAMPLE_TIME != 0)
            && !input.wants(wants::TIMELESS);
        let per_cpu = info.get(InfoWord::PerCpu) != 0;
        let in_samples = input.attrs.iter().any(|attr| attr.aux_sample_size != 0);
        let has_pebs = input
            .attrs
            .iter()
            .any(|attr| attr.flags & Attr::AUX_OUTPUT != 0);
        let has_interrupt_flag = info.event_trace == Some(true);
        let traces_branches = config & config::PASS_THROUGH == 0 || config & config::BRANCHES != 0;

        // Of perf's sources of switches, only sched_switch (1) and CPU-wide records (3) name the incoming thread.
        let sees_switches = matches!(info.get(InfoWord::SwitchSource), 1 | 3)
            && ours().any(|attr| attr.flags & Attr::EXCLUDE_KERNEL == 0)
            && (timed && per_cpu && !in_samples);
        let flag = |condition, flag| if condition { flag } else { 0 };
        Ok(Settings {
            description: Description {
                clock,
                events: event_kinds(config, has_interrupt_flag, has_pebs),
                attr: input
                    .attrs
                    .iter()
                    .position(is_ours)
                    .map_or(NONE, |index| index as u32),
                flags: Description::COUNTS_CYCLES
                    | Description::BRIEF_ABOUT_MISSING_FILES
                    | flag(timed, Description::TIMED)
                    | flag(per_cpu, Description::SHOWS_CPU),
            },
            detail: if traces_branches && config & config::NO_TNT != 0 {
                Detail::AddressesOnly
            } else {
                Detail::Full
            },
            rates: rates(&info, config, &clock),
            filters: Filters::parse(&info.filter)?,
            traces_branches,
            recovers_as_perf: true,
            compresses_returns: !is_set(InfoWord::NoReturnCompressionBit),
            knows_tsc_frequency: has_clock,
            has_cyc: is_set(InfoWord::CycBit),
            has_cyc_threshold: is_set(InfoWord::CycBit) && config & config::CYCLE_THRESHOLD != 0,
            has_interrupt_flag,
            buffers_overlap: in_samples || info.get(InfoWord::Snapshot) != 0,
            switch_address: Some(input.switch_address)
                .filter(|&address| address != 0 && sees_switches),
            ..Settings::default()
        })
    }
}

fn rates(info: &AuxtraceInfo, config: u64, clock: &Clock) -> ClockRates {
    let period_bits = info.get(InfoWord::MtcPeriodBits);
    let fraction = (
        info.get(InfoWord::TscPerCtcNumerator) as u32,
        info.get(InfoWord::TscPerCtcDenominator) as u32,
    );
    // The bus runs at 100 MHz, so the TSC's frequency gives the ratio when the record does not.
    let from_frequency = || clock.ticks_in(1_000_000_000).saturating_add(50_000_000) / 100_000_000;
    ClockRates {
        mtc_period: (config & period_bits)
            .checked_shr(period_bits.trailing_zeros())
            .unwrap_or(0) as u32
            & 15,
        tsc_per_ctc: (fraction.0 != 0 && fraction.1 != 0).then_some(fraction),
        nominal_ratio: Some(info.get(InfoWord::NominalRatio))
            .filter(|&ratio| ratio != 0)
            .unwrap_or_else(from_frequency) as u8,
    }
}

fn event_kinds(config: u64, has_interrupt_flag: bool, has_pebs: bool) -> u64 {
    use event::*;
    let kinds: [(bool, &[u32]); 5] = [
        (
            true,
            &[
                CLOCK,
                INSTRUCTION,
                SYNC,
                FREQUENCY,
                PAYLOAD,
                TRANSACTION,
                LOG,
                GUEST_CLOCK,
            ],
        ),
        (
            config & config::POWER_EVENTS != 0,
            &[SLEEP_REQUEST, SLEEP_ENTRY, EXECUTION_STOP, SLEEP_EXIT],
        ),
        (config & config::EVENT_TRACE != 0, &[CONTROL_FLOW]),
        (has_interrupt_flag, &[INTERRUPT_FLAG]),
        (has_pebs, &[SAMPLE]),
    ];
    kinds
        .iter()
        .filter(|group| group.0)
        .flat_map(|group| group.1)
        .fold(0, |bits, kind| bits | 1 << kind)
}

/// A decimal number, or a hexadecimal one after `0x`.
fn number(text: &str) -> Option<u64> {
    let text = text.trim();
    match text.strip_prefix("0x").or_else(|| text.strip_prefix("0X")) {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => text.parse().ok(),
    }
}
