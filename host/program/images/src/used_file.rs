//! The files that a decode has used, which an archive must hold.

use std::path::PathBuf;

use crate::build_id::BuildId;
use crate::bytes::Bytes;
use crate::file::LoadedFile;

/// What a file is used as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A program, a library, a kernel module or a raw image.
    Binary,
    /// The code that the kernel maps into every process.
    Vdso,
    /// A separate file with symbols or DWARF.
    Debug,
    /// A JIT's list of names, `/tmp/perf-PID.map`.
    PerfMap,
    /// A JIT's log of its code, `jit-PID.dump`.
    Jitdump,
    /// A kernel's ELF file.
    Vmlinux,
    /// `/proc/kallsyms`, or a copy of it.
    Kallsyms,
    /// `/proc/modules`, or a copy of it.
    Modules,
    /// A copy of `/proc/kcore`.
    Kcore,
}

/// A file that would be needed to get the same result on another machine.
#[derive(Clone, Debug)]
pub struct UsedFile {
    /// What the file is used as.
    pub role: Role,
    /// Where the file is. It is `None` for this process's vdso and for embedded files.
    pub path: Option<PathBuf>,
    /// The id that the file itself has.
    pub build_id: Option<BuildId>,
    bytes: Bytes,
}

impl UsedFile {
    pub(crate) fn new(role: Role, file: &LoadedFile) -> Self {
        Self {
            role,
            path: file.path.clone(),
            build_id: file.build_id(),
            bytes: file.bytes.clone(),
        }
    }

    /// The content, decompressed.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }
}
