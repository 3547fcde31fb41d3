//! The compiled BPF programs that perf keeps in a recording's BPF_PROG_INFO section.

use ptframe_perf_data::{ByteOrder, PerfData, feature};
use rustc_hash::FxHashMap;

/// The address and the code of each function, by the id of the program.
pub(super) type Programs<'a> = FxHashMap<u32, Vec<(u64, &'a [u8])>>;

/// Offsets in `struct bpf_prog_info`. perf has turned its pointers into offsets in the data that follows it.
const ID: usize = 4;
const JITED_PROG_INSNS: usize = 24;
const NR_JITED_KSYMS: usize = 104;
const JITED_KSYMS: usize = 112;
const JITED_FUNC_LENS: usize = 120;

/// The bits that say that the data holds the code, the functions' addresses and their lengths.
const NEEDED_ARRAYS: u64 = 1 | 1 << 3 | 1 << 4;

/// A program that cannot be read is left out, and is then reported as missing code.
pub(super) fn programs(data: &PerfData) -> Programs<'_> {
    let mut programs = Programs::default();
    let numbers = Numbers(data.byte_order());
    let mut rest = data
        .features()
        .raw
        .get(&feature::BPF_PROG_INFO)
        .and_then(|section| section.get(4..));
    while let Some((
        Entry {
            arrays,
            info,
            payload,
        },
        after,
    )) = rest.and_then(|entry| split_entry(numbers, entry))
    {
        if arrays & NEEDED_ARRAYS == NEEDED_ARRAYS {
            programs.extend(numbers.u32(info, ID).zip(functions(numbers, info, payload)));
        }
        rest = Some(after);
    }
    programs
}

struct Entry<'a> {
    /// Which arrays `payload` holds.
    arrays: u64,
    info: &'a [u8],
    payload: &'a [u8],
}

/// The first entry, and those after it.
fn split_entry(numbers: Numbers, entry: &[u8]) -> Option<(Entry<'_>, &[u8])> {
    let (info, rest) = entry
        .get(16..)?
        .split_at_checked(numbers.u32(entry, 0)? as usize)?;
    let (payload, rest) = rest.split_at_checked(numbers.u32(entry, 4)? as usize)?;
    Some((
        Entry {
            arrays: numbers.u64(entry, 8)?,
            info,
            payload,
        },
        rest,
    ))
}

fn functions<'a>(numbers: Numbers, info: &[u8], payload: &'a [u8]) -> Option<Vec<(u64, &'a [u8])>> {
    let array = |field| payload.get(usize::try_from(numbers.u64(info, field)?).ok()?..);
    let (mut code, addresses, lengths) = (
        array(JITED_PROG_INSNS)?,
        array(JITED_KSYMS)?,
        array(JITED_FUNC_LENS)?,
    );
    let mut functions = Vec::new();
    for index in 0..numbers.u32(info, NR_JITED_KSYMS)? as usize {
        let (function, rest) = code.split_at_checked(numbers.u32(lengths, index * 4)? as usize)?;
        functions.push((numbers.u64(addresses, index * 8)?, function));
        code = rest;
    }
    Some(functions)
}

#[derive(Clone, Copy)]
struct Numbers(ByteOrder);

impl Numbers {
    fn u32(self, bytes: &[u8], at: usize) -> Option<u32> {
        let bytes = *bytes.get(at..)?.first_chunk()?;
        Some(if self.0 == ByteOrder::Big {
            u32::from_be_bytes(bytes)
        } else {
            u32::from_le_bytes(bytes)
        })
    }

    fn u64(self, bytes: &[u8], at: usize) -> Option<u64> {
        let bytes = *bytes.get(at..)?.first_chunk()?;
        Some(if self.0 == ByteOrder::Big {
            u64::from_be_bytes(bytes)
        } else {
            u64::from_le_bytes(bytes)
        })
    }
}
