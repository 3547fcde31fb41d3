//! Mangled names, and the text that perf prints for them.

mod mutation;

use ptframe_demangle::demangle;

/// `names.txt` has pairs of lines: a mangled name, and what libstdc++ 12's `__cxa_demangle` makes
/// of it.
fn cpp_names() -> Vec<[&'static str; 2]> {
    let lines: Vec<_> = include_str!("names.txt").lines().collect();
    let (pairs, _) = lines.as_chunks();
    pairs.to_vec()
}

#[test]
fn cpp_reads_as_gnu_prints_it() {
    for [mangled, expected] in cpp_names() {
        assert_eq!(demangle(mangled).as_deref(), Some(expected), "{mangled}");
    }
}

#[test]
fn other_languages() {
    let cases = [
        ("_ZN4core3fmt5write17h0123456789abcdeaE", "core::fmt::write"),
        (
            "_ZN33_$LT$a..B$u20$as$u20$c..Debug$GT$3fmt17h0123456789abcdeaE",
            "<a::B as c::Debug>::fmt",
        ),
        (
            "_ZN1a17_$u7b$inner$u7d$x17h0123456789abcdeaE",
            "a::_$u7b$inner$u7d$x::h0123456789abcdea",
        ),
        ("_RNvNtCs1234_7mycrate3foo3bar", "mycrate::foo::bar"),
        ("camlStdlib__$2b$2b_12", "Stdlib.++_12"),
        (
            "Ljava/util/Map;put(Ljava/lang/Object;[[Z)V",
            "java.util.Map.put(java.lang.Object, boolean[][])",
        ),
    ];
    for (mangled, expected) in cases {
        assert_eq!(demangle(mangled).as_deref(), Some(expected));
    }
}

#[test]
fn other_names_stay() {
    for name in [
        "f",
        "main",
        "caml_alloc",
        "main.(*T).Run",
        "_Z",
        "_Z3foov@@LIB_1",
        "_ZN1a1bE.llvm.12",
        "_Zé",
    ] {
        assert_eq!(demangle(name), None, "{name}");
    }
}

#[test]
fn names_that_nest_or_grow_without_end_stay() {
    let doubling: String = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXY"
        .chars()
        .map(|id| format!("S_IS{id}_S{id}_E"))
        .collect();
    let nested = ["P", "1aI", "Z", "N1aIJ", "DTng", "F"]
        .map(|level| format!("_Z1f{}i", level.repeat(1000 / level.len())));
    for name in nested
        .into_iter()
        .chain([format!("_Z1f1aIiE{doubling}"), "_Z1fIT_EvT_".into()])
    {
        assert_eq!(demangle(&name), None, "{name}");
    }
}

#[test]
fn reports_get_closures_and_thin_lto_suffixes_demangled() {
    let closure = "_ZN8closures6handle28_$u7b$$u7b$closure$u7d$$u7d$17h8c46a1b2c3d4e5f6E";
    for (name, full) in [
        (closure, Some("closures::handle::{{closure}}")),
        (
            "_ZN3app3run17h8c46a1b2c3d4e5f6E.llvm.1234",
            Some("app::run"),
        ),
        ("_ZL4worki.llvm.99", Some("work(int)")),
        ("work.llvm.99", Some("work")),
        ("work.llvm.ir", None),
    ] {
        assert_eq!(ptframe_demangle::demangle_fully(name).as_deref(), full);
    }
}
