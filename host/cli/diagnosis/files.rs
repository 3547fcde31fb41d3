//! Why a binary's code is not at hand, and how to supply it.

use super::words::one_line;
use ptframe::{Attempt, BinaryKind, MissingCode, MissingReason};

pub const KERNEL_HINT: &str = "for the kernel, record with `ptframe record --kernel` or \
    `perf record --kcore`, or pass --vmlinux";
pub const GUEST_KERNEL_HINT: &str =
    "pass --guestvmlinux, or --guestkallsyms or --guestmount with a copy of the guest's kcore";

/// What is wrong, and on a second line the paths that were tried.
pub fn missing_file(missing: &MissingCode) -> String {
    let mut name = one_line(&missing.name);
    if is_named_by_perf_map(missing) {
        return format!(
            "{name}: a perf map names JIT code but does not hold its bytes, so that code \
             cannot be decoded"
        );
    }
    if let Some(id) = &missing.build_id {
        name += &format!(" (build id {id})");
    }
    let what = match missing.reason {
        MissingReason::NotRecorded if missing.kind == BinaryKind::Generated => {
            return format!("the kernel made {name}, and the recording lacks its code");
        }
        MissingReason::NotRecorded => {
            return format!("code ran in anonymous memory ({name}), whose bytes are not recorded");
        }
        MissingReason::NotFound => "was not found",
        MissingReason::OtherBuild => "was found only in another build",
        MissingReason::NamesOnly => "has names but no code",
        _ => "cannot be used",
    };
    format!("{name} {what}{}", looked_in(&missing.tried))
}

fn is_named_by_perf_map(missing: &MissingCode) -> bool {
    missing.kind == BinaryKind::Anonymous && missing.reason == MissingReason::NamesOnly
}

fn looked_in(tried: &[Attempt]) -> String {
    if tried.is_empty() {
        return String::new();
    }
    let describe = |attempt: &Attempt| match attempt.reason {
        MissingReason::NamesOnly => format!("{} (names only)", attempt.path.display()),
        _ => attempt.to_string(),
    };
    let tried: Vec<_> = tried.iter().map(describe).collect();
    format!("\n  looked in: {}", one_line(&tried.join(", ")))
}

/// Returns how to supply the code.
pub fn hint(missing: &MissingCode) -> &'static str {
    match missing.kind {
        _ if is_named_by_perf_map(missing) => "have the JIT write a jitdump file",
        BinaryKind::Kernel if missing.guest.is_some() => GUEST_KERNEL_HINT,
        BinaryKind::Kernel | BinaryKind::Module => KERNEL_HINT,
        BinaryKind::Generated => {
            "for BPF programs and trampolines, record as root with `perf record --kcore`"
        }
        BinaryKind::Anonymous | BinaryKind::Jit => {
            "for JIT code, have the JIT write a jitdump file"
        }
        BinaryKind::Raw => "put the memory dump back, or place the code with --image",
        _ => {
            "run `ptframe archive` on the traced machine, or pass --symfs, --search or --debuginfod"
        }
    }
}
