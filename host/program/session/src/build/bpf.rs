//! The compiled BPF programs that perf keeps in a recording's BPF_PROG_INFO section.
//!
//! The section has a count, and then an entry for each program. An entry has a header, a
//! `struct bpf_prog_info`, and the arrays that the pointers in that struct led to. perf has turned
//! those pointers into offsets into the arrays.

use ptframe_perf_data::{PerfData, feature};
use rustc_hash::FxHashMap;

use super::numbers::Numbers;

/// The offsets of the fields of an entry's header.
mod header {
    pub const INFO_LEN: usize = 0;
    pub const DATA_LEN: usize = 4;
    pub const ARRAYS: usize = 8;
    pub const SIZE: usize = 16;
}

/// The offsets of the fields of `struct bpf_prog_info`.
mod info {
    pub const ID: usize = 4;
    pub const JITED_PROG_INSNS: usize = 24;
    pub const NR_JITED_KSYMS: usize = 104;
    pub const JITED_KSYMS: usize = 112;
    pub const JITED_FUNC_LENS: usize = 120;
}

const HAS_CODE: u64 = 1 << 0;
const HAS_FUNCTION_ADDRESSES: u64 = 1 << 3;
const HAS_FUNCTION_LENGTHS: u64 = 1 << 4;
const NEEDED_ARRAYS: u64 = HAS_CODE | HAS_FUNCTION_ADDRESSES | HAS_FUNCTION_LENGTHS;

/// The functions of each program, by the program's id.
pub(super) type BpfPrograms<'a> = FxHashMap<u32, Vec<BpfFunction<'a>>>;

/// The machine code of one function, and where the kernel put it.
pub(super) struct BpfFunction<'a> {
    pub address: u64,
    pub code: &'a [u8],
}

/// Reads the section. A program that cannot be read is left out, and is later reported as missing
/// code.
pub(super) fn programs(data: &PerfData) -> BpfPrograms<'_> {
    let mut programs = BpfPrograms::default();
    let Some(section) = data.features().raw.get(&feature::BPF_PROG_INFO) else {
        return programs;
    };
    let numbers = Numbers(data.byte_order());
    let mut rest = section.get(size_of::<u32>()..).unwrap_or_default();
    while let Some((entry, after)) = split_entry(numbers, rest) {
        if entry.present_arrays & NEEDED_ARRAYS == NEEDED_ARRAYS
            && let Some(id) = numbers.u32(entry.info, info::ID)
            && let Some(functions) = functions(numbers, &entry)
        {
            programs.insert(id, functions);
        }
        rest = after;
    }
    programs
}

struct Entry<'a> {
    /// A bit for each kind of array that `arrays` holds.
    present_arrays: u64,
    info: &'a [u8],
    arrays: &'a [u8],
}

/// The first entry, and the bytes after it.
fn split_entry(numbers: Numbers, bytes: &[u8]) -> Option<(Entry<'_>, &[u8])> {
    let info_length = numbers.u32(bytes, header::INFO_LEN)? as usize;
    let arrays_length = numbers.u32(bytes, header::DATA_LEN)? as usize;
    let present_arrays = numbers.u64(bytes, header::ARRAYS)?;
    let (info, rest) = bytes.get(header::SIZE..)?.split_at_checked(info_length)?;
    let (arrays, rest) = rest.split_at_checked(arrays_length)?;
    let entry = Entry {
        present_arrays,
        info,
        arrays,
    };
    Some((entry, rest))
}

fn functions<'a>(numbers: Numbers, entry: &Entry<'a>) -> Option<Vec<BpfFunction<'a>>> {
    let array_of = |field| {
        let offset = numbers.u64(entry.info, field)?;
        entry.arrays.get(usize::try_from(offset).ok()?..)
    };
    let mut remaining_code = array_of(info::JITED_PROG_INSNS)?;
    let addresses = array_of(info::JITED_KSYMS)?;
    let lengths = array_of(info::JITED_FUNC_LENS)?;
    let count = numbers.u32(entry.info, info::NR_JITED_KSYMS)?;
    let mut functions = Vec::new();
    for index in 0..count as usize {
        let address = numbers.u64(addresses, index * size_of::<u64>())?;
        let length = numbers.u32(lengths, index * size_of::<u32>())?;
        let (code, rest) = remaining_code.split_at_checked(length as usize)?;
        functions.push(BpfFunction { address, code });
        remaining_code = rest;
    }
    Some(functions)
}
