//! The functions that a filter calls, and the context that it passes back to them.

use crate::abi::{EventAttr, Functions, Location};
use crate::locations::{Locations, is_kernel_address};
use crate::samples::SampleConverter;
use ptframe_engine::Decoding;
use ptframe_isa::MAX_INSTRUCTION_BYTES;
use ptframe_perf_data::CpuMode;
use ptframe_samples::{Address, Sample};
use ptframe_session::{MachineId, SpaceId};
use std::ffi::{c_char, c_int, c_void};
use std::sync::Arc;
use std::{ptr, slice};

/// The table that a filter gets as `perf_dlfilter_fns`.
pub const FUNCTIONS: Functions = Functions {
    resolve_ip,
    resolve_addr,
    args,
    resolve_address,
    insn,
    srcline,
    attr,
    object_code,
    al_cleanup,
};

/// What the callbacks work on. It also owns the results to which they return pointers.
pub struct Context<'a> {
    decoding: &'a Decoding<'a>,
    pub converter: SampleConverter<'a>,
    locations: Locations<'a>,
    /// The values of `--dlarg`, and then a null pointer.
    arguments: Vec<*const c_char>,
    /// The sample that the filter is looking at. It is null in `start` and `stop`.
    pub sample: *const Sample<'a>,
    /// Whether the sample is in the selected binaries and symbols.
    pub is_selected: bool,
    /// The latest thread's name, and its copy for the filter.
    comm: Option<(Arc<str>, *const c_char)>,
    /// The result of `resolve_ip`.
    ip: Location,
    /// The result of `resolve_addr`.
    addr: Location,
    /// The result of `insn`.
    instruction: [u8; MAX_INSTRUCTION_BYTES],
}

impl<'a> Context<'a> {
    pub fn new(
        decoding: &'a Decoding<'a>,
        converter: SampleConverter<'a>,
        mut locations: Locations<'a>,
        arguments: &[&[u8]],
    ) -> Self {
        let arguments = arguments
            .iter()
            .map(|text| locations.strings.get(text))
            .chain([ptr::null()])
            .collect();
        Context {
            decoding,
            converter,
            locations,
            arguments,
            sample: ptr::null(),
            is_selected: false,
            comm: None,
            ip: Location::default(),
            addr: Location::default(),
            instruction: [0; MAX_INSTRUCTION_BYTES],
        }
    }

    /// Returns a thread's name as a C string.
    #[inline]
    fn comm(&mut self, name: &Arc<str>) -> *const c_char {
        if let Some((latest, copy)) = &self.comm
            && Arc::ptr_eq(latest, name)
        {
            return *copy;
        }
        let copy = self.locations.strings.get(&**name);
        self.comm = Some((name.clone(), copy));
        copy
    }

    /// Places any address in the space in which the sample's thread sees it.
    fn address(&self, sample: &Sample, value: u64) -> Address {
        // An address of the sample itself knows its space, if it is in the same half of memory.
        for known in [sample.ip, sample.addr] {
            if known.value != 0
                && known.space != SpaceId::EMPTY
                && is_kernel_address(known.value) == is_kernel_address(value)
            {
                let space = known.space;
                return Address { value, space };
            }
        }
        let session = self.decoding.session();
        let thread = sample.thread;
        let position = if sample.time == 0 {
            session.untimed_position(thread.tid)
        } else {
            session.position_at(sample.time)
        };
        let mode = if session.space(sample.ip.space).machine == MachineId::Host {
            CpuMode::User
        } else {
            CpuMode::GuestUser
        };
        let machine_pid = thread.guest.map(|(pid, _)| pid);
        let placement = session.place_sample(position, thread.pid, thread.tid, mode, machine_pid);
        let space = placement.space_of(value);
        Address { value, space }
    }
}

/// Runs `answer` if the filter is looking at a sample.
///
/// # Safety
/// `context` must be the one that the running function of the filter was given.
#[inline]
unsafe fn with_sample<T>(
    context: *mut c_void,
    answer: impl FnOnce(&mut Context, &Sample) -> Option<T>,
) -> Option<T> {
    // SAFETY: the caller's promise. Nothing else uses the context during a call, and the sample
    // outlives the call.
    unsafe {
        let context = context.cast::<Context>().as_mut()?;
        let sample = context.sample.as_ref()?;
        answer(context, sample)
    }
}

/// Resolves the sample's `ip`.
unsafe extern "C" fn resolve_ip(context: *mut c_void) -> *const Location {
    let answer = |context: &mut Context, sample: &Sample| {
        context.ip = Location {
            comm: context.comm(&sample.thread.comm),
            filtered: u8::from(!context.is_selected),
            ..context.locations.get(sample.ip)
        };
        Some(&raw const context.ip)
    };
    // SAFETY: the ABI has the filter pass its context, and valid pointers for the results.
    unsafe { with_sample(context, answer) }.unwrap_or_default()
}

/// Resolves the sample's `addr`, if that is an address of code.
unsafe extern "C" fn resolve_addr(context: *mut c_void) -> *const Location {
    let answer = |context: &mut Context, sample: &Sample| {
        if !context.converter.events[sample.event].addr_has_symbol {
            return None;
        }
        context.addr = context.locations.get(sample.addr);
        Some(&raw const context.addr)
    };
    // SAFETY: as above.
    unsafe { with_sample(context, answer) }.unwrap_or_default()
}

/// Returns the values of `--dlarg`, and stores their number.
unsafe extern "C" fn args(context: *mut c_void, count: *mut c_int) -> *const *const c_char {
    // SAFETY: as above.
    let Some(context) = (unsafe { context.cast::<Context>().as_ref() }) else {
        return ptr::null();
    };
    // SAFETY: as above.
    let Some(count) = (unsafe { count.as_mut() }) else {
        return ptr::null();
    };
    *count = context.arguments.len() as c_int - 1;
    context.arguments.as_ptr()
}

/// Resolves any address of the sample's thread into `result`.
unsafe extern "C" fn resolve_address(
    context: *mut c_void,
    address: u64,
    result: *mut Location,
) -> i32 {
    if result.is_null() {
        return -1;
    }
    let answer = |context: &mut Context, sample: &Sample| {
        Some(context.locations.get(context.address(sample, address)))
    };
    // SAFETY: as above. The filter's structure may be shorter than ours, and starts with its size.
    unsafe {
        let Some(location) = with_sample(context, answer) else {
            return -1;
        };
        let location = Location {
            size: result.cast::<u32>().read(),
            ..location
        };
        let length = size_of::<Location>().min(location.size as usize);
        result
            .cast::<u8>()
            .copy_from((&raw const location).cast(), length);
    }
    0
}

/// Does nothing, because a location owns nothing.
extern "C" fn al_cleanup(_context: *mut c_void, _location: *mut Location) {}

/// Returns the bytes of the sampled instruction, and stores their number.
unsafe extern "C" fn insn(context: *mut c_void, length: *mut u32) -> *const u8 {
    let answer = |context: &mut Context, sample: &Sample| {
        let session = context.decoding.session();
        let available = session.read(sample.ip.space, sample.ip.value, &mut context.instruction);
        let code = &context.instruction[..available];
        let length = match sample.instruction_length {
            0 => context
                .decoding
                .instance()?
                .instruction_length(sample.isa, code)?,
            known => known.into(),
        };
        Some((code.get(..length)?.as_ptr(), length as u32))
    };
    // SAFETY: as above.
    unsafe { deliver(with_sample(context, answer), length) }
}

/// Returns the source file of the sampled instruction, and stores its line.
unsafe extern "C" fn srcline(context: *mut c_void, line: *mut u32) -> *const c_char {
    let answer = |context: &mut Context, sample: &Sample| {
        let session = context.decoding.session();
        let location = session.locate(sample.ip.space, sample.ip.value);
        let (_, image) = location.image?;
        let source = image.source_line(location.offset)?;
        Some((context.locations.strings.get(&*source.file), source.line))
    };
    // SAFETY: as above.
    unsafe { deliver(with_sample(context, answer), line) }
}

/// Returns an answer's pointer and stores its number.
///
/// # Safety
/// `number` must be null or writable.
unsafe fn deliver<T>(answer: Option<(*const T, u32)>, number: *mut u32) -> *const T {
    // SAFETY: the caller's promise.
    let Some(number) = (unsafe { number.as_mut() }) else {
        return ptr::null();
    };
    let (pointer, value) = answer.unwrap_or_default();
    *number = value;
    pointer
}

/// Returns the `perf_event_attr` of the sample's event.
unsafe extern "C" fn attr(context: *mut c_void) -> *const EventAttr {
    let answer = |context: &mut Context, sample: &Sample| {
        Some(&raw const context.converter.events[sample.event].attr)
    };
    // SAFETY: as above.
    unsafe { with_sample(context, answer) }.unwrap_or_default()
}

/// Reads code of the sample's thread. It returns the number of bytes, or -1 if there are none.
unsafe extern "C" fn object_code(
    context: *mut c_void,
    address: u64,
    buffer: *mut u8,
    length: u32,
) -> i32 {
    if buffer.is_null() {
        return -1;
    }
    let length = length.min(i32::MAX as u32) as usize;
    // SAFETY: the ABI has the filter pass a buffer of this length. Clearing it makes it
    // initialised.
    let buffer = unsafe {
        buffer.write_bytes(0, length);
        slice::from_raw_parts_mut(buffer, length)
    };
    let answer = |context: &mut Context, sample: &Sample| {
        let space = context.address(sample, address).space;
        let count = context.decoding.session().read(space, address, buffer);
        (count > 0 || length == 0).then_some(count as i32)
    };
    // SAFETY: as above.
    unsafe { with_sample(context, answer) }.unwrap_or(-1)
}
