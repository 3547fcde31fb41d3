//! The Itanium C++ ABI's mangling (its section 5.1), printed in GNU's style.
//!
//! The crates for this print other text than GNU's (`(unsigned int)1` for `1u`), and names must equal perf's. A name is
//! parsed into a tree, whose shared parts are its substitutions; template parameters are resolved while printing.

mod parse;
mod parse_expression;
mod parse_type;
mod print;
mod print_type;
mod tree;

use parse::Parser;
use print::Printer;

/// GNU's demangler refuses longer names.
const LENGTH_LIMIT: usize = 1024;
/// How deep parsing and printing may nest. Real names stay below 100.
const DEPTH_LIMIT: u32 = 192;

pub(super) fn demangle(name: &str) -> Option<String> {
    if let Some((prefix, key)) = name.split_at_checked(11)
        && let Some([b'.' | b'_' | b'$', kind @ (b'I' | b'D'), b'_']) =
            prefix.as_bytes().strip_prefix(b"_GLOBAL_")
    {
        let key = if key.starts_with("_Z") {
            demangle(key)?
        } else {
            key.into()
        };
        return Some(format!(
            "global {} keyed to {key}",
            if *kind == b'I' {
                "constructors"
            } else {
                "destructors"
            }
        ));
    }
    let mangled = name
        .strip_prefix("_Z")
        .filter(|_| name.len() <= LENGTH_LIMIT)?;
    // Compilers mangle `A<T>::member` in two ways, and only a failure tells them apart.
    let tree = Parser::new(mangled, true)
        .symbol()
        .or_else(|| Parser::new(mangled, false).symbol())?;
    Printer::new().text(&tree)
}
