//! Kernels, signals and guests.

use super::system::{PID, System};
use ptframe_sdk::branch;

#[test]
fn a_system_call_and_an_interrupt_put_the_kernels_frames_on_top() {
    let system = System::new();
    let mut trace = system.trace();
    trace
        .begin("_start")
        .call("main")
        .syscall("entry")
        .call("sys_read")
        .interrupt("irq");
    assert_eq!(trace.stack(), "_start main entry sys_read irq");
    trace.iret("sys_read+4");
    assert_eq!(trace.stack(), "_start main entry sys_read");
    trace.ret("entry+4").iret("main+4");
    assert_eq!(trace.stack(), "_start main");
}

#[test]
fn a_signal_handler_runs_on_top_until_sigreturn() {
    let system = System::new();
    let mut trace = system.trace();
    trace
        .begin("_start")
        .call("main")
        .untraced_syscall()
        .begin("handler");
    assert_eq!(trace.stack(), "_start main handler");
    trace.ret("restorer");
    assert_eq!(trace.stack(), "_start main restorer");
    trace.untraced_syscall().begin("main+4");
    assert_eq!(trace.stack(), "_start main");
}

#[test]
fn exec_starts_a_new_stack() {
    let system = System::new();
    let mut trace = system.trace();
    trace
        .begin("_start")
        .call("main")
        .call("parse")
        .untraced_syscall()
        .begin("_start");
    assert_eq!(trace.stack(), "_start");
}

#[test]
fn a_guest_keeps_its_frames_from_an_exit_to_the_next_entry() {
    let system = System::new();
    let mut trace = system.trace();
    trace.begin("_start").syscall("entry").call("vcpu_run");
    trace
        .branch(branch::CALL | branch::VM_ENTRY, "guest_idle")
        .call("guest_work");
    assert_eq!(trace.stack(), "_start entry vcpu_run guest_idle guest_work");
    trace
        .branch(branch::CALL | branch::VM_EXIT, "vcpu_run+4")
        .call("handle_exit");
    assert_eq!(trace.stack(), "_start entry vcpu_run handle_exit");
    trace
        .ret("vcpu_run+8")
        .branch(branch::CALL | branch::VM_ENTRY, "guest_work+4");
    assert_eq!(trace.stack(), "_start entry vcpu_run guest_idle guest_work");
}

#[test]
fn a_stack_follows_its_thread_to_another_cpu() {
    let system = System::new();
    let mut trace = system.trace();
    trace.begin("_start").call("main").untraced_syscall();
    trace.switch(PID + 1, 0).begin("report+8").call("lex");
    assert_eq!(trace.stack(), "report? lex");
    trace.switch(PID, 1).begin("main+4").call("parse");
    assert_eq!(trace.stack(), "_start main parse");
}
