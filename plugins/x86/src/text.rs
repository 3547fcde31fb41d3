//! Prints an instruction.

use crate::decode::instruction_length;
use crate::iced;
use iced_x86::{Formatter, GasFormatter, IntelFormatter, MemorySizeOptions};
use ptframe_sdk::Syntax;
use std::cell::RefCell;
use std::fmt;

/// A formatter for one syntax, and a buffer for its text.
struct Printer<F> {
    formatter: F,
    text: String,
}

thread_local! {
    // Formatters are slow to make, so each is made when a thread first needs it.
    static ATT: RefCell<Printer<GasFormatter>> = RefCell::new(Printer::new(GasFormatter::new()));
    static INTEL: RefCell<Printer<IntelFormatter>> =
        RefCell::new(Printer::new(IntelFormatter::new()));
}

impl<F: Formatter> Printer<F> {
    fn new(formatter: F) -> Self {
        Printer {
            formatter: in_capstone_style(formatter),
            text: String::new(),
        }
    }

    fn print(&mut self, decoded: &iced_x86::Instruction, out: &mut dyn fmt::Write) -> fmt::Result {
        self.text.clear();
        self.formatter.format(decoded, &mut self.text);
        out.write_str(&self.text)
    }
}

/// Writes the instruction at the start of `code`. If only its length is known, this writes its
/// bytes.
pub fn disassemble(
    isa: u8,
    syntax: Syntax,
    address: u64,
    code: &[u8],
    out: &mut dyn fmt::Write,
) -> fmt::Result {
    let Some(decoded) = iced::decode(isa, address, code) else {
        return match instruction_length(isa, code) {
            Some(length) => write_bytes(&code[..length], out),
            None => out.write_str("(bad)"),
        };
    };
    match syntax {
        Syntax::Usual => ATT.with_borrow_mut(|printer| printer.print(&decoded, out)),
        Syntax::Vendor => INTEL.with_borrow_mut(|printer| printer.print(&decoded, out)),
    }
}

/// Writes an instruction as a `.byte` directive.
fn write_bytes(bytes: &[u8], out: &mut dyn fmt::Write) -> fmt::Result {
    write!(out, ".byte {:#04x}", bytes[0])?;
    for byte in &bytes[1..] {
        write!(out, ", {byte:#04x}")?;
    }
    Ok(())
}

/// Makes `formatter` print in the style of Capstone, which is the disassembler that perf uses.
fn in_capstone_style<F: Formatter>(mut formatter: F) -> F {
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
