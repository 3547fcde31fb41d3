//! Compares other ways of decoding a recording with the simplest one, in which a new worker decodes
//! each stream whole.

use super::machine::Machine;
use super::observer::{Observer, Verdict};
use super::random::Random;
use super::strict_host::StrictHost;
use super::transcript::{Entry, Transcript};
use ptframe_sdk::driver::{Instance, Plugin};
use ptframe_sdk::{Input, SyncPoint};
use std::sync::Mutex;

/// The number of random choices of sync points at which each stream is split.
const RANDOM_SPLITS: usize = 4;
const MAX_CUTS_IN_A_RANDOM_SPLIT: usize = 12;

/// The result of decoding each stream whole, which every other way of decoding must equal.
pub struct Baseline<'a, M> {
    host: StrictHost<'a, M>,
    machine: &'a Mutex<M>,
    /// One for each stream.
    transcripts: Vec<Transcript>,
}

impl<'a, 'code, M: Machine<'code>> Baseline<'a, M> {
    pub fn decode(plugin: Plugin, input: Input<'a>, machine: &'a Mutex<M>) -> Result<Self, String> {
        let host =
            StrictHost::open(plugin, input, machine).map_err(|failure| failure.to_string())?;
        let mut transcripts = Vec::new();
        for stream in host.streams() {
            transcripts.push(host.decode(stream, &[], None, None)?);
        }
        if transcripts
            .iter()
            .all(|transcript| transcript.edges + transcript.samples == 0)
        {
            let fault = "it reports no edge or sample, so this recording can show nothing; \
                         is the traced code at hand?";
            return Err(fault.into());
        }
        Ok(Baseline {
            host,
            machine,
            transcripts,
        })
    }

    pub fn instance(&self) -> &Instance<'a> {
        &self.host.instance
    }

    pub fn summary(&self) -> String {
        let streams = self.transcripts.len();
        let edges: u64 = self.transcripts.iter().map(|stream| stream.edges).sum();
        let errors: u64 = self.transcripts.iter().map(|stream| stream.errors).sum();
        let samples = match self.transcripts.iter().map(|stream| stream.samples).sum() {
            0u64 => String::new(),
            count => format!(", samples: {count}"),
        };
        format!("streams: {streams}, edges: {edges}{samples}, trace errors: {errors}")
    }

    /// Checks that the result depends neither on the worker, nor on the instance, nor on other
    /// threads.
    pub fn check_repeats(&self, observer: &mut dyn Observer) -> Verdict {
        let host = &self.host;
        let instance = &host.instance;
        let mut worker = instance.worker();
        for stream in host.streams().chain(host.streams().rev()) {
            observer.trying("a worker that has been used");
            self.compare(stream, "with a worker that has been used", |page| {
                host.decode(stream, &[], Some(&mut worker), page)
            })?;
        }

        observer.trying("a second instance, on two threads at once");
        let second = StrictHost::open(instance.plugin(), *instance.input(), self.machine)
            .map_err(|failure| format!("a second instance does not open: {failure}"))?;
        if second.instance.streams() != instance.streams() {
            return Err("a second instance has other streams".into());
        }
        let compare_all = || -> Result<(), String> {
            let how = "in a second instance, on two threads at once";
            for stream in second.streams() {
                self.compare(stream, how, |page| second.decode(stream, &[], None, page))?;
            }
            Ok(())
        };
        std::thread::scope(|scope| {
            let other_thread = scope.spawn(compare_all);
            let ours = compare_all();
            match other_thread.join() {
                Ok(theirs) => ours.and(theirs),
                Err(panic) => std::panic::resume_unwind(panic),
            }
        })?;
        Ok("with a used worker, in a second instance, and on two threads".into())
    }

    /// Checks that the result does not depend on where the streams are split.
    /// There is no result if they cannot be split at all.
    pub fn check_splits(&self, observer: &mut dyn Observer) -> Result<Option<String>, String> {
        let host = &self.host;
        let mut random = Random(2);
        let mut count = 0;
        let mut worker = host.instance.worker();
        for stream in host.streams() {
            observer.trying(&format!("stream {stream}, split at every sync point"));
            let points = host.sync_points(stream)?;
            count += points.len();
            self.compare(stream, "split at every sync point", |page| {
                host.decode(stream, &points, Some(&mut worker), page)
            })?;
            for _ in 0..RANDOM_SPLITS.min(points.len()) {
                let cuts = random_cuts(&points, &mut random);
                let offsets: Vec<u64> = cuts.iter().map(|cut| cut.offset).collect();
                let how = format!("split at {offsets:?}");
                observer.trying(&format!("stream {stream}, {how}"));
                self.compare(stream, &how, |page| host.decode(stream, &cuts, None, page))?;
            }
        }
        Ok((count != 0)
            .then(|| format!("at all {count} sync points, and at random choices of them")))
    }

    /// Compares a stream's baseline with what `decode` gives. `how` describes `decode`.
    ///
    /// A transcript holds only hashes. So if they differ, both ways of decoding run again, and keep
    /// the entries of the first page that differs. `decode` gets the number of that page.
    fn compare(
        &self,
        stream: u32,
        how: &str,
        mut decode: impl FnMut(Option<usize>) -> Result<Transcript, String>,
    ) -> Result<(), String> {
        let expected = &self.transcripts[stream as usize];
        let actual = decode(None)?;
        if let Some(page) = expected.first_different_page(&actual) {
            let expected = self.host.decode(stream, &[], None, Some(page))?;
            let actual = decode(Some(page))?;
            let difference = describe_difference(&expected.page, &actual.page);
            return Err(format!("stream {stream}, {how}, {difference}"));
        }
        if actual.skipped_bytes != expected.skipped_bytes {
            return Err(format!(
                "stream {stream}, {how}, skips {} bytes in place of {}",
                actual.skipped_bytes, expected.skipped_bytes
            ));
        }
        Ok(())
    }
}

/// Chooses a few of `points`, which must not be empty, and returns them in order.
fn random_cuts(points: &[SyncPoint], random: &mut Random) -> Vec<SyncPoint> {
    let count = 1 + random.below(MAX_CUTS_IN_A_RANDOM_SPLIT.min(points.len()));
    let mut cuts = Vec::new();
    for _ in 0..count {
        cuts.push(points[random.below(points.len())]);
    }
    cuts.sort_by_key(|cut| cut.offset);
    cuts.dedup();
    cuts
}

/// Describes the first entry in which two pages differ.
fn describe_difference(expected: &[Entry], actual: &[Entry]) -> String {
    let show = |entry: Option<&Entry>| entry.map_or("nothing more".into(), Entry::to_string);
    for index in 0..expected.len().max(actual.len()) {
        let expected = expected.get(index);
        let actual = actual.get(index);
        if actual != expected {
            return format!("has {} in place of {}", show(actual), show(expected));
        }
    }
    "gives other results from run to run".into()
}
