//! The lines of `perf script --show-*-events`, and error lines.

use ptframe_text::{append, escape};

use super::helpers::{Hex, escape_line, text_if};
use crate::{
    Aux, AuxtraceError, FileIdentity, Mmap, Namespaces, Record, Switch, TextPoke, aux_flag, kind,
};

const NANOSECONDS_PER_SECOND: u64 = 1_000_000_000;
/// The [`AuxtraceError::kind`] of an error in an instruction trace.
const ITRACE_ERROR: u32 = 1;
const MAP_SHARED: u32 = 1;
/// The names of the namespaces, in the order in which a record lists them.
const NAMESPACES: [&str; 7] = ["net", "uts", "ipc", "pid", "user", "mnt", "cgroup"];

/// Appends a record's line from `PERF_RECORD_` to the newline. The comm, the thread and the time
/// come before that, and are the caller's to print.
///
/// `kind` is the record's type. To name the address of a TEXT_POKE, use [`text_poke`].
pub fn record(out: &mut Vec<u8>, kind: u32, record: &Record<'_>) {
    append!(out, "PERF_RECORD_{}", kind::name(kind));
    fields(out, record);
}

/// Appends a TEXT_POKE as [`record`] does. `symbol` is its address as `name+0xOFFSET`, or empty.
pub fn text_poke(out: &mut Vec<u8>, poke: &TextPoke<'_>, symbol: &[u8]) {
    out.extend(b"PERF_RECORD_TEXT_POKE");
    text_poke_fields(out, poke, symbol);
}

/// Appends a whole error line, for an AUXTRACE_ERROR record or a decoder's error.
pub fn auxtrace_error(out: &mut Vec<u8>, error: &AuxtraceError<'_>) {
    let AuxtraceError {
        kind,
        code,
        cpu,
        pid,
        tid,
        ip,
        time,
        message,
        machine_pid,
        vcpu,
    } = *error;
    let source = if kind == ITRACE_ERROR {
        "instruction trace"
    } else {
        "unknown AUX"
    };
    append!(out, " {source} error type {kind} time ");
    if time == 0 {
        out.push(b'0');
    } else {
        let seconds = time / NANOSECONDS_PER_SECOND;
        let nanoseconds = time % NANOSECONDS_PER_SECOND;
        append!(out, "{seconds}.{nanoseconds:09}");
    }
    if machine_pid != 0 {
        append!(out, " machine_pid {machine_pid} vcpu {vcpu}");
    }
    append!(
        out,
        " cpu {cpu} pid {pid} tid {tid} ip {} code {code}: ",
        Hex(ip)
    );
    escape_line(out, message);
}

/// Appends what follows a record's name.
pub(super) fn fields(out: &mut Vec<u8>, record: &Record<'_>) {
    match record {
        Record::Mmap(map) => mmap(out, map),
        Record::Comm(comm) => {
            append!(out, "{}: ", text_if(comm.exec, " exec"));
            escape(out, comm.name);
            append!(out, ":{}/{}\n", comm.pid, comm.tid);
        }
        Record::Fork(task) | Record::Exit(task) => {
            append!(
                out,
                "({}:{}):({}:{})\n",
                task.pid,
                task.tid,
                task.ppid,
                task.ptid
            )
        }
        Record::Switch(switch) => context_switch(out, switch),
        Record::Lost { lost, .. } => append!(out, " lost {lost}\n"),
        Record::Aux(range) => aux(out, range),
        Record::ItraceStart { pid, tid } => {
            append!(out, " pid: {} tid: {}\n", *pid as u32, *tid as u32)
        }
        Record::AuxOutputHwId { hw_id } => append!(out, " hw_id: {}\n", Hex(*hw_id)),
        Record::Namespaces(list) => namespaces(out, list),
        Record::Cgroup { id, path } => {
            append!(out, " cgroup: {id} ");
            escape_line(out, path);
        }
        Record::Ksymbol(symbol) => {
            append!(
                out,
                " addr {:x} len {} type {} flags {:#x} name ",
                symbol.addr,
                symbol.len,
                symbol.kind,
                symbol.flags
            );
            escape_line(out, symbol.name);
        }
        Record::BpfEvent(event) => append!(
            out,
            " type {}, flags {}, id {}\n",
            event.kind,
            event.flags,
            event.id
        ),
        Record::BpfMetadata(metadata) => {
            out.extend(b" prog ");
            escape_line(out, metadata.program);
            for (index, (key, value)) in metadata.entries.iter().enumerate() {
                let padding = 20_usize.saturating_sub(key.len());
                append!(out, "  entry {index}: {:padding$}", "");
                escape(out, key);
                out.extend(b" = ");
                escape_line(out, value);
            }
        }
        Record::TextPoke(poke) => text_poke_fields(out, poke, b""),
        _ => out.push(b'\n'),
    }
}

fn mmap(out: &mut Vec<u8>, map: &Mmap<'_>) {
    append!(
        out,
        " {}/{}: [{}({}) @ {}",
        map.pid,
        map.tid,
        Hex(map.addr),
        Hex(map.len),
        Hex(map.pgoff)
    );
    match map.file {
        FileIdentity::None => {}
        FileIdentity::Inode {
            major,
            minor,
            inode,
            generation,
        } => {
            append!(out, " {major:02x}:{minor:02x} {inode} {generation}")
        }
        FileIdentity::BuildId(id) => {
            out.extend(b" <");
            for byte in id {
                append!(out, "{byte:02x}");
            }
            out.push(b'>');
        }
    }
    out.extend(b"]: ");
    if map.file == FileIdentity::None {
        out.push(if map.executable { b'x' } else { b'r' });
    } else {
        for (bit, &letter) in b"rwx".iter().enumerate() {
            let is_allowed = map.prot >> bit & 1 != 0;
            out.push(if is_allowed { letter } else { b'-' });
        }
        out.push(if map.flags & MAP_SHARED != 0 {
            b's'
        } else {
            b'p'
        });
    }
    out.push(b' ');
    escape_line(out, map.path);
}

fn aux(out: &mut Vec<u8>, range: &Aux) {
    append!(out, " offset: {}", Hex(range.offset));
    append!(out, " size: {}", Hex(range.size));
    append!(out, " flags: {} [", Hex(range.flags));
    let letters = [
        (aux_flag::TRUNCATED, b'T'),
        (aux_flag::OVERWRITE, b'O'),
        (aux_flag::PARTIAL, b'P'),
    ];
    for (flag, letter) in letters {
        if range.flags & flag != 0 {
            out.push(letter);
        }
    }
    out.extend(b"]\n");
}

fn context_switch(out: &mut Vec<u8>, switch: &Switch) {
    let direction = if !switch.out {
        "IN"
    } else if switch.preempt {
        "OUT preempt"
    } else {
        "OUT"
    };
    let other = if switch.out { "next" } else { "prev" };
    append!(out, " {direction:11}");
    if let Some((pid, tid)) = switch.other {
        append!(out, "  {other} pid/tid: {pid:5}/{tid:<5}");
    }
    out.push(b'\n');
}

fn namespaces(out: &mut Vec<u8>, list: &Namespaces<'_>) {
    const NAMESPACES_PER_LINE: usize = 4;
    append!(
        out,
        " {}/{} - nr_namespaces: {}\n\t\t[",
        list.pid,
        list.tid,
        list.links.len() / 2
    );
    for (index, [device, inode]) in list.links.rows().enumerate() {
        if index > 0 {
            let line_break = text_if(index % NAMESPACES_PER_LINE == 0, "\n\t\t ");
            append!(out, ", {line_break}");
        }
        append!(
            out,
            "{index}/{}: {device}/{}",
            NAMESPACES.get(index).unwrap_or(&"UNKNOWN"),
            Hex(inode)
        );
    }
    out.extend(b"]\n");
}

fn text_poke_fields(out: &mut Vec<u8>, poke: &TextPoke<'_>, symbol: &[u8]) {
    append!(out, " {:x} ", poke.addr);
    escape(out, symbol);
    append!(
        out,
        " old len {} new len {}\n",
        poke.old.len(),
        poke.new.len()
    );
    const BYTES_PER_LINE: usize = 16;
    for (label, bytes) in [("Old", poke.old), ("New", poke.new)] {
        for line in bytes.chunks(BYTES_PER_LINE) {
            append!(out, "            {label} bytes:");
            for byte in line {
                append!(out, " {byte:02x}");
            }
            out.push(b'\n');
        }
    }
}
