//! The `brstack`, `brstacksym` and `brstackoff` fields.

use super::places::Places;
use crate::Field;
use crate::digits::hex;
use crate::fields::FieldSet;
use ptframe_perf_data::text::branch_flags;
use ptframe_synthesis::{Address, Branch};

pub fn print(text: &mut Vec<u8>, places: &Places, fields: FieldSet, branches: &[Branch]) {
    let styles = [Field::BranchStack, Field::BranchStackSym, Field::BranchStackOffset];
    let Some(style) = styles.into_iter().find(|&style| fields.has(style)) else { return };
    for branch in branches {
        text.extend((style != Field::BranchStackSym).then_some(b' '));
        end(text, places, fields, style, branch.from);
        text.push(b'/');
        end(text, places, fields, style, branch.to);
        branch_flags(text, branch.flags);
    }
}

fn end(text: &mut Vec<u8>, places: &Places, fields: FieldSet, style: Field, address: Address) {
    let location = (style != Field::BranchStack || fields.has(Field::Dso)).then(|| places.locate(address));
    match &location {
        Some(location) if style == Field::BranchStackSym => places.symbol(text, location, true),
        _ => {
            text.extend_from_slice(b"0x");
            let offset =
                location.as_ref().filter(|_| style == Field::BranchStackOffset).map(|location| location.offset);
            hex(text, offset.unwrap_or(address.value), 0);
        }
    }
    if let Some(location) = &location {
        places.dso(text, location, fields);
    }
}
