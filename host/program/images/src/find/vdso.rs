//! The vdso that the running kernel gives to this process.

use std::os::unix::fs::FileExt;
use std::path::Path;

use crate::bytes::Bytes;
use crate::opener::Opener;
use crate::text::{first_word, lines, parse_hex};

/// Copies the vdso out of this process's memory.
pub(super) fn of_this_process(opener: &Opener) -> Option<Bytes> {
    let maps = opener.read(Path::new("/proc/self/maps")).ok()?;
    let maps = ptframe_text::decode(&maps);
    let line = lines(&maps).find(|line| line.ends_with(" [vdso]"))?;
    let (addresses, _) = first_word(line);
    let (start, end) = addresses.split_once('-')?;
    let start = parse_hex(start)?;
    let size = parse_hex(end)?.checked_sub(start)?;

    let memory = opener.open(Path::new("/proc/self/mem")).ok()?;
    let mut content = vec![0; usize::try_from(size).ok()?];
    memory.read_exact_at(&mut content, start).ok()?;
    Some(Bytes::new(content))
}
