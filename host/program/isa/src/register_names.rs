//! The names that perf gives to the registers of each architecture.
//!
//! The numbers are those of Linux's `asm/perf_regs.h`.

use std::borrow::Cow;

/// Returns the name of a register, or `unknown`.
///
/// `arch` is the machine's name as `uname -m` prints it, such as `x86_64` or `aarch64`.
pub fn register_name(arch: &str, number: u32) -> Cow<'static, str> {
    let is_i386_family = arch.starts_with('i') && arch.ends_with("86");
    let name = if arch.starts_with("x86") || is_i386_family {
        x86(number)
    } else if arch.starts_with("aarch64") || arch.starts_with("arm64") {
        aarch64(number)
    } else if arch.starts_with("arm") {
        aarch32(number)
    } else {
        None
    };
    name.unwrap_or("unknown".into())
}

fn x86(number: u32) -> Option<Cow<'static, str>> {
    const FIRST: [&str; 16] = [
        "AX", "BX", "CX", "DX", "SI", "DI", "BP", "SP", "IP", "FLAGS", "CS", "SS", "DS", "ES",
        "FS", "GS",
    ];
    Some(match number {
        0..16 => FIRST[number as usize].into(),
        16..24 => format!("R{}", number - 8).into(),
        // A vector register takes two numbers, one for each of its 64-bit words.
        32..64 => format!("XMM{}", (number - 32) / 2).into(),
        _ => return None,
    })
}

fn aarch64(number: u32) -> Option<Cow<'static, str>> {
    Some(match number {
        0..30 => format!("x{number}").into(),
        30 => "lr".into(),
        31 => "sp".into(),
        32 => "pc".into(),
        46 => "vg".into(),
        _ => return None,
    })
}

fn aarch32(number: u32) -> Option<Cow<'static, str>> {
    Some(match number {
        0..11 => format!("r{number}").into(),
        11 => "fp".into(),
        12 => "ip".into(),
        13 => "sp".into(),
        14 => "lr".into(),
        15 => "pc".into(),
        _ => return None,
    })
}
