//! Receives text and failures from a plugin.

use crate::Text;
use ptframe_abi::{Opaque, Writer, status};
use std::{fmt, ptr};

/// The length at which a failure's message is cut.
const MAX_MESSAGE_BYTES: usize = 1000;

/// The failure of a call to a plugin.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    /// The reason, as one line.
    pub message: String,
    /// Whether the plugin caught a bug of its own, as opposed to returning an error.
    pub panicked: bool,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.panicked {
            f.write_str("the plugin panicked: ")?;
        }
        f.write_str(&self.message)
    }
}

impl std::error::Error for Failure {}

/// Gives `call` a [`Writer`] that passes the plugin's text to `out`.
pub(super) fn with_writer<T>(
    mut out: &mut dyn FnMut(&[u8]),
    call: impl FnOnce(&mut Writer) -> T,
) -> T {
    unsafe extern "C" fn write(handle: *mut Opaque, text: Text) {
        // SAFETY: the handle is the `out` of the enclosing call, which is still running.
        unsafe { (*handle.cast::<&mut dyn FnMut(&[u8])>())(&text) }
    }
    call(&mut Writer {
        handle: ptr::from_mut(&mut out).cast(),
        write,
    })
}

/// Makes a call that takes an error writer and returns a status, and turns those into a `Result`.
pub(super) fn checked(call: impl FnOnce(&mut Writer) -> u32) -> Result<(), Failure> {
    let mut text = Vec::new();
    let mut append = |more: &[u8]| {
        let room = MAX_MESSAGE_BYTES - text.len();
        text.extend(more.iter().take(room));
    };
    let status = with_writer(&mut append, call);
    if status == status::OK {
        return Ok(());
    }
    let text = String::from_utf8_lossy(&text);
    let words: Vec<&str> = text.split_whitespace().collect();
    let message = if words.is_empty() {
        format!("status {status}, with no message")
    } else {
        words.join(" ")
    };
    Err(Failure {
        message,
        panicked: status == status::PANICKED,
    })
}
