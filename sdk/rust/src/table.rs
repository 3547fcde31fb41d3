//! Wraps a [`Decoder`] in the ABI's table. No panic crosses it, because the host could not catch one.

use crate::{Decoder, Description, Error, Host, Input, NONE, Segment, Slice, Stream, SyncPoint, Syntax, Text};
use ptframe_abi::{ABI_VERSION, HostTable, Opaque, PluginTable, Writer, status, syntax};
use std::fmt::{self, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};

/// The table of a decoder, for a host that has it built in. A shared object uses [`export!`](crate::export).
pub const fn table<D: Decoder>() -> &'static PluginTable {
    const {
        &PluginTable {
            abi_version: ABI_VERSION,
            size: size_of::<PluginTable>() as u32,
            info: D::INFO,
            open: Some(open::<D>),
            close: Some(free::<D>),
            streams: Some(streams::<D>),
            next_sync: Some(next_sync::<D>),
            decode: Some(decode::<D>),
            free_worker: Some(free::<D::Worker>),
            dump: Some(dump::<D>),
            instruction_length: Some(instruction_length::<D>),
            disassemble: Some(disassemble::<D>),
            extension: None,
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

fn contained<T>(work: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(work)).ok()
}

/// Runs `work`, and turns its error or panic into a status and a message.
fn reported(writer: &Writer, work: impl FnOnce() -> Result<(), Error>) -> u32 {
    let (status, message) = match catch_unwind(AssertUnwindSafe(|| work().map_err(|error| error.to_string()))) {
        Ok(Ok(())) => return status::OK,
        Ok(Err(message)) => (status::FAILED, message),
        Err(panic) => {
            let text = panic.downcast_ref::<&str>().copied().or(panic.downcast_ref::<String>().map(String::as_str));
            (status::PANICKED, text.unwrap_or("no message").to_owned())
        }
    };
    let _ = HostWriter(writer).write_str(&message);
    status
}

unsafe extern "C" fn open<D: Decoder>(
    input: *const Input,
    instance: *mut *mut Opaque,
    description: *mut Description,
    error: *mut Writer,
) -> u32 {
    // SAFETY: the host passes valid pointers.
    let (input, instance, description, error) = unsafe { (&*input, &mut *instance, &mut *description, &*error) };
    reported(error, || {
        let decoder = D::open(input)?;
        *description = decoder.description();
        *instance = Box::into_raw(Box::new(decoder)).cast();
        Ok(())
    })
}

unsafe extern "C" fn free<T>(handle: *mut Opaque) {
    // SAFETY: the host returns each box from `open` or `decode` once, and uses it no more.
    let value = unsafe { Box::from_raw(handle.cast::<T>()) };
    contained(|| drop(value));
}

unsafe extern "C" fn streams<D: Decoder>(instance: *const Opaque) -> Slice<'static, Stream> {
    // SAFETY: the instance came from `open`, and the host keeps the slice no longer than the instance.
    let decoder: &'static D = unsafe { &*instance.cast() };
    Slice::new(contained(|| decoder.streams()).unwrap_or_default())
}

unsafe extern "C" fn next_sync<D: Decoder>(
    instance: *const Opaque,
    input: *const Input,
    stream: u32,
    from: u64,
    found: *mut SyncPoint,
) -> u32 {
    // SAFETY: the instance came from `open`, and the host passes valid pointers.
    let (decoder, input, found) = unsafe { (&*instance.cast::<D>(), &*input, &mut *found) };
    let point = contained(|| decoder.next_sync(input, stream as usize, from)).flatten();
    point.map(|point| *found = point).is_some().into()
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
    let (decoder, slot, input, segment, mut host, error) =
        unsafe { (&*instance.cast::<D>(), &mut *worker, &*input, &*segment, Host::new(&*host), &*error) };
    let status = reported(error, || {
        // A panic drops the caches, which it may have left half changed.
        let kept = std::mem::take(slot).cast::<D::Worker>();
        // SAFETY: a worker that is not null is the box that the last call on this thread left.
        let mut worker = if kept.is_null() { Box::default() } else { unsafe { Box::from_raw(kept) } };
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
) -> u32 {
    // SAFETY: the instance came from `open`, and the host passes valid pointers.
    let (decoder, input, out) = unsafe { (&*instance.cast::<D>(), &*input, &*out) };
    reported(out, || match buffer {
        NONE => Ok(decoder.dump_info(input, &mut HostWriter(out))?),
        _ => Ok(decoder.dump(input, buffer as usize, &mut HostWriter(out))?),
    })
}

unsafe extern "C" fn instruction_length<D: Decoder>(isa: u8, code: Slice<u8>) -> u32 {
    contained(|| D::instruction_length(isa, &code)).flatten().unwrap_or(0) as u32
}

unsafe extern "C" fn disassemble<D: Decoder>(isa: u8, style: u32, address: u64, code: Slice<u8>, out: *mut Writer) {
    // SAFETY: the host passes a valid writer.
    let out = unsafe { &*out };
    let style = if style == syntax::VENDOR { Syntax::Vendor } else { Syntax::Usual };
    contained(|| D::disassemble(isa, style, address, &code, &mut HostWriter(out)));
}
