//! Hands a crash from its signal handler to an ordinary thread.
//!
//! A handler may not allocate or lock, and its stack is small. So it only writes the crash to a
//! pipe and sleeps, while a thread that has waited for that does the rest and ends the process.

use libc::{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP, c_int, c_void, siginfo_t};
use std::io::{self, Read};
use std::os::fd::IntoRawFd;
use std::sync::atomic::{AtomicI32, Ordering};
use std::{mem, ptr, thread};

const CRASH_SIGNALS: [c_int; 6] = [SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP];
/// How long the handler waits for the thread, which may need a lock that the crash has left locked.
const MAX_WAIT_SECONDS: u32 = 10;
const LAST_RESORT: &[u8] = b"error: ptframe or one of its plugins crashed\n";

/// The descriptor to which the handler writes.
static PIPE: AtomicI32 = AtomicI32::new(-1);

/// A signal that the process has brought on itself.
pub struct Crash {
    pub signal: c_int,
    /// The address that could not be accessed, for SIGBUS and SIGSEGV.
    pub address: usize,
}

/// Has `on_crash` called on another thread at the first crash. It should end the process.
pub fn catch_crashes(on_crash: fn(Crash)) -> io::Result<()> {
    let (mut reader, writer) = io::pipe()?;
    thread::Builder::new().spawn(move || {
        let mut words = [[0; size_of::<usize>()]; 2];
        if reader.read_exact(words.as_flattened_mut()).is_ok() {
            let [signal, address] = words.map(usize::from_ne_bytes);
            on_crash(Crash {
                signal: signal as c_int,
                address,
            });
        }
    })?;
    PIPE.store(writer.into_raw_fd(), Ordering::SeqCst);
    for signal in CRASH_SIGNALS {
        // SAFETY: zeros are a valid `sigaction`, and the handler has the type that SA_SIGINFO asks.
        unsafe {
            let mut action: libc::sigaction = mem::zeroed();
            action.sa_sigaction = handler as *const () as usize;
            // Rust gives each thread a second stack, on which an overflow of the first is handled.
            action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
            libc::sigaction(signal, &action, ptr::null_mut());
        }
    }
    Ok(())
}

extern "C" fn handler(signal: c_int, info: *mut siginfo_t, _context: *mut c_void) {
    // SAFETY: the kernel passes a valid `info`, each buffer has the length that is given, and all
    // these calls are allowed in a handler (signal-safety(7)).
    unsafe {
        let words = [signal as usize, (*info).si_addr() as usize];
        let pipe = PIPE.load(Ordering::SeqCst);
        libc::write(pipe, words.as_ptr().cast(), size_of_val(&words));
        libc::sleep(MAX_WAIT_SECONDS);
        let text = LAST_RESORT.as_ptr().cast();
        libc::write(libc::STDERR_FILENO, text, LAST_RESORT.len());
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
}
