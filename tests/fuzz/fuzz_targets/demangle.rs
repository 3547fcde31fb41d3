//! Symbol names, as a symbol table or a JIT gives them.
#![no_main]

use ptframe_demangle::demangle;
use ptframe_fuzz::seed;

libfuzzer_sys::fuzz_target!(init: seed!(seeds()), |input: &[u8]| check(input));

/// Pairs of lines: a mangled C++ name, and its readable form.
const CPP_NAMES: &str = include_str!("../../../host/program/demangle/tests/demangle/names.txt");

const OTHER_NAMES: [&str; 5] = [
    "_ZN33_$LT$a..B$u20$as$u20$c..Debug$GT$3fmt17h0123456789abcdeaE",
    "_RNvNtCs1234_7mycrate3foo3bar",
    "camlStdlib__$2b$2b_12",
    "Ljava/util/Map;put(Ljava/lang/Object;[[Z)V",
    "main",
];

/// How the mangled names of all the languages start.
const PREFIXES: [&str; 5] = ["_Z", "_GLOBAL_", "_R", "caml", "L"];

fn check(input: &[u8]) {
    let name = String::from_utf8_lossy(input);
    if demangle(&name).is_some() {
        assert!(PREFIXES.iter().any(|prefix| name.starts_with(prefix)));
    }
}

fn seeds() -> impl Iterator<Item = Vec<u8>> {
    let mangled_cpp_names = CPP_NAMES.lines().step_by(2);
    mangled_cpp_names.chain(OTHER_NAMES).map(Vec::from)
}
