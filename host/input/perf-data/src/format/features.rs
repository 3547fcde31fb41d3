//! The feature sections, which describe the machine and the recording.

use std::collections::BTreeMap;

use super::cursor::{Cursor, lossy, until_nul};
use super::kind::{CpuMode, misc};
use crate::Result;

/// Feature numbers.
pub mod feature {
    pub const TRACING_DATA: u32 = 1;
    pub const BUILD_ID: u32 = 2;
    pub const HOSTNAME: u32 = 3;
    pub const OSRELEASE: u32 = 4;
    pub const VERSION: u32 = 5;
    pub const ARCH: u32 = 6;
    pub const NRCPUS: u32 = 7;
    pub const CPUDESC: u32 = 8;
    pub const CPUID: u32 = 9;
    pub const TOTAL_MEM: u32 = 10;
    pub const CMDLINE: u32 = 11;
    pub const EVENT_DESC: u32 = 12;
    pub const CPU_TOPOLOGY: u32 = 13;
    pub const NUMA_TOPOLOGY: u32 = 14;
    pub const BRANCH_STACK: u32 = 15;
    pub const PMU_MAPPINGS: u32 = 16;
    pub const GROUP_DESC: u32 = 17;
    pub const AUXTRACE: u32 = 18;
    pub const STAT: u32 = 19;
    pub const CACHE: u32 = 20;
    pub const SAMPLE_TIME: u32 = 21;
    pub const MEM_TOPOLOGY: u32 = 22;
    pub const CLOCKID: u32 = 23;
    pub const DIR_FORMAT: u32 = 24;
    pub const BPF_PROG_INFO: u32 = 25;
    pub const BPF_BTF: u32 = 26;
    pub const COMPRESSED: u32 = 27;
    pub const CPU_PMU_CAPS: u32 = 28;
    pub const CLOCK_DATA: u32 = 29;
    pub const HYBRID_TOPOLOGY: u32 = 30;
    pub const PMU_CAPS: u32 = 31;
    pub const SIMPLEPERF_FILE: u32 = 128;
    pub const SIMPLEPERF_META_INFO: u32 = 129;
}

/// What the recorder said about itself. Anything may be absent, and all of it is when the recorder was killed.
#[derive(Clone, Debug, Default)]
pub struct Features {
    pub arch: Option<String>,
    pub cpuid: Option<String>,
    pub cpu_description: Option<String>,
    pub hostname: Option<String>,
    pub os_release: Option<String>,
    pub perf_version: Option<String>,
    pub cpus_available: Option<u32>,
    pub cpus_online: Option<u32>,
    pub total_memory_kib: Option<u64>,
    pub cmdline: Vec<String>,
    pub pmu_mappings: Vec<PmuMapping>,
    pub pmu_caps: Vec<PmuCaps>,
    pub groups: Vec<Group>,
    /// From the feature and from HEADER_BUILD_ID records. MMAP2 records may carry others.
    pub build_ids: Vec<BuildId>,
    pub clock_data: Option<ClockData>,
    /// The times of the first and the last sample.
    pub sample_time: Option<(u64, u64)>,
    /// simpleperf's keys and values.
    pub meta_info: BTreeMap<String, String>,
    /// Every section as recorded, by [`feature`] number.
    pub raw: BTreeMap<u32, Vec<u8>>,
    pub(crate) event_names: Vec<EventName>,
}

/// The PMU behind an [`crate::Attr::kind`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PmuMapping {
    pub kind: u32,
    pub name: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PmuCaps {
    pub pmu: String,
    /// Names and values.
    pub caps: Vec<(String, String)>,
}

/// Events that were scheduled together: `members` attributes, starting with the one at index `leader`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Group {
    pub name: String,
    pub leader: u32,
    pub members: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BuildId {
    /// The machine: -1 for the host, else a guest's process.
    pub pid: i32,
    pub cpumode: CpuMode,
    pub id: Vec<u8>,
    /// False when the recorder gave no length (older perf, simpleperf): `id` is then padded to 20 bytes with zeros.
    pub exact_length: bool,
    pub path: Vec<u8>,
}

/// One moment on the wall clock and on the recording's clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ClockData {
    pub version: u32,
    pub clockid: u32,
    pub wall_clock_ns: u64,
    pub clockid_time_ns: u64,
}

/// An entry of EVENT_DESC.
#[derive(Clone, Debug)]
pub(crate) struct EventName {
    pub name: String,
    pub first_id: Option<u64>,
}

impl BuildId {
    /// Parses what follows the record header.
    pub(crate) fn parse(misc: u16, mut body: Cursor<'_>) -> Result<Self> {
        let pid = body.i32()?;
        let id: [u8; 24] = body.array()?;
        let exact_length = misc & misc::BUILD_ID_SIZE != 0;
        let length = if exact_length {
            usize::from(id[20]).min(20)
        } else {
            20
        };
        let path = until_nul(body.rest()).to_vec();
        Ok(Self {
            pid,
            cpumode: CpuMode::from_misc(misc),
            id: id[..length].to_vec(),
            exact_length,
            path,
        })
    }
}

impl Features {
    /// The formats of the recorded tracepoints.
    pub fn tracing_data(&self) -> Option<&[u8]> {
        self.raw.get(&feature::TRACING_DATA).map(Vec::as_slice)
    }

    pub fn pmu_name(&self, kind: u32) -> Option<&str> {
        self.pmu_mappings
            .iter()
            .find(|pmu| pmu.kind == kind)
            .map(|pmu| pmu.name.as_str())
    }

    pub fn is_simpleperf(&self) -> bool {
        self.raw.contains_key(&feature::SIMPLEPERF_META_INFO)
    }

    /// Takes in one section. A section that does not parse is left out of `raw`.
    pub(crate) fn add(&mut self, number: u32, section: Cursor<'_>) -> Result<()> {
        if !section.rest().is_empty() {
            self.interpret(number, section)?;
        }
        self.raw.insert(number, section.rest().to_vec());
        Ok(())
    }

    fn interpret(&mut self, number: u32, mut section: Cursor<'_>) -> Result<()> {
        match number {
            feature::HOSTNAME => self.hostname = Some(section.counted_string()?),
            feature::OSRELEASE => self.os_release = Some(section.counted_string()?),
            feature::VERSION => self.perf_version = Some(section.counted_string()?),
            feature::ARCH => self.arch = Some(section.counted_string()?),
            feature::CPUDESC => self.cpu_description = Some(section.counted_string()?),
            feature::CPUID => self.cpuid = Some(section.counted_string()?),
            feature::TOTAL_MEM => self.total_memory_kib = Some(section.u64()?),
            feature::CMDLINE => self.cmdline = section.list(Cursor::counted_string)?,
            feature::SAMPLE_TIME => self.sample_time = Some((section.u64()?, section.u64()?)),
            feature::NRCPUS => {
                (self.cpus_available, self.cpus_online) =
                    (Some(section.u32()?), Some(section.u32()?))
            }
            feature::PMU_MAPPINGS => {
                self.pmu_mappings = section.list(|pmu| {
                    Ok(PmuMapping {
                        kind: pmu.u32()?,
                        name: pmu.counted_string()?,
                    })
                })?;
            }
            feature::CPU_PMU_CAPS => self.pmu_caps.push(PmuCaps {
                pmu: "cpu".into(),
                caps: caps(&mut section)?,
            }),
            feature::PMU_CAPS => {
                self.pmu_caps.extend(section.list(|pmu| {
                    Ok(PmuCaps {
                        caps: caps(pmu)?,
                        pmu: pmu.counted_string()?,
                    })
                })?);
            }
            feature::GROUP_DESC => {
                self.groups = section.list(|group| {
                    Ok(Group {
                        name: group.counted_string()?,
                        leader: group.u32()?,
                        members: group.u32()?,
                    })
                })?;
            }
            feature::CLOCK_DATA => {
                self.clock_data = Some(ClockData {
                    version: section.u32()?,
                    clockid: section.u32()?,
                    wall_clock_ns: section.u64()?,
                    clockid_time_ns: section.u64()?,
                });
            }
            feature::BUILD_ID => {
                while !section.rest().is_empty() {
                    let (_kind, misc, size) = (section.u32()?, section.u16()?, section.u16()?);
                    let body = section.take(size.saturating_sub(8).into())?;
                    self.build_ids.push(BuildId::parse(misc, body)?);
                }
            }
            feature::EVENT_DESC => self.event_names = event_names(section)?,
            feature::SIMPLEPERF_META_INFO => {
                let mut strings = section.rest().split(|&byte| byte == 0).map(lossy);
                while let (Some(key), Some(value)) = (strings.next(), strings.next()) {
                    self.meta_info.insert(key, value);
                }
            }
            _ => {}
        }
        Ok(())
    }
}

fn caps(section: &mut Cursor<'_>) -> Result<Vec<(String, String)>> {
    section.list(|cap| Ok((cap.counted_string()?, cap.counted_string()?)))
}

fn event_names(mut section: Cursor<'_>) -> Result<Vec<EventName>> {
    let (count, attr_size) = (section.u32()?, section.u32()?);
    let mut names = Vec::new();
    for _ in 0..count {
        section.bytes(attr_size.into())?;
        let id_count = section.u32()?;
        names.push(EventName {
            name: section.counted_string()?,
            first_id: section.words(id_count.into())?.get(0),
        });
    }
    Ok(names)
}
