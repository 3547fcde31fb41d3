//! The kinds of trace hardware, and whether a machine has them.

use crate::system::{PMUS, System};

/// A kind of hardware that traces branches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tracer {
    /// Intel Processor Trace.
    IntelPt,
    /// Arm CoreSight, with ETM, PTM or ETE trace units.
    CoreSight,
    /// Intel Branch Trace Store.
    IntelBts,
}

impl Tracer {
    /// Every tracer, with the best first.
    pub const ALL: [Tracer; 3] = [Tracer::IntelPt, Tracer::CoreSight, Tracer::IntelBts];

    /// Returns the name of the plugin that decodes this hardware's trace.
    pub fn plugin(self) -> &'static str {
        match self {
            Tracer::IntelPt => "intel-pt",
            Tracer::CoreSight => "cs-etm",
            Tracer::IntelBts => "intel-bts",
        }
    }

    /// Returns the kernel's name for the hardware, such as `intel_pt`.
    pub(crate) fn pmu(self) -> String {
        self.plugin().replace('-', "_")
    }

    pub(crate) fn is_present(self, system: &System) -> bool {
        system.exists(&format!("{PMUS}/{}", self.pmu()))
    }

    /// Returns the most likely reason why the kernel does not offer this hardware.
    pub(crate) fn why_absent(self, system: &System) -> &'static str {
        let is_arm = system.cpu_info("CPU implementer").is_some();
        let is_intel = system.cpu_info("vendor_id").as_deref() == Some("GenuineIntel");
        match self {
            Tracer::CoreSight if !is_arm => "the CPU is not an Arm one",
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
