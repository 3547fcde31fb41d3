//! Prints an instruction.

use crate::instruction::{instruction_length, known};
use iced_x86::{Formatter, GasFormatter, IntelFormatter, MemorySizeOptions};
use ptframe_sdk::Syntax;
use std::cell::RefCell;
use std::fmt;

thread_local! {
    // Formatters are slow to make, so each is made when a thread first needs it.
    static ATT: RefCell<(GasFormatter, String)> = RefCell::new((styled(GasFormatter::new()), String::new()));
    static INTEL: RefCell<(IntelFormatter, String)> = RefCell::new((styled(IntelFormatter::new()), String::new()));
}

/// Writes the instruction at the start of `code`. One that has only a length is written as its bytes.
pub fn disassemble(
    isa: u8,
    syntax: Syntax,
    address: u64,
    code: &[u8],
    out: &mut dyn fmt::Write,
) -> fmt::Result {
    let Some(decoded) = known(isa, address, code) else {
        let Some(length) = instruction_length(isa, code) else {
            return out.write_str("(bad)");
        };
        write!(out, ".byte {:#04x}", code[0])?;
        return code[1..length]
            .iter()
            .try_for_each(|byte| write!(out, ", {byte:#04x}"));
    };
    let mut write = |formatter: &mut dyn Formatter, text: &mut String| {
        text.clear();
        formatter.format(&decoded, text);
        out.write_str(text)
    };
    match syntax {
        Syntax::Usual => ATT.with_borrow_mut(|(formatter, text)| write(formatter, text)),
        Syntax::Vendor => INTEL.with_borrow_mut(|(formatter, text)| write(formatter, text)),
    }
}

/// The style of Capstone, which perf prints with.
fn styled<F: Formatter>(mut formatter: F) -> F {
    let options = formatter.options_mut();
    options.set_hex_prefix("0x");
    options.set_hex_suffix("");
    options.set_uppercase_hex(false);
    options.set_add_leading_zero_to_hex_numbers(false);
    options.set_branch_leading_zeros(false);
    options.set_show_branch_size(false);
    options.set_rip_relative_addresses(true);
    options.set_space_after_operand_separator(true);
    options.set_space_between_memory_add_operators(true);
    options.set_gas_space_after_memory_operand_comma(true);
    options.set_gas_show_mnemonic_size_suffix(true);
    options.set_memory_size_options(MemorySizeOptions::Always);
    formatter
}
