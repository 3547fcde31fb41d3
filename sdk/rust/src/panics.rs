//! Turns a decoder's panic into one line for the host, in place of Rust's usual report on standard
//! error.

use std::any::Any;
use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe, PanicHookInfo};
use std::sync::Once;

const NO_MESSAGE: &str = "no message";

thread_local! {
    /// Whether this thread is inside [`catch_panic`].
    static IS_CATCHING: Cell<bool> = const { Cell::new(false) };
    /// The description of the panic that is unwinding towards [`catch_panic`].
    static PENDING: Cell<Option<String>> = const { Cell::new(None) };
}

/// Runs `work`. If it panics, the error is the panic's message and source location.
pub(crate) fn catch_panic<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    static HOOK: Once = Once::new();
    // Setting a hook is not allowed while unwinding, when a host may be closing its plugin.
    if !std::thread::panicking() {
        HOOK.call_once(install_hook);
    }
    let was_catching = IS_CATCHING.replace(true);
    let result = panic::catch_unwind(AssertUnwindSafe(work));
    IS_CATCHING.set(was_catching);
    let pending = PENDING.try_with(Cell::take).ok().flatten();
    result.map_err(|payload| pending.unwrap_or_else(|| payload_text(&*payload).to_owned()))
}

/// Returns the message of a panic.
fn payload_text(payload: &dyn Any) -> &str {
    if let Some(text) = payload.downcast_ref::<&str>() {
        text
    } else if let Some(text) = payload.downcast_ref::<String>() {
        text
    } else {
        NO_MESSAGE
    }
}

/// Installs the hook that describes panics inside [`catch_panic`]. A built-in decoder shares the
/// hook with its host, so all other panics go to the hook that was there before.
fn install_hook() {
    let previous_hook = panic::take_hook();
    let wants_backtrace = std::env::var_os("RUST_BACKTRACE").is_some_and(|value| value != "0");
    panic::set_hook(Box::new(move |info| {
        if IS_CATCHING.get() {
            let line = describe(info);
            match PENDING.try_with(|pending| pending.replace(Some(line))) {
                // A second panic means that the first could not unwind. The process is about to
                // end, so both are printed.
                Ok(Some(first)) => eprintln!("panic: {first}"),
                Ok(None) if !wants_backtrace => return,
                _ => {}
            }
        }
        previous_hook(info);
    }));
}

fn describe(info: &PanicHookInfo) -> String {
    let message = payload_text(info.payload());
    match info.location() {
        Some(location) => format!("{message} ({}:{})", location.file(), location.line()),
        None => message.to_owned(),
    }
}
