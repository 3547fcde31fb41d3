//! The fields of a sample, as the dump shows them.

use ptframe_text::append;

use super::helpers::Hex;
use super::sample_fields::{branch_speculation_name, branch_type_name, page_size};
use crate::{
    BranchStack, Features, PerfData, ReadValues, Registers, Sample, Words, branch_sample_type,
    callchain_context, read_format,
};
use ptframe_isa::register_name;

/// Appends what follows the record's name. `record` is the bytes that the sample borrows from.
pub fn fields(out: &mut Vec<u8>, data: &PerfData, sample: &Sample<'_>, record: &[u8]) {
    let attr = &data.attrs()[sample.origin.attr];
    let pid = sample.origin.pid.unwrap_or(-1);
    let tid = sample.origin.tid.unwrap_or(-1);
    let ip = Hex(sample.ip.unwrap_or(0));
    let addr = Hex(sample.addr.unwrap_or(0));
    append!(out, "(IP, {:#x}): {pid}/{tid}: {ip}", sample.misc);
    append!(out, " period: {} addr: {addr}\n", sample.period);

    // With this setting, the branch stack holds the calls that have not returned.
    let is_call_stack = attr.branch_sample_type & branch_sample_type::CALL_STACK != 0;
    if let Some(chain) = sample.callchain {
        if is_call_stack && let Some(calls) = &sample.branch_stack {
            lbr_call_chain(out, chain, calls);
        }
        append!(out, "... FP chain: nr:{}\n", chain.len());
        numbered_words(out, chain.iter());
        if sample.deferred_cookie().is_some() {
            out.extend(b"...... (deferred)\n");
        }
    }
    if let Some(stack) = &sample.branch_stack {
        if is_call_stack {
            append!(out, "... branch callstack: nr:{}\n", stack.len() + 1);
            numbered_words(out, lbr_frames(stack));
        } else {
            branch_stack(out, stack);
        }
        if !stack.counters.is_empty() {
            branch_counters(out, stack, data.features());
        }
    }
    let arch = data
        .features()
        .arch
        .as_deref()
        .unwrap_or(std::env::consts::ARCH);
    for (label, values) in [("user", sample.user_regs), ("intr", sample.intr_regs)] {
        if let Some(values) = values
            && values.abi != 0
        {
            registers(out, label, arch, &values);
        }
    }
    if let Some(stack) = sample.user_stack {
        // perf prints the offset in the record of the size field that precedes the stack.
        let offset = stack.as_ptr().addr() - record.as_ptr().addr() - size_of::<u64>();
        append!(
            out,
            "... ustack: size {}, offset {offset:#x}\n",
            stack.len()
        );
    }
    memory_access(out, sample);
    if let Some(transaction) = sample.transaction {
        append!(out, "... transaction: {transaction:x}\n");
    }
    if let Some(read) = &sample.read {
        let is_group = attr.read_format & read_format::GROUP != 0;
        counter_values(out, read, is_group);
    }
}

/// Appends a line for each word, with its index.
pub(super) fn numbered_words(out: &mut Vec<u8>, words: impl Iterator<Item = u64>) {
    for (index, word) in words.enumerate() {
        append!(out, "..... {index:2}: {word:016x}\n");
    }
}

/// Returns the call chain that an LBR call stack stands for: the newest callee, then every caller.
fn lbr_frames(calls: &BranchStack<'_>) -> impl Iterator<Item = u64> {
    let leaf = calls.iter().take(1).map(|call| call.to);
    let callers = calls.iter().map(|call| call.from);
    leaf.chain(callers)
}

/// Appends the kernel's part of a call chain, with the user's part taken from an LBR call stack.
fn lbr_call_chain(out: &mut Vec<u8>, chain: Words<'_>, calls: &BranchStack<'_>) {
    if calls.is_empty() {
        return;
    }
    let Some(user_marker) = chain
        .iter()
        .position(|entry| entry == callchain_context::USER)
    else {
        return;
    };
    let from_chain = user_marker + 1;
    let from_lbr = calls.len() + 1;
    append!(out, "... LBR call chain: nr:{}\n", from_chain + from_lbr);
    numbered_words(out, chain.iter().take(from_chain).chain(lbr_frames(calls)));
}

fn branch_counters(out: &mut Vec<u8>, stack: &BranchStack<'_>, features: &Features) {
    let width = capability(features, "branch_counter_width").unwrap_or(0);
    let max_counters = capability(features, "branch_counter_nr").unwrap_or(0);
    append!(out, "... branch stack counters: nr:{}", stack.len());
    append!(
        out,
        " (counter width: {width} max counter nr:{max_counters})\n"
    );
    numbered_words(out, stack.counters.iter());
}

/// Returns the value of a capability, from the first PMU that has it.
fn capability(features: &Features, wanted: &str) -> Option<u32> {
    let mut caps = features.pmu_caps.iter().flat_map(|pmu| &pmu.caps);
    let (_, value) = caps.find(|(name, _)| name == wanted)?;
    value.parse().ok()
}

fn branch_stack(out: &mut Vec<u8>, stack: &BranchStack<'_>) {
    append!(out, "... branch stack: nr:{}\n", stack.len());
    for (index, branch) in stack.iter().enumerate() {
        let flags = branch.flags;
        append!(
            out,
            "..... {index:2}: {:016x} -> {:016x} {} cycles ",
            branch.from,
            branch.to,
            flags.cycles()
        );
        let letters = [
            (flags.mispredicted(), b'M'),
            (flags.predicted(), b'P'),
            (flags.abort(), b'A'),
            (flags.in_transaction(), b'T'),
        ];
        out.extend(letters.map(|(set, letter)| if set { letter } else { b' ' }));
        append!(
            out,
            " {:x} {} {}\n",
            flags.reserved(),
            branch_type_name(flags),
            branch_speculation_name(flags).unwrap_or("")
        );
    }
}

fn registers(out: &mut Vec<u8>, label: &str, arch: &str, registers: &Registers<'_>) {
    let abi = match registers.abi {
        1 => "32-bit",
        2 => "64-bit",
        _ => "unknown",
    };
    append!(
        out,
        "... {label} regs: mask {:#x} ABI {abi}\n",
        registers.mask
    );
    for (number, value) in registers.iter() {
        let name = register_name(arch, number);
        append!(out, ".... {name:5} {value:#018x}\n");
    }
}

fn memory_access(out: &mut Vec<u8>, sample: &Sample<'_>) {
    if let Some(weight) = sample.weight {
        append!(out, "... weight: {weight}");
        for part in [sample.weight2, sample.weight3].into_iter().flatten() {
            append!(out, ",{part:#x}");
        }
        out.push(b'\n');
    }
    if let Some(source) = sample.data_src {
        append!(out, " . data_src: {source:#x}\n");
    }
    if let Some(address) = sample.phys_addr {
        append!(out, " .. phys_addr: {address:#x}\n");
    }
    for (label, size) in [
        ("data", sample.data_page_size),
        ("code", sample.code_page_size),
    ] {
        if let Some(size) = size {
            append!(out, " .. {label} page size: ");
            page_size(out, size);
            out.push(b'\n');
        }
    }
}

fn counter_values(out: &mut Vec<u8>, read: &ReadValues, is_group: bool) {
    out.extend(b"... sample_read:\n");
    for (label, time) in [
        ("enabled", read.time_enabled),
        ("running", read.time_running),
    ] {
        if let Some(time) = time {
            append!(out, "...... time {label} {time:016x}\n");
        }
    }
    if is_group {
        append!(out, ".... group nr {}\n", read.values.len());
    }
    for counter in &read.values {
        append!(
            out,
            "..... id {:016x}, value {:016x}",
            counter.id.unwrap_or(0),
            counter.value
        );
        if let Some(lost) = counter.lost {
            append!(out, ", lost {lost}");
        }
        out.push(b'\n');
    }
}
