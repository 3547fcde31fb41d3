//! Readable names, in the form that perf prints when it is built with libstdc++'s `__cxa_demangle`, as Debian's is.
//!
//! There are two differences. perf also takes plain names for the codes of types, so that a C function `f` becomes
//! `float`; and it does not know Rust's newer mangling (`_R…`).

mod cpp;
mod java;
mod ocaml;
mod rust;

/// Demangles a C++, Rust, OCaml or Java name. `None` if it is not mangled, or not understood.
pub fn demangle(name: &str) -> Option<String> {
    match cpp::demangle(name) {
        Some(path) => Some(rust::tidy_legacy(&path).unwrap_or(path)),
        None => rust::demangle_v0(name)
            .or_else(|| ocaml::demangle(name))
            .or_else(|| java::demangle(name)),
    }
}
