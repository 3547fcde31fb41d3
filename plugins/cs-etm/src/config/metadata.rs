//! Parses the AUXTRACE_INFO record of Linux perf and simpleperf, which is a header and then the
//! registers of each CPU's trace unit.

use std::fmt;

use crate::unit::{Protocol, ThreadIdRegister, TraceUnit};

/// The newest version of the metadata that is known.
const MAX_VERSION: u64 = 2;

// Each CPU's block starts with one of these, which says what its parameters are.
const ETM3_MAGIC: u64 = 0x3030_3030_3030_3030;
const ETM4_MAGIC: u64 = 0x4040_4040_4040_4040;
const ETE_MAGIC: u64 = 0x5050_5050_5050_5050;

const ETM3_PARAMETERS: &[&str] = &["ETMCR", "ETMTRACEIDR", "ETMCCER", "ETMIDR"];
const ETM4_PARAMETERS: &[&str] = &[
    "TRCCONFIGR",
    "TRCTRACEIDR",
    "TRCIDR0",
    "TRCIDR1",
    "TRCIDR2",
    "TRCIDR8",
    "TRCAUTHSTATUS",
    "TS_SOURCE",
];
const ETE_PARAMETERS: &[&str] = &[
    "TRCCONFIGR",
    "TRCTRACEIDR",
    "TRCIDR0",
    "TRCIDR1",
    "TRCIDR2",
    "TRCIDR8",
    "TRCAUTHSTATUS",
    "TRCDEVARCH",
    "TS_SOURCE",
];

const TRCCONFIGR_VMID: u64 = 1 << 7;
const TRCCONFIGR_TS: u64 = 1 << 11;
const TRCCONFIGR_VMIDOPT: u64 = 1 << 15;
/// The major architecture number in a PTM's ETMIDR.
const ETMIDR_PTM: u64 = 3;
/// The architecture version in an ETMv4 unit's TRCDEVARCH.
const TRCDEVARCH_ETM4: u64 = 4;
/// The value of TS_SOURCE for timestamps from the virtual counter.
const TS_SOURCE_VIRTUAL: u64 = 1;

/// The CoreSight metadata of a recording. It is displayed as `perf report -D` lists it.
pub struct Metadata<'a> {
    version: u64,
    /// The `type` in the attribute of the tracing event.
    pub pmu_type: u32,
    /// Whether the recording was made in snapshot mode.
    pub is_snapshot: bool,
    /// There is at least one CPU.
    pub cpus: Vec<CpuMetadata<'a>>,
}

/// The parameters of one CPU's trace unit.
pub struct CpuMetadata<'a> {
    magic: u64,
    cpu: i32,
    /// The names of the parameters.
    names: &'static [&'static str],
    /// Their values. A newer recorder may write more values than there are names, and an older one
    /// fewer.
    values: &'a [u64],
}

impl<'a> Metadata<'a> {
    /// Parses the private words of an AUXTRACE_INFO record.
    pub fn parse(info: &'a [u64]) -> Result<Self, String> {
        let truncated = || {
            let length = info.len();
            format!("the CoreSight metadata is cut short after {length} words")
        };
        let (header, mut rest) = info.split_first_chunk().ok_or_else(truncated)?;
        let &[version, pmu_type_and_cpu_count, snapshot] = header;
        if version > MAX_VERSION {
            return Err(format!(
                "the CoreSight metadata has version {version}; the newest known is {MAX_VERSION}"
            ));
        }
        let cpu_count = pmu_type_and_cpu_count as u32;
        let mut cpus = Vec::new();
        for _ in 0..cpu_count {
            let mut next_word = || rest.split_off_first().copied().ok_or_else(truncated);
            let magic = next_word()?;
            let cpu = next_word()? as i32;
            // Version 0 does not say how many parameters there are.
            let (names, count_in_version_0) = match magic {
                ETM3_MAGIC => (ETM3_PARAMETERS, 4),
                ETM4_MAGIC => (ETM4_PARAMETERS, 7),
                ETE_MAGIC => (ETE_PARAMETERS, 8),
                _ => {
                    return Err(format!(
                        "the CoreSight metadata of CPU {cpu} has the unknown magic {magic:#x}"
                    ));
                }
            };
            let count = if version == 0 {
                count_in_version_0
            } else {
                next_word()? as usize
            };
            let values = rest.split_off(..count).ok_or_else(truncated)?;
            cpus.push(CpuMetadata {
                magic,
                cpu,
                names,
                values,
            });
        }
        if cpus.is_empty() {
            return Err("the CoreSight metadata describes no CPU".into());
        }
        Ok(Metadata {
            version,
            pmu_type: (pmu_type_and_cpu_count >> 32) as u32,
            is_snapshot: snapshot != 0,
            cpus,
        })
    }
}

impl CpuMetadata<'_> {
    /// Returns the value of a parameter, or 0 if the recorder did not write it.
    fn get(&self, wanted: &str) -> u64 {
        for (&name, &value) in self.names.iter().zip(self.values) {
            if name == wanted {
                return value;
            }
        }
        0
    }

    /// Returns whether timestamps count like the CPU's own timer, which the kernel's time derives
    /// from.
    pub fn has_virtual_timestamps(&self) -> bool {
        self.get("TS_SOURCE") == TS_SOURCE_VIRTUAL
    }

    /// Returns whether an ETMv4 or ETE unit was set up to write timestamps.
    pub fn has_timestamps(&self) -> bool {
        self.get("TRCCONFIGR") & TRCCONFIGR_TS != 0
    }

    fn protocol(&self) -> Protocol {
        match self.magic {
            ETM3_MAGIC if self.get("ETMIDR") >> 8 & 0xf == ETMIDR_PTM => Protocol::Ptm,
            ETM3_MAGIC => Protocol::Etm3,
            // simpleperf writes this magic for some ETMv4 units too.
            ETE_MAGIC if self.get("TRCDEVARCH") >> 12 & 0xf != TRCDEVARCH_ETM4 => Protocol::Ete,
            _ => Protocol::Etm4,
        }
    }

    /// Returns the settings of the CPU's trace unit. Recorders derive the control register from
    /// their options instead of reading it, so it needs corrections.
    pub fn unit(&self) -> TraceUnit {
        let protocol = self.protocol();
        let mut unit = TraceUnit::new(protocol, self.cpu, |name| self.get(name));
        if protocol.is_etm4_family() {
            // Either bit stands for the option that asks for CONTEXTIDR_EL2.
            if self.get("TRCCONFIGR") & (TRCCONFIGR_VMID | TRCCONFIGR_VMIDOPT) != 0 {
                unit.thread_id_register = ThreadIdRegister::Vmid;
            }
        } else if unit.context_id_bytes != 0 {
            // The option is one bit of the field for the size, but the kernel sets both.
            unit.context_id_bytes = 4;
        }
        unit
    }
}

impl fmt::Display for Metadata<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut line = |name: &str, value: String| writeln!(f, "\t{name:<30} {value}");
        let hex = |word: u64| format!("{word:x}");
        let pmu_type_and_cpu_count = u64::from(self.pmu_type) << 32 | self.cpus.len() as u64;
        line("Header version", hex(self.version))?;
        line("PMU type/num cpus", hex(pmu_type_and_cpu_count))?;
        line("Snapshot", hex(self.is_snapshot.into()))?;
        for block in &self.cpus {
            line("Magic number", hex(block.magic))?;
            line("CPU", block.cpu.to_string())?;
            if self.version != 0 {
                line("NR_TRC_PARAMS", hex(block.values.len() as u64))?;
            }
            for (index, &value) in block.values.iter().enumerate() {
                match block.names.get(index) {
                    Some(&"TS_SOURCE") => line("TS_SOURCE", (value as i64).to_string())?,
                    Some(name) => line(name, hex(value))?,
                    None => line(&format!("Unknown parameter [{index}]"), hex(value))?,
                }
            }
        }
        Ok(())
    }
}
