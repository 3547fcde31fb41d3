//! Wraps a [`Decoder`] in the ABI's table of C functions. Each function catches panics, because the
//! host could not catch one.

use crate::panics::catch_panic;
use crate::{
    Decoder, Description, Error, Host, Input, Instruction, NONE, Offer, SampleKind, Segment, Slice,
    Stream, SyncPoint, Syntax, Text,
};
use ptframe_abi::{
    ABI_VERSION, ArchitectureTable, HostTable, Opaque, PluginTable, SampleKindsTable, Writer,
    status, syntax,
};
use std::fmt::{self, Write};

/// Returns the table of a decoder, for a host that has it built in. A shared object uses
/// [`export!`](crate::export) instead.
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

/// The host's [`Writer`], as something that `write!` accepts.
struct HostWriter<'a>(&'a Writer);

impl Write for HostWriter<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        // SAFETY: the host's writer is valid during the call that it was passed to.
        unsafe { (self.0.write)(self.0.handle, Text::of(text)) };
        Ok(())
    }
}

/// Runs `work` and returns its status. If it fails or panics, the message goes to `writer`.
fn status_of(writer: &Writer, work: impl FnOnce() -> Result<(), Error>) -> u32 {
    let fail = |status, message: String| {
        let _ = HostWriter(writer).write_str(&message);
        status
    };
    match catch_panic(|| work().map_err(|error| with_causes(&*error))) {
        Ok(Ok(())) => status::OK,
        Ok(Err(message)) => fail(status::FAILED, message),
        Err(message) => fail(status::PANICKED, message),
    }
}

/// Returns an error's message followed by those of its causes, separated by colons.
fn with_causes(error: &dyn std::error::Error) -> String {
    match error.source() {
        Some(cause) => format!("{error}: {}", with_causes(cause)),
        None => error.to_string(),
    }
}

unsafe extern "C" fn open<D: Decoder>(
    input: *const Input,
    instance: *mut *mut Opaque,
    description: *mut Description,
    streams: *mut Slice<'static, Stream>,
    error: *mut Writer,
) -> u32 {
    // SAFETY: the host passes pointers that are valid during the call.
    let input = unsafe { &*input };
    // SAFETY: as above.
    let instance = unsafe { &mut *instance };
    // SAFETY: as above.
    let description = unsafe { &mut *description };
    // SAFETY: as above.
    let streams = unsafe { &mut *streams };
    // SAFETY: as above.
    let error = unsafe { &*error };
    status_of(error, || {
        let decoder = D::open(input)?;
        *description = decoder.description();
        *instance = Box::into_raw(Box::new(decoder)).cast();
        // SAFETY: the box lives until `close`, and the host keeps the streams no longer.
        let decoder = unsafe { &*instance.cast::<D>() };
        *streams = Slice::new(decoder.streams());
        Ok(())
    })
}

/// Frees an instance or a worker.
unsafe extern "C" fn free<T>(handle: *mut Opaque) {
    // SAFETY: the host returns each box from `open` or `decode` once, and uses it no more.
    let value = unsafe { Box::from_raw(handle.cast::<T>()) };
    // Every result is complete by now, so a panic here costs nothing but memory.
    let _ = catch_panic(|| drop(value));
}

unsafe extern "C" fn next_sync<D: Decoder>(
    instance: *const Opaque,
    input: *const Input,
    stream: u32,
    from: u64,
    found: *mut SyncPoint,
    error: *mut Writer,
) -> u32 {
    // SAFETY: the instance is the box that `open` made.
    let decoder = unsafe { &*instance.cast::<D>() };
    // SAFETY: the host passes pointers that are valid during the call.
    let input = unsafe { &*input };
    // SAFETY: as above.
    let found = unsafe { &mut *found };
    // SAFETY: as above.
    let error = unsafe { &*error };
    status_of(error, || {
        if let Some(point) = decoder.next_sync(input, stream as usize, from) {
            *found = point;
        }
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
    // SAFETY: the instance is the box that `open` made.
    let decoder = unsafe { &*instance.cast::<D>() };
    // SAFETY: the host passes pointers that are valid during the call.
    let slot = unsafe { &mut *worker };
    // SAFETY: as above.
    let input = unsafe { &*input };
    // SAFETY: as above.
    let segment = unsafe { &*segment };
    // SAFETY: as above.
    let error = unsafe { &*error };
    // SAFETY: the host's table, and the code that it lends, are valid during the call.
    let mut host = unsafe { Host::new(&*host) };
    let status = status_of(error, || {
        // The slot is null while the decoder runs. So a panic drops the caches, which it may have
        // left half changed.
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
    // SAFETY: the instance is the box that `open` made.
    let decoder = unsafe { &*instance.cast::<D>() };
    // SAFETY: the host passes pointers that are valid during the call.
    let input = unsafe { &*input };
    // SAFETY: as above.
    let mut out = unsafe { HostWriter(&*out) };
    // SAFETY: as above.
    let error = unsafe { &*error };
    status_of(error, || {
        if buffer == NONE {
            decoder.dump_info(input, &mut out)?;
        } else {
            decoder.dump(input, buffer as usize, &mut out)?;
        }
        Ok(())
    })
}

unsafe extern "C" fn instruction_length<D: Decoder>(
    isa: u8,
    code: Slice<u8>,
    length: *mut u32,
    error: *mut Writer,
) -> u32 {
    // SAFETY: the host passes pointers that are valid during the call.
    let length = unsafe { &mut *length };
    // SAFETY: as above.
    let error = unsafe { &*error };
    status_of(error, || {
        let bytes = D::instruction_length(isa, &code).unwrap_or(0);
        *length = u32::try_from(bytes).unwrap_or(0);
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
    // SAFETY: the host passes pointers that are valid during the call.
    let mut out = unsafe { HostWriter(&*out) };
    // SAFETY: as above.
    let error = unsafe { &*error };
    status_of(error, || {
        D::disassemble(isa, syntax_of(style), address, &code, &mut out)?;
        Ok(())
    })
}

fn syntax_of(style: u32) -> Syntax {
    if style == syntax::VENDOR {
        Syntax::Vendor
    } else {
        Syntax::Usual
    }
}

unsafe extern "C" fn disassemble_recorded<D: Decoder>(
    instance: *const Opaque,
    isa: u8,
    style: u32,
    address: u64,
    code: Slice<u8>,
    out: *mut Writer,
    error: *mut Writer,
) -> u32 {
    // SAFETY: the instance is the box that `open` made.
    let decoder = unsafe { &*instance.cast::<D>() };
    // SAFETY: the host passes pointers that are valid during the call.
    let mut out = unsafe { HostWriter(&*out) };
    // SAFETY: as above.
    let error = unsafe { &*error };
    status_of(error, || {
        decoder.disassemble_recorded(isa, syntax_of(style), address, &code, &mut out)?;
        Ok(())
    })
}

unsafe extern "C" fn classify<D: Decoder>(
    instance: *const Opaque,
    isa: u8,
    address: u64,
    code: Slice<u8>,
    instruction: *mut Instruction,
    error: *mut Writer,
) -> u32 {
    // SAFETY: the instance is the box that `open` made.
    let decoder = unsafe { &*instance.cast::<D>() };
    // SAFETY: the host passes pointers that are valid during the call.
    let instruction = unsafe { &mut *instruction };
    // SAFETY: as above.
    let error = unsafe { &*error };
    status_of(error, || {
        if let Some(found) = decoder.classify(isa, address, &code) {
            *instruction = found;
        }
        Ok(())
    })
}

unsafe extern "C" fn sample_kinds<D: Decoder>(
    instance: *const Opaque,
) -> Slice<'static, SampleKind> {
    // SAFETY: the instance is the box that `open` made, and the host keeps the kinds no longer.
    let decoder: &'static D = unsafe { &*instance.cast::<D>() };
    // After a panic there are no kinds, and the host refuses the first sample that names one.
    Slice::new(catch_panic(|| decoder.sample_kinds()).unwrap_or_default())
}

extern "C" fn extension<D: Decoder>(id: Text) -> *const Opaque {
    let offered = Offer::find(D::EXTENSIONS, &id);
    if !offered.is_null() {
        return offered;
    }
    let architecture = const {
        &ArchitectureTable {
            levels: Slice::new(D::LEVELS),
            classify: Some(classify::<D>),
            disassemble: Some(disassemble_recorded::<D>),
        }
    };
    let kinds = const {
        &SampleKindsTable {
            kinds: sample_kinds::<D>,
        }
    };
    Offer::find(&[Offer::of(architecture), Offer::of(kinds)], &id)
}
