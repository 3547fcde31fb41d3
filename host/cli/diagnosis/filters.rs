//! Filters that let nothing through, or that cannot work on this recording.

use super::RecordCounts;
use super::words::{seconds, some};
use ptframe_engine::Decoding;
use std::collections::BTreeSet;

/// The first filter that by itself matches nothing, and what it could have matched.
pub fn matching_nothing(decoding: &Decoding, census: &RecordCounts) -> Option<String> {
    let filter = &decoding.settings().filter;
    if is_timed(decoding)
        && !filter.times.is_empty()
        && let Some((first, last)) = span(decoding, census)
        && !filter.shows_any_time(first, last)
    {
        return Some(format!(
            "--time matches nothing: the recording runs from {} to {}",
            seconds(first),
            seconds(last)
        ));
    }
    let cpus = cpus(decoding);
    if !cpus.is_empty() && !cpus.iter().any(|&cpu| filter.shows_cpu(cpu)) {
        return Some(format!(
            "--cpu matches nothing: the recording has CPUs {}",
            some(cpus)
        ));
    }
    if filter.pids.is_empty()
        && filter.tids.is_empty()
        && filter.comms.is_empty()
        && filter.levels.is_empty()
    {
        return None;
    }
    let mut threads: Vec<_> = decoding.with_edge_table(|edge_table| {
        edge_table
            .actors()
            .iter()
            .map(|actor| (actor.pid, actor.tid, actor.comm.clone()))
            .collect()
    });
    if census.samples != 0 {
        // Samples may carry any of the names that a thread has had, and only its last is listed.
        if !decoding.wrote_nothing() {
            return None;
        }
        threads.extend(
            decoding
                .session()
                .threads()
                .into_iter()
                .map(|(_, thread)| (thread.pid, thread.tid, thread.comm)),
        );
    }
    let comms = filter.comms.iter().map(String::as_str).collect::<Vec<_>>();
    unmatched(
        "--pid",
        &filter.pids,
        "processes",
        threads.iter().map(|thread| thread.0),
    )
    .or_else(|| {
        unmatched(
            "--tid",
            &filter.tids,
            "threads",
            threads.iter().map(|thread| thread.1),
        )
    })
    .or_else(|| {
        unmatched(
            "--comms",
            &comms,
            "threads named",
            threads.iter().map(|thread| &*thread.2),
        )
    })
    .or_else(|| {
        let seen = decoding.seen();
        let known = seen.levels();
        match known.is_empty() && seen.edges && !filter.levels.is_empty() {
            true => Some("--el matches nothing: the trace has no exception levels".into()),
            false => unmatched("--el", &filter.levels, "levels", known.into_iter()),
        }
    })
}

fn unmatched<T: Ord + ToString>(
    option: &str,
    wanted: &[T],
    things: &str,
    present: impl Iterator<Item = T>,
) -> Option<String> {
    let present: BTreeSet<T> = present.collect();
    let is_unmatched = !wanted.is_empty()
        && !present.is_empty()
        && !wanted.iter().any(|one| present.contains(one));
    is_unmatched.then(|| {
        format!(
            "{option} matches nothing: the recording has {things} {}",
            some(present)
        )
    })
}

/// As in perf, what has no time or no CPU passes those filters.
pub fn without_effect(decoding: &Decoding) -> Vec<String> {
    let (filter, streams) = (&decoding.settings().filter, decoding.streams());
    let mut messages = Vec::new();
    if !filter.times.is_empty() && !is_timed(decoding) {
        messages.push("the trace has no time, so --time does not narrow it\n  record per CPU with timestamps, as `ptframe record` does".into());
    }
    if !filter.cpus.is_empty()
        && !streams.is_empty()
        && streams.iter().all(|stream| stream.cpu < 0)
        && cpus(decoding).is_empty()
    {
        messages
            .push("the trace does not say on which CPU it ran, so --cpu does not narrow it".into());
    }
    messages
}

/// The filters in use, and the times that `--time` can match.
pub fn described(decoding: &Decoding, census: &RecordCounts) -> Option<String> {
    let filter = &decoding.settings().filter;
    let is_unused = [
        ("--time", filter.times.is_empty()),
        ("--cpu", filter.cpus.is_empty()),
        ("--pid", filter.pids.is_empty()),
        ("--tid", filter.tids.is_empty()),
        ("--comms", filter.comms.is_empty()),
        ("--el", filter.levels.is_empty()),
    ];
    let used: Vec<_> = is_unused
        .iter()
        .filter(|option| !option.1)
        .map(|option| option.0)
        .collect();
    let span = span(decoding, census).filter(|_| !filter.times.is_empty());
    let span = span.map(|(first, last)| {
        format!(
            "\n  the recording runs from {} to {}",
            seconds(first),
            seconds(last)
        )
    });
    (!used.is_empty()).then(|| used.join(" and ") + &span.unwrap_or_default())
}

fn is_timed(decoding: &Decoding) -> bool {
    decoding.instance().is_none() || decoding.timing().matches_records
}

/// The span of the records, widened to the start of any trace before them.
fn span(decoding: &Decoding, census: &RecordCounts) -> Option<(u64, u64)> {
    let (first, last) = census.span?;
    let starts = (0..decoding.streams().len() as u32)
        .filter_map(|stream| decoding.instance()?.next_sync(stream, 0));
    let starts = starts
        .map(|point| decoding.timing().nanoseconds(point.time))
        .filter(|&time| time != 0 && is_timed(decoding));
    Some(starts.fold((first, last), |(first, last), time| {
        (first.min(time), last.max(time))
    }))
}

/// Empty if the CPUs are not known, or need not be.
fn cpus(decoding: &Decoding) -> BTreeSet<i32> {
    if decoding.settings().filter.cpus.is_empty() {
        return BTreeSet::new();
    }
    let mut cpus: BTreeSet<i32> = decoding.streams().iter().map(|stream| stream.cpu).collect();
    decoding.with_edge_table(|edge_table| {
        cpus.extend(edge_table.actors().iter().map(|actor| actor.cpu))
    });
    if let Some(data) = decoding.recording().perf_data() {
        let samples = data
            .records()
            .iter()
            .filter(|record| record.kind == ptframe_perf_data::kind::SAMPLE);
        cpus.extend(
            samples
                .filter_map(|&record| data.origin(record).cpu)
                .map(|cpu| cpu as i32),
        );
    }
    cpus.retain(|&cpu| cpu >= 0);
    cpus
}
