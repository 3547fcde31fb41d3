//! Fits the number of threads to `ulimit -v` and `ulimit -d`.

use crate::messages::tell;
use ptframe::internal::diagnosis::words::{count, size};
use std::num::NonZeroUsize;
use std::path::Path;
use std::{fs, thread};

/// The address space that one thread may need: its caches when they are full, its stack, and the
/// 64 MiB that glibc reserves at a time for each thread's heap.
const BYTES_PER_THREAD: u64 = 200 << 20;

/// Returns the lower of the two limits, if either is set.
pub fn bytes() -> Option<u64> {
    let limits = fs::read_to_string("/proc/self/limits").ok()?;
    let soft_limit = |line: &str| {
        let columns = line
            .strip_prefix("Max address space")
            .or(line.strip_prefix("Max data size"))?;
        columns.split_whitespace().next()?.parse().ok()
    };
    limits.lines().filter_map(soft_limit).min()
}

/// Returns the number of threads for `recording`, which is `asked` unless that would not fit. It
/// says so if it takes fewer than the user asked for.
pub fn fit_jobs(asked: Option<NonZeroUsize>, recording: &Path) -> Option<NonZeroUsize> {
    let Some(limit) = bytes() else {
        return asked;
    };
    // The recording is mapped whole.
    let free = limit.saturating_sub(size_on_disk(recording));
    let fitting = NonZeroUsize::new((free / BYTES_PER_THREAD) as usize);
    let fitting = fitting.unwrap_or(NonZeroUsize::MIN);
    let wanted = asked.or(thread::available_parallelism().ok())?;
    if asked.is_some() && fitting < wanted {
        let threads = count(fitting.get() as u64, "thread");
        let limit = size(limit);
        tell(
            "note",
            &format!("decoding on {threads}, not {wanted}, as ulimit allows {limit} of memory"),
        );
    }
    Some(wanted.min(fitting))
}

/// Returns the size of a file, or of the files at the top of a folder.
fn size_on_disk(path: &Path) -> u64 {
    let size_of = |path: &Path| path.metadata().map_or(0, |file| file.len());
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().map(|entry| size_of(&entry.path())).sum(),
        Err(_) => size_of(path),
    }
}
