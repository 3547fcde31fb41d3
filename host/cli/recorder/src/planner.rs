//! Turns what the user wants and what the machine allows into perf's arguments.

use crate::plan::Plan;
use crate::request::Request;
use crate::system::{Capability, DEFAULT_PARANOID_LEVEL, MAX_PARANOID_FOR_KERNEL, PMUS, System};
use crate::tracer::Tracer;
use crate::{buffers, event, filter};

/// The highest `perf_event_paranoid` at which any user may trace their own programs.
const MAX_PARANOID_FOR_USER: i64 = 2;

/// Checks whether the machine can make the requested recording, and chooses how.
pub fn plan(system: &System, request: &Request) -> Plan {
    let candidates = match request.tracer {
        Some(tracer) => vec![tracer],
        None => Tracer::ALL.to_vec(),
    };
    let present = candidates.iter().find(|tracer| tracer.is_present(system));
    let Some(&tracer) = present else {
        // The other checks would only add noise, but the arguments are there to be forced.
        let is_arm = system.cpu_info("CPU implementer").is_some();
        let likely = if is_arm {
            Tracer::CoreSight
        } else {
            Tracer::IntelPt
        };
        let mut plan = Plan {
            arguments: plan_for(request.tracer.unwrap_or(likely), system, request).arguments,
            ..Plan::default()
        };
        plan.add_problem(no_hardware_message(system, &candidates));
        return plan;
    };
    plan_for(tracer, system, request)
}

fn plan_for(tracer: Tracer, system: &System, request: &Request) -> Plan {
    let mut plan = Plan::default();
    let traces_kernel = request.kernel || request.guest;
    check_permissions(system, tracer, traces_kernel, &mut plan);
    let event = event::choose(tracer, system, request, &mut plan);
    let buffer_sizes = buffers::choose(system, request, event.per_thread, &mut plan);
    let modifiers = if request.guest {
        "ukhGH"
    } else if request.kernel {
        "uk"
    } else {
        "u"
    };
    plan.arguments = vec![
        "-e".into(),
        format!(
            "{}/{}/{modifiers}",
            tracer.event_name(system),
            event.terms.join(",")
        ),
    ];
    // A filter applies to the event before it.
    if let Some(filter) = filter::choose(tracer, system, request, &mut plan) {
        plan.arguments.extend(["--filter".into(), filter]);
    }
    if let Some(sizes) = buffer_sizes {
        plan.arguments.extend(["-m".into(), sizes]);
    }
    if event.per_thread {
        plan.arguments.push("--per-thread".into());
    }
    if event.needs_timestamps {
        plan.arguments.push("--timestamp".into());
    }
    // The kernel patches its own code, so only a copy of its memory decodes without errors.
    if traces_kernel {
        match why_kcore_is_unreadable(system) {
            None => plan.arguments.push("--kcore".into()),
            Some(reason) => plan.add_warning(format!(
                "the kernel's code cannot be copied: {reason}\n  \
                 decoding will need --vmlinux, and will have errors where the kernel has patched \
                 itself"
            )),
        }
    }
    if request.snapshot {
        // With `e`, perf takes a last snapshot when the command ends.
        plan.arguments.push("--snapshot=e".into());
    }
    if let Some(pid) = request.pid {
        plan.arguments.push(format!("--pid={pid}"));
    }
    plan
}

/// Explains why the machine has none of the `candidates`, and what to do instead.
fn no_hardware_message(system: &System, candidates: &[Tracer]) -> String {
    if system.paranoid_level().is_none() && !system.exists(PMUS) {
        return "this machine has no trace hardware that can be used: \
                its kernel has no perf events, or /sys and /proc are hidden"
            .into();
    }
    let alternative = Tracer::ALL
        .into_iter()
        .find(|tracer| tracer.is_present(system));
    let mut text = match candidates {
        [only] if alternative.is_some() => {
            format!("this machine has no {} hardware", only.plugin())
        }
        _ => "this machine has no trace hardware".into(),
    };
    for tracer in candidates {
        text += &format!("\n  no {} PMU: {}", tracer.pmu(), tracer.why_absent(system));
    }
    if let Some(tracer) = alternative {
        text += &format!("\n  pass --plugin {}, which it has", tracer.plugin());
    } else {
        text += "\n  record on another machine; \
                 decoding works anywhere, as `ptframe decode --demo` shows";
    }
    text
}

fn check_permissions(system: &System, tracer: Tracer, traces_kernel: bool, plan: &mut Plan) {
    let (what, max_level) = if traces_kernel {
        ("tracing the kernel", MAX_PARANOID_FOR_KERNEL)
    } else if tracer == Tracer::IntelBts {
        // Its records hold kernel addresses even in a trace of user space.
        ("Intel BTS", MAX_PARANOID_FOR_KERNEL)
    } else {
        ("tracing", MAX_PARANOID_FOR_USER)
    };
    if !system.may_trace_at(max_level) {
        let level = system.paranoid_level().unwrap_or(DEFAULT_PARANOID_LEVEL);
        plan.add_problem(format!(
            "{what} is not permitted, because kernel.perf_event_paranoid is {level}\n  \
             run as root or with CAP_PERFMON, \
             or run `sysctl kernel.perf_event_paranoid={max_level}`"
        ));
    }
}

/// Returns why perf cannot copy the kernel's code from `/proc/kcore`, or `None` if it can.
fn why_kcore_is_unreadable(system: &System) -> Option<&'static str> {
    if !sees_kernel_addresses(system) {
        return Some("kernel.kptr_restrict hides its addresses; set that to 0");
    }
    if !system.exists("proc/kcore") {
        return Some("there is no /proc/kcore");
    }
    // The file lists the modes, with the present one in brackets.
    let lockdown = system.text("sys/kernel/security/lockdown");
    if lockdown.is_some_and(|modes| modes.contains("[confidentiality]")) {
        return Some("it is locked down");
    }
    if !system.has_capability(Capability::SysRawIo) || !system.may_read_roots_files() {
        return Some("only root may read /proc/kcore");
    }
    None
}

/// Whether `/proc/kallsyms` shows real addresses to this process.
fn sees_kernel_addresses(system: &System) -> bool {
    let has_syslog = system.has_capability(Capability::Syslog);
    let anyone_may_trace_kernel = system
        .paranoid_level()
        .is_some_and(|level| level <= MAX_PARANOID_FOR_KERNEL);
    match system.number("proc/sys/kernel/kptr_restrict").unwrap_or(0) {
        0 => has_syslog || anyone_may_trace_kernel,
        1 => has_syslog,
        _ => false,
    }
}
