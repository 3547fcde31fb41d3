//! The feature sections of the file's header.

use super::fields::NAME_ALIGN;
use super::record::Record;
use super::tracepoint::tracing_data;
use super::{CpuMode, Fields, Recording};
use std::collections::BTreeMap;

// The numbers of the sections: `HEADER_*`.
pub(super) const TRACING_DATA: u8 = 1;
pub(super) const BUILD_ID: u8 = 2;
const HOSTNAME: u8 = 3;
const ARCH: u8 = 6;
const NRCPUS: u8 = 7;
const CPUID: u8 = 9;
const EVENT_DESC: u8 = 12;
const PMU_MAPPINGS: u8 = 16;
const AUXTRACE_INDEX: u8 = 18;

/// A build id's entry holds the id's length.
const MISC_BUILD_ID_SIZE: u16 = 1 << 15;
const MAX_BUILD_ID_BYTES: usize = 20;
/// The size of the id, its length and padding.
const BUILD_ID_FIELD_BYTES: usize = 24;

/// What a test has said about the feature sections.
#[derive(Clone, Debug, Default)]
pub(super) struct Features {
    /// The sections that replace the default ones. `None` leaves a section out.
    overrides: BTreeMap<u8, Option<Fields>>,
    pmus: BTreeMap<u32, String>,
    pub build_ids: Vec<Record>,
}

impl Recording {
    /// Sets the architecture, as `uname -m` names it. The default is `x86_64`.
    pub fn arch(&mut self, arch: &str) -> &mut Self {
        self.feature(ARCH, Fields::new().counted_text(arch))
    }

    /// Sets the CPU's identity, such as `GenuineIntel,6,142,10`.
    pub fn cpuid(&mut self, cpuid: &str) -> &mut Self {
        self.feature(CPUID, Fields::new().counted_text(cpuid))
    }

    /// Lists a PMU that no event uses.
    pub fn pmu_mapping(&mut self, name: &str, pmu_type: u32) -> &mut Self {
        self.features.pmus.insert(pmu_type, name.into());
        self
    }

    /// Lists the build id of a file in the host's user space.
    pub fn build_id(&mut self, path: &str, id: &[u8]) -> &mut Self {
        self.build_id_in(CpuMode::User, path, id)
    }

    /// Lists the build id of any file, such as `[kernel.kallsyms]`. For a guest's file, the
    /// cursor's process id identifies the guest.
    pub fn build_id_in(&mut self, mode: CpuMode, path: &str, id: &[u8]) -> &mut Self {
        let machine = if matches!(mode, CpuMode::GuestKernel | CpuMode::GuestUser) {
            self.cursor.pid
        } else {
            u32::MAX
        };
        let id = Fields::new()
            .bytes(id)
            .resize(MAX_BUILD_ID_BYTES)
            .u8(id.len() as u8)
            .resize(BUILD_ID_FIELD_BYTES);
        let body = Fields::new()
            .u32(machine)
            .append(id)
            .append(Fields::new().text(path).align(NAME_ALIGN));
        self.features
            .build_ids
            .push(Record::new(0, mode as u16 | MISC_BUILD_ID_SIZE, body));
        self
    }

    /// Sets any feature section, by its `HEADER_*` number.
    pub fn feature(&mut self, number: u8, contents: Fields) -> &mut Self {
        self.features.overrides.insert(number, Some(contents));
        self
    }

    /// Leaves out a section that would otherwise be written, by its `HEADER_*` number.
    pub fn without_feature(&mut self, number: u8) -> &mut Self {
        self.features.overrides.insert(number, None);
        self
    }

    /// Returns all the sections by number. The caller passes the two that depend on the form of the
    /// output.
    pub(super) fn feature_sections(
        &self,
        event_desc: Fields,
        index: Option<Fields>,
    ) -> BTreeMap<u8, Fields> {
        let cpus = self.cpus.unwrap_or(1);
        let build_ids = self
            .features
            .build_ids
            .iter()
            .map(Record::with_header)
            .reduce(Fields::append);
        let tracepoints: Vec<_> = self
            .events
            .iter()
            .filter_map(|event| event.tracepoint.as_ref())
            .collect();
        let mut sections = BTreeMap::from([
            (TRACING_DATA, tracing_data(&tracepoints)),
            (BUILD_ID, build_ids),
            // perf looks for this bit to learn the word size of a file in the other byte order.
            (HOSTNAME, Some(Fields::new().counted_text("synthetic"))),
            (ARCH, Some(Fields::new().counted_text("x86_64"))),
            (NRCPUS, Some(Fields::new().u32(cpus).u32(cpus))),
            (EVENT_DESC, Some(event_desc)),
            (PMU_MAPPINGS, self.pmu_mappings()),
            (AUXTRACE_INDEX, index),
        ]);
        sections.extend(self.features.overrides.clone());
        sections
            .into_iter()
            .filter_map(|(number, contents)| Some((number, contents?)))
            .collect()
    }

    /// Returns the section that names the PMUs' types, if any PMU has a name.
    fn pmu_mappings(&self) -> Option<Fields> {
        let mut pmus = self.features.pmus.clone();
        for event in &self.events {
            if let Some(name) = &event.pmu {
                pmus.insert(event.kind, name.clone());
            }
        }
        if pmus.is_empty() {
            return None;
        }
        let mut section = Fields::new().u32(pmus.len() as u32);
        for (pmu_type, name) in pmus {
            section = section.u32(pmu_type).counted_text(&name);
        }
        Some(section)
    }
}
