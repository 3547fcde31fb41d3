//! Compares other ways of decoding a recording with the plainest: one new worker for each whole stream.

use super::machine::Machine;
use super::observer::{Observer, Verdict};
use super::random::Random;
use super::strict_host::StrictHost;
use super::transcript::{Entry, Transcript};
use ptframe_sdk::Input;
use ptframe_sdk::driver::Plugin;
use std::sync::Mutex;

const RANDOM_SPLITS: usize = 4;
const CUTS_IN_A_RANDOM_SPLIT: usize = 12;

pub struct Baseline<'a, M> {
    host: StrictHost<'a, M>,
    machine: &'a Mutex<M>,
    transcripts: Vec<Transcript>,
}

impl<'a, 'code, M: Machine<'code>> Baseline<'a, M> {
    pub fn of(plugin: Plugin, input: Input<'a>, machine: &'a Mutex<M>) -> Result<Self, String> {
        let host =
            StrictHost::open(plugin, input, machine).map_err(|failure| failure.to_string())?;
        let transcripts = host
            .streams()
            .map(|stream| host.decode(stream, &[], None, None));
        let transcripts: Vec<Transcript> = transcripts.collect::<Result<_, _>>()?;
        if transcripts.iter().all(|transcript| transcript.edges == 0) {
            return Err("it reports no edge, so this recording can show nothing; is the traced code at hand?".into());
        }
        Ok(Baseline {
            host,
            machine,
            transcripts,
        })
    }

    pub fn summary(&self) -> String {
        let sum = |count: fn(&Transcript) -> u64| self.transcripts.iter().map(count).sum::<u64>();
        let (streams, edges, errors) = (
            self.transcripts.len(),
            sum(|it| it.edges),
            sum(|it| it.errors),
        );
        format!("streams: {streams}, edges: {edges}, trace errors: {errors}")
    }

    pub fn repeats(&self, observer: &mut dyn Observer) -> Verdict {
        let (host, instance) = (&self.host, &self.host.instance);
        let mut worker = instance.worker();
        for stream in host.streams().chain(host.streams().rev()) {
            observer.trying("a worker that has been used");
            self.compare(stream, "with a worker that has been used", |page| {
                host.decode(stream, &[], Some(&mut worker), page)
            })?;
        }
        observer.trying("a second instance, on two threads at once");
        let second = StrictHost::open(instance.plugin(), *instance.input(), self.machine);
        let second =
            second.map_err(|failure| format!("a second instance does not open: {failure}"))?;
        if second.instance.streams() != instance.streams() {
            return Err("a second instance has other streams".into());
        }
        let how = "in a second instance, on two threads at once";
        let all = || {
            second
                .streams()
                .try_for_each(|it| self.compare(it, how, |page| second.decode(it, &[], None, page)))
        };
        std::thread::scope(|scope| {
            let other = scope.spawn(all);
            all().and(
                other
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            )
        })?;
        Ok("with a used worker, in a second instance, and on two threads".into())
    }

    pub fn splits(&self, observer: &mut dyn Observer) -> Verdict {
        let (host, mut random, mut count) = (&self.host, Random(2), 0);
        let mut worker = host.instance.worker();
        for stream in host.streams() {
            observer.trying(&format!("stream {stream}, split at every sync point"));
            let points = host.sync_points(stream)?;
            count += points.len();
            self.compare(stream, "split at every sync point", |page| {
                host.decode(stream, &points, Some(&mut worker), page)
            })?;
            for _ in 0..RANDOM_SPLITS.min(points.len()) {
                let wanted = 1 + random.below(CUTS_IN_A_RANDOM_SPLIT.min(points.len()));
                let mut cuts: Vec<_> = (0..wanted)
                    .map(|_| points[random.below(points.len())])
                    .collect();
                cuts.sort_by_key(|cut| cut.offset);
                cuts.dedup();
                let how = format!(
                    "split at {:?}",
                    cuts.iter().map(|cut| cut.offset).collect::<Vec<_>>()
                );
                observer.trying(&format!("stream {stream}, {how}"));
                self.compare(stream, &how, |page| host.decode(stream, &cuts, None, page))?;
            }
        }
        Ok(match count {
            0 => "not tried, because it finds no sync point in this recording".into(),
            _ => format!("at all {count} sync points, and at random choices of them"),
        })
    }

    /// `decode` runs again, with a page to keep, if there is a difference to show.
    fn compare(
        &self,
        stream: u32,
        how: &str,
        mut decode: impl FnMut(Option<usize>) -> Result<Transcript, String>,
    ) -> Result<(), String> {
        let (plain, other) = (&self.transcripts[stream as usize], decode(None)?);
        let Some(page) = plain.difference(&other) else {
            return match (plain.skipped_bytes, other.skipped_bytes) {
                (plain, other) if plain == other => Ok(()),
                (plain, other) => Err(format!(
                    "stream {stream}, {how}, skips {other} bytes in place of {plain}"
                )),
            };
        };
        let (plain, other) = (
            self.host.decode(stream, &[], None, Some(page))?.page,
            decode(Some(page))?.page,
        );
        let show = |entry: Option<&Entry>| entry.map_or("nothing more".into(), Entry::to_string);
        Err(
            match (0..plain.len().max(other.len())).find(|&at| plain.get(at) != other.get(at)) {
                Some(at) => {
                    format!(
                        "stream {stream}, {how}, has {} in place of {}",
                        show(other.get(at)),
                        show(plain.get(at))
                    )
                }
                None => format!("stream {stream}, {how}, gives other results from run to run"),
            },
        )
    }
}
