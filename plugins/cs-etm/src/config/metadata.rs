//! The AUXTRACE_INFO record of Linux perf and simpleperf: a header, and each CPU's registers.

use std::fmt;

use crate::unit::{Protocol, ThreadIdRegister, TraceUnit};

const NEWEST_VERSION: u64 = 2;

const ETM3_MAGIC: u64 = 0x3030_3030_3030_3030;
const ETM4_MAGIC: u64 = 0x4040_4040_4040_4040;
const ETE_MAGIC: u64 = 0x5050_5050_5050_5050;

/// In TRCCONFIGR.
const VMID: u64 = 1 << 7;
const VMID_OPTION: u64 = 1 << 15;

const ETM3_WORDS: &[&str] = &["ETMCR", "ETMTRACEIDR", "ETMCCER", "ETMIDR"];
const ETM4_WORDS: &[&str] = &[
    "TRCCONFIGR",
    "TRCTRACEIDR",
    "TRCIDR0",
    "TRCIDR1",
    "TRCIDR2",
    "TRCIDR8",
    "TRCAUTHSTATUS",
    "TS_SOURCE",
];
const ETE_WORDS: &[&str] = &[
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

pub struct Metadata<'a> {
    version: u64,
    pub pmu_type: u32,
    pub is_snapshot: bool,
    pub cpus: Vec<Cpu<'a>>,
}

pub struct Cpu<'a> {
    magic: u64,
    number: i32,
    names: &'static [&'static str],
    /// A newer recorder may write more words than have names, and an older one fewer.
    words: &'a [u64],
}

impl<'a> Metadata<'a> {
    pub fn parse(info: &'a [u64]) -> Result<Self, String> {
        let cut = || {
            format!(
                "the CoreSight metadata is cut short after {} words",
                info.len()
            )
        };
        let (&[version, pmu_and_count, snapshot], mut rest) =
            info.split_first_chunk().ok_or_else(cut)?;
        if version > NEWEST_VERSION {
            return Err(format!(
                "the CoreSight metadata has version {version}; the newest known is {NEWEST_VERSION}"
            ));
        }
        let mut cpus = Vec::new();
        for _ in 0..pmu_and_count as u32 {
            let mut word = || rest.split_off_first().copied().ok_or_else(cut);
            let (magic, number) = (word()?, word()? as i32);
            let (names, count_in_version_0) = match magic {
                ETM3_MAGIC => (ETM3_WORDS, 4),
                ETM4_MAGIC => (ETM4_WORDS, 7),
                ETE_MAGIC => (ETE_WORDS, 8),
                _ => {
                    return Err(format!(
                        "the CoreSight metadata of CPU {number} has the unknown magic {magic:#x}"
                    ));
                }
            };
            let count = if version == 0 {
                count_in_version_0
            } else {
                word()? as usize
            };
            cpus.push(Cpu {
                magic,
                number,
                names,
                words: rest.split_off(..count).ok_or_else(cut)?,
            });
        }
        if cpus.is_empty() {
            return Err("the CoreSight metadata describes no CPU".into());
        }
        Ok(Metadata {
            version,
            pmu_type: (pmu_and_count >> 32) as u32,
            is_snapshot: snapshot != 0,
            cpus,
        })
    }
}

impl Cpu<'_> {
    fn get(&self, name: &str) -> u64 {
        self.names
            .iter()
            .zip(self.words)
            .find(|(it, _)| **it == name)
            .map_or(0, |(_, &word)| word)
    }

    /// Whether timestamps count like the CPU's own timer, which the kernel's time derives from.
    pub fn has_virtual_timestamps(&self) -> bool {
        self.get("TS_SOURCE") == 1
    }

    pub fn unit(&self) -> TraceUnit {
        let protocol = match self.magic {
            ETM3_MAGIC if self.get("ETMIDR") >> 8 & 0xf == 3 => Protocol::Ptm,
            ETM3_MAGIC => Protocol::Etm3,
            // simpleperf writes this magic for some ETMv4 units too.
            ETE_MAGIC if self.get("TRCDEVARCH") >> 12 & 0xf != 4 => Protocol::Ete,
            _ => Protocol::Etm4,
        };
        let mut unit = TraceUnit::new(protocol, self.number, |name| self.get(name));
        if protocol.is_etm4_family() && self.get("TRCCONFIGR") & (VMID | VMID_OPTION) != 0 {
            // Recorders derive the register from their options, and either bit asks for CONTEXTIDR_EL2.
            unit.thread_ids = ThreadIdRegister::Vmid;
        } else if !protocol.is_etm4_family() && unit.context_id_bytes != 0 {
            // The option is one bit of the field, and the kernel sets both.
            unit.context_id_bytes = 4;
        }
        unit
    }
}

impl fmt::Display for Metadata<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut line = |name: &str, value: String| writeln!(f, "\t{name:<30} {value}");
        let hex = |word: u64| format!("{word:x}");
        line("Header version", hex(self.version))?;
        line(
            "PMU type/num cpus",
            hex(u64::from(self.pmu_type) << 32 | self.cpus.len() as u64),
        )?;
        line("Snapshot", hex(self.is_snapshot.into()))?;
        for cpu in &self.cpus {
            line("Magic number", hex(cpu.magic))?;
            line("CPU", cpu.number.to_string())?;
            if self.version != 0 {
                line("NR_TRC_PARAMS", hex(cpu.words.len() as u64))?;
            }
            for (index, &word) in cpu.words.iter().enumerate() {
                match cpu.names.get(index) {
                    Some(&"TS_SOURCE") => line("TS_SOURCE", (word as i64).to_string())?,
                    Some(name) => line(name, hex(word))?,
                    None => line(&format!("Unknown parameter [{index}]"), hex(word))?,
                }
            }
        }
        Ok(())
    }
}
