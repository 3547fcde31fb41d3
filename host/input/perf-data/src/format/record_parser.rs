//! Parses the body of every type of record except samples.

use super::attr::Attr;
use super::cursor::{Cursor, until_nul};
use super::features::BuildId;
use super::kind::{CpuMode, kind, misc};
use super::record::*;
use super::sample::ReadValues;
use crate::Result;

const PROT_EXEC: u32 = 4;
/// The size of a thread's name in a THREAD_MAP.
const COMM_SIZE: u64 = 16;

impl<'a> Record<'a> {
    /// Parses a sideband record. `body` is what lies between the header and the `sample_id`.
    #[inline]
    pub(crate) fn parse_sideband(
        kind: u32,
        misc: u16,
        mut body: Cursor<'a>,
        attr: &Attr,
    ) -> Result<Self> {
        let has = |bit| misc & bit != 0;
        Ok(match kind {
            kind::MMAP | kind::MMAP2 => Self::Mmap(mmap(kind, misc, body)?),
            kind::COMM => Self::Comm(Comm {
                pid: body.i32()?,
                tid: body.i32()?,
                name: until_nul(body.rest()),
                exec: has(misc::COMM_EXEC),
            }),
            kind::FORK => Self::Fork(task(misc, body)?),
            kind::EXIT => Self::Exit(task(misc, body)?),
            kind::SWITCH | kind::SWITCH_CPU_WIDE => Self::Switch(switch(kind, misc, body)?),
            kind::LOST => Self::Lost {
                id: body.u64()?,
                lost: body.u64()?,
            },
            kind::LOST_SAMPLES => Self::LostSamples { lost: body.u64()? },
            kind::THROTTLE => Self::Throttle(throttle(body)?),
            kind::UNTHROTTLE => Self::Unthrottle(throttle(body)?),
            kind::READ => Self::Read {
                pid: body.i32()?,
                tid: body.i32()?,
                values: ReadValues::parse(&mut body, attr.read_format)?,
            },
            kind::AUX => Self::Aux(aux(body)?),
            kind::ITRACE_START => Self::ItraceStart {
                pid: body.i32()?,
                tid: body.i32()?,
            },
            kind::AUX_OUTPUT_HW_ID => Self::AuxOutputHwId { hw_id: body.u64()? },
            kind::NAMESPACES => {
                let pid = body.i32()?;
                let tid = body.i32()?;
                let count = body.u64()?;
                Self::Namespaces(Namespaces {
                    pid,
                    tid,
                    links: body.words(count.saturating_mul(2))?,
                })
            }
            kind::KSYMBOL => Self::Ksymbol(Ksymbol {
                addr: body.u64()?,
                len: body.u32()?,
                kind: body.u16()?,
                flags: body.u16()?,
                name: until_nul(body.rest()),
            }),
            kind::BPF_EVENT => Self::BpfEvent(BpfEvent {
                kind: body.u16()?,
                flags: body.u16()?,
                id: body.u32()?,
                tag: body.array()?,
            }),
            kind::CGROUP => Self::Cgroup {
                id: body.u64()?,
                path: until_nul(body.rest()),
            },
            kind::CALLCHAIN_DEFERRED => {
                let cookie = body.u64()?;
                let depth = body.u64()?;
                let chain = body.words(depth)?;
                Self::CallchainDeferred { cookie, chain }
            }
            kind::TEXT_POKE => {
                let addr = body.u64()?;
                let old_len = body.u16()?;
                let new_len = body.u16()?;
                Self::TextPoke(TextPoke {
                    addr,
                    old: body.bytes(old_len.into())?,
                    new: body.bytes(new_len.into())?,
                })
            }
            _ => Self::Unknown {
                kind,
                body: body.rest(),
            },
        })
    }

    /// Parses a record that the recorder wrote, which perf calls a user record. `body` is what
    /// follows the header.
    pub(crate) fn parse_user(kind: u32, misc: u16, mut body: Cursor<'a>) -> Result<Self> {
        Ok(match kind {
            kind::HEADER_ATTR => Self::HeaderAttr(Box::new(attr_with_ids(body)?)),
            kind::HEADER_TRACING_DATA => Self::HeaderTracingData { size: body.u32()? },
            kind::HEADER_BUILD_ID => Self::HeaderBuildId(BuildId::parse(misc, body)?),
            kind::HEADER_FEATURE => Self::HeaderFeature {
                feature: body.u64()?,
                data: body.rest(),
            },
            kind::EVENT_UPDATE => event_update(body)?,
            kind::FINISHED_ROUND => Self::FinishedRound,
            kind::FINISHED_INIT => Self::FinishedInit,
            kind::ID_INDEX => Self::IdIndex(id_index(body)?),
            kind::AUXTRACE_INFO => {
                let kind = body.u32()?;
                let _reserved = body.u32()?;
                Self::AuxtraceInfo(AuxtraceInfo {
                    kind,
                    words: body.rest_as_words().to_vec(),
                    bytes: body.rest().to_vec(),
                })
            }
            kind::AUXTRACE => Self::Auxtrace(auxtrace(body)?),
            kind::AUXTRACE_ERROR => Self::AuxtraceError(auxtrace_error(body)?),
            kind::THREAD_MAP => Self::ThreadMap(thread_map(body)?),
            // Nothing depends on a CPU map, and its layout has changed between versions of perf.
            kind::CPU_MAP => Self::CpuMap(cpu_map(body).unwrap_or_default()),
            kind::TIME_CONV => Self::TimeConv(time_conv(body)?),
            // Nothing depends on this record, so one that is laid out otherwise does no harm.
            kind::BPF_METADATA => Self::BpfMetadata(bpf_metadata(body).unwrap_or_default()),
            kind::COMPRESSED => Self::Compressed(body.rest()),
            kind::COMPRESSED2 => {
                let size = body.u64()?;
                Self::Compressed(body.bytes(size)?)
            }
            _ => Self::Unknown {
                kind,
                body: body.rest(),
            },
        })
    }
}

#[inline]
pub(crate) fn switch(kind: u32, misc: u16, mut body: Cursor<'_>) -> Result<Switch> {
    Ok(Switch {
        out: misc & misc::SWITCH_OUT != 0,
        preempt: misc & misc::SWITCH_OUT_PREEMPT != 0,
        other: if kind == kind::SWITCH {
            None
        } else {
            Some((body.i32()?, body.i32()?))
        },
    })
}

#[inline]
pub(crate) fn aux(mut body: Cursor<'_>) -> Result<Aux> {
    Ok(Aux {
        offset: body.u64()?,
        size: body.u64()?,
        flags: body.u64()?,
    })
}

#[inline]
pub(crate) fn auxtrace(mut body: Cursor<'_>) -> Result<Auxtrace> {
    Ok(Auxtrace {
        size: body.u64()?,
        offset: body.u64()?,
        reference: body.u64()?,
        idx: body.u32()?,
        tid: known_tid(body.i32()?),
        cpu: known_cpu(body.u32()?),
    })
}

/// Converts a thread id, where -1 stands for none.
fn known_tid(tid: i32) -> Option<i32> {
    (tid != -1).then_some(tid)
}

/// Converts the number of a CPU, where -1 stands for none.
fn known_cpu(cpu: u32) -> Option<u32> {
    (cpu != u32::MAX).then_some(cpu)
}

fn mmap(kind: u32, misc: u16, mut body: Cursor<'_>) -> Result<Mmap<'_>> {
    let mut map = Mmap {
        pid: body.i32()?,
        tid: body.i32()?,
        addr: body.u64()?,
        len: body.u64()?,
        pgoff: body.u64()?,
        cpumode: CpuMode::from_misc(misc),
        executable: misc & misc::MMAP_DATA == 0,
        ..Mmap::default()
    };
    if kind == kind::MMAP2 {
        map.file = if misc & misc::MMAP_BUILD_ID != 0 {
            let [length, ..] = body.array::<4>()?;
            let id = body.bytes(BuildId::MAX_SIZE as u64)?;
            FileIdentity::BuildId(&id[..id.len().min(length.into())])
        } else {
            FileIdentity::Inode {
                major: body.u32()?,
                minor: body.u32()?,
                inode: body.u64()?,
                generation: body.u64()?,
            }
        };
        map.prot = body.u32()?;
        map.flags = body.u32()?;
        // perf leaves the protection of the kernel's own maps at zero.
        if map.prot != 0 {
            map.executable = map.prot & PROT_EXEC != 0;
        }
    }
    map.path = until_nul(body.rest());
    Ok(map)
}

fn task(misc: u16, mut body: Cursor<'_>) -> Result<Task> {
    let synthesized = misc & misc::FORK_EXEC != 0;
    Ok(Task {
        pid: body.i32()?,
        ppid: body.i32()?,
        tid: body.i32()?,
        ptid: body.i32()?,
        time: body.u64()?,
        synthesized,
    })
}

fn throttle(mut body: Cursor<'_>) -> Result<Throttle> {
    Ok(Throttle {
        time: body.u64()?,
        id: body.u64()?,
        stream_id: body.u64()?,
    })
}

/// Parses a HEADER_ATTR: an attribute, which gives its own size, and then the event's ids.
fn attr_with_ids(mut body: Cursor<'_>) -> Result<Attr> {
    let mut lookahead = body;
    let _kind = lookahead.u32()?;
    let size = u64::from(lookahead.u32()?).max(Attr::MIN_SIZE as u64);
    let mut attr = Attr::parse(body.bytes(size)?, body.order)?;
    attr.ids = body.rest_as_words().to_vec();
    Ok(attr)
}

fn event_update(mut body: Cursor<'_>) -> Result<Record<'_>> {
    const UNIT: u64 = 0;
    const SCALE: u64 = 1;
    const NAME: u64 = 2;
    const CPUS: u64 = 3;
    let update_type = body.u64()?;
    let id = body.u64()?;
    let update = match update_type {
        UNIT => EventUpdate::Unit(until_nul(body.rest())),
        SCALE => EventUpdate::Scale(f64::from_bits(body.u64()?)),
        NAME => EventUpdate::Name(until_nul(body.rest())),
        CPUS => EventUpdate::Cpus(cpu_map(body).unwrap_or_default()),
        other => EventUpdate::Unknown(other),
    };
    Ok(Record::EventUpdate { id, update })
}

fn id_index(mut body: Cursor<'_>) -> Result<Vec<IdEntry>> {
    let count = body.u64()?;
    let table = body.words(count.saturating_mul(4))?;
    let mut entries: Vec<_> = table
        .rows()
        .map(|[id, idx, cpu, tid]| IdEntry {
            id,
            idx: idx as u32,
            cpu: known_cpu(cpu as u32),
            tid: known_tid(tid as i32),
            ..IdEntry::default()
        })
        .collect();
    // A second table follows if any event belongs to a guest.
    for (entry, [machine_pid, vcpu]) in entries.iter_mut().zip(body.rest_as_words().rows()) {
        if machine_pid != 0 {
            entry.machine_pid = Some(machine_pid as i32);
            entry.vcpu = known_cpu(vcpu as u32);
        }
    }
    Ok(entries)
}

/// Parses an AUXTRACE_ERROR. Version 1 added the time, and version 2 the guest.
fn auxtrace_error(mut body: Cursor<'_>) -> Result<AuxtraceError<'_>> {
    let mut error = AuxtraceError {
        kind: body.u32()?,
        code: body.u32()?,
        cpu: body.i32()?,
        pid: body.i32()?,
        tid: body.i32()?,
        vcpu: -1,
        ..AuxtraceError::default()
    };
    let version = body.u32()?;
    error.ip = body.u64()?;
    if version >= 1 {
        error.time = body.u64()?;
    }
    let message_size = body.rest().len().min(AuxtraceError::MESSAGE_SIZE);
    error.message = until_nul(body.bytes(message_size as u64)?);
    if version >= 2 {
        error.machine_pid = body.i32()?;
        error.vcpu = body.i32()?;
    }
    Ok(error)
}

fn thread_map(mut body: Cursor<'_>) -> Result<Vec<(i32, &[u8])>> {
    let mut threads = Vec::new();
    for _ in 0..body.u64()? {
        let tid = body.u64()? as i32;
        let name = until_nul(body.bytes(COMM_SIZE)?);
        threads.push((tid, name));
    }
    Ok(threads)
}

/// Parses `struct perf_record_bpf_metadata`, whose strings have fields of fixed sizes.
fn bpf_metadata(mut body: Cursor<'_>) -> Result<BpfMetadata<'_>> {
    const PROGRAM_SIZE: u64 = 512;
    const KEY_SIZE: u64 = 64;
    const VALUE_SIZE: u64 = 256;
    let program = until_nul(body.bytes(PROGRAM_SIZE)?);
    let mut entries = Vec::new();
    for _ in 0..body.u64()? {
        let key = until_nul(body.bytes(KEY_SIZE)?);
        let value = until_nul(body.bytes(VALUE_SIZE)?);
        entries.push((key, value));
    }
    Ok(BpfMetadata { program, entries })
}

fn time_conv(mut body: Cursor<'_>) -> Result<TimeConv> {
    let mut conv = TimeConv {
        time_shift: body.u64()?,
        time_mult: body.u64()?,
        time_zero: body.u64()?,
        cap_user_time_zero: true,
        ..TimeConv::default()
    };
    if !body.rest().is_empty() {
        conv.time_cycles = body.u64()?;
        conv.time_mask = body.u64()?;
        conv.cap_user_time_zero = body.u8()? != 0;
        conv.cap_user_time_short = body.u8()? != 0;
    }
    Ok(conv)
}

/// Parses a set of CPUs, which perf stores as a list, as a bit mask or as a range.
fn cpu_map(mut body: Cursor<'_>) -> Result<CpuMap> {
    const LIST: u16 = 0;
    const MASK: u16 = 1;
    match body.u16()? {
        LIST => cpu_list(body),
        MASK => cpu_mask(body),
        _ => cpu_range(body),
    }
}

fn cpu_list(mut body: Cursor<'_>) -> Result<CpuMap> {
    let mut map = CpuMap::default();
    for _ in 0..body.u16()? {
        match body.u16()? {
            u16::MAX => map.any = true,
            cpu => add_cpu(&mut map, cpu.into()),
        }
    }
    Ok(map)
}

/// Parses a bit mask, which is an array of the recorder's `long`s.
fn cpu_mask(mut body: Cursor<'_>) -> Result<CpuMap> {
    let count = body.u16()?;
    let long_size = body.u16()?;
    let width = if long_size == 4 { 32 } else { 64 };
    if width == 64 {
        let _padding = body.u32()?;
    }
    let mut map = CpuMap::default();
    for index in 0..u32::from(count) {
        let mask = if width == 64 {
            body.u64()?
        } else {
            body.u32()?.into()
        };
        for bit in 0..width {
            if mask >> bit & 1 != 0 {
                add_cpu(&mut map, index * width + bit);
            }
        }
    }
    Ok(map)
}

fn cpu_range(mut body: Cursor<'_>) -> Result<CpuMap> {
    let [any, _padding] = body.array()?;
    let first = body.u16()?;
    let last = body.u16()?;
    Ok(CpuMap {
        any: any != 0,
        ranges: vec![(first.into(), last.into())],
    })
}

/// Adds a CPU to the map, as part of the last range if it comes right after that.
fn add_cpu(map: &mut CpuMap, cpu: u32) {
    match map.ranges.last_mut() {
        Some((_, last)) if *last + 1 == cpu => *last = cpu,
        _ => map.ranges.push((cpu, cpu)),
    }
}
