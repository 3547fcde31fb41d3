//! Why a binary's code is not at hand.

use ptframe_images::Reason;
use ptframe_session::{Binary, MachineId};
use serde::Serialize;
use std::fmt;
use std::path::PathBuf;

/// What a piece of mapped code is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum BinaryKind {
    /// A program or a library.
    File,
    /// Memory that belongs to no file, as a JIT's code does.
    Anonymous,
    /// A JIT's record of the code that it made.
    Jitdump,
    /// A function from such a record.
    Jit,
    /// A kernel.
    Kernel,
    /// A kernel's module.
    Module,
    /// Code that a kernel made, such as a BPF program.
    Generated,
    /// A file that the options or a snapshot place at an address.
    Raw,
}

/// A binary whose code is not at hand.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MissingCode {
    /// Its name in the recording, which is mostly its path.
    pub name: String,
    /// What it is.
    pub kind: BinaryKind,
    /// If it is a guest's, the host's process that runs the guest, or 0 for any guest.
    pub guest: Option<i32>,
    /// The build id that the recording has for it, in hexadecimal.
    pub build_id: Option<String>,
    /// The most telling of the reasons.
    pub reason: MissingReason,
    /// Where it was looked for.
    pub tried: Vec<Attempt>,
}

/// A path at which a binary was looked for in vain.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Attempt {
    /// The path on this machine.
    pub path: PathBuf,
    /// What was wrong with it.
    pub reason: MissingReason,
    text: String,
}

/// Why a file does not give a binary's code.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum MissingReason {
    /// There is no such file.
    NotFound,
    /// The file is not the one that was traced.
    OtherBuild,
    /// The code was in no file.
    NotRecorded,
    /// The file has only names, as kallsyms and perf maps do.
    NamesOnly,
    /// The file is there, but cannot be read or understood. The text says why.
    Unusable(String),
}

/// The path, and what was wrong with it unless it was just not there.
impl fmt::Display for Attempt {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.text)
    }
}

impl BinaryKind {
    pub(crate) fn of(binary: &Binary) -> BinaryKind {
        use ptframe_session::BinaryKind as Kind;
        match binary.kind {
            Kind::Data if ptframe_images::is_jitdump(binary.name()) => BinaryKind::Jitdump,
            Kind::File | Kind::Data => BinaryKind::File,
            Kind::Anonymous => BinaryKind::Anonymous,
            Kind::Jit => BinaryKind::Jit,
            Kind::Kernel => BinaryKind::Kernel,
            Kind::Module => BinaryKind::Module,
            Kind::KernelGenerated => BinaryKind::Generated,
            Kind::Raw => BinaryKind::Raw,
        }
    }
}

pub(crate) fn guest_of(binary: &Binary) -> Option<i32> {
    match binary.machine {
        MachineId::Host => None,
        MachineId::Guest(pid) => Some(pid),
    }
}

impl MissingCode {
    /// `None` if the binary's code is at hand. This opens it.
    pub(crate) fn of(binary: &Binary) -> Option<MissingCode> {
        let missing = binary.bytes().err()?;
        let attempt = |attempt: &ptframe_images::Attempt| Attempt {
            path: attempt.path.clone(),
            reason: MissingReason::of(&attempt.reason),
            text: attempt.to_string(),
        };
        Some(MissingCode {
            name: binary.name().into(),
            kind: BinaryKind::of(binary),
            guest: guest_of(binary),
            build_id: binary.image().expected_build_id().map(|id| id.to_string()),
            reason: MissingReason::of(&missing.reason),
            tried: missing.tried.iter().map(attempt).collect(),
        })
    }
}

impl MissingReason {
    fn of(reason: &Reason) -> MissingReason {
        match reason {
            Reason::NotFound => MissingReason::NotFound,
            Reason::WrongBuildId { .. } => MissingReason::OtherBuild,
            Reason::Anonymous => MissingReason::NotRecorded,
            Reason::PerfMapOnly | Reason::KallsymsOnly => MissingReason::NamesOnly,
            Reason::NotRegularFile | Reason::Unusable(_) => {
                MissingReason::Unusable(reason.to_string())
            }
        }
    }
}
