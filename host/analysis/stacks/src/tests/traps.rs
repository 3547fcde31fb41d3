//! Kernels, signals and guests.

use super::system::{PID, System};
use ptframe_engine::ThreadContext;
use ptframe_sdk::{Edge, branch};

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

#[test]
fn a_call_from_the_kernel_to_firmware_is_a_frame() {
    let system = System::new();
    let mut trace = system.trace();
    trace.begin("_start").syscall("entry").call("sys_read");
    let smc = trace.edge(branch::CALL | branch::INTERRUPT, "outer");
    trace.run(&Edge {
        level: 1,
        target_level: 3,
        ..smc
    });
    assert_eq!(trace.stack(), "_start entry sys_read stripped+0x1000");
    let eret = trace.edge(branch::RETURN | branch::INTERRUPT, "sys_read+4");
    trace.run(&Edge {
        level: 3,
        target_level: 1,
        ..eret
    });
    assert_eq!(trace.stack(), "_start entry sys_read");
}

#[test]
fn a_forked_child_has_its_parents_stack_as_it_was_at_the_fork() {
    let system = System::new();
    let mut trace = system.trace();
    trace
        .begin("_start")
        .call("main")
        .call("parse")
        .untraced_syscall()
        .fork(PID + 1);
    trace.begin("parse+4").ret("main+4").call("report");
    assert_eq!(
        trace.switch(PID + 1, 1).begin("parse+4").stack(),
        "_start main parse"
    );
    assert_eq!(trace.ret("main+4").stack(), "_start main");
}

#[test]
fn a_forked_child_that_starts_in_the_kernel_returns_to_its_parents_frames() {
    let system = System::new();
    let mut trace = system.trace();
    trace
        .begin("_start")
        .call("main")
        .syscall("entry")
        .call("sys_read")
        .fork(PID + 1);
    trace
        .switch(PID + 1, 1)
        .at("ret_from_fork")
        .call("sched_in");
    assert_eq!(trace.stack(), "_start main ret_from_fork? sched_in");
    let stack = trace.stacks.stack(trace.stacks.now().thread);
    assert_eq!(stack.return_addresses().count(), 3);
    assert_eq!(
        trace.ret("ret_from_fork+4").iret("main+4").stack(),
        "_start main"
    );
}

#[test]
fn a_child_that_is_first_seen_elsewhere_inherits_nothing() {
    let system = System::new();
    let mut trace = system.trace();
    trace
        .begin("_start")
        .call("main")
        .untraced_syscall()
        .fork(PID + 1);
    assert_eq!(trace.switch(PID + 1, 1).begin("lex+8").stack(), "lex?");
}

#[test]
fn the_frames_that_stopped_tracing_are_gone_when_the_thread_is_switched_in() {
    let system = System::new();
    let mut trace = system.trace();
    trace
        .begin("_start")
        .syscall("entry")
        .call("__schedule")
        .call("sched_out")
        .call("write_msr");
    trace
        .branch(branch::ASYNC | branch::TRACE_END, "0")
        .begin("write_msr+8")
        .ret("sched_in+4");
    assert_eq!(trace.stack(), "_start entry __schedule sched_in?");
    assert_eq!(
        trace.ret("__schedule+16").stack(),
        "_start entry __schedule"
    );
}

#[test]
fn an_exit_in_a_guests_own_thread_also_ends_the_guest_on_the_hosts_stack() {
    let system = System::new();
    let mut trace = system.trace();
    let mut guest_thread = ThreadContext::new(7, 7, "guest".into(), 0);
    guest_thread.guest = Some((PID, 0));
    trace.begin("_start").syscall("entry");
    for _ in 0..3 {
        trace.at("entry+8").call("vcpu_run").iret("guest_idle+8");
        trace
            .switch_to_context(guest_thread.clone())
            .at("guest_idle+8")
            .interrupt("irq");
        trace.switch(PID, 0).at("irq").jump("irq+8");
        assert_eq!(trace.stack(), "_start entry vcpu_run irq?");
        assert_eq!(trace.ret("entry+12").stack(), "_start entry");
    }
}
