//! The counts of several recordings together.

use super::{Stats, ThreadRow};
use crate::arguments::DecodingArguments;
use crate::run::Needs;
use crate::several::{self, Skipped};
use anyhow::Result;
use ptframe::BinaryCounts;
use ptframe::internal::diagnosis::Outcome;
use ptframe_report::BinaryNames;
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// What `--json` has only for several recordings.
#[derive(Serialize)]
pub struct Several {
    pub recordings: Vec<RecordingRow>,
    skipped: Vec<Skipped>,
}

#[derive(Serialize)]
pub struct RecordingRow {
    pub name: String,
    plugin: Option<String>,
    pub instructions: u64,
    pub taken_branches: u64,
    pub samples: u64,
    errors: u64,
}

/// Counts each recording, and adds the counts up.
pub fn stats_of(recordings: &[DecodingArguments], needs: Needs) -> Result<(Stats, Outcome)> {
    let mut sum = Stats::default();
    let mut rows = Vec::new();
    let mut names = BinaryNames::default();
    let mut binaries = BTreeMap::<String, BinaryCounts>::new();
    let decoded = several::decode(recordings, needs, |job, _| {
        let mut stats = Stats::of(job)?;
        let paths = stats.binaries.iter().map(|binary| &*binary.name);
        let renamed = job.binary_names(&mut names, paths.collect());
        for mut binary in stats.binaries.drain(..) {
            binary.name = renamed.get(&binary.name).cloned().unwrap_or(binary.name);
            let add = |known: &mut BinaryCounts| {
                known.instructions += binary.instructions;
                known.taken_branches += binary.taken_branches;
                known.samples += binary.samples;
            };
            binaries
                .entry(binary.name.clone())
                .and_modify(add)
                .or_insert(binary);
        }
        let name = job.trace().name();
        rows.push(RecordingRow {
            name: name.into(),
            plugin: stats.plugin.clone(),
            instructions: stats.instructions,
            taken_branches: stats.taken_branches,
            samples: stats.samples.unwrap_or(0),
            errors: stats.errors,
        });
        sum.add(stats, name);
        Ok(())
    })?;
    sum.binaries = binaries.into_values().collect();
    sum.binaries
        .sort_by_key(|it| Reverse((it.instructions, it.taken_branches, it.samples)));
    sum.threads
        .sort_by_key(|it| Reverse((it.counts.instructions, it.counts.samples)));
    if rows.iter().all(|row| row.plugin == rows[0].plugin) {
        sum.plugin = rows[0].plugin.clone();
    }
    sum.several = Some(Several {
        recordings: rows,
        skipped: decoded.skipped,
    });
    Ok((sum, decoded.outcome))
}

impl Stats {
    /// Adds all but the binaries.
    fn add(&mut self, other: Stats, recording: &str) {
        self.instructions += other.instructions;
        self.taken_branches += other.taken_branches;
        self.errors += other.errors;
        self.trace_bytes += other.trace_bytes;
        self.undecoded_bytes += other.undecoded_bytes;
        self.has_flow |= other.has_flow;
        if let Some(samples) = other.samples {
            *self.samples.get_or_insert(0) += samples;
        }
        for kind in other.sample_kinds {
            match self.sample_kinds.iter_mut().find(|it| it.name == kind.name) {
                Some(known) => known.samples += kind.samples,
                None => self.sample_kinds.push(kind),
            }
        }
        self.threads
            .extend(other.threads.into_iter().map(|thread| ThreadRow {
                recording: Some(recording.into()),
                ..thread
            }));
    }
}
