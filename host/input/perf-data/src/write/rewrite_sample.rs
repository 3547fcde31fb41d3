//! Writes a recorded sample again. It loses its trace, and may gain a call chain or a branch stack.
//! All other fields are copied byte for byte.

use super::sample_builder::SampleBuilder;
use crate::format::attr::{Attr, branch_sample_type, read_format, sample_type};
use crate::format::branch::BranchEntry;
use crate::format::cursor::ByteOrder;
use crate::format::sample::Sample;

const WORD_BYTES: usize = 8;
const RAW_SIZE_BYTES: usize = 4;

/// The fields at the start of a sample, each of which is one word.
const FIXED_FIELDS: u64 = sample_type::IDENTIFIER
    | sample_type::IP
    | sample_type::TID
    | sample_type::TIME
    | sample_type::ADDR
    | sample_type::ID
    | sample_type::STREAM_ID
    | sample_type::CPU
    | sample_type::PERIOD;

/// The four flags of one bit with which a branch's flags start. A trace gives no others.
const ONE_BIT_BRANCH_FLAGS: u64 = 0xf;

/// A sample as the input has it.
pub struct RecordedSample<'a> {
    /// Its event in the input.
    pub attr: &'a Attr,
    /// Its fields.
    pub parsed: Sample<'a>,
    /// Its bytes after the record's header.
    pub body: &'a [u8],
}

impl RecordedSample<'_> {
    /// Builds the sample's record for the event `attr`. It gets `chain` and `branches` if `attr`
    /// has those fields and its own event does not. Returns `None` if the sample is shorter than
    /// its fields.
    pub fn rewrite(
        &self,
        out: &mut SampleBuilder,
        attr: &Attr,
        chain: &[u64],
        branches: &[BranchEntry],
    ) -> Option<()> {
        let old = self.attr;
        let order = out.byte_order();
        let is_added = |field: u64| attr.samples(field) && !old.samples(field);
        let mut rest = self.body_without_trace()?;
        out.start(self.parsed.misc);
        if is_added(sample_type::IDENTIFIER) {
            out.u64(self.parsed.origin.id.unwrap_or(attr.ids[0]));
        }
        let fixed_words = (old.sample_type & FIXED_FIELDS).count_ones() as usize;
        out.bytes(rest.split_off(..WORD_BYTES * fixed_words)?);
        if old.samples(sample_type::READ) {
            let size = counters_size(old, order, rest)?;
            out.bytes(rest.split_off(..size)?);
        }
        if let Some(recorded) = self.parsed.callchain {
            out.bytes(rest.split_off(..WORD_BYTES * (1 + recorded.len()))?);
        } else if is_added(sample_type::CALLCHAIN) {
            out.u64(chain.len() as u64);
            for &word in chain {
                out.u64(word);
            }
        }
        if old.samples(sample_type::RAW) {
            let size = order.u32(*rest.first_chunk()?);
            out.bytes(rest.split_off(..RAW_SIZE_BYTES + size as usize)?);
        }
        if is_added(sample_type::BRANCH_STACK) {
            add_branch_stack(out, attr, branches);
        }
        out.bytes(rest);
        Some(())
    }

    /// Cuts off the trace and its size, which are the last field.
    fn body_without_trace(&self) -> Option<&[u8]> {
        if !self.attr.samples(sample_type::AUX) {
            return Some(self.body);
        }
        let field_size = WORD_BYTES + self.parsed.aux.map_or(0, <[u8]>::len);
        let end = self.body.len().checked_sub(field_size)?;
        Some(&self.body[..end])
    }
}

fn add_branch_stack(out: &mut SampleBuilder, attr: &Attr, branches: &[BranchEntry]) {
    out.u64(branches.len() as u64);
    if attr.branch_sample_type & branch_sample_type::HW_INDEX != 0 {
        // The index is unknown.
        out.u64(u64::MAX);
    }
    for branch in branches {
        out.u64(branch.from);
        out.u64(branch.to);
        if out.byte_order() == ByteOrder::Big {
            // A big-endian compiler allots bit fields from the top.
            out.u64((branch.flags.0 & ONE_BIT_BRANCH_FLAGS).reverse_bits());
        } else {
            out.u64(branch.flags.0);
        }
    }
}

/// Returns the size of the field `READ`, with which `field` starts.
fn counters_size(attr: &Attr, order: ByteOrder, field: &[u8]) -> Option<usize> {
    let words = |bits: u64| (attr.read_format & bits).count_ones() as usize;
    let mut shared_words = words(read_format::TOTAL_TIME_ENABLED | read_format::TOTAL_TIME_RUNNING);
    let mut counters = 1;
    if attr.read_format & read_format::GROUP != 0 {
        counters = order.u64(*field.first_chunk()?) as usize;
        shared_words += 1;
    }
    let counter_words = 1 + words(read_format::ID | read_format::LOST);
    let counter_bytes = counters.checked_mul(WORD_BYTES * counter_words)?;
    counter_bytes.checked_add(WORD_BYTES * shared_words)
}
