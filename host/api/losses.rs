//! What could not be decoded, and why.

use crate::missing::MissingCode;
use crate::note::{Note, NoteKind};
use crate::record_counts::{NoTrace, RecordCounts};
use ptframe_engine::Decoding;
use ptframe_sdk::error;
use ptframe_session::{Binary, BinaryKind, Session};
use std::cmp::Reverse;

/// What a result lacks. It iterates over its [`Loss`]es.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Losses {
    /// How much trace the decoder went through, decoded or not.
    pub trace_bytes: u64,
    /// How much of that it could not decode.
    pub undecoded_bytes: u64,
    /// The number of gaps in the trace.
    pub errors: u64,
    /// One entry for each cause, the one that cost the most trace first.
    pub causes: Vec<Loss>,
    /// If the trace contradicts the code, the files that may not be the traced ones, as the
    /// recording has no build id for them.
    pub unverified_files: Vec<String>,
    /// What else was noticed while decoding.
    pub notes: Vec<Note>,
}

/// What one cause has cost.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Loss {
    /// Why it was lost.
    pub cause: Cause,
    /// The trace that was passed over. What never reached the recording has no known size.
    pub bytes: u64,
    /// How often it happened, or how many records or samples were dropped.
    pub count: u64,
    /// The lowest address at which it happened, if it has a place.
    pub lowest_address: Option<u64>,
}

/// Why something is missing from a result.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cause {
    /// The trace ran through a binary whose code is not at hand.
    MissingCode(MissingCode),
    /// The trace ran past the end of the binary with this name.
    PastEndOfFile(String),
    /// The trace ran where the recording maps nothing.
    #[non_exhaustive]
    Unmapped {
        /// That was in the kernel, whose files are missing too. They would tell where its modules
        /// and trampolines are.
        kernel_is_missing: bool,
    },
    /// An address does not fit the exception level that the trace gives.
    LevelConflict,
    /// The trace entered a guest's user space, whose processes are not known.
    UnknownGuestProcess,
    /// The trace entered a guest whose kernel is not known.
    UnknownGuestKernel,
    /// The trace entered a hypervisor, firmware or the secure world.
    ForeignLevel,
    /// The CPU made trace faster than it could write it.
    Overflow,
    /// A buffer was full while recording.
    LostData,
    /// The trace comes before a buffer's first sync point, or is cut off at its end.
    OutOfSync,
    /// The trace does not match the code.
    Mismatch,
    /// The trace leads to bytes that are no instruction.
    NotAnInstruction,
    /// The code loops without end, where the trace goes on.
    EndlessLoop,
    /// The trace has damaged or unknown packets.
    BadPacket,
    /// The plugin reported an error of its own, with this number.
    DecoderError(u64),
    /// The plugin gave up on parts of the trace, for these reasons.
    PluginFailed(Vec<String>),
    /// The file is damaged, so that a part of it cannot be read. The trace's notes say where.
    DamagedFile,
    /// The kernel dropped records, so threads, mappings and samples may be missing or wrong.
    DroppedRecords,
    /// The kernel dropped samples.
    DroppedSamples,
    /// The kernel says that some buffers of trace have holes.
    PartialBuffers,
    /// The recording was meant to hold trace, and holds none.
    NoTrace(NoTrace),
    /// The trace has no sync point, so there is no place to start decoding it.
    NoSyncPoint,
}

impl Losses {
    /// Whether nothing was lost.
    pub fn is_empty(&self) -> bool {
        self.causes.is_empty()
    }

    /// Each loss, the one that cost the most trace first.
    pub fn iter(&self) -> std::slice::Iter<'_, Loss> {
        self.causes.iter()
    }

    /// Of all that has been decoded so far.
    pub(crate) fn of(decoding: &Decoding) -> Losses {
        let found = decoding.losses();
        let session = decoding.session();
        let mut causes = Vec::new();
        for (&cause, loss) in &found.causes {
            if loss.bytes != 0 || loss.errors != 0 {
                causes.push(Loss {
                    cause: Cause::of(cause, loss, &found, session),
                    bytes: loss.bytes,
                    count: loss.errors,
                    lowest_address: (loss.address != 0).then_some(loss.address),
                });
            }
        }
        causes.sort_by_key(|loss| Reverse((loss.bytes, loss.count)));
        let contradicts_code = |loss: &Loss| {
            matches!(
                loss.cause,
                Cause::Mismatch | Cause::NotAnInstruction | Cause::EndlessLoop
            )
        };
        let unverified_files = if causes.iter().any(contradicts_code) {
            unverified_files(session)
        } else {
            Vec::new()
        };
        let notes = notes_of(&found, session);
        causes.extend(losses_of_recording(decoding, &found));
        Losses {
            trace_bytes: found.trace_bytes,
            undecoded_bytes: found.lost_bytes(),
            errors: found.errors(),
            causes,
            unverified_files,
            notes,
        }
    }
}

impl IntoIterator for Losses {
    type Item = Loss;
    type IntoIter = std::vec::IntoIter<Loss>;

    fn into_iter(self) -> Self::IntoIter {
        self.causes.into_iter()
    }
}

impl<'a> IntoIterator for &'a Losses {
    type Item = &'a Loss;
    type IntoIter = std::slice::Iter<'a, Loss>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl Cause {
    fn of(
        cause: ptframe_engine::Cause,
        loss: &ptframe_engine::Loss,
        all: &ptframe_engine::Losses,
        session: &Session,
    ) -> Cause {
        use ptframe_engine::Cause as Found;
        let unmapped = || {
            let is_in_kernel = loss.address >> 63 != 0;
            Cause::Unmapped {
                kernel_is_missing: is_in_kernel && session.images().any(is_missing_host_kernel),
            }
        };
        match cause {
            Found::MissingImage(id) => session
                .image(id)
                .and_then(MissingCode::of)
                .map_or_else(unmapped, Cause::MissingCode),
            Found::PastEndOfImage(id) => session.image(id).map_or_else(unmapped, |binary| {
                Cause::PastEndOfFile(binary.name().into())
            }),
            Found::Unmapped => unmapped(),
            Found::LevelConflict => Cause::LevelConflict,
            Found::NoGuestProcess => Cause::UnknownGuestProcess,
            Found::NoGuestImage => Cause::UnknownGuestKernel,
            Found::ForeignLevel => Cause::ForeignLevel,
            Found::Error(error::LOST_DATA | error::BAD_PACKET) if loss.errors == 0 => {
                Cause::OutOfSync
            }
            Found::Error(error::OVERFLOW) => Cause::Overflow,
            Found::Error(error::LOST_DATA) => Cause::LostData,
            Found::Error(error::MISMATCH) => Cause::Mismatch,
            Found::Error(error::NO_CODE) => Cause::NotAnInstruction,
            Found::Error(error::ENDLESS_LOOP) => Cause::EndlessLoop,
            Found::Error(error::BAD_PACKET | error::BROKEN_PAYLOAD) => Cause::BadPacket,
            Found::Error(code) => Cause::DecoderError(code),
            Found::Plugin => Cause::PluginFailed(all.failures.iter().cloned().collect()),
        }
    }
}

fn is_missing_host_kernel(binary: &Binary) -> bool {
    binary.kind == BinaryKind::Kernel && !binary.machine.is_guest() && binary.bytes().is_err()
}

fn unverified_files(session: &Session) -> Vec<String> {
    let is_unverified = |binary: &&Binary| {
        matches!(binary.kind, BinaryKind::File | BinaryKind::Raw)
            && binary.image().expected_build_id().is_none()
            && binary.bytes().is_ok()
    };
    session
        .images()
        .filter(is_unverified)
        .map(|binary| binary.name().into())
        .collect()
}

/// The session's notes, without those that only repeat why a binary is missing, and the plugin's.
fn notes_of(found: &ptframe_engine::Losses, session: &Session) -> Vec<Note> {
    let why_missing = |cause: &ptframe_engine::Cause| match *cause {
        ptframe_engine::Cause::MissingImage(id) => session.image(id)?.bytes().err(),
        _ => None,
    };
    let told: Vec<_> = found.causes.keys().filter_map(why_missing).collect();
    let mut texts = session.notes_apart_from(&told);
    if found.causes.contains_key(&ptframe_engine::Cause::Unmapped) {
        texts.extend(session.reasons_for_unmapped_code());
    }
    let of_session = texts
        .into_iter()
        .map(|text| Note::new(NoteKind::Code, text));
    let of_plugin = found
        .notes
        .iter()
        .map(|text| Note::new(NoteKind::Decoder, text.replace(char::is_control, "?")));
    of_session.chain(of_plugin).collect()
}

/// What was lost before any decoder saw it.
fn losses_of_recording(decoding: &Decoding, found: &ptframe_engine::Losses) -> Vec<Loss> {
    let recording = decoding.recording();
    let counts = RecordCounts::of(recording);
    let mut losses = Vec::new();
    let mut add = |cause: Cause, count: u64| {
        losses.push(Loss {
            cause,
            bytes: 0,
            count,
            lowest_address: None,
        })
    };
    if counts.is_cut {
        add(Cause::DamagedFile, 1);
    }
    // perf adds LOST_SAMPLES records at the end for what the LOST records have already told.
    if counts.lost_records != 0 {
        add(Cause::DroppedRecords, counts.lost_records);
    } else if counts.lost_samples != 0 {
        add(Cause::DroppedSamples, counts.lost_samples);
    }
    if counts.partial_buffers != 0 && counts.trace_bytes != 0 {
        add(Cause::PartialBuffers, counts.partial_buffers);
    }
    // A recording of ordinary samples lacks nothing.
    let is_meant_for_trace = recording.auxtrace_type().is_some() || counts.samples == 0;
    match counts.no_trace(recording) {
        Some(why) if is_meant_for_trace => add(Cause::NoTrace(why), 1),
        None if lacks_sync_point(decoding, found) => add(Cause::NoSyncPoint, 1),
        _ => {}
    }
    losses
}

fn lacks_sync_point(decoding: &Decoding, found: &ptframe_engine::Losses) -> bool {
    let Some(instance) = decoding.instance() else {
        return false;
    };
    let selects_no_trace = found.trace_bytes == 0 && !decoding.streams().is_empty();
    let mut streams = 0..decoding.streams().len() as u32;
    !selects_no_trace
        && !decoding.seen().edges
        && !decoding.seen().samples
        && streams.all(|stream| instance.next_sync(stream, 0).is_none())
}
