//! The checks of a plugin's table, and of the functions that need no recording.

use super::observer::Verdict;
use super::random::Random;
use ptframe_sdk::driver::{NAME_RULE, Plugin, is_name};
use ptframe_sdk::{Extension, Syntax, Text};

const INSTRUCTION_TRIES: usize = 4096;
const MAX_INSTRUCTION_BYTES: usize = 16;

/// Checks that the plugin's version, summary, AUXTRACE types and options are well formed.
pub fn info(plugin: Plugin) -> Verdict {
    let info = plugin.info();
    for (what, text) in [("version", info.version), ("summary", info.summary)] {
        if !is_one_line(text) {
            return Err(format!("its {what} is not one line of UTF-8 text"));
        }
    }
    if info.auxtrace_types.contains(&0) {
        return Err("it lists AUXTRACE type 0, which stands for raw trace".into());
    }
    for (index, option) in info.options.iter().enumerate() {
        let key = option.key.to_text();
        if !is_name(&key) {
            return Err(format!("its option {key:?} is not made of {NAME_RULE}"));
        }
        if !is_one_line(option.value) {
            return Err(format!(
                "the help of its option `{key}` is not one line of UTF-8 text"
            ));
        }
        let earlier = &info.options[..index];
        if earlier.iter().any(|other| other.key.to_text() == key) {
            return Err(format!("it lists the option `{key}` twice"));
        }
    }
    Ok(format!(
        "{} {}, for ABI {}",
        info.name.to_text(),
        info.version.to_text(),
        plugin.table().abi_version
    ))
}

fn is_one_line(text: Text) -> bool {
    str::from_utf8(&text).is_ok_and(|text| !text.is_empty() && !text.contains(char::is_control))
}

/// Checks that the plugin returns null for an extension that it cannot know.
pub fn extensions(plugin: Plugin) -> Verdict {
    #[repr(C)]
    struct Unassigned([u8; 0]);

    // SAFETY: no table will ever have this id, and nothing can be read through this type.
    unsafe impl Extension for Unassigned {
        const ID: &str = "ptframe.never-assigned.1";
    }

    match plugin.extension::<Unassigned>() {
        Some(_) => Err("it offers a table for an id that it cannot know".into()),
        None => Ok("an unknown id gets no table".into()),
    }
}

/// Bytes to take for an instruction, with their instruction set and their address.
pub fn random_instructions() -> impl Iterator<Item = (u8, u64, Vec<u8>)> {
    let mut random = Random(1);
    (0..INSTRUCTION_TRIES).map(move |attempt| {
        // Half of the tries are of the usual instruction set, and the rest cover all the others.
        let isa = if attempt % 2 == 0 {
            0
        } else {
            (attempt / 2) as u8
        };
        let length = random.below(MAX_INSTRUCTION_BYTES + 1);
        let code = (0..length).map(|_| random.next() as u8).collect();
        (isa, [0, u64::MAX - 1, random.next()][attempt % 3], code)
    })
}

/// Checks that `instruction_length` and `disassemble` do not fail on random bytes. There is no
/// result if the plugin has neither.
pub fn instructions(plugin: Plugin) -> Result<Option<String>, String> {
    let mut text = Vec::new();
    for (isa, address, code) in random_instructions() {
        plugin.instruction_length(isa, &code);
        for syntax in [Syntax::Usual, Syntax::Vendor] {
            text.clear();
            plugin.disassemble(isa, syntax, address, &code, &mut text);
        }
        if let Some(failure) = plugin.first_failure() {
            return Err(format!(
                "for the bytes {code:02x?} in instruction set {isa}: {failure}"
            ));
        }
    }
    let has_either =
        plugin.table().instruction_length.is_some() || plugin.table().disassemble.is_some();
    Ok(has_either
        .then(|| format!("{INSTRUCTION_TRIES} runs of random bytes are taken without a failure")))
}
