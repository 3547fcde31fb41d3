//! One run of a plugin over a recording.

use crate::edge_table::lock;
use crate::interner::Interner;
use crate::plan::{Planned, plan};
use crate::work_queue::WorkQueue;
use crate::{
    Cause, EdgeTable, Filter, Loss, Losses, PluginInput, Recording, Seen, ThreadContext, Timing,
};
use ptframe_perf_data::{Record, aux_flag, kind};
use ptframe_sdk::driver::{Failure, Instance, Plugin};
use ptframe_sdk::{Description, Stream, error, wants};
use ptframe_session::Session;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the {plugin} plugin cannot decode this recording: {failure}")]
    Open { plugin: String, failure: Failure },
}

/// A bit of [`Settings::wants`] for the engine itself: call stacks need all that ran before what the filter shows, so
/// the trace of other CPUs and of earlier times is decoded too.
pub const WANTS_HISTORY: u32 = 1 << 31;

pub struct Settings<'a> {
    /// The number of threads.
    pub jobs: usize,
    /// Bits from [`wants`], and [`WANTS_HISTORY`].
    pub wants: u32,
    pub filter: Filter,
    /// Split streams at the first sync point after this many bytes. The result must not depend on it.
    pub segment_bytes: Option<u64>,
    /// Called from any thread with the bytes of trace just decoded, and the number in all.
    pub progress: &'a (dyn Fn(u64, u64) + Sync),
}

impl Default for Settings<'_> {
    fn default() -> Self {
        Settings {
            jobs: 1,
            wants: 0,
            filter: Filter::default(),
            segment_bytes: None,
            progress: &|_, _| {},
        }
    }
}

pub struct Decoding<'a> {
    recording: &'a Recording,
    pub(crate) input: &'a PluginInput<'a>,
    instance: Option<Instance<'a>>,
    settings: Settings<'a>,
    description: Description,
    timing: Timing,
    pub(crate) plan: Vec<Planned>,
    pub(crate) planned_bytes: u64,
    pub(crate) interner: Mutex<Interner>,
    pub(crate) losses: Mutex<Losses>,
    pub(crate) wrote_nothing: AtomicBool,
}

impl<'a> Decoding<'a> {
    /// Without a plugin there is no trace, and only the records are visited.
    pub fn open(
        recording: &'a Recording,
        input: &'a PluginInput<'a>,
        plugin: Option<Plugin>,
        settings: Settings<'a>,
    ) -> Result<Self, Error> {
        let wants = settings.wants
            | if settings.filter.times.is_empty() {
                0
            } else {
                wants::TIME
            };
        let open = |plugin: Plugin| {
            plugin
                .open(input.get(wants & !WANTS_HISTORY))
                .map_err(|failure| Error::Open {
                    plugin: plugin.info().name.to_text().into(),
                    failure,
                })
        };
        let instance = plugin.map(open).transpose()?;
        let mut description = instance
            .as_ref()
            .map(|instance| *instance.description())
            .unwrap_or_default();
        if wants & wants::TIMELESS != 0 {
            description.flags &= !Description::TIMED;
        }
        let mut decoding = Decoding {
            recording,
            input,
            instance,
            settings,
            description,
            timing: Timing::of(&description),
            plan: Vec::new(),
            planned_bytes: 0,
            interner: Mutex::default(),
            losses: Mutex::default(),
            wrote_nothing: AtomicBool::new(false),
        };
        decoding.plan = plan(&decoding);
        let sizes = decoding
            .plan
            .iter()
            .map(|planned| planned.segment.end - planned.segment.start);
        decoding.planned_bytes = sizes.fold(0, u64::saturating_add);
        Ok(decoding)
    }

    pub fn recording(&self) -> &'a Recording {
        self.recording
    }

    pub fn session(&self) -> &'a Session {
        &self.recording.session
    }

    pub fn instance(&self) -> Option<&Instance<'a>> {
        self.instance.as_ref()
    }

    pub fn plugin(&self) -> Option<Plugin> {
        self.instance().map(Instance::plugin)
    }

    pub fn streams(&self) -> &[Stream] {
        self.instance().map_or(&[], Instance::streams)
    }

    pub fn settings(&self) -> &Settings<'a> {
        &self.settings
    }

    pub fn description(&self) -> &Description {
        &self.description
    }

    /// The guest's thread that the host's thread `host` runs at a time in ticks.
    pub fn guest_of(&self, host: &ThreadContext, ticks: u64) -> ThreadContext {
        let moment = match self.timing.matches_records {
            true => self.session().position_at(self.timing.nanoseconds(ticks)),
            false => self.session().position_after(host.position as usize),
        };
        let query = ptframe_session::Query {
            position: moment,
            tid: Some(host.tid),
            guest: true,
            ..Default::default()
        };
        let ptframe_session::Placement {
            thread,
            machine_pid,
            vcpu,
            ..
        } = self.session().resolve(&query);
        ThreadContext {
            pid: thread.pid,
            tid: thread.tid,
            comm: thread.comm,
            guest: machine_pid.zip(vcpu),
            ..*host
        }
    }

    pub fn timing(&self) -> &Timing {
        &self.timing
    }

    /// Whether the last run that rendered text had none to write.
    pub fn wrote_nothing(&self) -> bool {
        self.wrote_nothing.load(Ordering::Relaxed)
    }

    /// Of all that has been decoded so far, whether or not it passed the filter.
    pub fn seen(&self) -> Seen {
        lock(&self.interner).seen
    }

    /// Asks about the edge_table that all workers share. It lacks the steps that [`Decoding::count`] numbers apart.
    pub fn with_edge_table<T>(&self, ask: impl FnOnce(&EdgeTable) -> T) -> T {
        ask(&lock(&self.interner).edge_table)
    }

    /// What has been lost in decoding so far, and what the records say was lost in recording.
    pub fn losses(&self) -> Losses {
        let mut losses = lock(&self.losses).clone();
        if let Some(failure) = self.plugin().and_then(|plugin| plugin.first_failure()) {
            losses.add(
                Cause::Plugin,
                Loss {
                    errors: 1,
                    ..Loss::default()
                },
            );
            losses.failures.insert(failure.to_string());
        }
        let Some(data) = self.recording.perf_data() else {
            return losses;
        };
        for &record in data
            .records()
            .iter()
            .filter(|record| matches!(record.kind, kind::AUX | kind::AUXTRACE_ERROR))
        {
            let (code, address) = match data.parse(record) {
                Ok(Record::Aux(aux)) if aux.flags & aux_flag::TRUNCATED != 0 => {
                    (error::LOST_DATA, 0)
                }
                Ok(Record::AuxtraceError(recorded)) => (recorded.code.into(), recorded.ip),
                _ => continue,
            };
            if self.settings.filter.shows_time(record.time) {
                losses.add(
                    Cause::Error(code),
                    Loss {
                        bytes: 0,
                        errors: 1,
                        address,
                    },
                );
            }
        }
        losses
    }

    /// Unmaps the recording on all threads. On one, that takes a fortieth as long as counting it does.
    pub fn close(self) {
        const PIECE: usize = 4 << 20;
        // One thread gains nothing over leaving it to the mapping's drop.
        let Some(data) = self
            .recording
            .perf_data()
            .filter(|_| self.settings.jobs > 1)
        else {
            return;
        };
        let length = data.file_bytes().len();
        self.map_in_parallel(length / PIECE, |index| {
            data.release(index * PIECE..(index + 1) * PIECE)
        });
    }

    /// How many records come before untimed trace: those before the sample that holds it, or before its thread exits.
    pub(crate) fn untimed_position(&self, stream: &Stream, buffer: u32) -> u32 {
        let session = self.session();
        let before_exit = || session.records_before(session.untimed_position(stream.tid));
        self.input
            .sample_of(buffer)
            .map_or_else(before_exit, |(index, _)| index) as u32
    }

    /// Where a record stands among the keys of the trace. It goes before trace with the same key.
    pub(crate) fn record_key(&self, index: usize) -> u64 {
        let session = self.session();
        match (self.timing.orders_streams, self.timing.matches_records) {
            (true, true) => self
                .timing
                .first_tick(session.time_of(session.position_after(index + 1))),
            (true, false) => 0,
            (false, _) => index as u64 + 1,
        }
    }

    /// The results of `work` for `0..count`, in no order.
    pub(crate) fn map_in_parallel<T: Send>(
        &self,
        count: usize,
        work: impl Fn(usize) -> T + Sync,
    ) -> Vec<T> {
        let work_queue = WorkQueue::new([count]);
        let results =
            self.on_each_thread(count, || work_queue.take().map(&work).collect::<Vec<_>>());
        results.into_iter().flatten().collect()
    }

    /// Runs `work` on as many threads as are allowed and can be of use, this one among them.
    pub(crate) fn on_each_thread<T: Send>(
        &self,
        useful: usize,
        work: impl Fn() -> T + Sync,
    ) -> Vec<T> {
        std::thread::scope(|scope| {
            // If the system has no more threads to give, the others do the work.
            let spawn = |_| std::thread::Builder::new().spawn_scoped(scope, &work).ok();
            let others: Vec<_> = (1..self.settings.jobs.min(useful))
                .map_while(spawn)
                .collect();
            let mut results = vec![work()];
            let joined = others.into_iter().map(|thread| thread.join());
            results.extend(
                joined
                    .map(|result| result.unwrap_or_else(|panic| std::panic::resume_unwind(panic))),
            );
            results
        })
    }
}
