//! From what the user wants and what the machine allows to perf's arguments.

use crate::system::{Capability, System};
use crate::{Tracer, buffers};

#[derive(Clone, Debug, Default)]
pub struct Request {
    /// The best that the machine has, if `None`.
    pub tracer: Option<Tracer>,
    pub per_thread: bool,
    pub kernel: bool,
    /// The way into a guest leads through the host's kernel, so this traces that too.
    pub guest: bool,
    pub snapshot: bool,
    /// A process that already runs.
    pub pid: Option<u32>,
}

#[derive(Debug, Default)]
pub struct Plan {
    /// What follows `perf record`, apart from the output and the command. Of no use if there are problems.
    pub arguments: Vec<String>,
    /// Why recording cannot work, each with the way out on a second line.
    pub problems: Vec<String>,
    /// What will make the recording worse.
    pub warnings: Vec<String>,
}

pub fn plan(system: &System, request: &Request) -> Plan {
    let mut plan = Plan::default();
    let candidates = request
        .tracer
        .map_or(Tracer::ALL.to_vec(), |tracer| vec![tracer]);
    let Some(&tracer) = candidates.iter().find(|tracer| tracer.is_present(system)) else {
        plan.problems.push(no_hardware(system, &candidates));
        return plan;
    };
    let traces_kernel = request.kernel || request.guest;
    check_permissions(system, tracer, traces_kernel, &mut plan);
    let event = tracer.event(system, request, &mut plan);
    let sizes = buffers::choose(system, request, event.per_thread, &mut plan);
    let modifiers = match (traces_kernel, request.guest) {
        (false, _) => "u",
        (true, false) => "uk",
        (true, true) => "ukhGH",
    };
    plan.arguments = vec![
        "-e".into(),
        format!("{}/{}/{modifiers}", tracer.pmu(), event.terms.join(",")),
        "-m".into(),
        sizes,
    ];
    let copies_kernel = traces_kernel && can_copy_kernel(system, &mut plan);
    // With `e`, perf takes a last snapshot when the command ends.
    let switches = [
        (event.per_thread, "--per-thread"),
        (copies_kernel, "--kcore"),
        (request.snapshot, "--snapshot=e"),
    ];
    plan.arguments.extend(
        switches
            .into_iter()
            .filter(|switch| switch.0)
            .map(|switch| switch.1.into()),
    );
    plan.arguments
        .extend(request.pid.map(|pid| format!("--pid={pid}")));
    plan
}

fn no_hardware(system: &System, candidates: &[Tracer]) -> String {
    if system.paranoia().is_none() && !system.has(crate::system::PMUS) {
        return "this machine has no trace hardware that can be used: its kernel has no perf events, or /sys and /proc are hidden".into();
    }
    let others: Vec<_> = Tracer::ALL
        .into_iter()
        .filter(|tracer| tracer.is_present(system))
        .collect();
    let mut text = match candidates {
        [only] if !others.is_empty() => format!("this machine has no {} hardware", only.plugin()),
        _ => "this machine has no trace hardware".into(),
    };
    for tracer in candidates {
        text += &format!("\n  no {} PMU: {}", tracer.pmu(), tracer.absence(system));
    }
    match others.first() {
        Some(other) => text + &format!("\n  pass --plugin {}, which it has", other.plugin()),
        None => {
            text + "\n  record on another machine; decoding works anywhere, as `ptframe decode --demo` shows"
        }
    }
}

fn check_permissions(system: &System, tracer: Tracer, traces_kernel: bool, plan: &mut Plan) {
    let (what, highest) = match tracer {
        _ if traces_kernel => ("tracing the kernel", 1),
        // Its records hold kernel addresses even in a trace of user space.
        Tracer::IntelBts => ("Intel BTS", 1),
        _ => ("tracing", 2),
    };
    if !system.allows(highest) {
        plan.problems.push(format!(
            "{what} is not permitted, because kernel.perf_event_paranoid is {}\n  \
             run as root or with CAP_PERFMON, or run `sysctl kernel.perf_event_paranoid={highest}`",
            system.paranoia().unwrap_or(2)
        ));
    }
}

/// The kernel patches its own code, so only a copy of its memory decodes without errors.
fn can_copy_kernel(system: &System, plan: &mut Plan) -> bool {
    let shows_addresses = match system.number("proc/sys/kernel/kptr_restrict").unwrap_or(0) {
        0 => system.may(Capability::Syslog) || system.paranoia().is_some_and(|level| level <= 1),
        1 => system.may(Capability::Syslog),
        _ => false,
    };
    let is_locked_down = system
        .text("sys/kernel/security/lockdown")
        .is_some_and(|modes| modes.contains("[confidentiality]"));
    let obstacle = match () {
        _ if !shows_addresses => "kernel.kptr_restrict hides its addresses; set that to 0",
        _ if !system.has("proc/kcore") => "there is no /proc/kcore",
        _ if is_locked_down => "it is locked down",
        _ if !system.may(Capability::RawIo) => "only root may read /proc/kcore",
        _ => return true,
    };
    plan.warnings.push(format!(
        "the kernel's code cannot be copied: {obstacle}\n  decoding will need --vmlinux, and will have errors where the kernel has patched itself"
    ));
    false
}
