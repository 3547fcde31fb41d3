//! The last words of a run that cannot go on: a crash, a plugin that calls `exit`, or a mapped
//! input that shrinks. Each gets a message and a failing status, and leaves no temporary folder.
//!
//! These handlers are global to the process, so they are the command's and not the library's.
//! `signals` catches the crash, `maps` tells which file an address is in, and `suspects` knows
//! whose code has been loaded.

mod maps;
mod signals;
mod suspects;

pub use maps::shrunk_file;
pub use suspects::{note_filter, note_plugin};

use crate::messages::{UNUSABLE, shrank, tell};
use crate::{memory_limit, staging};
use signal_hook::low_level::{emulate_default_handler, exit, signal_name};
use signals::Crash;
use std::sync::atomic::{AtomicBool, Ordering};

/// Whether the command is still at work, so that a call of `exit` is not its own.
static IS_WORKING: AtomicBool = AtomicBool::new(false);

/// The time for which the command is at work. Once it is dropped, the process may exit.
pub struct Watch(());

/// Installs the handlers. Call it once, before any plugin is loaded.
pub fn watch() -> Watch {
    suspects::note_own_libraries();
    // Without the handlers, a crash is only less well explained.
    _ = signals::catch_crashes(on_crash);
    IS_WORKING.store(true, Ordering::SeqCst);
    // SAFETY: `on_exit` takes nothing, and lives as long as the process.
    unsafe { libc::atexit(on_exit) };
    Watch(())
}

impl Drop for Watch {
    fn drop(&mut self) {
        IS_WORKING.store(false, Ordering::SeqCst);
    }
}

extern "C" fn on_exit() {
    if !IS_WORKING.load(Ordering::SeqCst) {
        return;
    }
    // In perf too, a dlfilter may end the run once it has seen enough.
    let Some(plugin) = suspects::loaded_plugin() else {
        return;
    };
    let _no_new_folders = staging::remove_temporary_folders();
    let message = match suspects::filter() {
        Some(filter) => format!("{plugin} or {filter} called exit() before the work was done"),
        None => format!("{plugin} called exit() before the work was done"),
    };
    tell("error", &message);
    exit(libc::EXIT_FAILURE);
}

fn on_crash(crash: Crash) {
    let _no_new_folders = staging::remove_temporary_folders();
    // Reading a mapped page that is past the end of its file raises SIGBUS (mmap(2)).
    if crash.signal == libc::SIGBUS
        && let Some(path) = maps::file_at(crash.address)
    {
        tell("error", &shrank(&path));
        exit(UNUSABLE.into());
    }
    let signal = signal_name(crash.signal).unwrap_or("a signal");
    let suspects: Vec<_> = [suspects::loaded_plugin(), suspects::filter()]
        .into_iter()
        .flatten()
        .collect();
    let mut message = format!("ptframe crashed with {signal}");
    if !suspects.is_empty() {
        message += &format!(", most likely in {}", suspects.join(" or "));
    }
    // Rust aborts when an allocation fails.
    if crash.signal == libc::SIGABRT && memory_limit::bytes().is_some() {
        message += "\n  it may have run out of memory under `ulimit -v` or -d; raise that limit";
    }
    tell("error", &message);
    // Dying of the same signal leaves a core dump for whoever has to find the bug.
    _ = emulate_default_handler(crash.signal);
}
