//! Demangles symbol names into the form that perf prints when it is built with libstdc++'s
//! `__cxa_demangle`, as Debian's is.
//!
//! There are two differences. perf also takes plain names for the codes of types, so that a C
//! function `f` becomes `float`; and it does not know Rust's newer mangling (`_R…`).
//!
//! # Why the C++ demangler is written by hand
//!
//! Names must equal perf's, and the crates for this print other text than GNU's, such as
//! `(unsigned int)1` for `1u`. `cpp_demangle` prints about 1.5% of a compiler's names differently.

#![deny(missing_docs)]

mod cpp;
mod java;
mod names;
mod ocaml;
mod rust;

pub use names::{Ambiguous, choose, is_whole_name, last_identifier, plain_path, shorten};

/// Demangles a C++, Rust, OCaml or Java name. Returns `None` if it is not mangled, or not
/// understood.
pub fn demangle(name: &str) -> Option<String> {
    if let Some(path) = cpp::demangle(name) {
        // A name in Rust's older mangling is a valid C++ name too.
        return Some(rust::unescape_legacy(&path).unwrap_or(path));
    }
    rust::demangle_v0(name)
        .or_else(|| ocaml::demangle(name))
        .or_else(|| java::demangle(name))
}

/// Like [`demangle`], and also what perf leaves mangled: Rust's closures, and the suffix `.llvm.N`
/// that ThinLTO gives to a private function. Reports show these names.
pub fn demangle_fully(name: &str) -> Option<String> {
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|it| it.is_ascii_digit());
    let bare = match name.rsplit_once(".llvm.") {
        Some((bare, number)) if is_number(number) => bare,
        _ => name,
    };
    let demangled = rust::demangle_legacy(bare).or_else(|| demangle(bare));
    demangled.or_else(|| (bare != name).then(|| bare.into()))
}
