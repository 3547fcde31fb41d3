//! The members that only the samples of a plugin's own kinds have.

use super::address_object;
use super::members::{key, member};
use crate::digits::{decimal, hex};
use ptframe_samples::Sample;
use ptframe_sdk::SampleKind;
use ptframe_sdk::driver::DeclaredKind;
use ptframe_session::Session;

/// Appends `addr`, `weight`, `data_src` and `phys_addr`, as far as the kind has them.
pub fn members(text: &mut Vec<u8>, session: &Session, kind: &DeclaredKind, sample: &Sample) {
    if sample.addr.value != 0 {
        key(text, "addr");
        address_object(text, session, sample.addr, sample.addr.value);
    }
    let Some(extras) = sample.extras else {
        return;
    };
    if kind.has(SampleKind::WEIGHT) {
        member(text, "weight", extras.weight);
    }
    for (name, value) in [
        ("data_src", extras.data_source),
        ("phys_addr", extras.physical_address),
    ] {
        if value != 0 {
            key(text, name);
            text.extend_from_slice(b"\"0x");
            hex(text, value, 0);
            text.push(b'"');
        }
    }
}

/// Appends `values`, unless there are none. A name has no character that JSON would escape.
pub fn values(text: &mut Vec<u8>, values: &[(String, u64)]) {
    if values.is_empty() {
        return;
    }
    key(text, "values");
    for (index, (name, value)) in values.iter().enumerate() {
        text.extend_from_slice(if index == 0 { b"{\"" } else { b",\"" });
        text.extend_from_slice(name.as_bytes());
        text.extend_from_slice(b"\":");
        decimal(text, *value);
    }
    text.push(b'}');
}
