//! A plugin on the bare 1.0 ABI that uses every function of the host's. Its trace has one byte for each round of a
//! loop at 0x1000, which gives the ticks that the round took. It offers an extension that no host knows.

use ptframe_abi::*;
use std::ptr;

const EXTENSION: &str = "org.example.frozen.1";

static TABLE: PluginTable = PluginTable {
    abi_version: ABI_VERSION,
    size: size_of::<PluginTable>() as u32,
    info: Info {
        name: Text::of("frozen"),
        version: Text::of("1.0.0"),
        summary: Text::of("Built against ABI 1.0"),
        auxtrace_types: Slice::new(&[0x8000_0010]),
        options: Slice::EMPTY,
    },
    open: Some(open),
    close: Some(close),
    next_sync: None,
    decode: Some(decode),
    free_worker: None,
    dump: None,
    instruction_length: None,
    disassemble: None,
    extension: Some(extension),
};

#[unsafe(no_mangle)]
extern "C" fn ptframe_plugin_v1() -> &'static PluginTable {
    &TABLE
}

#[unsafe(no_mangle)]
extern "C" fn ptframe_layout_v1() -> &'static Layout {
    &LAYOUT
}

extern "C" fn extension(id: Text) -> *const Opaque {
    if id.to_text() == EXTENSION { ptr::from_ref(&7u64).cast() } else { ptr::null() }
}

unsafe extern "C" fn open(
    input: *const Input,
    instance: *mut *mut Opaque,
    description: *mut Description,
    streams: *mut Slice<'static, Stream>,
    _error: *mut Writer,
) -> u32 {
    // SAFETY: the host passes valid pointers, and the box lives until `close`.
    unsafe {
        let length = (*input).buffers.get_all().first().map_or(0, |buffer| buffer.bytes.len() as u64);
        let stream = Box::into_raw(Box::new([Stream { length, id: 0, cpu: -1, tid: -1, reserved: 0 }]));
        (*description).flags = Description::TIMED;
        *streams = Slice::new(&*stream);
        *instance = stream.cast();
    }
    status::OK
}

unsafe extern "C" fn close(instance: *mut Opaque) {
    // SAFETY: it is the box from `open`.
    drop(unsafe { Box::from_raw(instance.cast::<[Stream; 1]>()) });
}

unsafe extern "C" fn decode(
    _instance: *const Opaque,
    _worker: *mut *mut Opaque,
    input: *const Input,
    _segment: *const Segment,
    host: *const HostTable,
    _error: *mut Writer,
) -> u32 {
    // SAFETY: the host passes valid pointers, and a table that holds during this call.
    unsafe {
        let (input, host) = (&*input, &*host);
        if !(host.extension)(host.handle, Text::of(EXTENSION)).is_null() {
            return status::FAILED;
        }
        let scope = (host.resolve)(host.handle, &Context::default());
        let space = scope.space(0x1000);
        (host.event)(host.handle, &Event::new(event::TIME, [1_000_000_000, 0, 0]));
        (host.event)(host.handle, &Event::new(event::ENTER, [scope.actor.into(), 0, 0]));
        // A kind of event from the future.
        (host.event)(host.handle, &Event::new(0x8000_0000, [1, 2, 3]));
        let end = 0x1000 + (host.code)(host.handle, space, 0x1000).from(0x1000).len().clamp(8, 64) as u64;
        let flags = branch::TAKEN | branch::BRANCH;
        let jump = Edge { instructions: 1, last_length: 4, flags, ..Edge::trace_begin(0, space, NO_LEVEL) };
        let forth = Edge { start: 0x1000, end: 0x1004, target: end - 4, ..jump };
        let back = Edge { start: end - 4, end, target: 0x1000, ..jump };
        let round = (host.path)(host.handle, Slice::new(&[forth, back].map(|edge| (host.edge)(host.handle, &edge))));
        for &ticks in input.buffers.iter().take(1).flat_map(|buffer| buffer.bytes.iter()) {
            (host.tokens)(host.handle, Slice::new(&[token::TIME | u32::from(ticks), round]));
        }
    }
    status::OK
}
