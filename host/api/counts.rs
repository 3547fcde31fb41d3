//! Instructions and branches, in all and by binary and thread.

use crate::error::{ErrorKind, OfKind, Result};
use crate::losses::Losses;
use crate::trace::Trace;
use crate::view::View;
use ptframe_engine::{Amount, CountedPart, Decoding, EdgeCount};
use ptframe_sdk::driver::DeclaredKind;
use ptframe_session::{Session, SpaceId};
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io;

/// How much has run.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counts {
    /// The instructions that were decoded.
    pub instructions: u64,
    /// The branches that were taken, with both ends in the trace.
    pub taken_branches: u64,
    /// The samples of the plugin's own kinds, such as the records of Arm's SPE.
    pub samples: u64,
    /// How many of those were of each kind. One sample can be of several.
    pub sample_kinds: Vec<KindCounts>,
    /// The binaries that ran, the one with the most instructions first.
    pub binaries: Vec<BinaryCounts>,
    /// The threads that ran, in the same order. A thread has an entry for each of its names.
    pub threads: Vec<ThreadCounts>,
    /// What these counts lack.
    pub losses: Losses,
}

/// How much has run in one binary.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct BinaryCounts {
    /// Its name in the recording, which is mostly its path.
    pub name: String,
    /// See [`Counts::instructions`].
    pub instructions: u64,
    /// See [`Counts::taken_branches`].
    pub taken_branches: u64,
    /// See [`Counts::samples`].
    #[serde(skip_serializing_if = "is_zero")]
    pub samples: u64,
}

/// How much one thread has run under one name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ThreadCounts {
    /// Its process, or -1.
    pub pid: i32,
    /// Its own id, or -1.
    pub tid: i32,
    /// Its name.
    pub comm: String,
    /// See [`Counts::instructions`].
    pub instructions: u64,
    /// See [`Counts::taken_branches`].
    pub taken_branches: u64,
    /// See [`Counts::samples`].
    #[serde(skip_serializing_if = "is_zero")]
    pub samples: u64,
}

/// How many samples there were of one of the plugin's own kinds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct KindCounts {
    /// The name of its event.
    pub name: String,
    /// The letter of [`Itrace`](crate::Itrace) that asks for it.
    pub letter: char,
    /// The number of its samples.
    pub samples: u64,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

impl Trace {
    /// Counts instructions and branches. This is the fastest way through a trace.
    ///
    /// ```
    /// let trace = ptframe::Trace::demo(&ptframe::Options::default())?;
    /// let counts = trace.counts()?;
    /// assert_eq!(counts.binaries[0].instructions, counts.instructions);
    /// assert!(counts.losses.is_empty());
    /// # Ok::<(), ptframe::Error>(())
    /// ```
    pub fn counts(&self) -> Result<Counts> {
        self.whole().counts()
    }
}

impl View<'_> {
    /// See [`Trace::counts`].
    pub fn counts(&self) -> Result<Counts> {
        self.with_decoding(ptframe_engine::WANTS_NO_ADDRESSES, Counts::of)?
            .of_kind(ErrorKind::Io)
    }
}

impl Counts {
    pub(crate) fn of(decoding: &Decoding) -> io::Result<Counts> {
        let mut total = Amount::default();
        let mut binaries = BTreeMap::<_, Amount>::new();
        let mut threads = BTreeMap::<_, Amount>::new();
        let kind = |kind: &DeclaredKind| KindCounts {
            name: kind.name.clone(),
            letter: kind.letter,
            samples: 0,
        };
        let mut sample_kinds: Vec<_> = decoding.sample_kinds().iter().map(kind).collect();
        let digest = |part: CountedPart| {
            (
                by_binary(decoding.session(), &part),
                part.threads,
                part.samples,
            )
        };
        for (by_binary, by_thread, samples) in decoding.count(digest)? {
            for (key, sum) in samples {
                for (index, kind) in sample_kinds.iter_mut().enumerate() {
                    kind.samples += sum.count * u64::from(key.kinds >> index & 1);
                }
            }
            for (name, amount) in by_binary {
                total += amount;
                *binaries.entry(name).or_default() += amount;
            }
            for ptframe_engine::ThreadCount { thread, amount } in by_thread {
                *threads
                    .entry((thread.pid, thread.tid, thread.comm))
                    .or_default() += amount;
            }
        }
        let binaries = largest_first(binaries).map(|(name, amount)| BinaryCounts {
            name: name.into(),
            instructions: amount.instructions,
            taken_branches: amount.taken_branches,
            samples: amount.samples,
        });
        let threads = largest_first(threads).map(|((pid, tid, comm), amount)| ThreadCounts {
            pid,
            tid,
            comm: comm.to_string(),
            instructions: amount.instructions,
            taken_branches: amount.taken_branches,
            samples: amount.samples,
        });
        Ok(Counts {
            instructions: total.instructions,
            taken_branches: total.taken_branches,
            samples: total.samples,
            sample_kinds,
            binaries: binaries.collect(),
            threads: threads.collect(),
            losses: Losses::of(decoding),
        })
    }
}

fn largest_first<K>(amounts: BTreeMap<K, Amount>) -> impl Iterator<Item = (K, Amount)> {
    let mut amounts = Vec::from_iter(amounts);
    amounts.sort_by_key(|&(_, amount)| Reverse(amount));
    amounts.into_iter()
}

fn by_binary<'a>(session: &'a Session, part: &CountedPart) -> BTreeMap<&'a str, Amount> {
    let address_of = |count: &EdgeCount| {
        if count.edge.instructions == 0 {
            count.edge.source()
        } else {
            count.edge.start
        }
    };
    let mut binaries = BTreeMap::<_, Amount>::new();
    let mut edges = part.edges().peekable();
    while let Some(first) = edges.next() {
        let location = session.locate(SpaceId(first.edge.space), address_of(&first));
        let amount = binaries.entry(location.dso).or_default();
        *amount += first.amount;
        // Edges come as they first ran, so most lie in the mapping of the one before.
        let is_near = |next: &EdgeCount| {
            next.edge.space == first.edge.space && location.span.contains(&address_of(next))
        };
        while let Some(next) = edges.next_if(is_near) {
            *amount += next.amount;
        }
    }
    for (key, sum) in &part.samples {
        binaries
            .entry(session.locate(key.space, key.address).dso)
            .or_default()
            .samples += sum.count;
    }
    binaries
}
