//! Puts samples in the form that a filter reads.

use crate::abi::{self, EventAttr};
use crate::locations::is_kernel_address;
use ptframe_engine::Decoding;
use ptframe_perf_data::{Attr, callchain_context, misc, sample_type};
use ptframe_samples::{Address, Branch, EventList, SYNTHETIC_TYPE, Sample};
use ptframe_sdk::branch;
use std::ptr;

/// The `raw_data` of a record follows its 32-bit size, which aligns the words after its flags.
const RAW_SIZE_BYTES: usize = 4;

/// An event, in the form that a filter reads.
pub struct Event {
    pub attr: EventAttr,
    /// Its name, with a zero at the end.
    name: Vec<u8>,
    id: u64,
    /// `addr` is an address in the program, which has a symbol.
    pub addr_has_symbol: bool,
    is_synthetic: bool,
}

impl Event {
    fn new(attr: &Attr) -> Event {
        Event {
            attr: attr.into(),
            name: [attr.name.as_bytes(), &[0]].concat(),
            id: attr.ids.first().copied().unwrap_or(0),
            addr_has_symbol: attr.samples(sample_type::ADDR) && attr.names_addr(),
            is_synthetic: attr.kind == SYNTHETIC_TYPE,
        }
    }
}

/// Converts samples, and owns what the latest one points to.
pub struct SampleConverter<'a> {
    decoding: &'a Decoding<'a>,
    pub events: Vec<Event>,
    raw: Vec<u8>,
    branches: Vec<[u64; 3]>,
    chain: Vec<u64>,
}

impl<'a> SampleConverter<'a> {
    pub fn new(decoding: &'a Decoding<'a>, events: &EventList) -> Self {
        SampleConverter {
            decoding,
            events: events.attrs.iter().map(Event::new).collect(),
            raw: Vec::new(),
            branches: Vec::new(),
            chain: Vec::new(),
        }
    }

    /// Converts a sample. The pointers in the result are valid until the next call.
    #[inline]
    pub fn convert(&mut self, sample: &Sample) -> abi::Sample {
        let event = &self.events[sample.event];
        let thread = sample.thread;
        let (machine_pid, vcpu) = thread.guest.unwrap_or_default();
        let mode = sample.cpu_mode(self.decoding.session());
        let mut converted = abi::Sample {
            size: size_of::<abi::Sample>() as u32,
            ip: sample.ip.value,
            pid: thread.pid,
            tid: thread.tid,
            time: sample.time,
            addr: sample.addr.value,
            id: event.id,
            stream_id: event.id,
            period: sample.period,
            insn_cnt: sample.ipc.map_or(0, |ipc| ipc.instructions),
            cyc_cnt: sample.ipc.map_or(0, |ipc| ipc.cycles),
            cpu: thread.cpu,
            flags: sample.flags & branch::PERF_BITS,
            cpumode: mode as u8,
            addr_correlates_sym: event.addr_has_symbol.into(),
            event: event.name.as_ptr().cast(),
            machine_pid,
            vcpu: vcpu as i32,
            ..abi::Sample::default()
        };
        if sample.extras.is_some()
            || sample.details.is_some()
            || sample.chain.is_some()
            || sample.branches.is_some()
        {
            self.add_lists(&mut converted, sample);
            self.add_extras(&mut converted, sample);
        }
        converted
    }

    /// Adds the raw data of a trace's event, the branch stack and the call chain.
    fn add_lists(&mut self, converted: &mut abi::Sample, sample: &Sample) {
        if let Some(details) = sample.details
            && self.events[sample.event].is_synthetic
        {
            self.raw = [&[0; RAW_SIZE_BYTES][..], &details.to_raw()].concat();
            let raw = &self.raw[RAW_SIZE_BYTES..];
            converted.raw_data = raw.as_ptr();
            converted.raw_size = raw.len() as u32;
        }
        if let Some(branches) = sample.branches {
            let words = |branch: &Branch| [branch.from.value, branch.to.value, branch.flags.0];
            self.branches.clear();
            self.branches.extend(branches.iter().map(words));
            converted.brstack = self.branches.as_ptr();
            converted.brstack_nr = branches.len() as u64;
        }
        if let Some(chain) = sample.chain {
            self.chain.clear();
            // A marker comes before each group of frames of the kernel or of user space.
            let in_kernel = |frame: &Address| is_kernel_address(frame.value);
            for frames in chain.chunk_by(|a, b| in_kernel(a) == in_kernel(b)) {
                self.chain.push(if in_kernel(&frames[0]) {
                    callchain_context::KERNEL
                } else {
                    callchain_context::USER
                });
                self.chain.extend(frames.iter().map(|frame| frame.value));
            }
            converted.raw_callchain = self.chain.as_ptr();
            converted.raw_callchain_nr = self.chain.len() as u64;
        }
    }

    /// Adds the fields that only the hardware's and the kernel's samples have.
    fn add_extras(&self, converted: &mut abi::Sample, sample: &Sample) {
        let Some(extras) = sample.extras else { return };
        converted.ins_lat = extras.instruction_latency;
        converted.p_stage_cyc = extras.retire_latency;
        converted.weight = extras.weight;
        converted.transaction = extras.transaction;
        converted.data_src = extras.data_source;
        converted.phys_addr = extras.physical_address;
        converted.data_page_size = extras.data_page_size;
        converted.code_page_size = extras.code_page_size;
        converted.cgroup = extras.cgroup;
        if let Some(data) = self.decoding.recording().perf_data()
            && let Some(index) = extras.record
        {
            let sample_id = data.origin(data.records()[index]);
            converted.id = sample_id.id.unwrap_or(u64::MAX);
            converted.stream_id = sample_id.stream_id.unwrap_or(u64::MAX);
            converted.misc = extras.misc;
            converted.cpumode = (extras.misc & misc::CPUMODE_MASK) as u8;
            converted.raw_size = extras.raw.len() as u32;
            converted.raw_data = if extras.raw.is_empty() {
                ptr::null()
            } else {
                extras.raw.as_ptr()
            };
        }
    }
}
