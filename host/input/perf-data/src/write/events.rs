//! The events of a new recording, and the `sample_id` that they give to sideband records.

use rustc_hash::FxHashSet;

use super::encoder::Encoder;
use crate::format::attr::flag_widths;
use crate::sample_type::*;
use crate::{Attr, ByteOrder, SampleId, attr_flag};

/// The first id to try for an event that has none.
const FIRST_NEW_ID: u64 = 1_000_000_000;

/// `PERF_ATTR_SIZE_VER5`, of the first perf that reads hardware trace.
const LINUX_4_1_ATTR_SIZE: usize = 112;

/// Makes events fit to share a file. `input` holds the events of the original recording.
///
/// perf must be able to tell the events' records apart, so each gets an id. It also wants all
/// events to agree on `read_format` and `sample_id_all`.
pub fn make_compatible(attrs: &mut [Attr], input: &[Attr]) {
    let taken_ids: FxHashSet<u64> = attrs
        .iter()
        .flat_map(|attr| attr.ids.iter().copied())
        .collect();
    let mut free_ids = (FIRST_NEW_ID..).filter(|id| !taken_ids.contains(id));
    // An event that samples counter values cannot change their format, so the others follow it.
    let reads_counters = attrs.iter().find(|attr| attr.samples(READ));
    let read_format = reads_counters
        .or(attrs.first())
        .map_or(0, |attr| attr.read_format);
    let has_sample_ids = input
        .first()
        .is_some_and(|attr| attr.has_flag(attr_flag::SAMPLE_ID_ALL));
    let has_several_events = attrs.len() > 1;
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
        if has_sample_ids {
            attr.flags |= attr_flag::SAMPLE_ID_ALL;
        } else {
            attr.flags &= !attr_flag::SAMPLE_ID_ALL;
        }
        if has_several_events {
            attr.sample_type |= IDENTIFIER;
        }
    }
}

/// Returns the smallest size of `perf_event_attr` that holds all of `attrs`. perf refuses a file
/// whose structure is larger than its own.
pub fn attr_size(attrs: &[Attr]) -> usize {
    let needed = |attr: &Attr| {
        let bytes = attr.to_bytes();
        let last_used = bytes.iter().rposition(|&byte| byte != 0).unwrap_or(0);
        // Each version since Linux 4.1 has added one word.
        (last_used + 1).next_multiple_of(size_of::<u64>())
    };
    attrs
        .iter()
        .map(needed)
        .fold(LINUX_4_1_ATTR_SIZE, usize::max)
}

impl Attr {
    /// Returns the fields as a little-endian `perf_event_attr` of the newest size that we know.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut out = Vec::with_capacity(Self::KNOWN_SIZE);
        Encoder::new(&mut out, ByteOrder::Little).attr(self, Self::KNOWN_SIZE);
        out
    }
}

impl Encoder<'_> {
    /// Appends the first `size` bytes of a `perf_event_attr`.
    pub fn attr(&mut self, attr: &Attr, size: usize) -> &mut Self {
        let end = self.out.len() + size;
        self.u32(attr.kind)
            .u32(size as u32)
            .u64(attr.config)
            .u64(attr.sample_period)
            .u64(attr.sample_type)
            .u64(attr.read_format)
            .bit_fields(attr.flags, flag_widths())
            .u32(attr.wakeup_events)
            .u32(attr.bp_type)
            .u64(attr.config1)
            .u64(attr.config2)
            .u64(attr.branch_sample_type)
            .u64(attr.sample_regs_user)
            .u32(attr.sample_stack_user)
            .i32(attr.clockid)
            .u64(attr.sample_regs_intr)
            .u32(attr.aux_watermark)
            .u16(attr.sample_max_stack)
            .u16(attr.reserved_2)
            .u32(attr.aux_sample_size)
            .u32(attr.aux_action)
            .u64(attr.sig_data)
            .u64(attr.config3);
        self.out.truncate(end);
        self
    }

    /// Appends the `sample_id` that ends a sideband record of the event `attr`. `id` replaces the
    /// id in `fields`.
    pub fn sample_id(&mut self, attr: &Attr, fields: &SampleId, id: u64) {
        if !attr.has_flag(attr_flag::SAMPLE_ID_ALL) {
            return;
        }
        if attr.samples(TID) {
            self.i32(fields.pid.unwrap_or(-1));
            self.i32(fields.tid.unwrap_or(-1));
        }
        self.u64_if(attr.samples(TIME), fields.time.unwrap_or(0));
        self.u64_if(attr.samples(ID), id);
        self.u64_if(attr.samples(STREAM_ID), fields.stream_id.unwrap_or(id));
        if attr.samples(CPU) {
            self.cpu(fields.cpu);
        }
        self.u64_if(attr.samples(IDENTIFIER), id);
    }
}
