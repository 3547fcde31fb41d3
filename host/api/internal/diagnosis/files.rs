//! Why a binary's code is not at hand, and how to supply it.

use super::advice;
use super::words::{count, one_line};
use crate::internal::Setup;
use crate::{Attempt, BinaryKind, MissingCode, MissingReason};

/// The most paths that are shown for one binary. A module is looked for at dozens.
const MAX_PATHS_SHOWN: usize = 3;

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
    let mut shown: Vec<_> = tried.iter().collect();
    if shown.len() > MAX_PATHS_SHOWN {
        // A file that is there but wrong tells the most, and a path in a cache the least.
        shown.sort_by_key(|attempt| {
            let path = attempt.path.to_string_lossy();
            let is_in_cache = path.contains("/.build-id/") || path.contains("debuginfod");
            (attempt.reason == MissingReason::NotFound, is_in_cache)
        });
        shown.truncate(MAX_PATHS_SHOWN);
    }
    let hidden = (tried.len() - shown.len()) as u64;
    let paths: Vec<_> = shown.into_iter().map(describe).collect();
    let mut text = format!("\n  looked in: {}", one_line(&paths.join(", ")));
    if hidden != 0 {
        let others = count(hidden, "more place");
        text += &format!("\n  and in {others}, which `ptframe info` lists");
    }
    text
}

/// Returns how to supply the code.
pub fn hint(missing: &MissingCode, setup: &Setup) -> String {
    match missing.kind {
        BinaryKind::Kernel if missing.guest.is_some() => advice::guest_kernel(setup),
        BinaryKind::Kernel => advice::kernel(setup),
        BinaryKind::Module => advice::module(setup),
        BinaryKind::Generated => advice::generated_code(setup),
        BinaryKind::Anonymous | BinaryKind::Jit => advice::jit_code(setup),
        BinaryKind::Raw => "put the memory dump back, or place a copy of it with --image".into(),
        _ => advice::file(setup),
    }
}
