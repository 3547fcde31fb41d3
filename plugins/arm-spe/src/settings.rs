//! How the trace was recorded, from the words of AUXTRACE_INFO.
//!
//! | Version | Words |
//! |---|---|
//! | 1 | the PMU's type, whether buffers are per CPU |
//! | 2 | 2, the size of this header, the PMU's type, the number of CPUs; and for each CPU a magic number, its number, how many words follow, its MIDR, and more |

use crate::data_source::Encoding;
use ptframe_sdk::{Attr, Error, Input, Property};

const MIDR: &str = "midr";
pub const OPTIONS: &[Property] = &[Property::new(
    MIDR,
    "the CPU's MIDR in hexadecimal, which says what data sources mean (default: the recording's)",
)];

const VERSION_1_WORDS: usize = 2;
const CPU_MAGIC: u64 = 0x1010_1010_1010_1010;

pub struct Settings {
    pub version: u64,
    pub pmu_type: Option<u64>,
    /// The number and the MIDR of each CPU, from version 2 on.
    pub cpus: Vec<(u64, u64)>,
    /// The index in the input's `attrs` of the event that recorded the trace.
    pub attr: Option<u32>,
    /// Whether the kernel's records have times to compare those of the trace with.
    pub allows_time: bool,
    chosen_midr: Option<u64>,
    /// The MIDR of the recording's first CPU.
    first_midr: Option<u64>,
}

impl Settings {
    pub fn read(input: &Input) -> Result<Settings, Error> {
        let (version, pmu_type, cpus) = match *input.info {
            [] if input.auxtrace_type == 0 => (1, None, Vec::new()),
            ref words if words.len() == VERSION_1_WORDS => (1, Some(words[0]), Vec::new()),
            [version @ (2..), header_words, pmu_type, cpu_count, ..] => {
                let cpus = input
                    .info
                    .get(header_words as usize..)
                    .and_then(|words| cpus(words, cpu_count));
                (
                    version,
                    Some(pmu_type),
                    cpus.ok_or("its list of CPUs in AUXTRACE_INFO is damaged")?,
                )
            }
            _ => return Err("its AUXTRACE_INFO is of no known version".into()),
        };
        let chosen_midr = input.option(MIDR).map(|text| {
            hexadecimal(text).ok_or_else(|| {
                format!("the option {MIDR} must be a number such as 0x410fd0c0, and is `{text}`")
            })
        });
        let attr = input
            .attrs
            .iter()
            .position(|attr| Some(attr.kind.into()) == pmu_type);
        let samples_time = |attr: &Attr| attr.sample_type & Attr::SAMPLE_TIME != 0;
        Ok(Settings {
            version,
            pmu_type,
            cpus,
            attr: attr.map(|index| index as u32),
            allows_time: input.auxtrace_type == 0 || input.attrs.iter().any(samples_time),
            chosen_midr: chosen_midr.transpose()?,
            first_midr: input.property("cpuid").and_then(hexadecimal),
        })
    }

    /// What the data sources of a CPU mean. -1 stands for a thread, which may have run on any.
    pub fn encoding(&self, cpu: i32) -> Encoding {
        if let Some(midr) = self.chosen_midr {
            return Encoding::of(midr);
        }
        if self.version == 1 {
            return self
                .first_midr
                .map_or(Encoding::Unknown, Encoding::in_version_1);
        }
        let candidates = self
            .cpus
            .iter()
            .filter(|&&(number, _)| cpu < 0 || number == cpu as u64);
        let mut encodings = candidates.map(|&(_, midr)| Encoding::of(midr));
        let first = encodings.next().unwrap_or(Encoding::Unknown);
        if encodings.all(|other| other == first) {
            first
        } else {
            Encoding::Unknown
        }
    }
}

fn cpus(mut words: &[u64], count: u64) -> Option<Vec<(u64, u64)>> {
    let mut cpus = Vec::new();
    for _ in 0..count {
        let [CPU_MAGIC, number, more_words, ref rest @ ..] = *words else {
            return None;
        };
        let (own, later) = rest.split_at_checked(more_words as usize)?;
        cpus.push((number, *own.first()?));
        words = later;
    }
    Some(cpus)
}

fn hexadecimal(text: &str) -> Option<u64> {
    u64::from_str_radix(text.trim_start_matches("0x"), 16).ok()
}
