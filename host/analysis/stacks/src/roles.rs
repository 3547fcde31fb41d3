//! The few functions that the rules treat specially, which are known by their names.

/// What a function does to a stack, beyond what its branches show.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Ordinary,
    /// It stands for one jump or return, so a jump to it stays in the frame.
    Thunk,
    /// It goes on in one of its callers: `longjmp`, or the throwing of an exception.
    Unwinds,
    /// `_Unwind_Resume`. Its caller has run its destructors, and the exception goes on outwards.
    ResumesUnwinding,
    /// Its indirect jump goes on with another stack: Go's `gogo`, or Boost's `jump_fcontext`.
    SwitchesStack,
    /// Go's `mcall`. It parks the goroutine, and what it calls runs on the scheduler's stack and
    /// never returns (`runtime/asm_amd64.s`).
    ParksGoroutine,
    /// Go's `morestack`. It works like `mcall`, but the same goroutine usually goes on.
    GrowsGoroutine,
    /// Go's `goexit1`, which parks a goroutine for good.
    EndsGoroutine,
    /// Linux's `__schedule`, in which every thread waits while it is switched out
    /// (`kernel/sched/core.c`).
    Scheduler,
}

impl Role {
    /// The role of a function with this symbol.
    pub fn of(name: &str) -> Role {
        // Go adds the suffix to functions that are written in assembly.
        let in_go_runtime = name.strip_prefix("runtime.").unwrap_or(name);
        match in_go_runtime.strip_suffix(".abi0").unwrap_or(in_go_runtime) {
            "_Unwind_Resume" => Role::ResumesUnwinding,
            "_Unwind_RaiseException" | "_Unwind_ForcedUnwind" | "_Unwind_Resume_or_Rethrow" => {
                Role::Unwinds
            }
            "gogo" | "jump_fcontext" => Role::SwitchesStack,
            "mcall" => Role::ParksGoroutine,
            "morestack" => Role::GrowsGoroutine,
            "goexit1" => Role::EndsGoroutine,
            "__schedule" => Role::Scheduler,
            _ if name.contains("longjmp") => Role::Unwinds,
            _ if ptframe_isa::is_thunk(name) => Role::Thunk,
            _ => Role::Ordinary,
        }
    }
}
