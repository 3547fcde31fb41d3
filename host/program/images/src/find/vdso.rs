//! The vdso that the running kernel gives to this process.

use std::fs;
use std::os::unix::fs::FileExt;

use crate::bytes::Bytes;
use crate::text::hex;

pub(super) fn of_this_process() -> Option<Bytes> {
    let maps = fs::read("/proc/self/maps").ok()?;
    let line = crate::text::lines(&maps).find(|line| line.ends_with(b" [vdso]"))?;
    let mut bounds = line.split(|byte| b"- ".contains(byte)).map(hex);
    let (start, end) = (bounds.next()??, bounds.next()??);
    let mut content = vec![0; usize::try_from(end.checked_sub(start)?).ok()?];
    fs::File::open("/proc/self/mem")
        .ok()?
        .read_exact_at(&mut content, start)
        .ok()?;
    Some(Bytes::new(content))
}
