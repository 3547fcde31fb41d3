//! The `flags` and `el` fields. Tools parse these words, so they never change.

use ptframe_sdk::branch::*;

const NAMES: [(u32, &str); 16] = [
    (CALL, "call"),
    (RETURN, "return"),
    (CONDITIONAL, "jcc"),
    (0, "jmp"),
    (CALL | INTERRUPT, "int"),
    (RETURN | INTERRUPT, "iret"),
    (CALL | SYSCALL, "syscall"),
    (RETURN | SYSCALL, "sysret"),
    (ASYNC, "async"),
    (CALL | ASYNC | INTERRUPT, "hw int"),
    (TRANSACTION_ABORT, "tx abrt"),
    (TRACE_BEGIN, "tr strt"),
    (TRACE_END, "tr end"),
    (CALL | VM_ENTRY, "vmentry"),
    (CALL | VM_EXIT, "vmexit"),
    (CALL | ASYNC | VM_EXIT, "vmexit"),
];
/// A letter for each bit, for combinations without a name.
const LETTERS: &str = "bcrosyiABExghDt?";
const STATES: u32 = IN_TRANSACTION | INTERRUPTS_DISABLED | INTERRUPTS_TOGGLED;

pub fn flag_text(flags: u32) -> String {
    let flags = flags & PERF_BITS;
    let letters = |bits: u32| -> String {
        (0..)
            .zip(LETTERS.chars())
            .filter(|(bit, _)| bits >> bit & 1 != 0)
            .map(|entry| entry.1)
            .collect()
    };
    let name = |without: u32| {
        NAMES
            .iter()
            .find(|entry| entry.0 | BRANCH == flags & !(STATES | without))
            .map(|entry| entry.1)
    };
    let states = if flags & STATES == 0 {
        String::new()
    } else {
        format!("({})", letters(flags & STATES))
    };
    match (name(0), name(TRACE_BEGIN), name(TRACE_END)) {
        (Some(name), ..) => format!("{name:15}{states:>6}"),
        (_, Some(name), _) => format!("tr strt {name:7}{states:>6}"),
        (.., Some(name)) => format!("tr end  {name:7}{states:>6}"),
        _ => letters(flags),
    }
}

pub fn level_name(level: u8) -> &'static str {
    ["EL0", "EL1", "EL2", "EL3"]
        .get(usize::from(level))
        .unwrap_or(&"-")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flags_have_names_or_letters() {
        assert_eq!(
            flag_text(TAKEN | BRANCH | CONDITIONAL),
            "jcc                  "
        );
        assert_eq!(
            flag_text(BRANCH | CALL | SYSCALL | TRACE_END),
            "tr end  syscall      "
        );
        assert_eq!(
            flag_text(BRANCH | RETURN | IN_TRANSACTION | INTERRUPTS_DISABLED),
            "return           (xD)"
        );
        assert_eq!(
            flag_text(BRANCH | CALL | ASYNC | VM_EXIT).trim_end(),
            "vmexit"
        );
        assert_eq!(flag_text(IN_TRANSACTION), "x");
    }
}
