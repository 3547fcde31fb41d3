//! Samples that were not made from the flow: the kernel's in the records, and the hardware's in the trace.

use crate::details::pairs;
use crate::{Address, Branch, Extras, Registers, Sample};
use ptframe_engine::{Decoding, Event, ThreadContext};
use ptframe_perf_data::{
    BranchFlags, CpuMode, PerfData, Record, attr_flag, branch_sample_type, callchain_context, kind,
};
use ptframe_sdk::sample_key;
use ptframe_session::{Placement, SpaceId};
use rustc_hash::FxHashMap;

/// Visits each selected sample among the records once, without decoding any trace.
pub fn recorded_samples(decoding: &Decoding, mut visit: impl FnMut(&Sample)) {
    let Some(data) = decoding.recording().perf_data() else {
        return;
    };
    for (index, &record) in data.records().iter().enumerate() {
        if record.kind == kind::SAMPLE
            && let Ok(Record::Sample(recorded)) = data.parse(record)
            && let Some((thread, parts)) = Parts::of_selected_record(decoding, index, &recorded)
        {
            let time = recorded.origin.time.unwrap_or(0);
            let sample = parts.lend_to(Sample::new(recorded.origin.attr, &thread, time));
            if decoding.selection().has_address(
                decoding.session(),
                sample.ip.space,
                sample.ip.value,
            ) {
                visit(&Sample {
                    period: recorded.period,
                    ..sample
                });
            }
        }
    }
}

/// The parts of a sample that [`Sample`] only borrows.
#[derive(Default)]
pub(crate) struct Parts<'a> {
    pub ip: Option<Address>,
    pub addr: Option<Address>,
    pub chain: Option<Vec<Address>>,
    pub branches: Option<Vec<Branch>>,
    pub extras: Extras<'a>,
}

impl<'a> Parts<'a> {
    pub fn lend_to<'s>(&'s self, sample: Sample<'s>) -> Sample<'s> {
        Sample {
            ip: self.ip.unwrap_or(sample.ip),
            addr: self.addr.unwrap_or(sample.addr),
            chain: self.chain.as_deref().or(sample.chain),
            branches: self.branches.as_deref().or(sample.branches),
            extras: Some(&self.extras),
            ..sample
        }
    }

    /// Places the sample that is the record at `index`, if its thread and its time are selected.
    pub fn of_selected_record(
        decoding: &Decoding,
        index: usize,
        sample: &ptframe_perf_data::Sample<'a>,
    ) -> Option<(ThreadContext, Self)> {
        let recording = decoding.recording();
        let origin = &sample.origin;
        let placement = recording.session.place_recorded(index, sample);
        let thread = ThreadContext::of_record(origin, placement.thread.comm.clone());
        let selection = decoding.selection();
        if !selection.has_thread(&thread) || !selection.has_time(origin.time.unwrap_or(0)) {
            return None;
        }
        let mode = CpuMode::from_misc(sample.misc);
        let anywhere = |value: u64| Address {
            value,
            space: placement.space_of(value),
        };
        let registers = |registers: ptframe_perf_data::Registers| Registers {
            abi: registers.abi,
            values: registers.iter().collect(),
        };
        let branch = |entry: ptframe_perf_data::BranchEntry| Branch {
            from: anywhere(entry.from),
            to: anywhere(entry.to),
            flags: entry.flags,
        };
        let mut parts = Parts {
            ip: sample.ip.map(|value| Address {
                value,
                space: placement.space_in(mode),
            }),
            addr: sample.addr.map(anywhere),
            chain: recording
                .perf_data()
                .and_then(|data| data.callchain(sample))
                .map(|words| chain_of(words, &placement)),
            branches: sample
                .branch_stack
                .map(|stack| stack.iter().map(branch).collect()),
            extras: Extras {
                record: Some(index),
                misc: sample.misc,
                raw: sample.raw.unwrap_or_default(),
                weight: sample.weight.unwrap_or(0),
                instruction_latency: sample.weight2.unwrap_or(0),
                retire_latency: sample.weight3.unwrap_or(0),
                data_source: sample.data_src.unwrap_or(Extras::NO_DATA_SOURCE),
                transaction: sample.transaction.unwrap_or(0),
                physical_address: sample.phys_addr.unwrap_or(0),
                data_page_size: sample.data_page_size.unwrap_or(0),
                code_page_size: sample.code_page_size.unwrap_or(0),
                cgroup: sample.cgroup.unwrap_or(0),
                interrupt_registers: sample
                    .intr_regs
                    .filter(|found| found.abi != 0)
                    .map(registers),
                user_registers: sample
                    .user_regs
                    .filter(|found| found.abi != 0)
                    .map(registers),
            },
        };
        let attr = recording
            .perf_data()
            .and_then(|data| data.attrs().get(origin.attr));
        if attr.is_some_and(|attr| attr.branch_sample_type & branch_sample_type::CALL_STACK != 0) {
            parts.use_branches_as_chain(sample, &placement);
        }
        Some((thread, parts))
    }

    /// In its call stack mode, LBR holds the open calls of user space.
    fn use_branches_as_chain(&mut self, sample: &ptframe_perf_data::Sample, placement: &Placement) {
        let (Some(words), Some(calls @ [newest, ..])) =
            (sample.callchain, self.branches.as_deref())
        else {
            return;
        };
        if let Some(user) = words
            .iter()
            .position(|word| word == callchain_context::USER)
        {
            let mut chain = chain_of(words.iter().take(user), placement);
            chain.extend(
                [newest.to]
                    .into_iter()
                    .chain(calls.iter().map(|call| call.from)),
            );
            self.chain = Some(chain);
        }
    }

    /// Reads a SAMPLE event. Also returns the sample's own time, in ticks, if it has one.
    pub fn of_event(event: &Event) -> (Option<u64>, Self) {
        let (mut time, mut parts) = (None, Parts::default());
        let (mut registers, mut branches) = (Registers::default(), Vec::new());
        let (mut from, mut to) = (Address::NONE, Address::NONE);
        for (key, value) in pairs(&event.data) {
            let address = Address::new(value, event.space);
            match key {
                sample_key::TIME => time = Some(value),
                sample_key::DATA_ADDRESS => parts.addr = Some(address),
                sample_key::WEIGHT => parts.extras.weight = value,
                sample_key::INSTRUCTION_LATENCY => parts.extras.instruction_latency = value as u16,
                sample_key::DATA_SOURCE => parts.extras.data_source = value,
                sample_key::TRANSACTION => parts.extras.transaction = value,
                sample_key::REGISTER_ABI => registers.abi = value,
                sample_key::BRANCH_SOURCE => from = address,
                sample_key::BRANCH_TARGET => to = address,
                sample_key::BRANCH_FLAGS => branches.push(Branch {
                    from,
                    to,
                    flags: BranchFlags(value),
                }),
                sample_key::REGISTER..128 => registers
                    .values
                    .push(((key - sample_key::REGISTER) as u32, value)),
                _ => {}
            }
        }
        parts.extras.interrupt_registers = (!registers.values.is_empty()).then_some(registers);
        parts.branches = (!branches.is_empty()).then_some(branches);
        (time, parts)
    }
}

/// The last value of each counter that samples read, by its id and, if each thread has its own, the thread.
#[derive(Default)]
pub(crate) struct Readings(FxHashMap<(u64, Option<i32>), u64>);

impl Readings {
    /// The events and periods that a record stands for: one for each counter that it read and that has moved.
    pub fn periods(
        &mut self,
        data: &PerfData,
        sample: &ptframe_perf_data::Sample,
    ) -> Vec<(usize, u64)> {
        let origin = &sample.origin;
        let Some(read) = sample
            .read
            .as_ref()
            .filter(|read| read.values.iter().all(|value| value.id.is_some()))
        else {
            return vec![(origin.attr, sample.period)];
        };
        let is_inherited = data
            .attrs()
            .get(origin.attr)
            .is_some_and(|attr| attr.has_flag(attr_flag::INHERIT));
        let periods = read.values.iter().filter_map(|reading| {
            let event = data.attr_index(reading.id?)?;
            let before = self.0.insert(
                (reading.id?, origin.tid.filter(|_| is_inherited)),
                reading.value,
            );
            Some((event, reading.value.wrapping_sub(before.unwrap_or(0))))
        });
        periods.filter(|&(_, period)| period != 0).collect()
    }
}

/// Resolves a recorded call chain, whose markers say which side the addresses after them are on.
fn chain_of(words: impl Iterator<Item = u64>, placement: &Placement) -> Vec<Address> {
    let (mut space, mut chain) = (placement.low, Vec::new());
    for word in words {
        match word {
            callchain_context::KERNEL | callchain_context::GUEST_KERNEL => space = placement.high,
            callchain_context::USER | callchain_context::GUEST_USER => space = placement.low,
            callchain_context::MAX.. => space = SpaceId::EMPTY,
            value => chain.push(Address { value, space }),
        }
    }
    chain
}

impl Extras<'_> {
    /// perf's `data_src` for a sample that has none: every part says "not available".
    pub const NO_DATA_SOURCE: u64 = 0x1e_0508_0021;
}
