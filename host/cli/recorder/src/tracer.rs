//! The kinds of trace hardware, and whether a machine has them.

use crate::system::{PMUS, System};

/// A kind of hardware that traces branches, or samples instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tracer {
    /// Intel Processor Trace.
    IntelPt,
    /// Arm CoreSight, with ETM, PTM or ETE trace units.
    CoreSight,
    /// Intel Branch Trace Store.
    IntelBts,
    /// The Arm Statistical Profiling Extension.
    ArmSpe,
}

impl Tracer {
    /// Every tracer, with the best first.
    pub const ALL: [Tracer; 4] = [
        Tracer::IntelPt,
        Tracer::CoreSight,
        Tracer::IntelBts,
        Tracer::ArmSpe,
    ];

    /// Returns the name of the plugin that decodes this hardware's trace.
    pub fn plugin(self) -> &'static str {
        match self {
            Tracer::IntelPt => "intel-pt",
            Tracer::CoreSight => "cs-etm",
            Tracer::IntelBts => "intel-bts",
            Tracer::ArmSpe => "arm-spe",
        }
    }

    /// Returns the kernel's name for the hardware, such as `intel_pt`.
    pub(crate) fn pmu(self) -> String {
        self.plugin().replace('-', "_")
    }

    /// Returns the machine's PMUs of this kind. SPE has one for each kind of CPU, such as
    /// `arm_spe_0`.
    pub(crate) fn pmus(self, system: &System) -> Vec<String> {
        let mut names = system.names_in(PMUS);
        match self {
            Tracer::ArmSpe => names.retain(|name| name.starts_with("arm_spe_")),
            _ => names.retain(|name| *name == self.pmu()),
        }
        names
    }

    /// Returns the name of the PMU in an event. Without its number, it stands for all of them.
    pub(crate) fn event_name(self, system: &System) -> String {
        match &self.pmus(system)[..] {
            [only] => only.clone(),
            _ => self.pmu(),
        }
    }

    pub(crate) fn is_present(self, system: &System) -> bool {
        !self.pmus(system).is_empty()
    }

    /// Returns the most likely reason why the kernel does not offer this hardware.
    pub(crate) fn why_absent(self, system: &System) -> &'static str {
        let is_arm = system.cpu_info("CPU implementer").is_some();
        let is_intel = system.cpu_info("vendor_id").as_deref() == Some("GenuineIntel");
        match self {
            Tracer::CoreSight | Tracer::ArmSpe if !is_arm => "the CPU is not an Arm one",
            Tracer::ArmSpe => {
                "the CPU and the firmware must have it, and the kernel needs its driver \
                 (modprobe arm_spe_pmu) and kpti=off; virtual machines have none"
            }
            Tracer::CoreSight => {
                "the firmware must describe the trace units, \
                 and the kernel needs their drivers (modprobe coresight-etm4x)"
            }
            _ if !is_intel => "the CPU is not Intel's",
            Tracer::IntelPt if system.has_cpu_flag("intel_pt") => {
                "the CPU has it, but the kernel's driver did not start"
            }
            _ if system.has_cpu_flag("hypervisor") => {
                "this is a virtual machine, and its host does not pass the hardware on"
            }
            Tracer::IntelPt => "it needs a Broadwell or a later CPU",
            Tracer::IntelBts if system.has_cpu_flag("pti") => {
                "the kernel turns it off under page-table isolation (pti=on)"
            }
            Tracer::IntelBts => "the CPU or the kernel does not have it",
        }
    }
}
