//! The checks of what a plugin does with the extensions of the ABI.

use super::machine::Machine;
use super::observer::Verdict;
use super::strict_host::StrictHost;
use super::tables::random_instructions;
use ptframe_sdk::driver::{Instance, Plugin};
use ptframe_sdk::{Input, Slice, Syntax, branch};
use std::sync::Mutex;

/// The property that lists the extensions which a host knows.
pub const PROPERTY: &str = "extensions";

/// Checks that `classify` does not fail on random bytes, and agrees with `instruction_length`.
/// There is no result if it never answers.
pub fn architecture(instance: &Instance) -> Result<Option<String>, String> {
    let mut answers = 0;
    for (isa, address, code) in random_instructions() {
        let refuse = |fault: &str| {
            Err(format!(
                "for the bytes {code:02x?} in instruction set {isa}: {fault}"
            ))
        };
        instance.disassemble(isa, Syntax::Usual, address, &code, &mut Vec::new());
        let found = instance.classify(isa, address, &code);
        if let Some(failure) = instance.first_failure() {
            return refuse(&failure.to_string());
        }
        let Some(found) = found else {
            continue;
        };
        answers += 1;
        let length = instance.instruction_length(isa, &code);
        if length.is_some_and(|length| length != found.length as usize) {
            return refuse("`classify` and `instruction_length` give different lengths");
        }
        if found.flags != 0 && found.flags & (branch::BRANCH | branch::TAKEN) != branch::BRANCH {
            return refuse("the flags of a branch must have BRANCH, and not TAKEN");
        }
    }
    Ok((answers != 0).then(|| format!("it describes {answers} runs of random bytes consistently")))
}

/// Checks that the plugin decodes, or says what it needs, if the host names no extensions.
pub fn older_host<'a>(plugin: Plugin, input: Input, machine: &Mutex<impl Machine<'a>>) -> Verdict {
    let mut properties = input.properties.to_vec();
    properties.retain(|property| *property.key != *PROPERTY.as_bytes());
    let input = Input {
        properties: Slice::new(&properties),
        ..input
    };
    let host = match StrictHost::open(plugin, input, machine) {
        Ok(host) => host,
        Err(failure) if failure.panicked => return Err(failure.to_string()),
        Err(failure) => return Ok(format!("it refuses: {failure}")),
    };
    let mut edges = 0;
    for stream in host.streams() {
        edges += host.decode(stream, &[], None, None)?.edges;
    }
    if edges == 0 {
        return Err("it reports only samples, which such a host drops, so `open` must fail".into());
    }
    Ok("it decodes".into())
}
