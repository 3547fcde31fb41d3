//! Messages for the user that come up while questions are answered.

use std::collections::BTreeMap;
use std::sync::{PoisonError, RwLock};

/// What a note is about. Each topic is reported once, and in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Topic {
    UntrustedKernel,
    UntrustedGuestKernel,
    UntrustedModule,
    RawImage,
    RawImagePlace,
    KernelImage,
    KernelGap,
    GuestKernelGap,
    ModuleCalls,
    HostLevel,
    LevelConflict,

    JitDump,
    JitClock,
}

/// One message for each topic. Any thread may add to them.
#[derive(Default)]
pub(crate) struct Notes(RwLock<BTreeMap<Topic, String>>);

impl Notes {
    /// Adds a note. Of several texts on one topic the first in alphabetical order stays, so that
    /// notes do not depend on which worker came first.
    pub fn add(&self, topic: Topic, text: &str) {
        let wins = |notes: &BTreeMap<Topic, String>| {
            notes.get(&topic).is_none_or(|known| text < known.as_str())
        };
        // The same note comes up again and again, so the usual case takes only the shared lock.
        if !wins(&self.0.read().unwrap_or_else(PoisonError::into_inner)) {
            return;
        }
        let mut notes = self.0.write().unwrap_or_else(PoisonError::into_inner);
        if wins(&notes) {
            notes.insert(topic, text.into());
        }
    }

    /// The notes on any topic but `left_out`, without control characters. Names from a recording
    /// must not drive a terminal, or make two lines of one.
    pub fn apart_from(&self, left_out: Option<Topic>) -> Vec<String> {
        let notes = self.0.read().unwrap_or_else(PoisonError::into_inner);
        let kept = notes.iter().filter(|&(&topic, _)| Some(topic) != left_out);
        kept.map(|(_, text)| text.replace(char::is_control, "?"))
            .collect()
    }
}
