//! Encodes records that the recorder writes, as opposed to the kernel.

use std::io;

use super::encoder::Encoder;
use crate::{AuxtraceError, IdEntry, kind};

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

/// Appends an ID_INDEX record.
pub fn id_index(out: &mut Encoder<'_>, misc: u16, entries: &[IdEntry]) -> io::Result<()> {
    let cpu_word = |cpu: Option<u32>| cpu.map_or(u64::MAX, u64::from);
    out.record(kind::ID_INDEX, misc, |body| {
        body.u64(entries.len() as u64);
        for entry in entries {
            body.u64(entry.id);
            body.u64(entry.idx.into());
            body.u64(cpu_word(entry.cpu));
            body.u64(entry.tid.unwrap_or(-1) as u64);
        }
        // A second table follows if any event belongs to a guest.
        if entries.iter().any(|entry| entry.machine_pid.is_some()) {
            for entry in entries {
                body.u64(entry.machine_pid.unwrap_or(0) as u64);
                body.u64(cpu_word(entry.vcpu));
            }
        }
    })
}
