//! Go's scheduler, which enters a goroutine by an indirect jump from `gogo`.

use super::system::{System, Trace};

/// Calls `entry` of the runtime, which ends in a jump to `target`.
fn schedule(trace: &mut Trace, entry: &str, target: &str) {
    trace
        .call(entry)
        .call("runtime.schedule")
        .call("gogo")
        .indirect_jump(target);
}

#[test]
fn each_new_goroutine_has_a_stack_of_its_own() {
    let system = System::new();
    let mut trace = system.trace();
    trace.begin("_start");
    for _ in 0..3 {
        schedule(&mut trace, "runtime.mcall", "producer");
        assert_eq!(trace.call("lex").stack(), "producer lex");
    }
}

#[test]
fn goroutines_that_park_at_one_address_are_told_apart_by_their_returns() {
    let system = System::new();
    let mut trace = system.trace();
    trace.begin("_start").call("main").call("runtime.gopark");
    schedule(&mut trace, "runtime.mcall", "producer");
    trace.call("lex").call("runtime.gopark");
    schedule(&mut trace, "runtime.mcall", "consumer");
    trace.call("runtime.gopark");
    schedule(&mut trace, "runtime.mcall", "runtime.gopark+4");
    assert_eq!(trace.ret("lex+4").stack(), "producer lex");
    trace.call("runtime.gopark");
    schedule(&mut trace, "runtime.mcall", "runtime.gopark+4");
    assert_eq!(trace.ret("main+4").stack(), "_start main");
}

#[test]
fn a_goroutine_goes_on_after_its_stack_has_grown() {
    let system = System::new();
    let mut trace = system.trace();
    trace.begin("_start").call("main").call("parse");
    schedule(&mut trace, "runtime.morestack.abi0", "parse+4");
    assert_eq!(trace.stack(), "_start main parse");
}

#[test]
fn goroutines_that_have_ended_do_not_push_out_one_that_waits() {
    let system = System::new();
    let mut trace = system.trace();
    trace.begin("_start").call("main");
    for _ in 0..200 {
        schedule(&mut trace, "runtime.mcall", "producer");
        trace.call("runtime.goexit1");
    }
    schedule(&mut trace, "runtime.mcall", "main+4");
    assert_eq!(trace.stack(), "_start main");
}
