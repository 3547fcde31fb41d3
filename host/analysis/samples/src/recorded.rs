//! Samples that were not made from the flow: the kernel's, which are records, and the hardware's,
//! which are in the trace.

use crate::details::pairs;
use crate::sample::{Address, Branch, Extras, Registers, Sample};
use ptframe_engine::{Decoding, Event, ThreadContext};
use ptframe_perf_data::{
    BranchFlags, CpuMode, PerfData, Record, attr_flag, branch_sample_type, callchain_context, kind,
};
use ptframe_sdk::sample_key;
use ptframe_session::{Placement, SpaceId};
use rustc_hash::FxHashMap;

/// The keys of a SAMPLE event from `sample_key::REGISTER` up to this one stand for registers.
const END_OF_REGISTER_KEYS: u64 = 128;

/// Visits each selected sample among the records once, without decoding any trace.
pub fn recorded_samples(decoding: &Decoding, mut visit: impl FnMut(&Sample)) {
    let Some(data) = decoding.recording().perf_data() else {
        return;
    };
    for (index, &record) in data.records().iter().enumerate() {
        if record.kind == kind::SAMPLE
            && let Ok(Record::Sample(recorded)) = data.parse(record)
            && let Some((thread, parts)) =
                OwnedParts::of_selected_record(decoding, index, &recorded)
        {
            let time = recorded.origin.time.unwrap_or(0);
            let sample = parts.lend_to(Sample::new(recorded.origin.attr, &thread, time));
            let ip = sample.ip;
            if decoding
                .selection()
                .has_address(decoding.session(), ip.space, ip.value)
            {
                visit(&Sample {
                    period: recorded.period,
                    ..sample
                });
            }
        }
    }
}

/// Owns the parts of a sample that [`Sample`] only borrows.
#[derive(Default)]
pub(crate) struct OwnedParts<'a> {
    pub ip: Option<Address>,
    pub addr: Option<Address>,
    pub chain: Option<Vec<Address>>,
    pub branches: Option<Vec<Branch>>,
    pub extras: Extras<'a>,
}

impl<'a> OwnedParts<'a> {
    /// Completes `sample` with these parts.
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
        let in_its_space = |value: u64| Address {
            value,
            space: placement.space_of(value),
        };
        let registers = |registers: ptframe_perf_data::Registers| {
            (registers.abi != 0).then(|| Registers {
                abi: registers.abi,
                values: registers.iter().collect(),
            })
        };
        let branch = |entry: ptframe_perf_data::BranchEntry| Branch {
            from: in_its_space(entry.from),
            to: in_its_space(entry.to),
            flags: entry.flags,
        };
        let mut parts = OwnedParts {
            ip: sample.ip.map(|value| Address {
                value,
                space: placement.space_in(mode),
            }),
            addr: sample.addr.map(in_its_space),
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
                interrupt_registers: sample.intr_regs.and_then(registers),
                user_registers: sample.user_regs.and_then(registers),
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
            chain.push(newest.to);
            chain.extend(calls.iter().map(|call| call.from));
            self.chain = Some(chain);
        }
    }

    /// Reads a SAMPLE event. Also returns the sample's own time, in ticks, if it has one.
    pub fn of_event(event: &Event) -> (Option<u64>, Self) {
        let mut time = None;
        let mut parts = OwnedParts::default();
        let mut registers = Registers::default();
        let mut branches = Vec::new();
        let mut from = Address::NONE;
        let mut to = Address::NONE;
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
                sample_key::REGISTER..END_OF_REGISTER_KEYS => registers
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

/// The last value of each counter that samples read. The key is its id and, if each thread has its
/// own counter, the thread.
#[derive(Default)]
pub(crate) struct CounterValues(FxHashMap<(u64, Option<i32>), u64>);

impl CounterValues {
    /// The events and periods that a record stands for: one for each counter that it read and that
    /// has moved.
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
        let thread = if is_inherited { origin.tid } else { None };
        let mut periods = Vec::new();
        for reading in &read.values {
            let Some(id) = reading.id else { continue };
            let Some(event) = data.attr_index(id) else {
                continue;
            };
            let before = self.0.insert((id, thread), reading.value).unwrap_or(0);
            let period = reading.value.wrapping_sub(before);
            if period != 0 {
                periods.push((event, period));
            }
        }
        periods
    }
}

/// Resolves a recorded call chain, whose markers say which side the addresses after them are on.
fn chain_of(words: impl Iterator<Item = u64>, placement: &Placement) -> Vec<Address> {
    let mut space = placement.low;
    let mut chain = Vec::new();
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
