//! The Itanium C++ ABI's mangling (its section 5.1), printed in GNU's style.
//!
//! A name is parsed into a tree, whose shared parts are its substitutions. Template parameters are
//! resolved while printing.
//!
//! Names, types and expressions contain each other, so the methods of [`Parser`] are spread over
//! the `parse_*` files and call each other. So do those of [`Printer`] in the `print_*` files.

mod limits;
mod operators;
mod parse_expression;
mod parse_name;
mod parse_type;
mod parser;
mod print_name;
mod print_type;
mod printer;
mod tree;

use limits::MAX_NAME_LENGTH;
use parser::{Parser, ScopeMangling};
use printer::Printer;

pub(crate) fn demangle(name: &str) -> Option<String> {
    if let Some((functions, key)) = split_global_initializer(name) {
        let key = if key.starts_with("_Z") {
            demangle(key)?
        } else {
            key.into()
        };
        return Some(format!("global {functions} keyed to {key}"));
    }
    if name.len() > MAX_NAME_LENGTH {
        return None;
    }
    let mangled = name.strip_prefix("_Z")?;
    // Only a failure tells the two manglings apart.
    let tree = Parser::new(mangled, ScopeMangling::Standard)
        .symbol()
        .or_else(|| Parser::new(mangled, ScopeMangling::OldGcc).symbol())?;
    Printer::default().text(&tree)
}

/// Splits `_GLOBAL__I_key` or `_GLOBAL__D_key` into what that function runs and its key.
fn split_global_initializer(name: &str) -> Option<(&'static str, &str)> {
    let (kind, key) = name.strip_prefix("_GLOBAL_")?.split_at_checked(3)?;
    match kind.as_bytes() {
        [b'.' | b'_' | b'$', b'I', b'_'] => Some(("constructors", key)),
        [b'.' | b'_' | b'$', b'D', b'_'] => Some(("destructors", key)),
        _ => None,
    }
}
