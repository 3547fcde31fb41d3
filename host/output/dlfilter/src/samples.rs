//! Puts samples in the form that a filter reads.

use crate::abi::{self, EventAttr};
use crate::locations::is_kernel_address;
use ptframe_engine::Decoding;
use ptframe_perf_data::{Attr, callchain_context, misc, sample_type};
use ptframe_samples::{EventList, SYNTHETIC_TYPE, Sample};
use ptframe_sdk::branch;
use std::ptr;

pub struct Event {
    pub attr: EventAttr,
    /// With a zero at the end.
    name: Vec<u8>,
    id: u64,
    /// `addr` is an address in the program, which has a symbol.
    pub names_addr: bool,
    is_synthetic: bool,
}

impl Event {
    fn new(attr: &Attr) -> Event {
        Event {
            attr: attr.into(),
            name: [attr.name.as_bytes(), &[0]].concat(),
            id: attr.ids.first().copied().unwrap_or(0),
            names_addr: attr.samples(sample_type::ADDR) && attr.names_addr(),
            is_synthetic: attr.kind == SYNTHETIC_TYPE,
        }
    }
}

/// Owns what the latest sample points to.
pub struct Samples<'a> {
    decoding: &'a Decoding<'a>,
    pub events: Vec<Event>,
    raw: Vec<u8>,
    branches: Vec<[u64; 3]>,
    chain: Vec<u64>,
}

impl<'a> Samples<'a> {
    pub fn new(decoding: &'a Decoding<'a>, events: &EventList) -> Self {
        let (raw, branches, chain) = Default::default();
        Samples {
            decoding,
            events: events.attrs.iter().map(Event::new).collect(),
            raw,
            branches,
            chain,
        }
    }

    #[inline]
    pub fn convert(&mut self, sample: &Sample) -> abi::Sample {
        let (event, actor) = (&self.events[sample.event], sample.thread);
        let mode = sample.cpu_mode(self.decoding.session());
        let mut converted = abi::Sample {
            size: size_of::<abi::Sample>() as u32,
            ip: sample.ip.value,
            pid: actor.pid,
            tid: actor.tid,
            time: sample.time,
            addr: sample.addr.value,
            id: event.id,
            stream_id: event.id,
            period: sample.period,
            insn_cnt: sample.ipc.map_or(0, |ipc| ipc.instructions),
            cyc_cnt: sample.ipc.map_or(0, |ipc| ipc.cycles),
            cpu: actor.cpu,
            flags: sample.flags & branch::PERF_BITS,
            cpumode: mode as u8,
            addr_correlates_sym: event.names_addr.into(),
            event: event.name.as_ptr().cast(),
            machine_pid: actor.guest.map_or(0, |guest| guest.0),
            vcpu: actor.guest.map_or(0, |guest| guest.1 as i32),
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

    fn add_lists(&mut self, converted: &mut abi::Sample, sample: &Sample) {
        if let Some(details) = sample
            .details
            .filter(|_| self.events[sample.event].is_synthetic)
        {
            // Four bytes come first, so that the words after the flags are aligned, as they are in a recording.
            self.raw = [&[0; 4][..], &details.to_raw()].concat();
            (converted.raw_data, converted.raw_size) =
                (self.raw[4..].as_ptr(), self.raw[4..].len() as u32);
        }
        if let Some(branches) = sample.branches {
            self.branches.clear();
            self.branches.extend(
                branches
                    .iter()
                    .map(|branch| [branch.from.value, branch.to.value, branch.flags.0]),
            );
            (converted.brstack, converted.brstack_nr) =
                (self.branches.as_ptr(), branches.len() as u64);
        }
        if let Some(chain) = sample.chain {
            self.chain.clear();
            for frames in
                chain.chunk_by(|a, b| is_kernel_address(a.value) == is_kernel_address(b.value))
            {
                let in_kernel = is_kernel_address(frames[0].value);
                self.chain.push(if in_kernel {
                    callchain_context::KERNEL
                } else {
                    callchain_context::USER
                });
                self.chain.extend(frames.iter().map(|frame| frame.value));
            }
            (converted.raw_callchain, converted.raw_callchain_nr) =
                (self.chain.as_ptr(), self.chain.len() as u64);
        }
    }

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
        if let Some((data, index)) = self.decoding.recording().perf_data().zip(extras.record) {
            let origin = data.origin(data.records()[index]);
            (converted.id, converted.stream_id) = (
                origin.id.unwrap_or(u64::MAX),
                origin.stream_id.unwrap_or(u64::MAX),
            );
            (converted.misc, converted.cpumode) =
                (extras.misc, (extras.misc & misc::CPUMODE_MASK) as u8);
            converted.raw_size = extras.raw.len() as u32;
            converted.raw_data = if extras.raw.is_empty() {
                ptr::null()
            } else {
                extras.raw.as_ptr()
            };
        }
    }
}
