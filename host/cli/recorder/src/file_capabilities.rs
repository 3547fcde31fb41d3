//! The capabilities that a program gets from its own file, as `setcap` gives them to perf.

use std::ffi::CString;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// The size of the largest form of the attribute, `struct vfs_ns_cap_data` in linux/capability.h.
const MAX_ATTRIBUTE_BYTES: usize = 24;
/// VFS_CAP_FLAGS_EFFECTIVE: the program starts with its permitted capabilities in effect.
const EFFECTIVE: u64 = 1;

/// Returns the mask of the capabilities that are in effect when `program` starts.
pub(crate) fn of(program: &Path) -> u64 {
    let is_setuid_root = |file: std::fs::Metadata| file.uid() == 0 && file.mode() & 0o4000 != 0;
    if program.metadata().is_ok_and(is_setuid_root) {
        return u64::MAX;
    }
    let Ok(path) = CString::new(program.as_os_str().as_bytes()) else {
        return 0;
    };
    let mut attribute = [0; MAX_ATTRIBUTE_BYTES];
    // SAFETY: both strings end in a zero, and the buffer has the length that is given. If the call
    // fails, the buffer stays zeros, which grant nothing.
    unsafe {
        let name = c"security.capability".as_ptr();
        let buffer = attribute.as_mut_ptr().cast();
        libc::getxattr(path.as_ptr(), name, buffer, MAX_ATTRIBUTE_BYTES);
    }
    parse(&attribute)
}

/// The attribute is little-endian words: flags, and then for the low and for the high half of the
/// capabilities, the permitted and the inheritable ones.
fn parse(attribute: &[u8; MAX_ATTRIBUTE_BYTES]) -> u64 {
    let (words, _) = attribute.as_chunks();
    let word = |index: usize| u64::from(u32::from_le_bytes(words[index]));
    if word(0) & EFFECTIVE == 0 {
        return 0;
    }
    word(1) | word(3) << 32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_capabilities_that_start_in_effect_count() {
        // As `setcap cap_ipc_lock,cap_perfmon=ep` writes it.
        let mut attribute = [0; MAX_ATTRIBUTE_BYTES];
        attribute[..16].copy_from_slice(b"\x01\0\0\x02\0\x40\0\0\0\0\0\0\x40\0\0\0");
        assert_eq!(parse(&attribute), 1 << 14 | 1 << 38);
        attribute[0] = 0;
        assert_eq!(parse(&attribute), 0);
    }
}
