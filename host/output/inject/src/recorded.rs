//! Changes a recorded sample: its trace goes, and a call chain or last branches may come. All else stays as it was.

use crate::bytes::{Builder, reorder};
use ptframe_perf_data::sample_type::*;
use ptframe_perf_data::{
    Attr, BranchEntry, ByteOrder, Sample, branch_sample_type, kind, read_format,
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
    out: &mut Builder,
    original: &Original,
    attr: &Attr,
    chain: &[u64],
    branches: &[BranchEntry],
) -> Option<()> {
    let (old, order, mut rest) = (original.attr, out.order, original.body);
    let is_added = |field: u64| attr.samples(field) && !old.samples(field);
    if old.samples(AUX) {
        // The trace is the last field, after its size.
        rest = rest.get(
            ..rest
                .len()
                .checked_sub(8 + original.parsed.aux.map_or(0, <[u8]>::len))?,
        )?;
    }
    out.start(kind::SAMPLE, original.parsed.misc);
    if is_added(IDENTIFIER) {
        out.number(
            original
                .parsed
                .origin
                .id
                .unwrap_or(attr.ids[0])
                .to_le_bytes(),
        );
    }
    let words = (old.sample_type
        & (IDENTIFIER | IP | TID | TIME | ADDR | ID | STREAM_ID | CPU | PERIOD))
        .count_ones();
    out.bytes.extend(rest.split_off(..8 * words as usize)?);
    if old.samples(READ) {
        out.bytes
            .extend(rest.split_off(..counters_size(old, order, rest)?)?);
    }
    if let Some(recorded) = original.parsed.callchain {
        out.bytes.extend(rest.split_off(..8 + 8 * recorded.len())?);
    } else if is_added(CALLCHAIN) {
        out.number((chain.len() as u64).to_le_bytes());
        chain.iter().for_each(|word| out.number(word.to_le_bytes()));
    }
    if old.samples(RAW) {
        let size = u32::from_le_bytes(reorder(order, *rest.first_chunk()?));
        out.bytes.extend(rest.split_off(..4 + size as usize)?);
    }
    if is_added(BRANCH_STACK) {
        out.number((branches.len() as u64).to_le_bytes());
        if attr.branch_sample_type & branch_sample_type::HW_INDEX != 0 {
            out.number(u64::MAX.to_le_bytes());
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
                .for_each(|word| out.number(word.to_le_bytes()));
        }
    }
    out.bytes.extend(rest);
    Some(())
}

fn counters_size(attr: &Attr, order: ByteOrder, field: &[u8]) -> Option<usize> {
    let words = |bits: u64| (attr.read_format & bits).count_ones() as usize;
    let times = words(read_format::TOTAL_TIME_ENABLED | read_format::TOTAL_TIME_RUNNING);
    let is_group = words(read_format::GROUP);
    let counters = if is_group == 1 {
        u64::from_le_bytes(reorder(order, *field.first_chunk()?)) as usize
    } else {
        1
    };
    counters
        .checked_mul(8 + 8 * words(read_format::ID | read_format::LOST))?
        .checked_add(8 * (is_group + times))
}
