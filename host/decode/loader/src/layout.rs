//! Compares a Rust plugin's types with the host's, field by field.

use ptframe_sdk::abi::abi_stable::abi_stability::abi_checking::check_layout_compatibility;
use ptframe_sdk::abi::abi_stable::type_layout::TLFieldOrFunction;
use ptframe_sdk::abi::{LAYOUT, Layout};

/// Fails if the types differ, and otherwise returns whether they could be compared. A layout from
/// another release of abi_stable cannot, and its plugin is then trusted as a C plugin is: refusing
/// it would let an update of that crate end the ABI.
pub(crate) fn check(layout: &Layout) -> Result<bool, String> {
    if !layout.header.is_valid() {
        return Ok(false);
    }
    let Err(report) = check_layout_compatibility(LAYOUT.table, layout.table) else {
        return Ok(true);
    };
    // The whole report takes hundreds of lines. The path to the innermost difference says enough.
    let deepest = report
        .errors
        .iter()
        .map(|error| &error.stack_trace)
        .max_by_key(|trace| trace.len());
    let mut fields = deepest
        .into_iter()
        .flatten()
        .filter_map(|level| match level.expected {
            TLFieldOrFunction::Field(field) => Some(field.layout().name()),
            TLFieldOrFunction::Function(_) => None,
        });
    let is_abi_type = |name: &&str| {
        name.starts_with(char::is_uppercase) && !["Option", "PhantomData"].contains(name)
    };
    let innermost = fields.rfind(is_abi_type).unwrap_or("PluginTable");
    Err(format!(
        "the layout of its type `{innermost}` is not that of ABI 1; \
         build it with an unchanged ptframe-abi 1.x"
    ))
}
