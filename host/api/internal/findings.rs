//! The facts with which the command explains a result that is incomplete or empty.

use crate::losses::Losses;
use crate::record_counts::{NoTrace, RecordCounts};
use ptframe_engine::Decoding;
use ptframe_perf_data::kind;
use ptframe_sdk::SampleKind;
use ptframe_sdk::driver::DeclaredKind;
use std::collections::{BTreeMap, BTreeSet};

/// What a decode has found, apart from its result.
pub struct Findings {
    /// What was lost.
    pub losses: Losses,
    /// The plugin's words for each number of a [`Cause::DecoderError`](crate::Cause).
    pub error_messages: BTreeMap<u64, String>,
    /// Why there is no trace, whether or not any was meant to be.
    pub no_trace: Option<NoTrace>,
    /// Whether a plugin has looked at the recording.
    pub has_plugin: bool,
    /// Whether the recording has samples of its own.
    pub has_samples: bool,
    /// Whether such samples have branch stacks.
    pub has_branch_stacks: bool,
    /// Whether the plugin has found any branch or run, selected or not.
    pub has_edges: bool,
    /// Whether it has reported samples of its own.
    pub has_plugin_samples: bool,
    /// The name of each kind of those, and the letters of `--itrace` that ask for it.
    pub sample_kinds: Vec<(String, String)>,
    /// Whether any edge has instructions.
    pub has_instructions: bool,
    /// Whether lines were to be printed, and there were none.
    pub printed_nothing: bool,
    /// The first filter that by itself matches nothing.
    pub unmatched: Option<Unmatched>,
    /// The selection has times, and the trace has none.
    pub ignores_times: bool,
    /// The selection has CPUs, and the trace does not say where it ran.
    pub ignores_cpus: bool,
    /// The first and the last time of the recording, if the selection has times.
    pub span: Option<(u64, u64)>,
}

/// A filter that matches nothing, with what it could have matched.
#[allow(missing_docs, reason = "each is named as its filter is")]
pub enum Unmatched {
    Times { first: u64, last: u64 },
    Cpus(BTreeSet<i32>),
    Pids(BTreeSet<i32>),
    Tids(BTreeSet<i32>),
    Comms(BTreeSet<String>),
    Levels(Vec<String>),
    BinariesAndSymbols,
}

impl Findings {
    pub(super) fn of(decoding: &Decoding, printed_nothing: bool) -> Findings {
        let counts = RecordCounts::of(decoding.recording());
        let selection = decoding.selection();
        let seen = decoding.seen();
        let has_times = decoding.instance().is_none() || decoding.timing().matches_records;
        let span = if selection.times.is_empty() {
            None
        } else {
            span(decoding, &counts)
        };
        let cpus = if selection.cpus.is_empty() {
            BTreeSet::new()
        } else {
            cpus(decoding)
        };
        let ignores_cpus =
            !selection.cpus.is_empty() && !decoding.streams().is_empty() && cpus.is_empty();
        let unmatched = match span {
            Some((first, last)) if has_times && !selection.has_any_time(first, last) => {
                Some(Unmatched::Times { first, last })
            }
            _ if !cpus.is_empty() && !cpus.iter().any(|&cpu| selection.has_cpu(cpu)) => {
                Some(Unmatched::Cpus(cpus))
            }
            // Samples may carry any of the names that a thread has had, and only its last is known.
            _ if counts.samples != 0 && !printed_nothing => None,
            _ => unmatched_threads(decoding, &counts).or_else(|| unmatched_code(decoding)),
        };
        Findings {
            losses: Losses::of(decoding),
            error_messages: decoding.losses().error_messages,
            no_trace: counts.no_trace(decoding.recording()),
            has_plugin: decoding.instance().is_some(),
            has_samples: counts.samples != 0,
            has_branch_stacks: counts.has_branch_stacks,
            has_edges: seen.edges,
            has_plugin_samples: seen.samples,
            sample_kinds: decoding
                .sample_kinds()
                .iter()
                .map(name_and_letters)
                .collect(),
            has_instructions: seen.instructions,
            printed_nothing,
            unmatched,
            ignores_times: !selection.times.is_empty() && !has_times,
            ignores_cpus,
            span,
        }
    }
}

fn name_and_letters(kind: &DeclaredKind) -> (String, String) {
    let period = if kind.has(SampleKind::PERIODIC) {
        "1i"
    } else {
        ""
    };
    (kind.name.clone(), format!("{}{period}", kind.letter))
}

/// All that is present, if none of it is wanted.
fn if_none_wanted<T: Ord>(wanted: &[T], present: impl Iterator<Item = T>) -> Option<BTreeSet<T>> {
    if wanted.is_empty() {
        return None;
    }
    let present: BTreeSet<T> = present.collect();
    let has_match = wanted.iter().any(|one| present.contains(one));
    (!present.is_empty() && !has_match).then_some(present)
}

fn unmatched_threads(decoding: &Decoding, counts: &RecordCounts) -> Option<Unmatched> {
    let selection = decoding.selection();
    if selection.pids.is_empty() && selection.tids.is_empty() && selection.comms.is_empty() {
        return None;
    }
    let mut threads = decoding.with_table(|table| table.threads().to_vec());
    if counts.samples != 0 {
        for (_, thread) in decoding.session().threads() {
            threads.push(ptframe_engine::ThreadContext::new(
                thread.pid,
                thread.tid,
                thread.comm,
                -1,
            ));
        }
    }
    if let Some(pids) = if_none_wanted(&selection.pids, threads.iter().map(|thread| thread.pid)) {
        return Some(Unmatched::Pids(pids));
    }
    if let Some(tids) = if_none_wanted(&selection.tids, threads.iter().map(|thread| thread.tid)) {
        return Some(Unmatched::Tids(tids));
    }
    let comms = threads.iter().map(|thread| thread.comm.to_string());
    if_none_wanted(&selection.comms, comms).map(Unmatched::Comms)
}

fn unmatched_code(decoding: &Decoding) -> Option<Unmatched> {
    let selection = decoding.selection();
    let seen = decoding.seen();
    if !seen.edges && !seen.samples {
        return None;
    }
    let levels = BTreeSet::from_iter(seen.levels());
    if !selection.levels.is_empty() && !selection.levels.iter().any(|level| levels.contains(level))
    {
        let has_own_names = decoding
            .plugin()
            .is_some_and(|plugin| !plugin.declared_levels().is_empty());
        let name = |level: u8| {
            if has_own_names {
                decoding.level_names().text(level).into()
            } else {
                level.to_string()
            }
        };
        return Some(Unmatched::Levels(levels.into_iter().map(name).collect()));
    }
    (selection.filters_addresses() && !seen.selected_edges).then_some(Unmatched::BinariesAndSymbols)
}

/// The span of the records, widened to the start of any trace outside them.
fn span(decoding: &Decoding, counts: &RecordCounts) -> Option<(u64, u64)> {
    let (mut first, mut last) = counts.span?;
    for stream in 0..decoding.streams().len() as u32 {
        let start = decoding
            .instance()
            .and_then(|instance| instance.next_sync(stream, 0));
        let time = start.map_or(0, |point| decoding.timing().recording_time(point.time));
        if time != 0 {
            first = first.min(time);
            last = last.max(time);
        }
    }
    Some((first, last))
}

/// The CPUs that the trace and the samples name.
fn cpus(decoding: &Decoding) -> BTreeSet<i32> {
    let mut cpus: BTreeSet<i32> = decoding.streams().iter().map(|stream| stream.cpu).collect();
    decoding.with_table(|table| cpus.extend(table.threads().iter().map(|thread| thread.cpu)));
    if let Some(data) = decoding.recording().perf_data() {
        let samples = data
            .records()
            .iter()
            .filter(|record| record.kind == kind::SAMPLE);
        cpus.extend(samples.filter_map(|&record| Some(data.origin(record).cpu? as i32)));
    }
    cpus.retain(|&cpu| cpu >= 0);
    cpus
}
