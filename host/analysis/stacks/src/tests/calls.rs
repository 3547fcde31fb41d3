//! Calls, returns and jumps in user space.

use super::system::{System, TICKS};
use crate::MAX_DEPTH;

#[test]
fn a_call_adds_a_frame_and_its_return_removes_it() {
    let system = System::new();
    let mut trace = system.trace();
    trace.begin("_start").call("main").call("parse");
    assert_eq!(trace.stack(), "_start main parse");
    trace.ret("main+4");
    assert_eq!(
        trace.changes(),
        [
            "+Start _start",
            "+Call main",
            "+Call parse",
            "-Return parse"
        ]
    );
    assert_eq!(trace.stacks.now().instructions, 3);
    assert_eq!(trace.stacks.now().busy, 3 * TICKS);
}

#[test]
fn a_jump_within_a_function_changes_nothing() {
    let system = System::new();
    let mut trace = system.trace();
    trace.begin("_start").call("main").changes();
    trace.jump("main+32").indirect_jump("main+64").jump("main");
    assert!(trace.changes().is_empty());
}

#[test]
fn a_tail_call_replaces_its_caller_and_returns_in_its_place() {
    let system = System::new();
    let mut trace = system.trace();
    trace.begin("_start").call("main").call("parse").changes();
    trace.jump("lex").ret("main+4");
    assert_eq!(trace.changes(), ["-Jump parse", "+Jump lex", "-Return lex"]);
    assert_eq!(trace.stack(), "_start main");
}

#[test]
fn a_retpoline_is_one_indirect_call() {
    let system = System::new();
    let mut trace = system.trace();
    trace
        .begin("_start")
        .call("main")
        .call("__x86_indirect_thunk_rax");
    trace.call("__x86_indirect_thunk_rax+5").ret("parse");
    assert_eq!(trace.stack(), "_start main parse");
    trace.ret("main+4");
    assert_eq!(trace.stack(), "_start main");
}

#[test]
fn longjmp_unwinds_to_the_function_that_it_lands_in() {
    let system = System::new();
    let mut trace = system.trace();
    trace
        .begin("_start")
        .call("main")
        .call("parse")
        .call("longjmp")
        .changes();
    trace.indirect_jump("main+40");
    assert_eq!(trace.changes(), ["-Unwound longjmp", "-Unwound parse"]);
    assert_eq!(trace.stack(), "_start main");
}

#[test]
fn each_coroutine_gets_its_own_stack_back() {
    let system = System::new();
    let mut trace = system.trace();
    trace
        .begin("_start")
        .call("main")
        .call("consumer")
        .call("swapcontext");
    trace.ret("producer").call("lex").call("swapcontext");
    assert_eq!(trace.stack(), "producer? lex swapcontext");
    trace.ret("consumer+4");
    assert_eq!(trace.stack(), "_start main consumer");
    trace.call("swapcontext").ret("lex+4");
    assert_eq!(trace.stack(), "producer lex");
}

#[test]
fn calls_beyond_the_depth_limit_keep_only_their_return_addresses() {
    let system = System::new();
    let mut trace = system.trace();
    let calls = MAX_DEPTH + 10;
    trace.begin("_start").call("parse");
    for _ in 1..calls {
        trace.call("parse");
    }
    let stack = trace.stacks.stack(trace.stacks.now().thread);
    assert_eq!(stack.frames().len(), MAX_DEPTH);
    assert_eq!(stack.return_addresses().count(), calls);
    for _ in 1..calls {
        trace.ret("parse+4");
    }
    assert_eq!(trace.stack(), "_start parse");
}

#[test]
fn a_tail_call_into_a_binary_without_function_bounds_is_no_longjmp() {
    let system = System::new();
    let mut trace = system.trace();
    trace
        .begin("_start")
        .call("outer")
        .call("main")
        .call("parse")
        .indirect_jump("callback");
    assert_eq!(trace.stack(), "_start stripped+0x1000 main [stripped]");
    assert_eq!(trace.ret("main+4").stack(), "_start stripped+0x1000 main");
}

#[test]
fn longjmp_into_a_binary_without_function_bounds_still_unwinds() {
    let system = System::new();
    let mut trace = system.trace();
    trace
        .begin("_start")
        .call("outer")
        .call("main")
        .call("longjmp")
        .indirect_jump("outer+40");
    assert_eq!(trace.stack(), "_start stripped+0x1000");
}

#[test]
fn a_call_through_null_has_a_frame_under_the_fault() {
    let system = System::new();
    let mut trace = system.trace();
    trace
        .begin("_start")
        .call("main")
        .call("0")
        .interrupt("irq");
    assert_eq!(trace.changes()[2..], ["+Call [unknown]", "+Trap irq"]);
}
