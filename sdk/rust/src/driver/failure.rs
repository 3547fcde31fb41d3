//! Takes text and failures from a plugin.

use crate::Text;
use ptframe_abi::{Opaque, Writer, status};
use std::{fmt, ptr};

/// In bytes. The rest of a message is dropped.
const LONGEST_MESSAGE: usize = 1000;

/// A call that a plugin gave up on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    /// One line.
    pub message: String,
    pub panicked: bool,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "{}{}",
            if self.panicked {
                "the plugin panicked: "
            } else {
                ""
            },
            self.message
        )
    }
}

impl std::error::Error for Failure {}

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

/// Makes a call that takes a writer for its error, and returns a status.
pub(super) fn checked(call: impl FnOnce(&mut Writer) -> u32) -> Result<(), Failure> {
    let mut text = Vec::new();
    let status = with_writer(
        &mut |more| text.extend(more.iter().take(LONGEST_MESSAGE - text.len())),
        call,
    );
    if status == status::OK {
        return Ok(());
    }
    let message = String::from_utf8_lossy(&text)
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ");
    let message = if message.is_empty() {
        format!("status {status}, with no message")
    } else {
        message
    };
    Err(Failure {
        message,
        panicked: status == status::PANICKED,
    })
}
