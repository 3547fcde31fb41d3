//! Measures instructions that iced-x86 does not know: APX, and later additions to the regular opcode maps.

use crate::classify::classify;
use crate::instruction::{Instruction, MAX_LENGTH, bitness, known};
use ptframe_sdk::{Exit, branch};

const REX2: u8 = 0xd5;
const REX2_MAP_1: u8 = 0x80;
const REX_W: u8 = 0x08;

pub(crate) fn decode(isa: u8, address: u64, code: &[u8]) -> Option<Instruction> {
    let code = &code[..code.len().min(MAX_LENGTH)];
    let long_mode = bitness(isa) == 64;
    let is_prefix = |byte: u8| {
        matches!(
            byte,
            0x26 | 0x2e | 0x36 | 0x3e | 0x64..=0x67 | 0xf0 | 0xf2 | 0xf3
        ) || (long_mode && byte >> 4 == 4)
    };
    let (prefixes, body) = code.split_at(code.iter().position(|&byte| !is_prefix(byte))?);
    let instruction = if long_mode && body[0] == REX2 {
        with_rex2(address, prefixes, body)?
    } else {
        let short_addresses = !long_mode && (isa == 16) != prefixes.contains(&0x67);
        let (modrm, immediate) = layout(body, long_mode)?;
        let operand = operand_length(body.get(modrm..)?, short_addresses)?;
        Instruction::plain(address, prefixes.len() + modrm + operand + immediate)
    };
    (usize::from(instruction.length) <= code.len()).then_some(instruction)
}

/// REX2 only adds register bits and stands in for the 0F escape, so the form with REX has the same operands.
fn with_rex2(address: u64, prefixes: &[u8], body: &[u8]) -> Option<Instruction> {
    let &[_, payload, opcode, ..] = body else {
        return None;
    };
    if opcode == 0xa1 && payload & (REX2_MAP_1 | REX_W) == 0 {
        // The CPU traces JMPABS with its target, like an indirect jump.
        let plain = Instruction::plain(address, prefixes.len() + 11);
        return Some(Instruction {
            exit: Exit::Indirect,
            flags: branch::BRANCH,
            ..plain
        });
    }
    let rex = 0x40 | (payload & 0x0f);
    let mut legacy = [0; MAX_LENGTH];
    let legacy = &mut legacy[..prefixes.len() + body.len()];
    let (head, tail) = legacy.split_at_mut(prefixes.len());
    head.copy_from_slice(prefixes);
    tail.copy_from_slice(body);
    tail[..2].copy_from_slice(&[rex, if payload & REX2_MAP_1 == 0 { rex } else { 0x0f }]);
    known(64, address, legacy).map(|decoded| classify(&decoded))
}

/// The offset of the ModRM byte and the size of the immediate, in the maps where they follow a rule.
fn layout(body: &[u8], long_mode: bool) -> Option<(usize, usize)> {
    let is_vector_prefix = |second: u8| long_mode || second >= 0xc0;
    match *body {
        [0x62, first, second, _, opcode, modrm, ..] if is_vector_prefix(first) => match first & 7 {
            4 => Some((5, promoted_immediate(opcode, modrm, second & 0x83 == 1))),
            map => Some((5, vector_immediate(map, opcode)?)),
        },
        [0xc4, first, _, opcode, ..] if is_vector_prefix(first) => {
            Some((4, vector_immediate(first & 0x1f, opcode)?))
        }
        [0xc5, first, opcode, ..] if is_vector_prefix(first) => {
            Some((3, vector_immediate(1, opcode)?))
        }
        [0x0f, 0x38, ..] => Some((3, 0)),
        [0x0f, 0x3a, ..] => Some((3, 1)),
        [0x0f, 0x00 | 0x01 | 0xae | 0xc7, ..] => Some((2, 0)),
        _ => None,
    }
}

fn vector_immediate(map: u8, opcode: u8) -> Option<usize> {
    match (map, opcode) {
        (1, 0x70..=0x73 | 0xc2 | 0xc4..=0xc6) | (3, _) => Some(1),
        (1 | 2 | 5 | 6, _) => Some(0),
        (7, _) => Some(4),
        _ => None,
    }
}

/// EVEX map 4 holds the integer instructions that APX promotes.
fn promoted_immediate(opcode: u8, modrm: u8, word_operands: bool) -> usize {
    let full = if word_operands { 2 } else { 4 };
    let is_test = (modrm >> 3) & 7 < 2;
    match opcode {
        0x24 | 0x2c | 0x6b | 0x80 | 0x83 | 0xc0 | 0xc1 => 1,
        0x69 | 0x81 => full,
        0xf6 if is_test => 1,
        0xf7 if is_test => full,
        _ => 0,
    }
}

/// The length of a ModRM byte with its SIB byte and displacement.
fn operand_length(operand: &[u8], short_addresses: bool) -> Option<usize> {
    let modrm = operand.first()?;
    let (mode, register) = (modrm >> 6, modrm & 7);
    if mode == 3 {
        return Some(1);
    }
    let has_sib = !short_addresses && register == 4;
    let base = if has_sib {
        operand.get(1)? & 7
    } else {
        register
    };
    let (no_base, wide) = if short_addresses { (6, 2) } else { (5, 4) };
    let displacement = match mode {
        0 if base != no_base => 0,
        1 => 1,
        _ => wide,
    };
    Some(1 + usize::from(has_sib) + displacement)
}
