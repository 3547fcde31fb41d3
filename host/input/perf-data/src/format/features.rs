//! The feature sections, which describe the machine and the recording.

use std::collections::BTreeMap;

use super::cursor::{Cursor, lossy, until_nul};
use super::kind::{CpuMode, RECORD_HEADER_SIZE, misc};
use crate::Result;

/// The numbers of the features, which perf names `HEADER_*`.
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
    pub const SIMPLEPERF_INIT_MAP: u32 = 134;
}

/// What the recorder said about the machine and the recording.
///
/// Any of it may be absent, and all of it is if the recorder was killed.
#[derive(Clone, Debug, Default)]
pub struct Features {
    /// The architecture as `uname -m` prints it, such as `x86_64`.
    pub arch: Option<String>,
    /// The CPU's vendor and model in perf's form, such as `GenuineIntel,6,61,4`.
    pub cpuid: Option<String>,
    /// The CPU's name, for people to read.
    pub cpu_description: Option<String>,
    /// The name of the traced machine.
    pub hostname: Option<String>,
    /// The kernel's version, as `uname -r` prints it.
    pub os_release: Option<String>,
    /// The version of the perf that recorded.
    pub perf_version: Option<String>,
    /// The number of CPUs, including those that were offline.
    pub cpus_available: Option<u32>,
    /// The number of CPUs that were online.
    pub cpus_online: Option<u32>,
    /// The size of the machine's memory.
    pub total_memory_kib: Option<u64>,
    /// The recorder's command line, with one argument in each element.
    pub cmdline: Vec<String>,
    /// The number that the kernel gave to each PMU.
    pub pmu_mappings: Vec<PmuMapping>,
    /// The capabilities of the PMUs.
    pub pmu_caps: Vec<PmuCaps>,
    /// The groups of events.
    pub groups: Vec<Group>,
    /// The build ids of the feature and of HEADER_BUILD_ID records. MMAP2 records may carry others.
    pub build_ids: Vec<BuildId>,
    /// How the recording's clock relates to the wall clock.
    pub clock_data: Option<ClockData>,
    /// The times of the first and the last sample.
    pub sample_time: Option<(u64, u64)>,
    /// The keys and values that simpleperf records.
    pub meta_info: BTreeMap<String, String>,
    /// Every section as recorded, by [`feature`] number.
    pub raw: BTreeMap<u32, Vec<u8>>,
    pub(crate) event_names: Vec<EventName>,
}

/// The PMU that a value of [`crate::Attr::kind`] stands for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PmuMapping {
    /// The PMU's number.
    pub kind: u32,
    /// The PMU's name, such as `intel_pt`.
    pub name: String,
}

/// The capabilities of one PMU, from its `caps` folder in sysfs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PmuCaps {
    /// The PMU's name.
    pub pmu: String,
    /// The name and the value of each capability.
    pub caps: Vec<(String, String)>,
}

/// A run of events that the kernel scheduled together.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Group {
    /// The name that perf gave to the group.
    pub name: String,
    /// The index of the first event in [`crate::PerfData::attrs`].
    pub leader: u32,
    /// The number of events, including the leader.
    pub members: u32,
}

/// The build id of one binary that the recording refers to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BuildId {
    /// The machine: -1 for the host, and else the process that runs a guest.
    pub pid: i32,
    /// The privilege level at which the binary ran.
    pub cpumode: CpuMode,
    /// The id itself, of at most 20 bytes.
    pub id: Vec<u8>,
    /// Whether the recorder gave the id's length. Older perf and simpleperf do not, and `id` is
    /// then padded to 20 bytes with zeros.
    pub exact_length: bool,
    /// The binary's path on the traced machine.
    pub path: Vec<u8>,
}

/// One instant, as read from both the wall clock and the recording's clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ClockData {
    /// The version of this structure.
    pub version: u32,
    /// The recording's clock, as a `CLOCK_*` number.
    pub clockid: u32,
    /// The time on the wall clock, since the Unix epoch.
    pub wall_clock_ns: u64,
    /// The time on the recording's clock.
    pub clockid_time_ns: u64,
}

/// An entry of EVENT_DESC, which names an event.
#[derive(Clone, Debug)]
pub(crate) struct EventName {
    pub name: String,
    /// An id of the event. Without one, the entry's position says which event it names.
    pub first_id: Option<u64>,
}

impl BuildId {
    /// The size of the field that holds a build id, here and in an MMAP2 record.
    pub(crate) const MAX_SIZE: usize = 20;

    /// Parses what follows the record's header.
    pub(crate) fn parse(misc: u16, mut body: Cursor<'_>) -> Result<Self> {
        let pid = body.i32()?;
        let id: [u8; Self::MAX_SIZE] = body.array()?;
        let [recorded_length, ..] = body.array::<4>()?;
        let exact_length = misc & misc::BUILD_ID_SIZE != 0;
        let length = if exact_length {
            usize::from(recorded_length).min(Self::MAX_SIZE)
        } else {
            Self::MAX_SIZE
        };
        Ok(Self {
            pid,
            cpumode: CpuMode::from_misc(misc),
            id: id[..length].to_vec(),
            exact_length,
            path: until_nul(body.rest()).to_vec(),
        })
    }
}

impl Features {
    /// Returns the section that holds the formats of the recorded tracepoints.
    pub fn tracing_data(&self) -> Option<&[u8]> {
        self.raw.get(&feature::TRACING_DATA).map(Vec::as_slice)
    }

    /// Returns the name of the PMU that a value of [`crate::Attr::kind`] stands for.
    pub fn pmu_name(&self, kind: u32) -> Option<&str> {
        let pmu = self.pmu_mappings.iter().find(|pmu| pmu.kind == kind)?;
        Some(&pmu.name)
    }

    /// Whether Android's simpleperf made the recording.
    pub fn is_simpleperf(&self) -> bool {
        self.raw.contains_key(&feature::SIMPLEPERF_META_INFO)
    }

    /// Parses one section and keeps a copy of it. A section that does not parse is not kept.
    pub(crate) fn add(&mut self, number: u32, section: Cursor<'_>) -> Result<()> {
        if !section.rest().is_empty() {
            self.parse_section(number, section)?;
        }
        self.raw.insert(number, section.rest().to_vec());
        Ok(())
    }

    fn parse_section(&mut self, number: u32, mut section: Cursor<'_>) -> Result<()> {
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
                let available = section.u32()?;
                let online = section.u32()?;
                self.cpus_available = Some(available);
                self.cpus_online = Some(online);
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
                    self.build_ids.push(build_id_entry(&mut section)?);
                }
            }
            feature::EVENT_DESC => self.event_names = event_names(section)?,
            feature::SIMPLEPERF_META_INFO => {
                let mut strings = section.rest().split(|&byte| byte == 0).map(lossy);
                while let Some(key) = strings.next()
                    && let Some(value) = strings.next()
                {
                    self.meta_info.insert(key, value);
                }
            }
            _ => {}
        }
        Ok(())
    }
}

/// Reads an entry of the BUILD_ID section, which is laid out like a record.
fn build_id_entry(section: &mut Cursor<'_>) -> Result<BuildId> {
    let _kind = section.u32()?;
    let misc = section.u16()?;
    let size = usize::from(section.u16()?);
    let body = section.take(size.saturating_sub(RECORD_HEADER_SIZE) as u64)?;
    BuildId::parse(misc, body)
}

/// Reads the names and values of one PMU's capabilities.
fn caps(section: &mut Cursor<'_>) -> Result<Vec<(String, String)>> {
    section.list(|cap| Ok((cap.counted_string()?, cap.counted_string()?)))
}

/// Reads the EVENT_DESC section, and skips its copies of the attributes.
fn event_names(mut section: Cursor<'_>) -> Result<Vec<EventName>> {
    let count = section.u32()?;
    let attr_size = section.u32()?;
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
