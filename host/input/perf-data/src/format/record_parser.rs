//! Parses the body of each kind of record but samples.

use super::attr::Attr;
use super::cursor::{Cursor, until_nul};
use super::features::BuildId;
use super::kind::{CpuMode, kind, misc};
use super::record::*;
use super::sample::ReadValues;
use crate::Result;

const PROT_EXEC: u32 = 4;

impl<'a> Record<'a> {
    /// Parses a record of the kernel's. `body` lacks the header and the `sample_id`.
    #[inline]
    pub(crate) fn parse_kernel(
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
            kind::SWITCH | kind::SWITCH_CPU_WIDE => Self::Switch(Switch {
                out: has(misc::SWITCH_OUT),
                preempt: has(misc::SWITCH_OUT_PREEMPT),
                other: if kind == kind::SWITCH {
                    None
                } else {
                    Some((body.i32()?, body.i32()?))
                },
            }),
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
            kind::AUX => Self::Aux(Aux {
                offset: body.u64()?,
                size: body.u64()?,
                flags: body.u64()?,
            }),
            kind::ITRACE_START => Self::ItraceStart {
                pid: body.i32()?,
                tid: body.i32()?,
            },
            kind::AUX_OUTPUT_HW_ID => Self::AuxOutputHwId { hw_id: body.u64()? },
            kind::NAMESPACES => {
                let (pid, tid, count) = (body.i32()?, body.i32()?, body.u64()?);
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
            kind::TEXT_POKE => {
                let (addr, old_len, new_len) = (body.u64()?, body.u16()?, body.u16()?);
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

    /// Parses a record of the recorder's. `body` lacks the header.
    pub(crate) fn parse_user(kind: u32, misc: u16, mut body: Cursor<'a>) -> Result<Self> {
        Ok(match kind {
            kind::HEADER_ATTR => Self::HeaderAttr(Box::new(attr_with_ids(body)?)),
            kind::HEADER_TRACING_DATA => Self::HeaderTracingData { size: body.u32()? },
            kind::HEADER_BUILD_ID => Self::HeaderBuildId(BuildId::parse(misc, body)?),
            kind::HEADER_FEATURE => Self::HeaderFeature {
                feature: body.u64()?,
                data: body.rest(),
            },
            kind::EVENT_UPDATE => {
                let (what, id) = (body.u64()?, body.u64()?);
                let update = match what {
                    0 => EventUpdate::Unit(until_nul(body.rest())),
                    1 => EventUpdate::Scale(f64::from_bits(body.u64()?)),
                    2 => EventUpdate::Name(until_nul(body.rest())),
                    3 => EventUpdate::Cpus(cpu_map(body).unwrap_or_default()),
                    other => EventUpdate::Unknown(other),
                };
                Self::EventUpdate { id, update }
            }
            kind::FINISHED_ROUND => Self::FinishedRound,
            kind::FINISHED_INIT => Self::FinishedInit,
            kind::ID_INDEX => Self::IdIndex(id_index(body)?),
            kind::AUXTRACE_INFO => {
                let (kind, _reserved) = (body.u32()?, body.u32()?);
                Self::AuxtraceInfo(AuxtraceInfo {
                    kind,
                    words: body.rest_as_words().to_vec(),
                    bytes: body.rest().to_vec(),
                })
            }
            kind::AUXTRACE => Self::Auxtrace(Auxtrace {
                size: body.u64()?,
                offset: body.u64()?,
                reference: body.u64()?,
                idx: body.u32()?,
                tid: known(body.i32()?),
                cpu: known(body.i32()?).map(|cpu| cpu as u32),
            }),
            kind::AUXTRACE_ERROR => Self::AuxtraceError(auxtrace_error(body)?),
            kind::THREAD_MAP => {
                let threads =
                    (0..body.u64()?).map(|_| Ok((body.u64()? as i32, until_nul(body.bytes(16)?))));
                Self::ThreadMap(threads.collect::<Result<_>>()?)
            }
            // Nothing depends on a CPU map, and its layout has changed between versions of perf.
            kind::CPU_MAP => Self::CpuMap(cpu_map(body).unwrap_or_default()),
            kind::TIME_CONV => Self::TimeConv(time_conv(body)?),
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

fn known(number: i32) -> Option<i32> {
    (number != -1).then_some(number)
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
            FileIdentity::BuildId(&body.bytes(20)?[..usize::from(length).min(20)])
        } else {
            FileIdentity::Inode {
                major: body.u32()?,
                minor: body.u32()?,
                inode: body.u64()?,
                generation: body.u64()?,
            }
        };
        (map.prot, map.flags) = (body.u32()?, body.u32()?);
        // perf leaves the protection of the kernel's own maps at zero.
        map.executable = map.prot & PROT_EXEC != 0 || (map.prot == 0 && map.executable);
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

fn attr_with_ids(mut body: Cursor<'_>) -> Result<Attr> {
    let mut start = body;
    let (_kind, size) = (start.u32()?, start.u32()?);
    let attr = Attr::parse(
        body.bytes(u64::from(size).max(Attr::MIN_SIZE as u64))?,
        body.order,
    )?;
    Ok(Attr {
        ids: body.rest_as_words().to_vec(),
        ..attr
    })
}

fn id_index(mut body: Cursor<'_>) -> Result<Vec<IdEntry>> {
    let count = body.u64()?;
    let entries = body
        .words(count.saturating_mul(4))?
        .rows()
        .map(|[id, idx, cpu, tid]| IdEntry {
            id,
            idx: idx as u32,
            cpu: known(cpu as i32).map(|cpu| cpu as u32),
            tid: known(tid as i32),
            ..IdEntry::default()
        });
    let mut entries: Vec<_> = entries.collect();
    // A second table follows when any event belongs to a guest.
    for (entry, [machine_pid, vcpu]) in entries.iter_mut().zip(body.rest_as_words().rows()) {
        if machine_pid != 0 {
            entry.machine_pid = Some(machine_pid as i32);
            entry.vcpu = known(vcpu as i32).map(|vcpu| vcpu as u32);
        }
    }
    Ok(entries)
}

fn auxtrace_error(mut body: Cursor<'_>) -> Result<AuxtraceError<'_>> {
    let (kind, code, cpu, pid, tid) = (
        body.u32()?,
        body.u32()?,
        body.i32()?,
        body.i32()?,
        body.i32()?,
    );
    let (version, ip) = (body.u32()?, body.u64()?);
    let time = body.u64_if(version >= 1)?.unwrap_or(0);
    let message = until_nul(body.bytes(body.rest().len().min(64) as u64)?);
    let (machine_pid, vcpu) = if version >= 2 {
        (body.i32()?, body.i32()?)
    } else {
        (0, -1)
    };
    Ok(AuxtraceError {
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
    })
}

fn time_conv(mut body: Cursor<'_>) -> Result<TimeConv> {
    let (time_shift, time_mult, time_zero) = (body.u64()?, body.u64()?, body.u64()?);
    let mut conv = TimeConv {
        time_shift,
        time_mult,
        time_zero,
        cap_user_time_zero: true,
        ..TimeConv::default()
    };
    if !body.rest().is_empty() {
        (conv.time_cycles, conv.time_mask) = (body.u64()?, body.u64()?);
        (conv.cap_user_time_zero, conv.cap_user_time_short) = (body.u8()? != 0, body.u8()? != 0);
    }
    Ok(conv)
}

fn cpu_map(mut body: Cursor<'_>) -> Result<CpuMap> {
    let mut map = CpuMap::default();
    let mut add = |cpu: u32| match map.ranges.last_mut() {
        Some((_, last)) if *last + 1 == cpu => *last = cpu,
        _ => map.ranges.push((cpu, cpu)),
    };
    match body.u16()? {
        0 => {
            for _ in 0..body.u16()? {
                match body.u16()? {
                    u16::MAX => map.any = true,
                    cpu => add(cpu.into()),
                }
            }
        }
        1 => {
            let (count, width) = (body.u16()?, if body.u16()? == 4 { 32 } else { 64 });
            body.bytes(if width == 64 { 4 } else { 0 })?;
            for index in 0..u32::from(count) {
                let mask = if width == 64 {
                    body.u64()?
                } else {
                    body.u32()?.into()
                };
                (0..width)
                    .filter(|bit| mask >> bit & 1 != 0)
                    .for_each(|bit| add(index * width + bit));
            }
        }
        _ => {
            map.any = body.array::<2>()?[0] != 0;
            map.ranges.push((body.u16()?.into(), body.u16()?.into()));
        }
    }
    Ok(map)
}
