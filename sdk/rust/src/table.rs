//! Wraps a [`Decoder`] in the ABI's table. No panic crosses it, because the host could not catch one.

use crate::panics::contained;
use crate::{
    Decoder, Description, Error, Host, Input, NONE, Offer, Segment, Slice, Stream, SyncPoint,
    Syntax, Text,
};
use ptframe_abi::{ABI_VERSION, HostTable, Opaque, PluginTable, Writer, status, syntax};
use std::fmt::{self, Write};

/// The table of a decoder, for a host that has it built in. A shared object uses [`export!`](crate::export).
pub const fn table<D: Decoder>() -> &'static PluginTable {
    const {
        &PluginTable {
            abi_version: ABI_VERSION,
            size: size_of::<PluginTable>() as u32,
            info: D::INFO,
            open: Some(open::<D>),
            close: Some(free::<D>),
            next_sync: Some(next_sync::<D>),
            decode: Some(decode::<D>),
            free_worker: Some(free::<D::Worker>),
            dump: Some(dump::<D>),
            instruction_length: Some(instruction_length::<D>),
            disassemble: Some(disassemble::<D>),
            extension: Some(extension::<D>),
        }
    }
}

struct HostWriter<'a>(&'a Writer);

impl Write for HostWriter<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        // SAFETY: the host's writer is valid during the call that it was passed to.
        unsafe { (self.0.write)(self.0.handle, Text::of(text)) };
        Ok(())
    }
}

/// Runs `work`, and turns its error or panic into a status and a message.
fn reported(writer: &Writer, work: impl FnOnce() -> Result<(), Error>) -> u32 {
    let (status, message) = match contained(|| work().map_err(|error| with_causes(&*error))) {
        Ok(Ok(())) => return status::OK,
        Ok(Err(message)) => (status::FAILED, message),
        Err(message) => (status::PANICKED, message),
    };
    let _ = HostWriter(writer).write_str(&message);
    status
}

fn with_causes(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(
        || error.to_string(),
        |cause| format!("{error}: {}", with_causes(cause)),
    )
}

unsafe extern "C" fn open<D: Decoder>(
    input: *const Input,
    instance: *mut *mut Opaque,
    description: *mut Description,
    streams: *mut Slice<'static, Stream>,
    error: *mut Writer,
) -> u32 {
    // SAFETY: the host passes valid pointers.
    let (input, instance, description, streams, error) = unsafe {
        (
            &*input,
            &mut *instance,
            &mut *description,
            &mut *streams,
            &*error,
        )
    };
    reported(error, || {
        let decoder = D::open(input)?;
        *description = decoder.description();
        *instance = Box::into_raw(Box::new(decoder)).cast();
        // SAFETY: the box lives until `close`, and the host keeps the streams no longer.
        *streams = Slice::new(unsafe { &*instance.cast::<D>() }.streams());
        Ok(())
    })
}

unsafe extern "C" fn free<T>(handle: *mut Opaque) {
    // SAFETY: the host returns each box from `open` or `decode` once, and uses it no more.
    let value = unsafe { Box::from_raw(handle.cast::<T>()) };
    // Every result is complete by now, so a panic here costs nothing but memory.
    let _ = contained(|| drop(value));
}

unsafe extern "C" fn next_sync<D: Decoder>(
    instance: *const Opaque,
    input: *const Input,
    stream: u32,
    from: u64,
    found: *mut SyncPoint,
    error: *mut Writer,
) -> u32 {
    // SAFETY: the instance came from `open`, and the host passes valid pointers.
    let (decoder, input, found, error) =
        unsafe { (&*instance.cast::<D>(), &*input, &mut *found, &*error) };
    reported(error, || {
        *found = decoder
            .next_sync(input, stream as usize, from)
            .unwrap_or(*found);
        Ok(())
    })
}

unsafe extern "C" fn decode<D: Decoder>(
    instance: *const Opaque,
    worker: *mut *mut Opaque,
    input: *const Input,
    segment: *const Segment,
    host: *const HostTable,
    error: *mut Writer,
) -> u32 {
    // SAFETY: the instance came from `open`, and the host passes pointers and a table that are valid for this call.
    let (decoder, slot, input, segment, mut host, error) = unsafe {
        (
            &*instance.cast::<D>(),
            &mut *worker,
            &*input,
            &*segment,
            Host::new(&*host),
            &*error,
        )
    };
    let status = reported(error, || {
        // A panic drops the caches, which it may have left half changed.
        let kept = std::mem::take(slot).cast::<D::Worker>();
        let mut worker = if kept.is_null() {
            Box::default()
        } else {
            // SAFETY: a worker that is not null is the box that the last call on this thread left.
            unsafe { Box::from_raw(kept) }
        };
        let result = decoder.decode(&mut worker, input, segment, &mut host);
        *slot = Box::into_raw(worker).cast();
        result
    });
    host.flush();
    status
}

unsafe extern "C" fn dump<D: Decoder>(
    instance: *const Opaque,
    input: *const Input,
    buffer: u32,
    out: *mut Writer,
    error: *mut Writer,
) -> u32 {
    // SAFETY: the instance came from `open`, and the host passes valid pointers.
    let (decoder, input, out, error) = unsafe { (&*instance.cast::<D>(), &*input, &*out, &*error) };
    reported(error, || match buffer {
        NONE => Ok(decoder.dump_info(input, &mut HostWriter(out))?),
        _ => Ok(decoder.dump(input, buffer as usize, &mut HostWriter(out))?),
    })
}

unsafe extern "C" fn instruction_length<D: Decoder>(
    isa: u8,
    code: Slice<u8>,
    length: *mut u32,
    error: *mut Writer,
) -> u32 {
    // SAFETY: the host passes valid pointers.
    let (length, error) = unsafe { (&mut *length, &*error) };
    reported(error, || {
        *length = D::instruction_length(isa, &code)
            .and_then(|length| length.try_into().ok())
            .unwrap_or(0);
        Ok(())
    })
}

unsafe extern "C" fn disassemble<D: Decoder>(
    isa: u8,
    style: u32,
    address: u64,
    code: Slice<u8>,
    out: *mut Writer,
    error: *mut Writer,
) -> u32 {
    // SAFETY: the host passes valid writers.
    let (out, error) = unsafe { (&*out, &*error) };
    let style = if style == syntax::VENDOR {
        Syntax::Vendor
    } else {
        Syntax::Usual
    };
    reported(error, || {
        Ok(D::disassemble(
            isa,
            style,
            address,
            &code,
            &mut HostWriter(out),
        )?)
    })
}

extern "C" fn extension<D: Decoder>(id: Text) -> *const Opaque {
    Offer::find(D::EXTENSIONS, &id)
}
