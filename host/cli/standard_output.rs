//! Standard output without the buffer of lines, which would search and copy every byte.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;

pub fn file() -> io::Result<File> {
    io::stdout().as_fd().try_clone_to_owned().map(File::from)
}

/// The same, for a command that streams its result there.
pub fn for_streaming() -> io::Result<File> {
    // A larger pipe lets its reader work while the next text is made. On anything but a pipe this
    // fails harmlessly.
    #[cfg(target_os = "linux")]
    // SAFETY: the call takes no pointer.
    unsafe {
        libc::fcntl(libc::STDOUT_FILENO, libc::F_SETPIPE_SZ, 1 << 20);
    }
    file()
}
