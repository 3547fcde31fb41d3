//! `perf_mem_data_src`: where a sampled memory access found its data.

use super::{append, when};

// The names of each field's bits, from the lowest. An empty name is a bit that is printed otherwise.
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
const TLBS: [&str; 7] = ["N/A", "", "", "L1", "L2", "Walker", "Fault"];

// The names of two fields' values.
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
#[derive(Clone, Copy, Debug, Default)]
pub struct DataSrcColumn {
    width: usize,
}

impl DataSrcColumn {
    /// perf cuts the field here.
    const MAX_WIDTH: usize = 99;

    pub fn print(&mut self, out: &mut Vec<u8>, value: u64) {
        let start = out.len();
        append!(out, "{value:16x} ");
        data_src(out, value);
        self.width = self.width.max(out.len() - start).min(Self::MAX_WIDTH);
        out.resize(start + self.width, b' ');
    }
}

/// Appends `|OP LOAD|LVL L1 hit|SNP None|TLB L1 or L2 hit|LCK No|BLK  N/A`, or the like.
pub fn data_src(out: &mut Vec<u8>, value: u64) {
    let field = |shift: u32, width: u32| value >> shift & ((1 << width) - 1);
    let (level, tlb, blocked) = (field(5, 14), field(26, 7), field(40, 3));
    append!(
        out,
        "|OP {}|LVL ",
        set_bits(&OPERATIONS, field(0, 5)).first().unwrap_or(&"No")
    );

    let outcome = if level & 2 != 0 {
        "hit"
    } else {
        when(level & 4 != 0, "miss")
    };
    match (
        LEVEL_NUMBERS.get(field(33, 4) as usize),
        set_bits(&LEVELS, level),
    ) {
        (Some(name), _) if !name.is_empty() => {
            let hops = HOPS.get(field(43, 3) as usize).unwrap_or(&"");
            append!(
                out,
                "{}{hops}{name} {outcome}",
                when(field(37, 1) != 0, "Remote ")
            );
        }
        (_, names) if names.is_empty() => out.extend(b"N/A"),
        (_, names) => append!(out, "{} {outcome}", names.join(" or ")),
    }

    append!(
        out,
        "|SNP {}",
        alternatives(&SNOOPS, field(19, 5) | field(38, 2) << 5)
    );
    append!(
        out,
        "|TLB {}{}{}",
        alternatives(&TLBS, tlb),
        when(tlb & 2 != 0, " hit"),
        when(tlb & 4 != 0, " miss")
    );
    append!(
        out,
        "|LCK {}|BLK ",
        set_bits(&["N/A", "Yes"], field(24, 2))
            .first()
            .unwrap_or(&"No")
    );
    if blocked == 0 || blocked & 1 != 0 {
        out.extend(b" N/A");
    } else {
        append!(
            out,
            "{}{}",
            when(blocked & 2 != 0, " Data"),
            when(blocked & 4 != 0, " Addr")
        );
    }
}

fn set_bits(names: &[&'static str], bits: u64) -> Vec<&'static str> {
    names
        .iter()
        .enumerate()
        .filter(|(bit, name)| bits >> bit & 1 != 0 && !name.is_empty())
        .map(|(_, name)| *name)
        .collect()
}

fn alternatives(names: &[&'static str], bits: u64) -> String {
    let set = set_bits(names, bits);
    if set.is_empty() {
        "N/A".into()
    } else {
        set.join(" or ")
    }
}
