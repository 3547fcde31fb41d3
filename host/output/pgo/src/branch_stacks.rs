//! Sampled counts, from the branch stacks that LBR and its kin put on samples.

use crate::Taken;
use crate::places::Places;
use crate::runs::Ending;
use ptframe_engine::{Decoding, ThreadContext};
use ptframe_perf_data::{Attr, Record, branch_sample_type, kind, sample_type};
use ptframe_session::SpaceId;
use rustc_hash::FxHashMap;

/// `PERF_BR_SPEC_WRONG_PATH`: AMD's LBR also lists branches that never retired.
const WRONG_PATH: u8 = 1;

type Address = (SpaceId, u64);

pub(crate) fn count(decoding: &Decoding, places: &mut Places) {
    let Some(data) = decoding.recording().perf_data() else {
        return;
    };
    if !data
        .attrs()
        .iter()
        .any(|attr| attr.samples(sample_type::BRANCH_STACK))
    {
        return;
    }
    let (session, filter) = (decoding.session(), &decoding.settings().filter);
    let mut branches: FxHashMap<[Address; 2], Taken> = FxHashMap::default();
    let mut ranges: FxHashMap<[Address; 2], u64> = FxHashMap::default();
    for (index, &record) in data
        .records()
        .iter()
        .enumerate()
        .filter(|(_, record)| record.kind == kind::SAMPLE)
    {
        let Ok(Record::Sample(sample)) = data.parse(record) else {
            continue;
        };
        let (Some(stack), origin) = (sample.branch_stack, sample.origin) else {
            continue;
        };
        let (pid, tid) = (origin.pid.unwrap_or(-1), origin.tid.unwrap_or(-1));
        let placement = session.place_recorded(index, &sample);
        let actor = ThreadContext::new(
            pid,
            tid,
            placement.thread.comm.clone(),
            origin.cpu.map_or(-1, |cpu| cpu as i32),
        );
        if !filter.shows_actor(&actor) || !filter.shows_time(origin.time.unwrap_or(0)) {
            continue;
        }
        let (gives_ranges, mut last_target) = (has_every_branch(&data.attrs()[origin.attr]), None);
        for entry in stack
            .iter()
            .rev()
            .filter(|entry| entry.flags.speculation() != WRONG_PATH)
        {
            let [from, to] =
                [entry.from, entry.to].map(|address| (placement.space_of(address), address));
            if let Some(start) = last_target.replace(to).filter(|_| gives_ranges) {
                *ranges.entry([start, from]).or_default() += 1;
            }
            // Between two spaces lies a system call or an interrupt.
            if entry.from != 0 && entry.to != 0 && from.0 == to.0 && !entry.flags.abort() {
                let taken = Taken {
                    count: 1,
                    mispredicted: entry.flags.mispredicted().into(),
                };
                branches.entry([from, to]).or_default().add(taken);
            }
        }
    }
    for (ends, taken) in branches {
        let [from, to] = ends.map(|(space, address)| places.find(space, address));
        places.add_branch(from, to, taken);
    }
    for (ends, count) in ranges {
        if let [Some(first), Some(last)] = ends.map(|(space, address)| places.find(space, address))
            && let Some(length) = last
                .address
                .checked_sub(first.address)
                .filter(|_| first.image == last.image)
        {
            places.add_run(first, length, length, Ending::Taken, count);
        }
    }
}

/// Only then did the code run straight from one entry to the next. A call stack, for one, has only calls.
fn has_every_branch(attr: &Attr) -> bool {
    use branch_sample_type::*;
    let kinds = ANY_CALL | ANY_RETURN | IND_CALL | ABORT_TX | COND | IND_JUMP | CALL;
    let has = |bits: u64| attr.branch_sample_type & bits != 0;
    !has(CALL_STACK) && (has(ANY) || !has(kinds))
}
