//! Sampled counts, from the branch stacks that hardware such as Intel's LBR puts on samples.

use crate::collector::Collector;
use crate::profile::BranchCount;
use crate::runs::Ending;
use ptframe_engine::Decoding;
use ptframe_perf_data::{Attr, branch_sample_type, sample_type};
use ptframe_samples::{Address, Branch, recorded_samples};
use rustc_hash::FxHashMap;

/// `PERF_BR_SPEC_WRONG_PATH`: AMD's LBR also lists branches that never retired.
const WRONG_PATH: u8 = 1;

/// Gives the collector each entry of each branch stack, and the run between each two entries.
pub(crate) fn count(decoding: &Decoding, collector: &mut Collector) {
    let Some(data) = decoding.recording().perf_data() else {
        return;
    };
    let has_branch_stacks = |attr: &Attr| attr.samples(sample_type::BRANCH_STACK);
    if !data.attrs().iter().any(has_branch_stacks) {
        return;
    }
    let mut branches: FxHashMap<[Address; 2], BranchCount> = FxHashMap::default();
    let mut ranges: FxHashMap<[Address; 2], u64> = FxHashMap::default();
    recorded_samples(decoding, |sample| {
        let gives_ranges = has_every_branch(&data.attrs()[sample.event]);
        let mut last_target = None;
        for &Branch { from, to, flags } in sample.branches.unwrap_or_default().iter().rev() {
            if flags.speculation() == WRONG_PATH {
                continue;
            }
            if gives_ranges && let Some(start) = last_target {
                *ranges.entry([start, from]).or_default() += 1;
            }
            last_target = Some(to);
            // Between two spaces lies a system call or an interrupt.
            if from.value != 0 && to.value != 0 && from.space == to.space && !flags.abort() {
                let taken = BranchCount {
                    count: 1,
                    mispredicted: flags.mispredicted().into(),
                };
                branches.entry([from, to]).or_default().add(taken);
            }
        }
    });
    for (ends, taken) in branches {
        let [from, to] = ends.map(|end| collector.find(end.space, end.value));
        collector.add_branch(from, to, taken);
    }
    for (ends, count) in ranges {
        if let [Some(first), Some(last)] = ends.map(|end| collector.find(end.space, end.value))
            && first.file == last.file
            && let Some(length) = last.address.checked_sub(first.address)
        {
            collector.add_run(first, length, length, Ending::Taken, count);
        }
    }
}

/// Whether the event's stacks have every taken branch. Only then did the code run straight from one
/// entry to the next. An LBR call stack, for example, has only calls.
fn has_every_branch(attr: &Attr) -> bool {
    use branch_sample_type::*;
    let kinds = ANY_CALL | ANY_RETURN | IND_CALL | ABORT_TX | COND | IND_JUMP | CALL;
    let has = |bits: u64| attr.branch_sample_type & bits != 0;
    !has(CALL_STACK) && (has(ANY) || !has(kinds))
}
