//! `perf_mem_data_src`: where a sampled memory access found its data.

use std::collections::BTreeMap;

use ptframe_text::append;

use super::helpers::text_if;

// The names of each field's bits, from the lowest. A bit with an empty name is handled in code.
const OPERATIONS: [&str; 5] = ["N/A", "LOAD", "STORE", "PFETCH", "EXEC"];
const LEVELS: [&str; 14] = [
    "",
    "",
    "",
    "L1",
    "LFB/MAB",
    "L2",
    "L3",
    "Local RAM",
    "Remote RAM (1 hop)",
    "Remote RAM (2 hops)",
    "Remote Cache (1 hop)",
    "Remote Cache (2 hops)",
    "I/O",
    "Uncached",
];
const SNOOPS: [&str; 7] = ["N/A", "None", "Hit", "Miss", "HitM", "Fwd", "Peer"];
const LOCKS: [&str; 2] = ["N/A", "Yes"];
const TLBS: [&str; 7] = ["N/A", "", "", "L1", "L2", "Walker", "Fault"];

// The bits that the fields for the cache level and the TLB share.
const HIT: u64 = 1 << 1;
const MISS: u64 = 1 << 2;

// The bits of the field that says why an access was blocked.
const BLOCKED_UNKNOWN: u64 = 1 << 0;
const BLOCKED_BY_DATA: u64 = 1 << 1;
const BLOCKED_BY_ADDRESS: u64 = 1 << 2;

// The names of the values of two fields that hold a number.
const LEVEL_NUMBERS: [&str; 15] = [
    "",
    "L1",
    "L2",
    "L3",
    "L4",
    "L2 MHB",
    "Memory-side Cache",
    "Unknown level 7",
    "Uncached",
    "CXL",
    "I/O",
    "Any cache",
    "LFB/MAB",
    "RAM",
    "PMEM",
];
const HOPS: [&str; 5] = [
    "",
    "core, same node ",
    "node, same socket ",
    "socket, same board ",
    "board ",
];

/// The `data_src` field of `perf script`, which is as wide as the widest value so far.
#[derive(Clone, Debug, Default)]
pub struct DataSrcColumn {
    width: usize,
    /// The text of each value so far. Hardware gives only a few.
    texts: BTreeMap<u64, Vec<u8>>,
}

impl DataSrcColumn {
    /// perf cuts the field here.
    const MAX_WIDTH: usize = 99;
    const MAX_TEXTS: usize = 1024;

    /// Appends a value in hexadecimal and in words, padded to the column's width.
    pub fn print(&mut self, out: &mut Vec<u8>, value: u64) {
        let start = out.len();
        if self.texts.len() == Self::MAX_TEXTS {
            self.texts.clear();
        }
        out.extend_from_slice(self.texts.entry(value).or_insert_with(|| {
            let mut text = format!("{value:16x} ").into_bytes();
            data_src(&mut text, value);
            text
        }));
        self.width = self.width.max(out.len() - start).min(Self::MAX_WIDTH);
        out.resize(start + self.width, b' ');
    }
}

/// The bit fields of `perf_mem_data_src`, named as in the kernel without the `mem_`.
struct DataSrc {
    op: u64,
    lvl: u64,
    /// The bits of `mem_snoop`, with those of `mem_snoopx` above them.
    snoop: u64,
    lock: u64,
    dtlb: u64,
    lvl_num: usize,
    remote: bool,
    blk: u64,
    hops: usize,
}

impl DataSrc {
    fn new(value: u64) -> Self {
        let field = |shift: u32, width: u32| value >> shift & ((1 << width) - 1);
        Self {
            op: field(0, 5),
            lvl: field(5, 14),
            snoop: field(19, 5) | field(38, 2) << 5,
            lock: field(24, 2),
            dtlb: field(26, 7),
            lvl_num: field(33, 4) as usize,
            remote: field(37, 1) != 0,
            blk: field(40, 3),
            hops: field(43, 3) as usize,
        }
    }
}

/// Appends a value in words, such as `|OP LOAD|LVL L1 hit|SNP None|TLB L1 hit|LCK No|BLK  N/A`.
pub fn data_src(out: &mut Vec<u8>, value: u64) {
    let source = DataSrc::new(value);
    append!(out, "|OP {}|LVL ", first_name(&OPERATIONS, source.op));
    cache_level(out, &source);
    append!(out, "|SNP {}", alternatives(&SNOOPS, source.snoop));

    let hit = text_if(source.dtlb & HIT != 0, " hit");
    let miss = text_if(source.dtlb & MISS != 0, " miss");
    append!(out, "|TLB {}{hit}{miss}", alternatives(&TLBS, source.dtlb));

    append!(out, "|LCK {}|BLK ", first_name(&LOCKS, source.lock));
    if source.blk == 0 || source.blk & BLOCKED_UNKNOWN != 0 {
        out.extend(b" N/A");
    } else {
        let data = text_if(source.blk & BLOCKED_BY_DATA != 0, " Data");
        let address = text_if(source.blk & BLOCKED_BY_ADDRESS != 0, " Addr");
        append!(out, "{data}{address}");
    }
}

/// Appends the level of the memory hierarchy. Its number is preferred to the older field of bits.
fn cache_level(out: &mut Vec<u8>, source: &DataSrc) {
    let outcome = if source.lvl & HIT != 0 {
        "hit"
    } else {
        text_if(source.lvl & MISS != 0, "miss")
    };
    if let Some(name) = LEVEL_NUMBERS.get(source.lvl_num)
        && !name.is_empty()
    {
        let remote = text_if(source.remote, "Remote ");
        let hops = HOPS.get(source.hops).unwrap_or(&"");
        append!(out, "{remote}{hops}{name} {outcome}");
        return;
    }
    let names = names_of_set_bits(&LEVELS, source.lvl);
    if names.is_empty() {
        out.extend(b"N/A");
    } else {
        append!(out, "{} {outcome}", names.join(" or "));
    }
}

fn names_of_set_bits(names: &[&'static str], bits: u64) -> Vec<&'static str> {
    names
        .iter()
        .enumerate()
        .filter(|(bit, name)| bits >> bit & 1 != 0 && !name.is_empty())
        .map(|(_, name)| *name)
        .collect()
}

/// Returns the name of the lowest bit that is set, or `No`.
fn first_name(names: &[&'static str], bits: u64) -> &'static str {
    names_of_set_bits(names, bits).first().unwrap_or(&"No")
}

/// Returns the names of the bits that are set, joined by `or`, or `N/A`.
fn alternatives(names: &[&'static str], bits: u64) -> String {
    let set = names_of_set_bits(names, bits);
    if set.is_empty() {
        "N/A".into()
    } else {
        set.join(" or ")
    }
}
