//! Why a binary's code is not at hand, and how to supply it.

use super::words::one_line;
use ptframe_images::{Missing, Reason};
use ptframe_session::{Binary, BinaryKind};

/// What is wrong, and on a second line the paths that were tried.
pub fn missing_file(binary: &Binary, why: &Missing) -> String {
    let id = binary
        .image()
        .expected_build_id()
        .map(|id| format!(" (build id {id})"))
        .unwrap_or_default();
    let name = format!("{}{id}", one_line(binary.name()));
    let what = match (&why.reason, binary.kind) {
        (Reason::Anonymous, BinaryKind::KernelGenerated) => {
            return format!("the kernel made {name}, and the recording lacks its code");
        }
        (Reason::Anonymous, _) => {
            return format!("code ran in anonymous memory ({name}), whose bytes are not recorded");
        }
        (Reason::NotFound, _) => "was not found",
        (Reason::WrongBuildId { .. }, _) => "was found only in another build",
        (Reason::PerfMapOnly | Reason::KallsymsOnly, _) => "has names but no code",
        (Reason::NotRegularFile | Reason::Unusable(_), _) => "cannot be used",
    };
    format!("{name} {what}{}", looked_in(why))
}

pub fn looked_in(why: &Missing) -> String {
    let describe = |attempt: &ptframe_images::Attempt| match attempt.reason {
        Reason::KallsymsOnly => format!("{} (names only)", attempt.path.display()),
        _ => attempt.to_string(),
    };
    let tried: Vec<_> = why.tried.iter().map(describe).collect();
    if tried.is_empty() {
        String::new()
    } else {
        format!("\n  looked in: {}", one_line(&tried.join(", ")))
    }
}

pub fn hint(binary: &Binary) -> &'static str {
    match binary.kind {
        BinaryKind::Kernel | BinaryKind::Module => {
            "for the kernel, record with `ptframe record --kernel` or `perf record --kcore`, or pass --vmlinux"
        }
        BinaryKind::KernelGenerated => {
            "for BPF programs and trampolines, record as root with `perf record --kcore`"
        }
        BinaryKind::Anonymous | BinaryKind::Jit => {
            "for JIT code, have the JIT write a jitdump file"
        }
        BinaryKind::Raw => "put the memory dump back, or place the code with --image",
        BinaryKind::File | BinaryKind::Data => {
            "run `ptframe archive` on the traced machine, or pass --symfs, --search or --debuginfod"
        }
    }
}
