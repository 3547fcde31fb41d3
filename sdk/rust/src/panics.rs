//! Turns a decoder's panic into one line for the host, in place of Rust's banner on standard error.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

thread_local! {
    /// Whether this thread is inside [`contained`].
    static INSIDE: Cell<bool> = const { Cell::new(false) };
    /// The panic that is on its way there.
    static PENDING: Cell<Option<String>> = const { Cell::new(None) };
}

/// Runs `work`. The error is its panic's message and place.
pub(crate) fn contained<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    static HOOK: Once = Once::new();
    // Setting a hook is not allowed while unwinding, when a host may be closing its plugin.
    if !std::thread::panicking() {
        HOOK.call_once(install_hook);
    }
    let outer = INSIDE.replace(true);
    let result = panic::catch_unwind(AssertUnwindSafe(work));
    INSIDE.set(outer);
    let pending = PENDING.try_with(Cell::take).ok().flatten();
    result.map_err(|payload| {
        let text = payload
            .downcast_ref::<&str>()
            .copied()
            .or(payload.downcast_ref::<String>().map(String::as_str));
        pending.unwrap_or_else(|| text.unwrap_or("no message").to_owned())
    })
}

/// A built-in decoder shares the hook with its host, so all other panics go to the hook that was there.
fn install_hook() {
    let usual = panic::take_hook();
    let wants_backtrace = std::env::var_os("RUST_BACKTRACE").is_some_and(|value| value != "0");
    panic::set_hook(Box::new(move |info| {
        if !INSIDE.get() {
            return usual(info);
        }
        let place = info
            .location()
            .map(|at| format!(" ({}:{})", at.file(), at.line()))
            .unwrap_or_default();
        let line = format!("{}{place}", info.payload_as_str().unwrap_or("no message"));
        match PENDING.try_with(|pending| pending.replace(Some(line))) {
            // A second panic means that the first could not unwind. The process is about to end, so both are told.
            Ok(Some(first)) => eprintln!("panic: {first}"),
            Ok(None) if !wants_backtrace => return,
            _ => {}
        }
        usual(info);
    }));
}
