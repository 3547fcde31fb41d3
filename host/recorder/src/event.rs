//! Each kind of trace hardware: what it can do, and the settings that decode well.

use crate::system::{PMUS, System};
use crate::{Plan, Request};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tracer {
    IntelPt,
    CoreSight,
    IntelBts,
}

/// The terms between the slashes of perf's event, and whether threads need buffers of their own.
pub(crate) struct Event {
    pub terms: Vec<String>,
    pub per_thread: bool,
}

/// A timing packet for every 8 ticks of the crystal clock, and a sync point for every 16 KiB.
const USUAL_PERIOD: u32 = 3;

impl Tracer {
    /// The best first.
    pub const ALL: [Tracer; 3] = [Tracer::IntelPt, Tracer::CoreSight, Tracer::IntelBts];

    pub fn plugin(self) -> &'static str {
        match self {
            Tracer::IntelPt => "intel-pt",
            Tracer::CoreSight => "cs-etm",
            Tracer::IntelBts => "intel-bts",
        }
    }

    pub(crate) fn pmu(self) -> String {
        self.plugin().replace('-', "_")
    }

    pub(crate) fn is_present(self, system: &System) -> bool {
        system.has(&format!("{PMUS}/{}", self.pmu()))
    }

    /// Why the kernel may not offer it.
    pub(crate) fn absence(self, system: &System) -> &'static str {
        let vendor = system.field("proc/cpuinfo", "vendor_id");
        let isolates_page_tables = || system.cpu_has("pti");
        match self {
            Tracer::CoreSight if system.field("proc/cpuinfo", "CPU implementer").is_none() => {
                "the CPU is not an Arm one"
            }
            Tracer::CoreSight => {
                "the firmware must describe the trace units, and the kernel needs their drivers (modprobe coresight-etm4x)"
            }
            _ if vendor.as_deref() != Some("GenuineIntel") => "the CPU is not Intel's",
            Tracer::IntelPt if system.cpu_has("intel_pt") => {
                "the CPU has it, but the kernel's driver did not start"
            }
            _ if system.cpu_has("hypervisor") => {
                "this is a virtual machine, and its host does not pass the hardware on"
            }
            Tracer::IntelPt => "it needs a Broadwell or a later CPU",
            Tracer::IntelBts if isolates_page_tables() => {
                "the kernel turns it off under page-table isolation (pti=on)"
            }
            Tracer::IntelBts => "the CPU or the kernel does not have it",
        }
    }

    pub(crate) fn event(self, system: &System, request: &Request, plan: &mut Plan) -> Event {
        match self {
            Tracer::IntelPt => intel_pt(system, request, plan),
            Tracer::CoreSight => coresight(system, request, plan),
            Tracer::IntelBts => intel_bts(request, plan),
        }
    }
}

fn intel_pt(system: &System, request: &Request, plan: &mut Plan) -> Event {
    let capability = |name| {
        system
            .hexadecimal(&format!("{PMUS}/intel_pt/caps/{name}"))
            .unwrap_or(0)
    };
    let period = |has, periods, wanted| {
        nearest_bit(capability(periods), wanted).filter(|_| capability(has) != 0)
    };
    // A guest's TSC is offset from the host's, and only a per-thread trace decodes without time.
    let is_timed = !(request.guest && request.per_thread);
    let mut terms = vec![format!("tsc={}", u8::from(is_timed))];
    let mtc_period = period("mtc", "mtc_periods", USUAL_PERIOD);
    match mtc_period {
        Some(period) if is_timed => terms.push(format!("mtc=1,mtc_period={period}")),
        Some(_) => terms.push("mtc=0".into()),
        None => {}
    }
    // What comes before a snapshot's first sync point is lost.
    let sync_period = period(
        "psb_cyc",
        "psb_periods",
        if request.snapshot { 0 } else { USUAL_PERIOD },
    );
    terms.extend(sync_period.map(|period| format!("psb_period={period}")));
    terms.extend((capability("ptwrite") != 0).then(|| "ptw=1".into()));

    if system.is_broadwell() && (request.guest || system.runs_guest()) {
        let cure = if request.guest {
            "guests can be traced from Skylake on"
        } else {
            "stop the guests first"
        };
        plan.problems.push(format!(
            "a Broadwell CPU writes no trace while a KVM guest runs (VMX operation)\n  {cure}"
        ));
    } else if request.guest {
        check_kvm(system, plan);
        // The decoder measures the offset from MTC packets.
        if is_timed && mtc_period.is_none() {
            plan.warnings.push("this CPU writes no MTC packets, so ptframe cannot measure a guest's TSC offset\n  decode with --option tsc-offset=OFFSET, or record with --per-thread".into());
        }
    }
    Event {
        terms,
        per_thread: request.per_thread,
    }
}

fn check_kvm(system: &System, plan: &mut Plan) {
    if !system.cpu_has("vmx") {
        plan.problems
            .push("--guest needs VMX, which this CPU lacks or the firmware has turned off".into());
    } else if !system.has("sys/module/kvm_intel") {
        plan.problems
            .push("--guest needs KVM\n  run `modprobe kvm_intel`".into());
    } else if system.number("sys/module/kvm_intel/parameters/pt_mode") == Some(1) {
        plan.problems.push("KVM gives Intel PT to its guests, so the host cannot trace them\n  load kvm_intel with pt_mode=0, or record inside the guest".into());
    }
}

/// The highest set bit up to `wanted`, or else the lowest above it.
fn nearest_bit(mask: u64, wanted: u32) -> Option<u32> {
    (mask & ((2 << wanted) - 1))
        .checked_ilog2()
        .or((mask != 0).then(|| mask.trailing_zeros()))
}

fn intel_bts(request: &Request, plan: &mut Plan) -> Event {
    if request.guest {
        plan.problems.push("Intel BTS cannot trace guests".into());
    }
    if !request.per_thread {
        plan.warnings.push(
            "Intel BTS records only per thread, so new threads and child processes are not traced"
                .into(),
        );
    }
    Event {
        terms: Vec::new(),
        per_thread: true,
    }
}

fn coresight(system: &System, request: &Request, plan: &mut Plan) -> Event {
    let folder = format!("{PMUS}/cs_etm");
    let sinks = system.names_in(&format!("{folder}/sinks"));
    let has_cpu_buffers = system
        .names_in("sys/bus/coresight/devices")
        .iter()
        .any(|name| name.starts_with("trbe"));
    let in_memory: Vec<_> = sinks.iter().filter(|name| name.contains("etr")).collect();
    let mut terms = Vec::new();
    match (has_cpu_buffers, &in_memory[..]) {
        (false, [only]) => terms.push(format!("@{only}")),
        (false, []) if sinks.is_empty() => plan.problems.push(
            "CoreSight has no sink to write trace to\n  run `modprobe coresight-tmc` or `modprobe coresight-trbe`"
                .into(),
        ),
        (false, []) => plan
            .warnings
            .push("CoreSight has only on-chip buffers here, which keep the last few KiB of each run".into()),
        // The kernel knows which sink each CPU reaches.
        _ => {}
    }
    // TRCIDR2.CIDSIZE is 4 if the trace can carry thread ids. ETMv3 and PTM have no such register.
    let names_threads = |cpu: &String| {
        system
            .hexadecimal(&format!("{folder}/{cpu}/trcidr/trcidr2"))
            .is_some_and(|register| register >> 5 & 0x1f == 4)
    };
    let units = system.names_in(&folder);
    let is_unit = |name: &&String| {
        name.strip_prefix("cpu")
            .is_some_and(|number| number.parse::<u32>().is_ok())
    };
    let mut units = units.iter().filter(is_unit).peekable();
    if units.peek().is_none() {
        plan.problems.push(
            "CoreSight has no trace unit for any CPU\n  run `modprobe coresight-etm4x`".into(),
        );
    }
    let per_thread = request.per_thread || !units.all(names_threads);
    if !per_thread {
        terms.push("timestamp=1,contextid=1".into());
    } else if !request.per_thread {
        plan.warnings.push("these trace units cannot tell threads apart, so recording is per thread, and new threads and child processes are not traced".into());
    }
    Event { terms, per_thread }
}
