//! The files that this process has mapped, from `/proc/self/maps` (proc_pid_maps(5)).

use std::collections::BTreeSet;
use std::fs;
use std::ops::Range;
use std::path::PathBuf;

/// The largest page of any machine. A mapping ends less than a page past the end of its file.
const MAX_PAGE_BYTES: u64 = 64 << 10;

struct Mapping {
    addresses: Range<usize>,
    is_code: bool,
    file_offset: u64,
    path: PathBuf,
}

impl Mapping {
    /// Parses `START-END PERMISSIONS OFFSET DEVICE INODE PATH`, if the path is a file's.
    fn parse(line: &str) -> Option<Mapping> {
        let mut fields = line.split(' ');
        let (start, end) = fields.next()?.split_once('-')?;
        let start = usize::from_str_radix(start, 16).ok()?;
        let end = usize::from_str_radix(end, 16).ok()?;
        Some(Mapping {
            addresses: start..end,
            is_code: fields.next()?.contains('x'),
            file_offset: u64::from_str_radix(fields.next()?, 16).ok()?,
            path: line[line.find('/')?..].into(),
        })
    }
}

fn mappings() -> Vec<Mapping> {
    let bytes = fs::read("/proc/self/maps").unwrap_or_default();
    let text = String::from_utf8_lossy(&bytes);
    text.lines().filter_map(Mapping::parse).collect()
}

/// Returns the file that is mapped at an address.
pub fn file_at(address: usize) -> Option<PathBuf> {
    let mapping = mappings()
        .into_iter()
        .find(|mapping| mapping.addresses.contains(&address))?;
    Some(mapping.path)
}

/// Returns the program and the shared libraries that are loaded.
pub fn code_files() -> BTreeSet<PathBuf> {
    let code = mappings().into_iter().filter(|mapping| mapping.is_code);
    code.map(|mapping| mapping.path).collect()
}

/// Returns a file that is now shorter than its mapping. A system call that is given the missing
/// bytes fails with EFAULT, and raises no signal.
pub fn shrunk_file() -> Option<PathBuf> {
    // SAFETY: the call takes no pointer.
    let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) };
    let page = u64::try_from(page).unwrap_or(MAX_PAGE_BYTES);
    let has_shrunk = |mapping: &Mapping| {
        let end = mapping.file_offset + mapping.addresses.len() as u64;
        fs::metadata(&mapping.path).is_ok_and(|file| file.len() + page <= end)
    };
    Some(mappings().into_iter().find(has_shrunk)?.path)
}
