//! What could not be decoded, and why.

use ptframe_session::{ImageId, MissingCode};
use std::collections::{BTreeMap, BTreeSet};

/// Why trace was lost. The first seven are the ways in which code can be missing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    /// The trace ran through a binary whose code is not at hand. The image says why.
    MissingImage(ImageId),
    /// The binary that is mapped at the address ends before it.
    PastEndOfImage(ImageId),
    Unmapped,
    /// The address is in the kernel and the exception level says user space, or the reverse.
    LevelConflict,
    NoGuestProcess,
    NoGuestImage,
    /// The code is a hypervisor's, firmware's or the secure world's.
    ForeignLevel,
    /// A kind from `ptframe_sdk::error`. `NO_CODE` here means bytes that are at hand but are no
    /// instruction.
    Error(u64),
    /// The plugin gave up on a segment: see [`Losses::failures`].
    Plugin,
}

impl From<MissingCode<'_>> for Cause {
    fn from(missing: MissingCode) -> Cause {
        match missing {
            MissingCode::Image { binary, .. } => Cause::MissingImage(binary.id),
            MissingCode::PastEnd { binary } => Cause::PastEndOfImage(binary.id),
            MissingCode::Unmapped => Cause::Unmapped,
            MissingCode::LevelConflict => Cause::LevelConflict,
            MissingCode::NoGuestProcess => Cause::NoGuestProcess,
            MissingCode::NoGuestImage => Cause::NoGuestImage,
            MissingCode::ForeignLevel => Cause::ForeignLevel,
        }
    }
}

/// What one cause has cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Loss {
    /// Of trace. Data that the hardware or the kernel dropped has no known size.
    pub bytes: u64,
    pub errors: u64,
    /// The lowest address at which it happened, or 0.
    pub address: u64,
}

/// The losses of a decode, by cause.
#[derive(Clone, Debug, Default)]
pub struct Losses {
    /// How much trace the decoder went through, decoded or not.
    pub trace_bytes: u64,
    pub causes: BTreeMap<Cause, Loss>,
    /// How often the trace starts afresh, as a snapshot does. That is a gap, but no error.
    pub restarts: u64,
    /// Why the plugin gave up on segments.
    pub failures: BTreeSet<String>,
    /// For each error number that has no fixed meaning, the first in the alphabet of its messages.
    pub error_messages: BTreeMap<u64, String>,
    /// What the plugin wants the user to know.
    pub notes: BTreeSet<String>,
    /// The causes of the selected gaps that are not errors themselves. The record that tells of
    /// such a gap may lie outside the selected time.
    pub(crate) repeated: BTreeSet<Cause>,
}

impl Losses {
    pub fn errors(&self) -> u64 {
        self.causes.values().map(|loss| loss.errors).sum()
    }

    /// The number of places at which trace is missing.
    pub fn gaps(&self) -> u64 {
        self.errors() + self.restarts
    }

    pub fn lost_bytes(&self) -> u64 {
        let bytes = self.causes.values().map(|loss| loss.bytes);
        bytes.fold(0, u64::saturating_add).min(self.trace_bytes)
    }

    pub(crate) fn add(&mut self, cause: Cause, more: Loss) {
        let loss = self.causes.entry(cause).or_default();
        loss.bytes = loss.bytes.saturating_add(more.bytes);
        loss.errors += more.errors;
        if more.address != 0 && (loss.address == 0 || more.address < loss.address) {
            loss.address = more.address;
        }
    }

    /// Keeps the plugin's message for an error whose number does not say what happened.
    pub(crate) fn note_error_message(&mut self, code: u64, message: &str) {
        let kept = self.error_messages.get(&code);
        if !message.is_empty() && kept.is_none_or(|kept| message < kept.as_str()) {
            self.error_messages.insert(code, message.into());
        }
    }

    pub(crate) fn absorb(&mut self, other: Losses) {
        self.trace_bytes = self.trace_bytes.saturating_add(other.trace_bytes);
        for (cause, loss) in other.causes {
            self.add(cause, loss);
        }
        self.restarts += other.restarts;
        for (code, message) in &other.error_messages {
            self.note_error_message(*code, message);
        }
        self.failures.extend(other.failures);
        self.notes.extend(other.notes);
        self.repeated.extend(other.repeated);
    }
}
