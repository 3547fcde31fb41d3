//! Things that the user should know, and that lose no trace.

/// Something that the user should know, though no trace is lost by it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Note {
    /// What it is about.
    pub kind: NoteKind,
    /// One line. It may quote a recording, so escape it before it goes to a terminal.
    pub text: String,
}

/// What a [`Note`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum NoteKind {
    /// The search for plugins passed over a folder or a manifest.
    PluginSearch,
    /// The recording is damaged, or has something that is not understood.
    Damage,
    /// A part of an Arm snapshot is not used.
    Snapshot,
    /// The guest's clock is not known, so its threads may be wrong.
    GuestClock,
    /// Something about the traced code or its files had to be assumed, or could not be used.
    Code,
    /// The plugin has something to say.
    Decoder,
    /// Debug information or a source file is missing, so a result has fewer lines.
    Source,
}

impl Note {
    pub(crate) fn new(kind: NoteKind, text: impl Into<String>) -> Note {
        Note {
            kind,
            text: text.into(),
        }
    }
}
