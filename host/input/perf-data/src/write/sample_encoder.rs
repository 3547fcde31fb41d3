//! Encodes new samples.

use std::io;

use super::encoder::Encoder;
use crate::format::branch::FLAG_WIDTHS;
use crate::sample_type::*;
use crate::{Attr, BranchEntry, ByteOrder, CpuMode, branch_sample_type, kind};

/// A sample to write. Its event's `sample_type` picks the fields that are written.
#[derive(Clone, Copy, Debug, Default)]
pub struct NewSample<'a> {
    /// The privilege level.
    pub cpumode: CpuMode,
    /// The address of the instruction.
    pub ip: u64,
    /// The process.
    pub pid: i32,
    /// The thread.
    pub tid: i32,
    /// The time in nanoseconds, on the recording's clock.
    pub time: u64,
    /// The address of the data, or a branch's target.
    pub addr: u64,
    /// The number of the CPU, if it is known.
    pub cpu: Option<u32>,
    /// The number of events that the sample stands for.
    pub period: u64,
    /// The call chain, with the leaf first and the markers of [`crate::callchain_context`].
    pub callchain: &'a [u64],
    /// Data whose layout depends on the event.
    pub raw: &'a [u8],
    /// The last branches, with the newest first.
    pub branch_stack: &'a [BranchEntry],
    /// The cost, such as a latency.
    pub weight: u64,
    /// Where the data came from.
    pub data_source: u64,
    /// The physical address of the data.
    pub physical_address: u64,
}

/// An encoder that turns the samples of one event into records.
///
/// It is separate from the [`crate::Writer`] so that the threads that make samples can have it.
#[derive(Clone, Debug)]
pub struct SampleEncoder {
    attr: Attr,
    order: ByteOrder,
}

impl SampleEncoder {
    /// Makes the encoder for an event, which must have an id.
    pub(super) fn new(attr: Attr, order: ByteOrder) -> Self {
        Self { attr, order }
    }

    /// Appends a record, for [`crate::Writer::write_encoded`].
    ///
    /// It fails if the record would exceed 65535 bytes, or if the event samples counter values.
    pub fn encode(&self, out: &mut Vec<u8>, sample: &NewSample<'_>) -> io::Result<()> {
        if self.attr.samples(READ) {
            let message = "a synthesized sample has no counter values";
            return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
        }
        let misc = sample.cpumode as u16;
        Encoder::new(out, self.order).record(kind::SAMPLE, misc, |body| self.fields(body, sample))
    }

    #[inline]
    fn fields(&self, body: &mut Encoder<'_>, sample: &NewSample<'_>) {
        let attr = &self.attr;
        let id = attr.ids[0];
        body.u64_if(attr.samples(IDENTIFIER), id);
        body.u64_if(attr.samples(IP), sample.ip);
        if attr.samples(TID) {
            body.i32(sample.pid).i32(sample.tid);
        }
        body.u64_if(attr.samples(TIME), sample.time);
        body.u64_if(attr.samples(ADDR), sample.addr);
        body.u64_if(attr.samples(ID), id);
        body.u64_if(attr.samples(STREAM_ID), id);
        if attr.samples(CPU) {
            body.cpu(sample.cpu);
        }
        body.u64_if(attr.samples(PERIOD), sample.period);
        if attr.samples(CALLCHAIN) {
            body.u64(sample.callchain.len() as u64);
            body.words(sample.callchain);
        }
        if attr.samples(RAW) {
            // The data and its 4-byte size together fill whole words.
            let size = (sample.raw.len() + 4).next_multiple_of(8) - 4;
            body.u32(size as u32).padded(sample.raw, size);
        }
        if attr.samples(BRANCH_STACK) {
            self.branch_stack(body, sample.branch_stack);
        }
        // A field that a new sample leaves empty takes one word.
        let empty_words = |fields: u64| (attr.sample_type & fields).count_ones() as usize;
        body.zero_words(empty_words(REGS_USER | STACK_USER));
        body.u64_if(attr.samples(WEIGHT | WEIGHT_STRUCT), sample.weight);
        body.u64_if(attr.samples(DATA_SRC), sample.data_source);
        body.zero_words(empty_words(TRANSACTION | REGS_INTR));
        body.u64_if(attr.samples(PHYS_ADDR), sample.physical_address);
        body.zero_words(empty_words(CGROUP | DATA_PAGE_SIZE | CODE_PAGE_SIZE | AUX));
    }

    #[inline]
    fn branch_stack(&self, body: &mut Encoder<'_>, branches: &[BranchEntry]) {
        const NO_HW_INDEX: u64 = u64::MAX;
        let has = |option| self.attr.branch_sample_type & option != 0;
        body.u64(branches.len() as u64);
        body.u64_if(has(branch_sample_type::HW_INDEX), NO_HW_INDEX);
        for branch in branches {
            body.u64(branch.from).u64(branch.to);
            body.bit_fields(branch.flags.0, FLAG_WIDTHS.into_iter());
        }
        if has(branch_sample_type::COUNTERS) {
            body.zero_words(branches.len());
        }
    }
}
