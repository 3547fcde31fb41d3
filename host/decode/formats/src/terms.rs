//! The names of the bits in a trace event's `config`, as the PMUs' `format` folders give them.

/// A named bit field of `config`, which perf calls a term.
struct Term {
    name: &'static str,
    lowest_bit: u32,
    width: u32,
}

impl Term {
    /// Describes a term of one bit.
    const fn flag(name: &'static str, bit: u32) -> Term {
        Term::number(name, bit, 1)
    }

    const fn number(name: &'static str, lowest_bit: u32, width: u32) -> Term {
        Term {
            name,
            lowest_bit,
            width,
        }
    }

    /// Returns the term as perf's command line has it, or `None` if it is 0 in `config`.
    fn describe(&self, config: u64) -> Option<String> {
        let value = config >> self.lowest_bit & ((1 << self.width) - 1);
        if value == 0 {
            None
        } else if self.width == 1 {
            Some(self.name.into())
        } else {
            Some(format!("{}={value}", self.name))
        }
    }
}

const INTEL_PT: &[Term] = &[
    Term::flag("pt", 0),
    Term::flag("cyc", 1),
    Term::flag("pwr_evt", 4),
    Term::flag("fup_on_ptw", 5),
    Term::flag("mtc", 9),
    Term::flag("tsc", 10),
    Term::flag("noretcomp", 11),
    Term::flag("ptw", 12),
    Term::flag("branch", 13),
    Term::number("mtc_period", 14, 4),
    Term::number("cyc_thresh", 19, 4),
    Term::number("psb_period", 24, 4),
    Term::flag("event", 31),
    Term::flag("notnt", 55),
];
const CORESIGHT: &[Term] = &[
    Term::number("preset", 0, 4),
    Term::flag("branch_broadcast", 8),
    Term::flag("cycacc", 12),
    Term::flag("contextid1", 14),
    Term::flag("contextid2", 15),
    Term::flag("timestamp", 28),
    Term::flag("retstack", 29),
];

/// Returns the terms that `config` sets, such as `tsc` and `psb_period=3`. The list is empty for
/// any PMU but `intel_pt` and `cs_etm`.
pub fn terms(pmu: &str, config: u64) -> Vec<String> {
    let known = match pmu {
        "intel_pt" => INTEL_PT,
        "cs_etm" => CORESIGHT,
        _ => &[],
    };
    known
        .iter()
        .filter_map(|term| term.describe(config))
        .collect()
}
