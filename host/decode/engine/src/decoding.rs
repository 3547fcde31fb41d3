//! One run of a plugin over a recording.
//!
//! Other modules add the methods that do the work: `counting`, `ordered` and `instructions`.

use crate::gap::Gap;
use crate::levels::LevelNames;
use crate::losses::{Cause, Loss, Losses};
use crate::parallel::{lock, map_in_parallel};
use crate::plugin_input::PluginInput;
use crate::recording::Recording;
use crate::selection::Selection;
use crate::table::{EdgeTable, Interner, Seen};
use crate::thread_context::ThreadContext;
use crate::timing::Timing;
use ptframe_perf_data::kind;
use ptframe_sdk::driver::{DeclaredKind, Failure, Instance, Plugin};
use ptframe_sdk::{Description, Stream, wants};
use ptframe_session::{Query, Session};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering};

/// A plugin has refused a recording.
#[derive(Debug, thiserror::Error)]
#[error("the {plugin} plugin cannot decode this recording: {failure}")]
pub struct OpenError {
    plugin: String,
    failure: Failure,
}

/// A bit of [`Settings::wants`] for the engine itself. Call stacks depend on all that ran before
/// the selection, so the trace of other CPUs and of earlier times is decoded too.
pub const WANTS_HISTORY: u32 = 1 << 31;
/// The engine's bit for an output that knows code only by its file and offset. An edge may then
/// have other addresses than the real ones, and serve every process that runs that code.
pub const WANTS_NO_ADDRESSES: u32 = 1 << 30;
/// The engine's bit for an output that reads code beyond an edge, which a shared space may lack.
pub const WANTS_OWN_SPACES: u32 = 1 << 29;
/// The engine's bit for an output that turns relocated addresses back into real ones. Each thread
/// context then names its family, unless [`WANTS_NO_ADDRESSES`] is set too.
pub const WANTS_FAMILIES: u32 = 1 << 28;
const ENGINE_WANTS: u32 = WANTS_HISTORY | WANTS_NO_ADDRESSES | WANTS_OWN_SPACES | WANTS_FAMILIES;

/// What to decode, and how.
pub struct Settings<'a> {
    /// The number of threads.
    pub jobs: usize,
    /// Bits from [`wants`], and the engine's own, such as [`WANTS_HISTORY`].
    pub wants: u32,
    pub selection: Selection,
    /// Split streams at the first sync point after this many bytes. The result must not depend on
    /// it.
    pub segment_bytes: Option<u64>,
    /// Called from any thread with the bytes of trace just decoded, and the number in all.
    pub progress: &'a (dyn Fn(u64, u64) + Sync),
    /// Once this is set, no further segment is decoded, and results mean nothing.
    pub is_cancelled: Option<&'a AtomicBool>,
}

impl Settings<'_> {
    /// Whether the decode has been cancelled.
    pub fn has_been_cancelled(&self) -> bool {
        self.is_cancelled
            .is_some_and(|flag| flag.load(Ordering::Relaxed))
    }
}

impl Default for Settings<'_> {
    fn default() -> Self {
        Settings {
            jobs: 1,
            wants: 0,
            selection: Selection::default(),
            segment_bytes: None,
            progress: &|_, _| {},
            is_cancelled: None,
        }
    }
}

/// A plugin that is open on a recording, and what its decoding has found so far.
pub struct Decoding<'a> {
    recording: &'a Recording,
    pub(crate) input: &'a PluginInput<'a>,
    instance: Option<Instance<'a>>,
    settings: Settings<'a>,
    description: Description,
    timing: Timing,
    level_names: LevelNames,
    pub(crate) interner: Mutex<Interner>,
    pub(crate) losses: Mutex<Losses>,
    wanted_sample_kinds: AtomicU32,
    pub(crate) definitions: AtomicU64,
}

impl<'a> Decoding<'a> {
    /// Without a plugin there is no trace, and only the records are visited.
    pub fn open(
        recording: &'a Recording,
        input: &'a PluginInput<'a>,
        plugin: Option<Plugin>,
        settings: Settings<'a>,
    ) -> Result<Self, OpenError> {
        let mut wants = settings.wants & !ENGINE_WANTS;
        if !settings.selection.times.is_empty() {
            wants |= wants::TIME;
        }
        let open = |plugin: Plugin| {
            plugin.open(input.get(wants)).map_err(|failure| OpenError {
                plugin: plugin.info().name.to_text().into(),
                failure,
            })
        };
        let instance = plugin.map(open).transpose()?;
        let mut description = match &instance {
            Some(instance) => *instance.description(),
            None => Description::default(),
        };
        if wants & wants::TIMELESS != 0 {
            description.flags &= !Description::TIMED;
        }
        let last_aux_time = || {
            let last = recording
                .records()
                .iter()
                .rfind(|record| record.kind == kind::AUX);
            last.map_or(0, |record| record.time)
        };
        Ok(Decoding {
            recording,
            input,
            instance,
            settings,
            description,
            timing: Timing::of(&description, last_aux_time),
            level_names: LevelNames::of(plugin),
            interner: Mutex::default(),
            losses: Mutex::default(),
            wanted_sample_kinds: AtomicU32::new(u32::MAX),
            definitions: AtomicU64::new(0),
        })
    }

    pub fn recording(&self) -> &'a Recording {
        self.recording
    }

    /// How many times the plugin has described an edge. That measures what it had to learn.
    pub fn definitions(&self) -> u64 {
        self.definitions.load(Ordering::Relaxed)
    }

    pub fn session(&self) -> &'a Session {
        &self.recording.session
    }

    /// `None` if the recording holds no trace.
    pub fn instance(&self) -> Option<&Instance<'a>> {
        self.instance.as_ref()
    }

    pub fn plugin(&self) -> Option<Plugin> {
        self.instance().map(Instance::plugin)
    }

    pub fn streams(&self) -> &[Stream] {
        self.instance().map_or(&[], Instance::streams)
    }

    /// The kinds of sample that the plugin has declared.
    #[inline]
    pub fn sample_kinds(&self) -> &[DeclaredKind] {
        self.instance().map_or(&[], Instance::sample_kinds)
    }

    /// Whether the plugin follows execution, and does not only report samples.
    pub fn has_flow(&self) -> bool {
        self.description.flags & Description::NO_FLOW == 0
    }

    #[inline]
    pub fn level_names(&self) -> &LevelNames {
        &self.level_names
    }

    /// Forgets what an earlier pass has lost, so that the next does not count it again.
    pub(crate) fn forget_losses(&self) {
        let mut losses = lock(&self.losses);
        *losses = Losses {
            // A plugin need not repeat these.
            notes: std::mem::take(&mut losses.notes),
            ..Losses::default()
        };
    }

    /// Lets windows leave out the plugin's samples that are of none of these kinds.
    pub fn want_only_sample_kinds(&self, kinds: u32) {
        self.wanted_sample_kinds.store(kinds, Ordering::Relaxed);
    }

    pub(crate) fn wanted_sample_kinds(&self) -> u32 {
        self.wanted_sample_kinds.load(Ordering::Relaxed)
    }

    pub fn settings(&self) -> &Settings<'a> {
        &self.settings
    }

    #[inline]
    pub fn selection(&self) -> &Selection {
        &self.settings.selection
    }

    pub fn description(&self) -> &Description {
        &self.description
    }

    #[inline]
    pub fn timing(&self) -> &Timing {
        &self.timing
    }

    /// Whether the selection narrows the trace by time. It cannot if the trace's clock is not the
    /// recording's.
    pub fn selects_by_time(&self) -> bool {
        self.timing.matches_records && !self.selection().times.is_empty()
    }

    /// Whether the selection includes a time of the trace.
    #[inline]
    pub fn selects_ticks(&self, ticks: u64) -> bool {
        self.selection().has_time(self.timing.recording_time(ticks))
    }

    /// The guest's thread that the host's thread `host` runs at a time in ticks.
    pub fn guest_of(&self, host: &ThreadContext, ticks: u64) -> ThreadContext {
        let session = self.session();
        let position = if self.timing.matches_records {
            session.position_at(self.timing.nanoseconds(ticks))
        } else {
            session.position_after(host.records_before as usize)
        };
        let placement = session.resolve(&Query {
            position,
            tid: Some(host.tid),
            guest: true,
            ..Query::default()
        });
        ThreadContext {
            pid: placement.thread.pid,
            tid: placement.thread.tid,
            comm: placement.thread.comm,
            guest: placement.machine_pid.zip(placement.vcpu),
            ..*host
        }
    }

    /// What there has been among the edges so far.
    pub fn seen(&self) -> Seen {
        lock(&self.interner).seen
    }

    /// Asks about the table that all workers share. It has every thread, but lacks the steps that
    /// counting threads have numbered for themselves.
    pub fn with_table<T>(&self, ask: impl FnOnce(&EdgeTable) -> T) -> T {
        ask(&lock(&self.interner).table)
    }

    /// What has been lost in decoding so far, and what the records say was lost in recording.
    pub fn losses(&self) -> Losses {
        let mut losses = lock(&self.losses).clone();
        losses.trace_bytes = self.size_in_buffers(losses.trace_bytes);
        if let Some(failure) = self.instance().and_then(Instance::first_failure) {
            losses.add(
                Cause::Plugin,
                Loss {
                    errors: 1,
                    ..Loss::default()
                },
            );
            losses.failures.insert(failure.to_string());
        }
        let gaps = (0..self.recording.records().len()).filter_map(|index| self.recorded_gap(index));
        for gap in gaps.filter(|gap| gap.time_is_selected) {
            losses.add(
                Cause::Error(gap.code),
                Loss {
                    bytes: 0,
                    errors: 1,
                    address: gap.address,
                },
            );
        }
        for &cause in &losses.repeated {
            let loss = losses.causes.entry(cause).or_default();
            loss.errors = loss.errors.max(1);
        }
        losses
    }

    /// How much of the buffers some bytes of the streams stand for. That is less if streams share a
    /// buffer, as each of them then spans all of it.
    fn size_in_buffers(&self, stream_bytes: u64) -> u64 {
        let lengths = self.streams().iter().map(|stream| stream.length);
        let of_streams: u128 = lengths.map(u128::from).sum();
        let input = self.input.get(0);
        let sizes = input.buffers.iter().map(|buffer| buffer.bytes.len());
        let of_buffers = sizes.sum::<usize>() as u128;
        if of_streams <= of_buffers {
            return stream_bytes;
        }
        (u128::from(stream_bytes) * of_buffers).div_ceil(of_streams) as u64
    }

    /// The gap that the record at `index` tells of, if any.
    pub(crate) fn recorded_gap(&self, index: usize) -> Option<Gap<'a>> {
        let mut gap = Gap::of_record(self.recording, index)?;
        if self.timing.matches_records {
            gap.ticks = self.timing.first_tick(gap.time);
        }
        gap.thread_is_selected = self.selection().has_thread(&gap.thread);
        gap.time_is_selected = self.selection().has_time(gap.time);
        Some(gap)
    }

    /// Gives the recording's pages back to the system, on all threads. Left to one thread, that
    /// takes a fortieth as long as counting the trace does. They are read again if they are needed.
    pub fn release_memory(&self) {
        const PIECE: usize = 4 << 20;
        let Some(data) = self.recording.perf_data() else {
            return;
        };
        if self.settings.jobs > 1 {
            let release = |index: usize| data.release(index * PIECE..(index + 1) * PIECE);
            map_in_parallel(self.settings.jobs, data.file_bytes().len() / PIECE, release);
        }
    }

    /// How many records come before untimed trace: those before the sample that holds it, or before
    /// its thread exits.
    pub(crate) fn records_before_untimed(&self, stream: &Stream, buffer: u32) -> u32 {
        let session = self.session();
        match self.input.sample_holding(buffer) {
            Some(sample) => sample.index as u32,
            None if self.recording.format().quirks.untimed_trace_comes_last => {
                self.recording.records().len() as u32
            }
            None => session.records_before(session.untimed_position(stream.tid)) as u32,
        }
    }

    /// A record's sort key, which the merge compares with those of the trace.
    pub(crate) fn record_key(&self, index: usize) -> u64 {
        let session = self.session();
        if self.timing.matches_records {
            let time = session.time_of(session.position_after(index + 1));
            self.timing.first_tick(time)
        } else if self.timing.orders_streams {
            // The clocks cannot be compared, so all records come first.
            0
        } else {
            index as u64 + 1
        }
    }
}
