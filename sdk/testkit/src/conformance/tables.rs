//! The checks of a plugin's table, and of the functions that need no recording.

use super::observer::Verdict;
use super::random::Random;
use ptframe_sdk::driver::{NAME_RULE, Plugin, is_name};
use ptframe_sdk::{Extension, Syntax, Text};

pub fn info(plugin: Plugin) -> Verdict {
    let (table, info) = (plugin.table(), plugin.info());
    let is_line = |text: Text| {
        str::from_utf8(&text).is_ok_and(|it| !it.is_empty() && !it.contains(char::is_control))
    };
    for (what, text) in [("version", info.version), ("summary", info.summary)] {
        if !is_line(text) {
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
        } else if !is_line(option.value) {
            return Err(format!(
                "the help of its option `{key}` is not one line of UTF-8 text"
            ));
        } else if info.options[..index]
            .iter()
            .any(|earlier| earlier.key.to_text() == key)
        {
            return Err(format!("it lists the option `{key}` twice"));
        }
    }
    Ok(format!(
        "{} {}, for ABI {}",
        info.name.to_text(),
        info.version.to_text(),
        table.abi_version
    ))
}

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

pub fn instructions(plugin: Plugin) -> Verdict {
    let (mut random, mut text) = (Random(1), Vec::new());
    let tries = 4096;
    for turn in 0..tries {
        // Half of the tries are of the usual instruction set, and the rest cover all the others.
        let isa = if turn % 2 == 0 { 0 } else { (turn / 2) as u8 };
        let code: Vec<u8> = (0..random.below(17)).map(|_| random.next() as u8).collect();
        let address = [0, u64::MAX - 1, random.next()][turn % 3];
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
    Ok(format!(
        "{tries} runs of random bytes are taken without a failure"
    ))
}
