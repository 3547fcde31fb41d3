//! The `flags` field. Tools parse these words, so they never change.

use ptframe_sdk::branch::*;

/// perf's name for each kind of branch. All of them also have the flag `BRANCH`.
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
/// The flags that tell the state of the CPU and not the kind of branch. They follow the name.
const STATES: u32 = IN_TRANSACTION | INTERRUPTS_DISABLED | INTERRUPTS_TOGGLED;

/// Returns the field `flags`, such as `call`, `tr end  syscall` or `jcc (x)`, with its padding.
pub fn flag_text(flags: u32) -> String {
    let flags = flags & PERF_BITS;
    let kind = flags & !STATES;
    let states = if flags & STATES == 0 {
        String::new()
    } else {
        format!("({})", letters(flags & STATES))
    };
    if let Some(name) = name_of(kind) {
        format!("{name:15}{states:>6}")
    } else if let Some(name) = name_of(kind & !TRACE_BEGIN) {
        format!("tr strt {name:7}{states:>6}")
    } else if let Some(name) = name_of(kind & !TRACE_END) {
        format!("tr end  {name:7}{states:>6}")
    } else {
        letters(flags)
    }
}

fn name_of(kind: u32) -> Option<&'static str> {
    let (_, name) = NAMES.iter().find(|(flags, _)| flags | BRANCH == kind)?;
    Some(name)
}

fn letters(flags: u32) -> String {
    let mut text = String::new();
    for (bit, letter) in LETTERS.chars().enumerate() {
        if flags >> bit & 1 != 0 {
            text.push(letter);
        }
    }
    text
}

/// The same without its padding, as in `tr end syscall`.
pub fn flag_words(flags: u32) -> String {
    Vec::from_iter(flag_text(flags).split_whitespace()).join(" ")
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
