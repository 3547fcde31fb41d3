//! The names in the table `branch_types`, whose ids are the flags of a branch.

use ptframe_sdk::branch::*;

/// The types that perf has a name for.
const NAMED: [(u32, &str); 16] = [
    (0, "no branch"),
    (BRANCH, "unconditional jump"),
    (BRANCH | CONDITIONAL, "conditional jump"),
    (BRANCH | CALL, "call"),
    (BRANCH | RETURN, "return"),
    (BRANCH | CALL | SYSCALL, "system call"),
    (BRANCH | RETURN | SYSCALL, "return from system call"),
    (BRANCH | CALL | INTERRUPT, "software interrupt"),
    (BRANCH | CALL | INTERRUPT | ASYNC, "hardware interrupt"),
    (BRANCH | RETURN | INTERRUPT, "return from interrupt"),
    (BRANCH | ASYNC, "asynchronous branch"),
    (BRANCH | TRANSACTION_ABORT, "transaction abort"),
    (BRANCH | CALL | VM_ENTRY, "vm entry"),
    (BRANCH | CALL | VM_EXIT, "vm exit"),
    (BRANCH | TRACE_BEGIN, "trace begin"),
    (BRANCH | TRACE_END, "trace end"),
];

/// Returns the type of a branch: its flags, less those that only tell the state of the CPU.
pub(crate) fn of_flags(flags: u32) -> u32 {
    flags & PERF_BITS & !(IN_TRANSACTION | INTERRUPTS_DISABLED | INTERRUPTS_TOGGLED)
}

/// Lists the types that every database has, as perf's do.
pub(crate) fn standard() -> Vec<u32> {
    let mut types = Vec::new();
    for (kind, _) in NAMED {
        types.push(kind);
        if kind & !(BRANCH | TRACE_BEGIN | TRACE_END) != 0 {
            types.push(kind | TRACE_BEGIN);
            types.push(kind | TRACE_END);
        }
    }
    types
}

/// Returns the name of any type, such as `call` or `system call / trace end`.
pub(crate) fn name(kind: u32) -> String {
    if let Some(name) = perf_name(kind) {
        return name.into();
    }
    let mut name = String::new();
    if kind & TRACE_BEGIN != 0 {
        name += "trace begin / ";
    }
    name += perf_name(kind & !(TRACE_BEGIN | TRACE_END)).unwrap_or("other branch");
    if kind & TRACE_END != 0 {
        name += " / trace end";
    }
    name
}

fn perf_name(kind: u32) -> Option<&'static str> {
    let (_, name) = NAMED.iter().find(|(named, _)| *named == kind)?;
    Some(name)
}
