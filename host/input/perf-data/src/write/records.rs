//! Encodes records that the recorder writes, as opposed to the kernel.

use std::io;

use super::encoder::Encoder;
use crate::{AuxtraceError, kind};

/// Appends an AUXTRACE_ERROR record. A long message is cut, so that it still ends with a zero.
pub fn auxtrace_error(out: &mut Encoder<'_>, error: &AuxtraceError<'_>) -> io::Result<()> {
    // Version 2 adds the guest.
    let version = if error.machine_pid == 0 { 1 } else { 2 };
    let length = error.message.len().min(AuxtraceError::MESSAGE_SIZE - 1);
    out.record(kind::AUXTRACE_ERROR, 0, |body| {
        body.u32(error.kind).u32(error.code);
        body.i32(error.cpu).i32(error.pid).i32(error.tid);
        body.u32(version).u64(error.ip).u64(error.time);
        body.padded(&error.message[..length], AuxtraceError::MESSAGE_SIZE);
        body.i32(error.machine_pid).i32(error.vcpu);
    })
}
