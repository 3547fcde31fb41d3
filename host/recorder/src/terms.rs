//! The names of the bits in a trace event's `config`, as the PMUs' `format` folders give them.

/// A name, its lowest bit and its width.
type Term = (&'static str, u32, u32);

const INTEL_PT: &[Term] = &[
    ("pt", 0, 1),
    ("cyc", 1, 1),
    ("pwr_evt", 4, 1),
    ("fup_on_ptw", 5, 1),
    ("mtc", 9, 1),
    ("tsc", 10, 1),
    ("noretcomp", 11, 1),
    ("ptw", 12, 1),
    ("branch", 13, 1),
    ("mtc_period", 14, 4),
    ("cyc_thresh", 19, 4),
    ("psb_period", 24, 4),
    ("event", 31, 1),
    ("notnt", 55, 1),
];
const CORESIGHT: &[Term] = &[
    ("preset", 0, 4),
    ("branch_broadcast", 8, 1),
    ("cycacc", 12, 1),
    ("contextid1", 14, 1),
    ("contextid2", 15, 1),
    ("timestamp", 28, 1),
    ("retstack", 29, 1),
];

/// What `config` sets for a PMU, such as `tsc` and `psb_period=3`. Empty for other PMUs than those of trace.
pub fn terms(pmu: &str, config: u64) -> Vec<String> {
    let known = match pmu {
        "intel_pt" => INTEL_PT,
        "cs_etm" => CORESIGHT,
        _ => &[],
    };
    let describe = |&(name, lowest, width): &Term| match config >> lowest & ((1 << width) - 1) {
        0 => None,
        _ if width == 1 => Some(name.into()),
        value => Some(format!("{name}={value}")),
    };
    known.iter().filter_map(describe).collect()
}
