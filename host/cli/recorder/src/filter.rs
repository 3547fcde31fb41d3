//! Address filters, with which the hardware traces only some functions.

use crate::plan::Plan;
use crate::request::{Function, Request};
use crate::system::{PMUS, System};
use crate::tracer::Tracer;

/// Returns the value of perf's `--filter`, if any function is asked for. perf looks the names up;
/// the syntax is in perf-record(1).
pub(crate) fn choose(
    tracer: Tracer,
    system: &System,
    request: &Request,
    plan: &mut Plan,
) -> Option<String> {
    let wanted = request.functions.len() as i64;
    if wanted == 0 {
        return None;
    }
    let path = format!("{PMUS}/{}/nr_addr_filters", tracer.pmu());
    let available = system.number(&path).unwrap_or(0);
    if available == 0 {
        plan.add_problem(format!(
            "--function needs address filters, and this machine's {} has none\n  \
             record everything, and pass --symbols when you decode",
            tracer.pmu()
        ));
    } else if wanted > available {
        plan.add_problem(format!(
            "--function is given {wanted} times, and the hardware has filters for {available}"
        ));
    }
    let mut filters = Vec::new();
    for function in &request.functions {
        check(function, request, plan);
        // perf wants a space before the number that chooses among functions of one name.
        let name = function.name.replace('#', " #");
        filters.push(match &function.file {
            Some(file) => format!("filter {name} @ {file}"),
            None => format!("filter {name}"),
        });
    }
    Some(filters.join(","))
}

fn check(function: &Function, request: &Request, plan: &mut Plan) {
    for word in [&function.name].into_iter().chain(&function.file) {
        if word.contains(|letter: char| letter.is_whitespace() || letter == ',') {
            plan.add_problem(format!(
                "perf's address filters cannot hold `{word}`, as it has a space or a comma"
            ));
        }
    }
    if function.file.is_none() && !request.kernel && !request.guest {
        plan.add_problem(format!(
            "--function {}@kernel needs --kernel",
            function.name
        ));
    }
}
