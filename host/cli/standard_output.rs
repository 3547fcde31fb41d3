//! Standard output as a plain file. Rust's line buffer would search and copy every byte.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;

/// The size of the buffer in front of an output that gets many small writes.
pub const BUFFER_BYTES: usize = 64 << 10;
/// The largest pipe that Linux gives to any user by default.
#[cfg(target_os = "linux")]
const PIPE_BYTES: libc::c_int = 1 << 20;

/// Returns a duplicate of standard output.
pub fn file() -> io::Result<File> {
    io::stdout().as_fd().try_clone_to_owned().map(File::from)
}

/// Returns a duplicate of standard output, for a command that streams its result there.
pub fn for_streaming() -> io::Result<File> {
    // A larger pipe lets its reader work while the next text is made. On anything but a pipe this
    // fails harmlessly.
    #[cfg(target_os = "linux")]
    // SAFETY: the call takes no pointer.
    unsafe {
        libc::fcntl(libc::STDOUT_FILENO, libc::F_SETPIPE_SZ, PIPE_BYTES);
    }
    file()
}
