//! The lines of `perf script --show-*-events`, and error lines.

use super::{Hex, append, escape, escape_line, when};
use crate::{
    AuxtraceError, FileIdentity, Mmap, Namespaces, Record, Switch, TextPoke, aux_flag, kind,
};

const NAMESPACES: [&str; 7] = ["net", "uts", "ipc", "pid", "user", "mnt", "cgroup"];

/// Appends what follows the comm, thread and time of a record's line, from `PERF_RECORD_` to the newline.
///
/// `kind` is the record's type. To name the address of a TEXT_POKE, use [`text_poke`].
pub fn record(out: &mut Vec<u8>, kind: u32, record: &Record<'_>) {
    append!(out, "PERF_RECORD_{}", kind::name(kind));
    details(out, record);
}

/// The same for a TEXT_POKE. `symbol` is its address as `name+0xOFFSET`, or empty.
pub fn text_poke(out: &mut Vec<u8>, poke: &TextPoke<'_>, symbol: &[u8]) {
    out.extend(b"PERF_RECORD_TEXT_POKE");
    text_poke_details(out, poke, symbol);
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
    append!(
        out,
        " {} error type {kind} time ",
        if kind == 1 {
            "instruction trace"
        } else {
            "unknown AUX"
        }
    );
    match time {
        0 => out.push(b'0'),
        _ => append!(out, "{}.{:09}", time / 1_000_000_000, time % 1_000_000_000),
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

/// What follows a record's name.
pub(super) fn details(out: &mut Vec<u8>, record: &Record<'_>) {
    match record {
        Record::Mmap(map) => mmap(out, map),
        Record::Comm(comm) => {
            append!(out, "{}: ", when(comm.exec, " exec"));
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
        Record::Aux(aux) => {
            append!(
                out,
                " offset: {} size: {} flags: {} [",
                Hex(aux.offset),
                Hex(aux.size),
                Hex(aux.flags)
            );
            let letters = [
                (aux_flag::TRUNCATED, b'T'),
                (aux_flag::OVERWRITE, b'O'),
                (aux_flag::PARTIAL, b'P'),
            ];
            out.extend(
                letters
                    .iter()
                    .filter(|(flag, _)| aux.flags & flag != 0)
                    .map(|(_, letter)| letter),
            );
            out.extend(b"]\n");
        }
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
        Record::TextPoke(poke) => text_poke_details(out, poke, b""),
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
            id.iter().for_each(|byte| append!(out, "{byte:02x}"));
            out.push(b'>');
        }
    }
    out.extend(b"]: ");
    if map.file == FileIdentity::None {
        out.push(if map.executable { b'x' } else { b'r' });
    } else {
        out.extend(b"rwx".iter().enumerate().map(|(bit, &letter)| {
            if map.prot >> bit & 1 != 0 {
                letter
            } else {
                b'-'
            }
        }));
        out.push(if map.flags & 1 != 0 { b's' } else { b'p' });
    }
    out.push(b' ');
    escape_line(out, map.path);
}

fn context_switch(out: &mut Vec<u8>, switch: &Switch) {
    let (direction, other) = match (switch.out, switch.preempt) {
        (false, _) => ("IN", "prev"),
        (true, false) => ("OUT", "next"),
        (true, true) => ("OUT preempt", "next"),
    };
    append!(out, " {direction:11}");
    if let Some((pid, tid)) = switch.other {
        append!(out, "  {other} pid/tid: {pid:5}/{tid:<5}");
    }
    out.push(b'\n');
}

fn namespaces(out: &mut Vec<u8>, list: &Namespaces<'_>) {
    append!(
        out,
        " {}/{} - nr_namespaces: {}\n\t\t[",
        list.pid,
        list.tid,
        list.links.len() / 2
    );
    for (index, [device, inode]) in list.links.rows().enumerate() {
        if index > 0 {
            append!(out, ", {}", when(index % 4 == 0, "\n\t\t "));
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

fn text_poke_details(out: &mut Vec<u8>, poke: &TextPoke<'_>, symbol: &[u8]) {
    append!(out, " {:x} ", poke.addr);
    escape(out, symbol);
    append!(
        out,
        " old len {} new len {}\n",
        poke.old.len(),
        poke.new.len()
    );
    for (label, bytes) in [("Old", poke.old), ("New", poke.new)] {
        for line in bytes.chunks(16) {
            append!(out, "            {label} bytes:");
            line.iter().for_each(|byte| append!(out, " {byte:02x}"));
            out.push(b'\n');
        }
    }
}
