//! Traces that start late, lose a part, or start afresh.

use super::system::{System, TICKS};

#[test]
fn a_trace_that_starts_inside_a_function_reveals_its_callers() {
    let system = System::new();
    let mut trace = system.trace();
    trace.begin("lex+8").ret("parse+4");
    assert_eq!(
        trace.changes(),
        ["+Found lex", "-Return lex", "+Revealed parse"]
    );
}

#[test]
fn after_a_gap_the_stack_goes_on_in_the_frame_of_the_same_function() {
    let system = System::new();
    let mut trace = system.trace();
    trace
        .begin("_start")
        .call("main")
        .call("parse")
        .call("lex")
        .changes();
    trace.overflow().begin("main+16");
    assert_eq!(trace.changes(), ["-Lost lex", "-Lost parse"]);
}

#[test]
fn after_a_gap_an_unknown_function_is_a_guess_until_it_returns() {
    let system = System::new();
    let mut trace = system.trace();
    trace
        .begin("_start")
        .call("main")
        .call("parse")
        .overflow()
        .begin("report+16");
    assert_eq!(trace.stack(), "_start main parse report?");
    trace.ret("main+32");
    assert_eq!(trace.stack(), "_start main");
}

#[test]
fn a_restart_forgets_the_stack() {
    let system = System::new();
    let mut trace = system.trace();
    trace.begin("_start").call("main").changes();
    trace.restart(0).begin("main+16");
    assert_eq!(
        trace.changes(),
        ["-Lost main", "-Lost _start", "+Found main"]
    );
}

#[test]
fn the_time_from_a_gap_to_the_next_branch_belongs_to_no_function() {
    let system = System::new();
    let mut trace = system.trace();
    trace
        .begin("_start")
        .call("main")
        .overflow()
        .jump("main+16")
        .jump("main+32");
    assert_eq!(trace.stacks.now().busy, 2 * TICKS);
}
