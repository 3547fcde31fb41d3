//! Chooses the settings of the trace hardware that decode well.

use crate::plan::Plan;
use crate::request::Request;
use crate::system::{MAX_PARANOID_FOR_KERNEL, PMUS, System};
use crate::tracer::Tracer;

/// The `mtc_period` that gives a timing packet for every 8 ticks of the crystal clock.
const USUAL_MTC_PERIOD: u32 = 3;
/// The `psb_period` that gives a sync point for every 16 KiB of trace.
const USUAL_PSB_PERIOD: u32 = 3;
/// The `psb_period` that gives the most sync points.
const MIN_PSB_PERIOD: u32 = 0;
/// SPE samples one in this many operations. At the hardware's shortest period, samples collide.
const USUAL_SPE_PERIOD: i64 = 4096;

/// The settings of the event that perf is to record.
pub(crate) struct Event {
    /// The terms between the slashes of the event's name, such as `tsc=1`.
    pub terms: Vec<String>,
    /// Whether each thread needs a buffer of its own.
    pub per_thread: bool,
    /// Whether perf must be told to put times on its records, as it does not for one thread. Without
    /// them, nothing says which of two libraries at one address ran.
    pub needs_timestamps: bool,
}

/// Chooses the settings, and adds to the plan what the hardware cannot do.
pub(crate) fn choose(tracer: Tracer, system: &System, request: &Request, plan: &mut Plan) -> Event {
    match tracer {
        Tracer::IntelPt => intel_pt(system, request, plan),
        Tracer::CoreSight => coresight(system, request, plan),
        Tracer::IntelBts => intel_bts(request, plan),
        Tracer::ArmSpe => arm_spe(system, request, plan),
    }
}

fn intel_pt(system: &System, request: &Request, plan: &mut Plan) -> Event {
    // A guest's TSC is offset from the host's, and only a per-thread trace decodes without time.
    let is_timed = !(request.guest && request.per_thread);
    let mut terms = vec![format!("tsc={}", u8::from(is_timed))];
    let mtc_period = pt_period(system, "mtc", "mtc_periods", USUAL_MTC_PERIOD);
    match mtc_period {
        Some(period) if is_timed => terms.push(format!("mtc=1,mtc_period={period}")),
        Some(_) => terms.push("mtc=0".into()),
        None => {}
    }
    // What comes before a snapshot's first sync point is lost.
    let wanted_psb_period = if request.snapshot {
        MIN_PSB_PERIOD
    } else {
        USUAL_PSB_PERIOD
    };
    if let Some(period) = pt_period(system, "psb_cyc", "psb_periods", wanted_psb_period) {
        terms.push(format!("psb_period={period}"));
    }
    if request.cycles {
        terms.push("cyc=1".into());
        if pt_capability(system, "psb_cyc") == 0 {
            plan.add_problem("--cycles needs CYC packets, which CPUs have from Skylake on");
        }
    }
    if pt_capability(system, "ptwrite") != 0 {
        terms.push("ptw=1".into());
    }

    let is_in_vmx = system.runs_guest() || system.kvm_holds_vmx();
    if system.is_broadwell() && (request.guest || is_in_vmx) {
        let hint = if request.guest {
            "guests can be traced from Skylake on"
        } else if system.kvm_holds_vmx() {
            "this kernel stays in VMX operation even without guests: stop the guests and run \
             `modprobe -r kvm_intel`, or boot with kvm.enable_virt_at_load=0"
        } else {
            "stop the guests first"
        };
        plan.add_problem(format!(
            "a Broadwell CPU writes no trace while a KVM guest runs (VMX operation)\n  {hint}"
        ));
    } else if request.guest {
        check_kvm(system, plan);
        // The decoder measures the offset from MTC packets.
        if is_timed && mtc_period.is_none() {
            plan.add_warning(
                "this CPU writes no MTC packets, so ptframe cannot measure a guest's TSC offset\n  \
                 decode with --option tsc-offset=OFFSET, or record with --per-thread",
            );
        }
    }
    Event {
        terms,
        per_thread: request.per_thread,
        needs_timestamps: request.per_thread && is_timed,
    }
}

/// Returns the value of one of Intel PT's capabilities, or 0 if the kernel does not list it.
fn pt_capability(system: &System, name: &str) -> u64 {
    let path = format!("{PMUS}/intel_pt/caps/{name}");
    system.hexadecimal(&path).unwrap_or(0)
}

/// Returns the highest supported period up to `wanted`, or else the lowest one above it.
///
/// The capability `feature` says whether the period can be set at all, and the capability `periods`
/// has a bit for each value that is supported.
fn pt_period(system: &System, feature: &str, periods: &str, wanted: u32) -> Option<u32> {
    let supported = pt_capability(system, periods);
    if pt_capability(system, feature) == 0 || supported == 0 {
        return None;
    }
    let up_to_wanted = supported & ((2 << wanted) - 1);
    if up_to_wanted != 0 {
        Some(up_to_wanted.ilog2())
    } else {
        Some(supported.trailing_zeros())
    }
}

/// Checks that the host can trace KVM guests.
fn check_kvm(system: &System, plan: &mut Plan) {
    if !system.has_cpu_flag("vmx") {
        plan.add_problem("--guest needs VMX, which this CPU lacks or the firmware has turned off");
    } else if !system.exists("sys/module/kvm_intel") {
        plan.add_problem("--guest needs KVM\n  run `modprobe kvm_intel`");
    } else if system.number("sys/module/kvm_intel/parameters/pt_mode") == Some(1) {
        plan.add_problem(
            "KVM gives Intel PT to its guests, so the host cannot trace them\n  \
             load kvm_intel with pt_mode=0, or record inside the guest",
        );
    }
}

fn intel_bts(request: &Request, plan: &mut Plan) -> Event {
    if request.guest {
        plan.add_problem("Intel BTS cannot trace guests");
    }
    if request.cycles {
        plan.add_problem("Intel BTS cannot count cycles");
    }
    if !request.per_thread {
        plan.add_warning(
            "Intel BTS records only per thread, so new threads and child processes are not traced",
        );
    }
    Event {
        terms: Vec::new(),
        per_thread: true,
        needs_timestamps: false,
    }
}

fn arm_spe(system: &System, request: &Request, plan: &mut Plan) -> Event {
    if request.guest {
        plan.add_problem("Arm SPE cannot sample guests");
    }
    if request.tracer.is_none() {
        plan.add_warning(
            "this machine has only Arm SPE, which samples single instructions and shows no calls",
        );
    }
    let pmus = Tracer::ArmSpe.pmus(system);
    let min_periods = pmus
        .iter()
        .filter_map(|pmu| system.number(&format!("{PMUS}/{pmu}/caps/min_interval")));
    let period = min_periods.fold(USUAL_SPE_PERIOD, i64::max);
    // Jitter keeps the samples from falling in step with a loop.
    let mut terms = vec![format!("ts_enable=1,jitter=1,period={period}")];
    // The kernel shows physical addresses only to those who may trace it.
    if system.may_trace_at(MAX_PARANOID_FOR_KERNEL) {
        terms.push("pa_enable=1".into());
    }
    Event {
        terms,
        per_thread: request.per_thread,
        needs_timestamps: request.per_thread,
    }
}

fn coresight(system: &System, request: &Request, plan: &mut Plan) -> Event {
    let mut terms = Vec::new();
    if let Some(sink) = choose_sink(system, plan) {
        terms.push(format!("@{sink}"));
    }
    if request.cycles {
        terms.push("cycacc=1".into());
    }
    let units = trace_units(system);
    if units.is_empty() {
        plan.add_problem(
            "CoreSight has no trace unit for any CPU\n  run `modprobe coresight-etm4x`",
        );
    }
    if request.per_thread {
        return Event {
            terms,
            per_thread: true,
            needs_timestamps: false,
        };
    }
    let has_thread_ids = units.iter().all(|unit| traces_thread_ids(system, unit));
    if has_thread_ids {
        terms.push("timestamp=1,contextid=1".into());
    } else {
        plan.add_warning(
            "these trace units cannot tell threads apart, so recording is per thread, \
             and new threads and child processes are not traced",
        );
    }
    Event {
        terms,
        per_thread: !has_thread_ids,
        needs_timestamps: false,
    }
}

/// Returns the sink that CoreSight should write to, or `None` to leave the choice to the kernel,
/// which knows the sinks that each CPU reaches.
///
/// A TRBE is one CPU's own buffer, and an ETR or HiSilicon's SMB (`ultra_smb`) writes to main
/// memory. The other sinks are on the chip, and small.
fn choose_sink(system: &System, plan: &mut Plan) -> Option<String> {
    let devices = system.names_in("sys/bus/coresight/devices");
    if devices.iter().any(|name| name.starts_with("trbe")) {
        return None;
    }
    let sinks = system.names_in(&format!("{PMUS}/cs_etm/sinks"));
    let etrs: Vec<_> = sinks.iter().filter(|name| name.contains("etr")).collect();
    if let [only] = etrs[..] {
        return Some(only.clone());
    }
    if sinks.is_empty() {
        plan.add_problem(
            "CoreSight has no sink to write trace to\n  \
             run `modprobe coresight-tmc` or `modprobe coresight-trbe`",
        );
    } else if etrs.is_empty() && !sinks.iter().any(|name| name.starts_with("ultra_smb")) {
        plan.add_warning(
            "CoreSight has only on-chip buffers here, which keep the last few KiB of each run",
        );
    }
    None
}

/// Returns the names of the PMU's folders that stand for a CPU's trace unit, such as `cpu0`.
fn trace_units(system: &System) -> Vec<String> {
    let mut names = system.names_in(&format!("{PMUS}/cs_etm"));
    names.retain(|name| {
        name.strip_prefix("cpu")
            .is_some_and(|number| number.parse::<u32>().is_ok())
    });
    names
}

/// Whether a unit's trace can carry thread ids, which it can if TRCIDR2.CIDSIZE is 4 (bytes).
fn traces_thread_ids(system: &System, unit: &str) -> bool {
    // ETMv3 and PTM have no such register.
    let Some(trcidr2) = system.hexadecimal(&format!("{PMUS}/cs_etm/{unit}/trcidr/trcidr2")) else {
        return false;
    };
    let context_id_size = trcidr2 >> 5 & 0x1f;
    context_id_size == 4
}
