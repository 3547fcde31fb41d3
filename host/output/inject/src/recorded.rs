//! Changes a recorded sample: its trace goes, and a call chain or last branches may come. All else stays as it was.

use ptframe_perf_data::sample_type::*;
use ptframe_perf_data::{
    Attr, BranchEntry, ByteOrder, Sample, SampleBuilder, branch_sample_type, read_format,
};

/// The sample as the input has it.
pub(crate) struct Original<'a> {
    pub attr: &'a Attr,
    pub parsed: Sample<'a>,
    /// After the record's header.
    pub body: &'a [u8],
}

/// Builds the record for the event `attr`. `None` if the sample is shorter than its fields.
pub(crate) fn rebuild(
    out: &mut SampleBuilder,
    original: &Original,
    attr: &Attr,
    chain: &[u64],
    branches: &[BranchEntry],
) -> Option<()> {
    let (old, order, mut rest) = (original.attr, out.byte_order(), original.body);
    let is_added = |field: u64| attr.samples(field) && !old.samples(field);
    if old.samples(AUX) {
        // The trace is the last field, after its size.
        rest = rest.get(
            ..rest
                .len()
                .checked_sub(8 + original.parsed.aux.map_or(0, <[u8]>::len))?,
        )?;
    }
    out.start(original.parsed.misc);
    if is_added(IDENTIFIER) {
        out.u64(original.parsed.origin.id.unwrap_or(attr.ids[0]));
    }
    let words = (old.sample_type
        & (IDENTIFIER | IP | TID | TIME | ADDR | ID | STREAM_ID | CPU | PERIOD))
        .count_ones();
    out.bytes(rest.split_off(..8 * words as usize)?);
    if old.samples(READ) {
        out.bytes(rest.split_off(..counters_size(old, order, rest)?)?);
    }
    if let Some(recorded) = original.parsed.callchain {
        out.bytes(rest.split_off(..8 + 8 * recorded.len())?);
    } else if is_added(CALLCHAIN) {
        out.u64(chain.len() as u64);
        chain.iter().for_each(|word| out.u64(*word));
    }
    if old.samples(RAW) {
        let size = order.u32(*rest.first_chunk()?);
        out.bytes(rest.split_off(..4 + size as usize)?);
    }
    if is_added(BRANCH_STACK) {
        out.u64(branches.len() as u64);
        if attr.branch_sample_type & branch_sample_type::HW_INDEX != 0 {
            out.u64(u64::MAX);
        }
        for branch in branches {
            // A trace gives only the flags of one bit, which a big-endian compiler allots from the top.
            let flags = if order == ByteOrder::Big {
                (branch.flags.0 & 0xf).reverse_bits()
            } else {
                branch.flags.0
            };
            [branch.from, branch.to, flags]
                .iter()
                .for_each(|word| out.u64(*word));
        }
    }
    out.bytes(rest);
    Some(())
}

fn counters_size(attr: &Attr, order: ByteOrder, field: &[u8]) -> Option<usize> {
    let words = |bits: u64| (attr.read_format & bits).count_ones() as usize;
    let times = words(read_format::TOTAL_TIME_ENABLED | read_format::TOTAL_TIME_RUNNING);
    let is_group = words(read_format::GROUP);
    let counters = if is_group == 1 {
        order.u64(*field.first_chunk()?) as usize
    } else {
        1
    };
    counters
        .checked_mul(8 + 8 * words(read_format::ID | read_format::LOST))?
        .checked_add(8 * (is_group + times))
}
