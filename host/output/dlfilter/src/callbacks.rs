//! The functions that a filter calls, and the context that it passes back to them.

use crate::abi::{EventAttr, Functions, Location};
use crate::locations::{Locations, is_kernel_address};
use crate::samples::Samples;
use ptframe_engine::Decoding;
use ptframe_perf_data::CpuMode;
use ptframe_samples::{Address, Sample};
use ptframe_session::{MachineId, SpaceId};
use std::ffi::{c_char, c_int, c_void};
use std::sync::Arc;
use std::{ptr, slice};

/// No instruction set has longer instructions.
const LONGEST_INSTRUCTION: usize = 16;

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

pub struct Context<'a> {
    decoding: &'a Decoding<'a>,
    pub samples: Samples<'a>,
    locations: Locations<'a>,
    arguments: Vec<*const c_char>,
    /// The sample that the filter is looking at. It is null in `start` and `stop`.
    pub sample: *const Sample<'a>,
    pub is_selected: bool,
    /// The latest thread's name, and its copy for the filter.
    comm: Option<(Arc<str>, *const c_char)>,
    ip: Location,
    addr: Location,
    instruction: [u8; LONGEST_INSTRUCTION],
}

impl<'a> Context<'a> {
    pub fn new(
        decoding: &'a Decoding<'a>,
        samples: Samples<'a>,
        mut locations: Locations<'a>,
        arguments: &[&[u8]],
    ) -> Self {
        let arguments = arguments
            .iter()
            .map(|text| locations.strings.get(text))
            .chain([ptr::null()])
            .collect();
        let (sample, is_selected, comm, ip, addr, instruction) = Default::default();
        Context {
            decoding,
            samples,
            locations,
            arguments,
            sample,
            is_selected,
            comm,
            ip,
            addr,
            instruction,
        }
    }

    #[inline]
    fn comm(&mut self, name: &Arc<str>) -> *const c_char {
        match &self.comm {
            Some((latest, copy)) if Arc::ptr_eq(latest, name) => *copy,
            _ => {
                self.comm
                    .insert((name.clone(), self.locations.strings.get(&**name)))
                    .1
            }
        }
    }

    /// Any address, as the sample's thread sees it.
    fn address(&self, sample: &Sample, value: u64) -> Address {
        let (session, is_kernel) = (self.decoding.session(), is_kernel_address(value));
        let is_same_side = |end: &Address| {
            end.space != SpaceId::EMPTY && is_kernel_address(end.value) == is_kernel
        };
        let mut ends = [sample.ip, sample.addr]
            .into_iter()
            .filter(|end| end.value != 0);
        let space = ends.find(is_same_side).map_or_else(
            || {
                let actor = sample.thread;
                let position = if sample.time == 0 {
                    session.untimed_position(actor.tid)
                } else {
                    session.position_at(sample.time)
                };
                let in_host = session.space(sample.ip.space).machine == MachineId::Host;
                let mode = if in_host {
                    CpuMode::User
                } else {
                    CpuMode::GuestUser
                };
                session
                    .place_sample(
                        position,
                        actor.pid,
                        actor.tid,
                        mode,
                        actor.guest.map(|guest| guest.0),
                    )
                    .space_of(value)
            },
            |end| end.space,
        );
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
    // SAFETY: the caller's promise. Nothing else uses the context during a call, and the sample outlives the call.
    unsafe {
        let context = context.cast::<Context>().as_mut()?;
        let sample = context.sample.as_ref()?;
        answer(context, sample)
    }
}

unsafe extern "C" fn resolve_ip(context: *mut c_void) -> *const Location {
    let answer = |context: &mut Context, sample: &Sample| {
        let (comm, filtered) = (
            context.comm(&sample.thread.comm),
            u8::from(!context.is_selected),
        );
        context.ip = Location {
            comm,
            filtered,
            ..context.locations.get(sample.ip)
        };
        Some(&raw const context.ip)
    };
    // SAFETY: the ABI has the filter pass its context, and valid pointers for the results.
    unsafe { with_sample(context, answer) }.unwrap_or_default()
}

unsafe extern "C" fn resolve_addr(context: *mut c_void) -> *const Location {
    let answer = |context: &mut Context, sample: &Sample| {
        context.samples.events[sample.event].names_addr.then(|| {
            context.addr = context.locations.get(sample.addr);
            &raw const context.addr
        })
    };
    // SAFETY: as above.
    unsafe { with_sample(context, answer) }.unwrap_or_default()
}

unsafe extern "C" fn args(context: *mut c_void, count: *mut c_int) -> *const *const c_char {
    // SAFETY: as above.
    let (Some(context), Some(count)) =
        (unsafe { (context.cast::<Context>().as_ref(), count.as_mut()) })
    else {
        return ptr::null();
    };
    *count = context.arguments.len() as c_int - 1;
    context.arguments.as_ptr()
}

unsafe extern "C" fn resolve_address(
    context: *mut c_void,
    address: u64,
    result: *mut Location,
) -> i32 {
    let answer = |context: &mut Context, sample: &Sample| {
        Some(context.locations.get(context.address(sample, address)))
    };
    // SAFETY: as above. The filter's structure may be shorter than ours, and starts with its size.
    unsafe {
        let Some(location) = with_sample(context, answer).filter(|_| !result.is_null()) else {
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

/// A location owns nothing.
extern "C" fn al_cleanup(_context: *mut c_void, _location: *mut Location) {}

unsafe extern "C" fn insn(context: *mut c_void, length: *mut u32) -> *const u8 {
    let answer = |context: &mut Context, sample: &Sample| {
        let available = context.decoding.session().read(
            sample.ip.space,
            sample.ip.value,
            &mut context.instruction,
        );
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

unsafe extern "C" fn srcline(context: *mut c_void, line: *mut u32) -> *const c_char {
    let answer = |context: &mut Context, sample: &Sample| {
        let place = context
            .decoding
            .session()
            .locate(sample.ip.space, sample.ip.value);
        let source = place.image?.1.source_line(place.offset)?;
        Some((context.locations.strings.get(source.file), source.line))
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

unsafe extern "C" fn attr(context: *mut c_void) -> *const EventAttr {
    let answer = |context: &mut Context, sample: &Sample| {
        Some(&raw const context.samples.events[sample.event].attr)
    };
    // SAFETY: as above.
    unsafe { with_sample(context, answer) }.unwrap_or_default()
}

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
    // SAFETY: the ABI has the filter pass a buffer of this length. Clearing it makes it initialised.
    let buffer = unsafe {
        buffer.write_bytes(0, length);
        slice::from_raw_parts_mut(buffer, length)
    };
    let answer = |context: &mut Context, sample: &Sample| {
        let count = context.decoding.session().read(
            context.address(sample, address).space,
            address,
            buffer,
        );
        (count > 0 || length == 0).then_some(count as i32)
    };
    // SAFETY: as above.
    unsafe { with_sample(context, answer) }.unwrap_or(-1)
}
