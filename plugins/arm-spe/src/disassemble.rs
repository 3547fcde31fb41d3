//! Prints A64 instructions with capstone. SPE samples no others.

use std::fmt;

pub const INSTRUCTION_BYTES: usize = 4;

/// Writes the instruction at the start of `code`, or its encoding if capstone does not know it.
#[cfg_attr(not(feature = "capstone"), expect(unused_variables))]
pub fn disassemble(address: u64, code: &[u8], out: &mut dyn fmt::Write) -> fmt::Result {
    let Some(code) = code.first_chunk::<INSTRUCTION_BYTES>() else {
        return Ok(());
    };
    #[cfg(feature = "capstone")]
    if let Some(text) = text_of(address, code) {
        return out.write_str(text.trim_end());
    }
    write!(out, ".inst {:#010x}", u32::from_le_bytes(*code))?;
    #[cfg(not(feature = "capstone"))]
    out.write_str(" // built without the cargo feature capstone")?;
    Ok(())
}

#[cfg(feature = "capstone")]
fn text_of(address: u64, code: &[u8]) -> Option<String> {
    use capstone::Capstone;
    use capstone::arch::BuildsCapstone;
    use capstone::arch::arm64::ArchMode;

    thread_local! {
        /// Opening a disassembler costs far more than printing an instruction.
        static DISASSEMBLER: Option<Capstone> =
            Capstone::new().arm64().mode(ArchMode::Arm).build().ok();
    }
    DISASSEMBLER.with(|disassembler| {
        let instructions = disassembler.as_ref()?.disasm_count(code, address, 1).ok()?;
        let first = instructions.first()?;
        Some(format!("{} {}", first.mnemonic()?, first.op_str()?))
    })
}
