//! C's standard output. A filter prints to it, so our lines go the same way and the two stay in
//! order.

use std::io::{self, IsTerminal, Write};

const BUFFER_BYTES: usize = 64 << 10;

unsafe extern "C" {
    static stdout: *mut libc::FILE;
}

/// A writer to C's `stdout`.
#[derive(Clone, Copy)]
pub struct CStdout(());

impl CStdout {
    /// Gives the stream a large buffer, unless it is a terminal. Nothing may have printed yet.
    pub fn open() -> CStdout {
        if !io::stdout().is_terminal() {
            let buffer = vec![0u8; BUFFER_BYTES].leak();
            // SAFETY: the stream is unused so far, and the buffer lasts as long as the process.
            unsafe {
                libc::setvbuf(
                    stdout,
                    buffer.as_mut_ptr().cast(),
                    libc::_IOFBF,
                    BUFFER_BYTES,
                )
            };
        }
        CStdout(())
    }

    /// Fails if any write has failed, even one of the filter's own.
    #[inline]
    pub fn check(self) -> io::Result<()> {
        // SAFETY: the stream is open.
        if unsafe { libc::ferror(stdout) } == 0 {
            Ok(())
        } else {
            Err(io::Error::last_os_error())
        }
    }
}

impl Write for CStdout {
    #[inline]
    fn write(&mut self, text: &[u8]) -> io::Result<usize> {
        // SAFETY: the stream is open, and the slice is valid.
        let written = unsafe { libc::fwrite(text.as_ptr().cast(), 1, text.len(), stdout) };
        if written == text.len() {
            Ok(written)
        } else {
            Err(io::Error::last_os_error())
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        // SAFETY: the stream is open.
        unsafe { libc::fflush(stdout) };
        self.check()
    }
}
