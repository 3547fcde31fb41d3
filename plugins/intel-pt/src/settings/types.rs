//! The settings that the decoder works with.

use super::errata::{Cpu, Errata};
use super::filters::Filters;
use ptframe_sdk::Description;

pub const NANOSECONDS_PER_SECOND: u64 = 1_000_000_000;
/// The usual frequency of the bus clock, which is 100 MHz.
pub const BUS_HERTZ: u64 = 100_000_000;

/// How much of the flow is reconstructed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Detail {
    /// The decoder walks the code, and reports every instruction.
    #[default]
    Full,
    /// It reports only the addresses in the trace (`--itrace=q`).
    AddressesOnly,
    /// It reports only the addresses at PSBs (`--itrace=qq`).
    PsbsOnly,
}

/// How the CPU's clocks relate to its timestamp counter (TSC).
#[derive(Clone, Copy, Debug, Default)]
pub struct ClockRates {
    /// An MTC is due every `1 << mtc_period` ticks of the crystal clock.
    pub mtc_period: u32,
    /// The TSC ticks for each tick of the crystal clock, as a numerator and a denominator. Without
    /// them, MTC packets cannot be used.
    pub tsc_per_ctc: Option<(u32, u32)>,
    /// The core-to-bus ratio at which a cycle lasts one TSC tick, or 0 if it is unknown.
    pub nominal_ratio: u8,
}

impl ClockRates {
    /// The field for the MTC period has four bits.
    pub const MAX_MTC_PERIOD: u32 = 15;
}

/// A guest's TSC offset that the user gave.
#[derive(Clone, Copy, Debug)]
pub struct GivenOffset {
    /// The guest that it is for, or `None` for all guests.
    pub vmcs: Option<u64>,
    pub offset: u64,
}

/// Everything about a recording that its packets do not say.
#[derive(Debug, Default)]
pub struct Settings {
    /// What the plugin tells the host about the trace.
    pub description: Description,
    pub detail: Detail,
    pub rates: ClockRates,
    pub cpu: Cpu,
    pub errata: Errata,
    pub filters: Filters,
    /// Whether branch tracing was on. Without it the trace has only times and events.
    pub traces_branches: bool,
    /// Whether tracing may be limited to one CR3. perf never does that.
    pub may_filter_cr3: bool,
    /// Whether to resume wherever perf does after an error, even at an address without code, so
    /// that the text equals perf's.
    pub recovers_as_perf: bool,
    /// Whether a return to the latest call may be a TNT bit in place of a TIP.
    pub compresses_returns: bool,
    /// Whether the recording says how fast the TSC runs.
    pub knows_tsc_frequency: bool,
    /// Whether the trace may have CYC packets.
    pub has_cyc: bool,
    /// Whether the CPU leaves out CYC packets while few cycles have passed.
    pub has_cyc_threshold: bool,
    /// Whether MODE.Exec packets give the interrupt flag.
    pub has_interrupt_flag: bool,
    /// Whether a buffer may repeat the end of the one before, as snapshots and samples do.
    pub buffers_overlap: bool,
    /// The instruction at which the kernel changes thread, if that is more exact than the recorded
    /// time of the switch.
    pub switch_address: Option<u64>,
    pub guest_offsets: Vec<GivenOffset>,
}

impl Settings {
    /// Whether the trace has times that the output can use.
    pub fn is_timed(&self) -> bool {
        self.description.flags & Description::TIMED != 0
    }

    /// The frequency of the bus clock.
    pub fn bus_kilohertz(&self) -> u64 {
        let nominal_ratio = u64::from(self.rates.nominal_ratio);
        if nominal_ratio == 0 || !self.knows_tsc_frequency {
            return BUS_HERTZ / 1000;
        }
        let tsc_hertz = self.description.clock.ticks_in(NANOSECONDS_PER_SECOND);
        tsc_hertz / nominal_ratio / 1000
    }
}
