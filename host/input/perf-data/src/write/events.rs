//! The events of a new recording, and the layouts that they give to records.

use std::io;

use rustc_hash::FxHashSet;

use super::encoder::Encoder;
use crate::format::attr::flag_widths;
use crate::format::branch::FLAG_WIDTHS;
use crate::sample_type::*;
use crate::{Attr, BranchEntry, ByteOrder, CpuMode, SampleId, attr_flag, branch_sample_type, kind};

/// A sample to write. Its event's `sample_type` picks the fields that are written.
#[derive(Clone, Copy, Debug, Default)]
pub struct NewSample<'a> {
    pub cpumode: CpuMode,
    pub ip: u64,
    pub pid: i32,
    pub tid: i32,
    pub time: u64,
    pub addr: u64,
    pub cpu: Option<u32>,
    pub period: u64,
    /// The leaf first, with the markers of [`crate::callchain_context`].
    pub callchain: &'a [u64],
    pub raw: &'a [u8],
    /// The newest first.
    pub branch_stack: &'a [BranchEntry],
}

/// Turns samples of one event into records. It can be sent to the threads that make the samples.
#[derive(Clone, Debug)]
pub struct SampleEncoder {
    pub(super) attr: Attr,
    pub(super) order: ByteOrder,
}

impl SampleEncoder {
    /// Appends a record, for [`super::Writer::write_encoded`]. Fails if it would exceed 65535 bytes.
    pub fn encode(&self, out: &mut Vec<u8>, sample: &NewSample<'_>) -> io::Result<()> {
        let attr = &self.attr;
        if attr.samples(READ) {
            return Err(io::Error::new(
                io::ErrorKind::InvalidInput,
                "a synthesized sample has no counter values",
            ));
        }
        let id = attr.ids[0];
        Encoder {
            out,
            order: self.order,
        }
        .record(kind::SAMPLE, sample.cpumode as u16, |body| {
            body.u64_if(attr.samples(IDENTIFIER), id)
                .u64_if(attr.samples(IP), sample.ip);
            if attr.samples(TID) {
                body.i32(sample.pid).i32(sample.tid);
            }
            body.u64_if(attr.samples(TIME), sample.time)
                .u64_if(attr.samples(ADDR), sample.addr);
            body.u64_if(attr.samples(ID), id)
                .u64_if(attr.samples(STREAM_ID), id);
            if attr.samples(CPU) {
                body.u32(sample.cpu.unwrap_or(u32::MAX)).u32(0);
            }
            body.u64_if(attr.samples(PERIOD), sample.period);
            if attr.samples(CALLCHAIN) {
                body.u64(sample.callchain.len() as u64)
                    .words(sample.callchain);
            }
            if attr.samples(RAW) {
                // The data and its 4-byte size fill whole words.
                let size = (sample.raw.len() + 4).next_multiple_of(8) - 4;
                body.u32(size as u32).padded(sample.raw, size);
            }
            if attr.samples(BRANCH_STACK) {
                let has = |option| attr.branch_sample_type & option != 0;
                body.u64(sample.branch_stack.len() as u64)
                    .u64_if(has(branch_sample_type::HW_INDEX), u64::MAX);
                for branch in sample.branch_stack {
                    body.u64(branch.from)
                        .u64(branch.to)
                        .bit_fields(branch.flags.0, FLAG_WIDTHS.into_iter());
                }
                body.padded(
                    &[],
                    if has(branch_sample_type::COUNTERS) {
                        sample.branch_stack.len() * 8
                    } else {
                        0
                    },
                );
            }
            // Each later field is one word when it is empty.
            let later = [
                REGS_USER,
                STACK_USER,
                WEIGHT | WEIGHT_STRUCT,
                DATA_SRC,
                TRANSACTION,
                REGS_INTR,
                PHYS_ADDR,
                CGROUP,
                DATA_PAGE_SIZE,
                CODE_PAGE_SIZE,
                AUX,
            ];
            body.padded(
                &[],
                8 * later.iter().filter(|&&field| attr.samples(field)).count(),
            );
        })
    }
}

/// Makes events fit to share a file: perf must be able to tell their records apart, and wants some settings equal.
pub fn harmonize(attrs: &mut [Attr], input: &[Attr]) {
    let taken: FxHashSet<u64> = attrs
        .iter()
        .flat_map(|attr| attr.ids.iter().copied())
        .collect();
    let mut free_ids = (1_000_000_000..).filter(|id| !taken.contains(id));
    let reader = attrs
        .iter()
        .find(|attr| attr.samples(READ))
        .or(attrs.first());
    let read_format = reader.map_or(0, |attr| attr.read_format);
    let has_trailers = input
        .first()
        .map_or(0, |attr| attr.flags & attr_flag::SAMPLE_ID_ALL);
    let identifier = if attrs.len() > 1 { IDENTIFIER } else { 0 };
    for attr in attrs {
        if attr.ids.is_empty() {
            attr.ids.extend(free_ids.next());
        }
        if attr.name.is_empty() {
            attr.name = attr.derived_name();
        }
        if !attr.samples(READ) {
            attr.read_format = read_format;
        }
        attr.flags = attr.flags & !attr_flag::SAMPLE_ID_ALL | has_trailers;
        attr.sample_type |= identifier;
    }
}

impl Attr {
    /// The fields as a little-endian `perf_event_attr` of the newest size that we know.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut out = Vec::with_capacity(Self::KNOWN_SIZE);
        Encoder {
            out: &mut out,
            order: ByteOrder::Little,
        }
        .attr(self);
        out
    }
}

impl Encoder<'_> {
    /// Appends a `perf_event_attr` of the newest size that we know, which is also the longest that perf 6.12 reads.
    pub fn attr(&mut self, attr: &Attr) -> &mut Self {
        self.u32(attr.kind).u32(Attr::KNOWN_SIZE as u32);
        self.words(&[
            attr.config,
            attr.sample_period,
            attr.sample_type,
            attr.read_format,
        ]);
        self.bit_fields(attr.flags, flag_widths())
            .u32(attr.wakeup_events)
            .u32(attr.bp_type);
        self.words(&[
            attr.config1,
            attr.config2,
            attr.branch_sample_type,
            attr.sample_regs_user,
        ]);
        self.u32(attr.sample_stack_user)
            .i32(attr.clockid)
            .u64(attr.sample_regs_intr);
        self.u32(attr.aux_watermark)
            .u16(attr.sample_max_stack)
            .u16(attr.reserved_2);
        self.u32(attr.aux_sample_size)
            .u32(attr.aux_action)
            .u64(attr.sig_data)
            .u64(attr.config3)
    }

    /// Appends the `sample_id` that ends a record of this event.
    pub fn trailer(&mut self, attr: &Attr, origin: &SampleId, id: u64) {
        if !attr.has_flag(attr_flag::SAMPLE_ID_ALL) {
            return;
        }
        if attr.samples(TID) {
            self.i32(origin.pid.unwrap_or(-1))
                .i32(origin.tid.unwrap_or(-1));
        }
        self.u64_if(attr.samples(TIME), origin.time.unwrap_or(0))
            .u64_if(attr.samples(ID), id);
        self.u64_if(attr.samples(STREAM_ID), origin.stream_id.unwrap_or(id));
        if attr.samples(CPU) {
            self.u32(origin.cpu.unwrap_or(u32::MAX)).u32(0);
        }
        self.u64_if(attr.samples(IDENTIFIER), id);
    }
}
