//! A sample's lines in the dump.

use super::register_names::register_name;
use super::sample_fields::{branch_speculation_name, branch_type_name, page_size};
use super::{Hex, append};
use crate::{
    BranchStack, PerfData, ReadValues, Registers, Sample, Words, branch_sample_type,
    callchain_context,
};

/// `bytes` is the whole record.
pub fn sample(out: &mut Vec<u8>, data: &PerfData, sample: &Sample<'_>, bytes: &[u8]) {
    let (pid, tid) = (
        sample.origin.pid.unwrap_or(-1),
        sample.origin.tid.unwrap_or(-1),
    );
    let (ip, addr) = (Hex(sample.ip.unwrap_or(0)), Hex(sample.addr.unwrap_or(0)));
    append!(
        out,
        "(IP, {:#x}): {pid}/{tid}: {ip} period: {} addr: {addr}\n",
        sample.misc,
        sample.period
    );

    let holds_calls =
        data.attrs()[sample.origin.attr].branch_sample_type & branch_sample_type::CALL_STACK != 0;
    if let Some(chain) = sample.callchain {
        call_chain(out, chain, sample.branch_stack.filter(|_| holds_calls));
    }
    match &sample.branch_stack {
        Some(stack) if holds_calls => {
            append!(out, "... branch callstack: nr:{}\n", stack.len() + 1);
            numbered(out, frames(stack));
        }
        Some(stack) => branch_stack(out, stack),
        None => {}
    }
    if let Some(stack) = sample
        .branch_stack
        .filter(|stack| !stack.counters.is_empty())
    {
        let caps = || data.features().pmu_caps.iter().flat_map(|pmu| &pmu.caps);
        let cap = |name| {
            caps()
                .find(|cap| cap.0 == name)
                .and_then(|cap| cap.1.parse::<u32>().ok())
                .unwrap_or(0)
        };
        let (width, most) = (cap("branch_counter_width"), cap("branch_counter_nr"));
        append!(
            out,
            "... branch stack counters: nr:{} (counter width: {width} max counter nr:{most})\n",
            stack.len()
        );
        numbered(out, stack.counters.iter());
    }
    let arch = data
        .features()
        .arch
        .as_deref()
        .unwrap_or(std::env::consts::ARCH);
    for (label, values) in [("user", sample.user_regs), ("intr", sample.intr_regs)] {
        if let Some(values) = values.filter(|values| values.abi != 0) {
            registers(out, label, arch, &values);
        }
    }
    if let Some(stack) = sample.user_stack {
        // The offset is that of the size field before the stack.
        append!(
            out,
            "... ustack: size {}, offset {:#x}\n",
            stack.len(),
            stack.as_ptr().addr() - bytes.as_ptr().addr() - 8
        );
    }
    memory_access(out, sample);
    if let Some(transaction) = sample.transaction {
        append!(out, "... transaction: {transaction:x}\n");
    }
    if let Some(read) = &sample.read {
        counters(
            out,
            read,
            data.attrs()[sample.origin.attr].read_format & crate::read_format::GROUP != 0,
        );
    }
}

fn numbered(out: &mut Vec<u8>, words: impl Iterator<Item = u64>) {
    words
        .enumerate()
        .for_each(|(index, word)| append!(out, "..... {index:2}: {word:016x}\n"));
}

/// The call chain that an LBR call stack stands for.
fn frames(calls: &BranchStack<'_>) -> impl Iterator<Item = u64> {
    calls
        .iter()
        .take(1)
        .map(|call| call.to)
        .chain(calls.iter().map(|call| call.from))
}

fn call_chain(out: &mut Vec<u8>, chain: Words<'_>, calls: Option<BranchStack<'_>>) {
    if let Some(calls) = calls.filter(|calls| !calls.is_empty())
        && let Some(user) = chain
            .iter()
            .position(|entry| entry == callchain_context::USER)
    {
        append!(out, "... LBR call chain: nr:{}\n", user + calls.len() + 2);
        numbered(out, chain.iter().take(user + 1).chain(frames(&calls)));
    }
    append!(out, "... FP chain: nr:{}\n", chain.len());
    numbered(out, chain.iter());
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
            flags.0 >> 33,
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
    registers.iter().for_each(|(number, value)| {
        append!(
            out,
            ".... {:5} {value:#018x}\n",
            register_name(arch, number)
        )
    });
}

fn memory_access(out: &mut Vec<u8>, sample: &Sample<'_>) {
    if let Some(weight) = sample.weight {
        append!(out, "... weight: {weight}");
        [sample.weight2, sample.weight3]
            .iter()
            .flatten()
            .for_each(|part| append!(out, ",{part:#x}"));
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

fn counters(out: &mut Vec<u8>, read: &ReadValues, is_group: bool) {
    out.extend(b"... sample_read:\n");
    for (label, time) in [
        ("enabled", read.time_enabled),
        ("running", read.time_running),
    ] {
        time.iter()
            .for_each(|time| append!(out, "...... time {label} {time:016x}\n"));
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
        counter
            .lost
            .iter()
            .for_each(|lost| append!(out, ", lost {lost}"));
        out.push(b'\n');
    }
}
