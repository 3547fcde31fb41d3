//! Finds the length of instructions that iced-x86 does not know: those of APX, and later additions
//! to the opcode maps whose encoding follows a rule.

use crate::classify::classify;
use crate::iced;
use crate::instruction::{Instruction, MAX_LENGTH};
use ptframe_sdk::{Exit, branch};

const ADDRESS_SIZE_PREFIX: u8 = 0x67;
/// This byte leads to the opcode maps 1 to 3.
const ESCAPE: u8 = 0x0f;
const EVEX: u8 = 0x62;
const VEX_3_BYTES: u8 = 0xc4;
const VEX_2_BYTES: u8 = 0xc5;
/// A REX prefix has this in its upper four bits.
const REX: u8 = 0x40;
const REX_W: u8 = 0x08;
const REX2: u8 = 0xd5;
/// This bit of the byte after REX2 selects opcode map 1.
const REX2_MAP_1: u8 = 0x80;
/// This EVEX map holds the integer instructions that APX promotes.
const PROMOTED_MAP: u8 = 4;
const JMPABS: u8 = 0xa1;
/// A JMPABS has a REX2 prefix of two bytes, its opcode, and an address of eight.
const JMPABS_LENGTH: usize = 11;

/// Where the operands of an instruction are, counted from the end of its legacy prefixes.
struct OperandEncoding {
    modrm_offset: usize,
    immediate_size: usize,
}

/// Decodes the instruction at the start of `code`, unless it is cut off or follows no known rule.
pub(crate) fn decode(isa: u8, address: u64, code: &[u8]) -> Option<Instruction> {
    let code = &code[..code.len().min(MAX_LENGTH)];
    let long_mode = iced::bitness(isa) == 64;
    let prefix_count = code.iter().position(|&byte| !is_prefix(byte, long_mode))?;
    let (prefixes, body) = code.split_at(prefix_count);
    let instruction = if long_mode && body[0] == REX2 {
        decode_with_rex2(address, prefixes, body)?
    } else {
        // Outside long mode, the prefix switches between addresses of 16 and 32 bits.
        let switches_size = prefixes.contains(&ADDRESS_SIZE_PREFIX);
        let has_16_bit_addresses = !long_mode && (isa == 16) != switches_size;
        let encoding = operand_encoding(body, long_mode)?;
        let operand = body.get(encoding.modrm_offset..)?;
        let length = prefixes.len()
            + encoding.modrm_offset
            + modrm_length(operand, has_16_bit_addresses)?
            + encoding.immediate_size;
        Instruction::non_branch(address, length)
    };
    (usize::from(instruction.length) <= code.len()).then_some(instruction)
}

/// Whether `byte` is a legacy prefix or a REX prefix.
fn is_prefix(byte: u8, long_mode: bool) -> bool {
    let is_legacy = matches!(
        byte,
        0x26 | 0x2e | 0x36 | 0x3e | 0x64..=0x67 | 0xf0 | 0xf2 | 0xf3
    );
    is_legacy || (long_mode && byte & 0xf0 == REX)
}

/// Decodes an instruction whose `body` starts with REX2. That prefix only adds register bits and
/// replaces the 0F escape, so iced-x86 can decode the form with REX, which has the same operands.
fn decode_with_rex2(address: u64, prefixes: &[u8], body: &[u8]) -> Option<Instruction> {
    let &[_, payload, opcode, ..] = body else {
        return None;
    };
    if opcode == JMPABS && payload & (REX2_MAP_1 | REX_W) == 0 {
        // The CPU traces JMPABS with its target, like an indirect jump.
        return Some(Instruction {
            exit: Exit::Indirect,
            flags: branch::BRANCH,
            ..Instruction::non_branch(address, prefixes.len() + JMPABS_LENGTH)
        });
    }
    let mut legacy = [0; MAX_LENGTH];
    let legacy = &mut legacy[..prefixes.len() + body.len()];
    let (legacy_prefixes, legacy_body) = legacy.split_at_mut(prefixes.len());
    legacy_prefixes.copy_from_slice(prefixes);
    legacy_body.copy_from_slice(body);
    // In map 0 the REX is written twice, so that the length stays the same.
    let rex = REX | (payload & 0x0f);
    let is_map_1 = payload & REX2_MAP_1 != 0;
    legacy_body[0] = rex;
    legacy_body[1] = if is_map_1 { ESCAPE } else { rex };
    let decoded = iced::decode(64, address, legacy)?;
    Some(classify(&decoded))
}

/// Finds the operands of an instruction in one of the opcode maps where they follow a rule.
fn operand_encoding(body: &[u8], long_mode: bool) -> Option<OperandEncoding> {
    // Outside long mode these prefixes are also opcodes, and the next byte tells the two apart.
    let is_vector_prefix = |next_byte: u8| long_mode || next_byte >= 0xc0;
    let (modrm_offset, immediate_size) = match *body {
        [EVEX, first, second, _, opcode, modrm, ..] if is_vector_prefix(first) => {
            let map = first & 7;
            if map == PROMOTED_MAP {
                // The operands have 16 bits if W is clear and the implied prefix is 66.
                let has_word_operands = second & 0x83 == 1;
                (5, promoted_immediate_size(opcode, modrm, has_word_operands))
            } else {
                (5, vector_immediate_size(map, opcode)?)
            }
        }
        [VEX_3_BYTES, first, _, opcode, ..] if is_vector_prefix(first) => {
            let map = first & 0x1f;
            (4, vector_immediate_size(map, opcode)?)
        }
        [VEX_2_BYTES, first, opcode, ..] if is_vector_prefix(first) => {
            (3, vector_immediate_size(1, opcode)?)
        }
        [ESCAPE, 0x38, ..] => (3, 0),
        [ESCAPE, 0x3a, ..] => (3, 1),
        [ESCAPE, 0x00 | 0x01 | 0xae | 0xc7, ..] => (2, 0),
        _ => return None,
    };
    Some(OperandEncoding {
        modrm_offset,
        immediate_size,
    })
}

/// The size of the immediate of a VEX or EVEX instruction, if its opcode map is a known one.
fn vector_immediate_size(map: u8, opcode: u8) -> Option<usize> {
    match (map, opcode) {
        (1, 0x70..=0x73 | 0xc2 | 0xc4..=0xc6) | (3, _) => Some(1),
        (1 | 2 | 5 | 6, _) => Some(0),
        (7, _) => Some(4),
        _ => None,
    }
}

/// The size of the immediate of an instruction in [`PROMOTED_MAP`].
fn promoted_immediate_size(opcode: u8, modrm: u8, has_word_operands: bool) -> usize {
    let full_size = if has_word_operands { 2 } else { 4 };
    // Of the instructions that share the opcodes F6 and F7, only `test` has an immediate.
    let is_test = (modrm >> 3) & 7 < 2;
    match opcode {
        0x24 | 0x2c | 0x6b | 0x80 | 0x83 | 0xc0 | 0xc1 => 1,
        0x69 | 0x81 => full_size,
        0xf6 if is_test => 1,
        0xf7 if is_test => full_size,
        _ => 0,
    }
}

/// The length of the ModRM byte at the start of `operand`, with its SIB byte and displacement.
fn modrm_length(operand: &[u8], has_16_bit_addresses: bool) -> Option<usize> {
    const REGISTER_MODE: u8 = 3;
    const SIB_FOLLOWS: u8 = 4;

    let modrm = operand.first()?;
    let mode = modrm >> 6;
    let rm = modrm & 7;
    if mode == REGISTER_MODE {
        return Some(1);
    }
    let has_sib = !has_16_bit_addresses && rm == SIB_FOLLOWS;
    let base = if has_sib { operand.get(1)? & 7 } else { rm };
    // In mode 0, this number stands for a full displacement without a base register.
    let no_base = if has_16_bit_addresses { 6 } else { 5 };
    let full_displacement = if has_16_bit_addresses { 2 } else { 4 };
    let displacement = match mode {
        0 if base != no_base => 0,
        1 => 1,
        _ => full_displacement,
    };
    Some(1 + usize::from(has_sib) + displacement)
}
