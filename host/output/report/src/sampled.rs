//! A plugin's own samples, by function and by instruction.

use crate::{FunctionName, NameError};
use ptframe_engine::{Decoding, SampleKey, SampleSum};
use ptframe_sdk::SampleKind;
use ptframe_stacks::{Functions, Target};
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io;

/// The sum of some samples.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub samples: u64,
    /// The sum of their weights, which are mostly latencies in cycles.
    pub weight: u64,
    /// How many were of each of [`Sampled::kinds`].
    pub of_kinds: Vec<u64>,
}

impl Tally {
    fn add(&mut self, key: &SampleKey, sum: SampleSum) {
        self.samples += sum.count;
        self.weight = self.weight.saturating_add(sum.weight);
        let kind_count = (u32::BITS - key.kinds.leading_zeros()) as usize;
        self.of_kinds.resize(self.of_kinds.len().max(kind_count), 0);
        for (index, count) in self.of_kinds.iter_mut().enumerate() {
            *count += sum.count * u64::from(key.kinds >> index & 1);
        }
    }

    /// How many were of the kind with this index.
    pub fn of_kind(&self, index: usize) -> u64 {
        self.of_kinds.get(index).copied().unwrap_or(0)
    }

    /// What shares and order go by.
    pub fn measure(&self, by_weight: bool) -> u64 {
        if by_weight { self.weight } else { self.samples }
    }
}

/// The samples of a function, or of one of its instructions.
#[derive(Clone, Debug)]
pub struct SampledRow {
    pub function: FunctionName,
    pub instruction: Option<SampledInstruction>,
    pub tally: Tally,
}

/// Where an instruction is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SampledInstruction {
    /// Its place in its binary's file, or its address if it is in none.
    pub file_offset: u64,
    /// Its distance from the start of its symbol, if it has one.
    pub symbol_offset: Option<u64>,
}

/// All selected samples of a recording.
pub struct Sampled {
    /// The plugin's kinds, and whether a table has a column for each.
    pub kinds: Vec<(String, bool)>,
    /// Whether any kind has weights.
    pub has_weights: bool,
    /// Whether rows are ordered by weight, and not by their number of samples.
    pub by_weight: bool,
    pub total: Tally,
    pub functions: Vec<SampledRow>,
    pub instructions: Vec<SampledRow>,
}

impl Sampled {
    /// Decodes the trace, and sums its samples. With `inline`, each counts for its innermost
    /// function.
    pub(crate) fn of(decoding: &Decoding, by_weight: bool, inline: bool) -> io::Result<Sampled> {
        let session = decoding.session();
        let mut known = Functions::new(session);
        let mut names = BTreeMap::new();
        let mut total = Tally::default();
        let mut functions = BTreeMap::<_, Tally>::new();
        let mut instructions = BTreeMap::<_, Tally>::new();
        for (key, sum) in decoding.count(|part| part.samples)?.into_iter().flatten() {
            let location = session.locate(key.space, key.address);
            let instruction = SampledInstruction {
                file_offset: if location.image.is_some() {
                    location.file_offset()
                } else {
                    key.address
                },
                symbol_offset: session.symbol(&location).map(|symbol| symbol.offset),
            };
            let (real, innermost) = names.entry((key.space, key.address)).or_insert_with(|| {
                let real = known.name_at(key.space, key.address, false);
                (real, known.name_at(key.space, key.address, inline))
            });
            total.add(&key, sum);
            functions
                .entry((innermost.clone(), None))
                .or_default()
                .add(&key, sum);
            instructions
                .entry((real.clone(), Some(instruction)))
                .or_default()
                .add(&key, sum);
        }
        let [functions, instructions] = [functions, instructions].map(|tallies| {
            let row = |((function, instruction), tally)| SampledRow {
                function,
                instruction,
                tally,
            };
            let mut rows: Vec<SampledRow> = tallies.into_iter().map(row).collect();
            rows.sort_by_cached_key(|row| {
                (
                    Reverse(row.tally.measure(by_weight)),
                    row.function.clone(),
                    row.instruction,
                )
            });
            rows
        });
        let kinds = decoding.sample_kinds();
        Ok(Sampled {
            kinds: kinds
                .iter()
                .map(|kind| (kind.name.clone(), kind.has(SampleKind::REPORTED)))
                .collect(),
            has_weights: kinds.iter().any(|kind| kind.has(SampleKind::WEIGHT)),
            by_weight,
            total,
            functions,
            instructions,
        })
    }

    /// Keeps only the rows of the functions with this name.
    pub(crate) fn keep_function(&mut self, name: &str) -> Result<(), NameError> {
        let target = Target::among(name, self.functions.iter().map(|row| &row.function))?;
        self.functions.retain(|row| target.has(&row.function));
        self.instructions.retain(|row| target.has(&row.function));
        Ok(())
    }
}
