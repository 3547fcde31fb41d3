//! Has the C compiler compare `ptframe.h` with the Rust types and constants.

use ptframe_abi::abi_stable::StableAbi;
use ptframe_abi::abi_stable::type_layout::{TLData, TLPrimitive, TypeLayout};
use ptframe_abi::{ArchitectureTable, LAYOUT, SampleKindsTable, SamplesTable, SharedCodeTable};
use std::collections::BTreeMap;
use std::io::Write;
use std::process::{Command, Stdio};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// Turns `SyncPoint` into `sync_point`.
fn snake_case(name: &str) -> String {
    let mut snake = String::new();
    for letter in name.chars() {
        if letter.is_uppercase() && !snake.is_empty() {
            snake.push('_');
        }
        snake.extend(letter.to_lowercase());
    }
    snake
}

/// Collects every struct of this crate that a type refers to, directly or not.
fn collect_structs(layout: &'static TypeLayout, found: &mut BTreeMap<String, &'static TypeLayout>) {
    let is_ours =
        layout.package().as_str() == "ptframe-abi" && !["Slice", "Opaque"].contains(&layout.name());
    if is_ours && found.insert(snake_case(layout.name()), layout).is_some() {
        return;
    }
    let fields = layout.get_fields().into_iter().flatten();
    for field in fields.chain(layout.phantom_fields()) {
        collect_structs(field.layout(), found);
        for function in field.function_range() {
            let parameters = function.param_type_layouts.iter();
            for get_layout in parameters.chain(function.return_type_layout()) {
                collect_structs(get_layout(), found);
            }
        }
    }
}

/// Compiles C assertions after the header, and panics if one fails.
fn compile(assertions: &str) {
    let arguments = [
        "-std=c11",
        "-Wall",
        "-Wextra",
        "-Werror",
        "-fsyntax-only",
        "-xc",
        "-",
    ];
    let mut compiler = Command::new(std::env::var_os("CC").unwrap_or("cc".into()))
        .args(arguments)
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    write!(
        compiler.stdin.take().unwrap(),
        "#include \"{ROOT}/include/ptframe.h\"\n{assertions}"
    )
    .unwrap();
    assert!(compiler.wait().unwrap().success());
}

#[test]
fn every_field_lies_right_after_the_one_before_in_both_languages() {
    let mut all = BTreeMap::new();
    collect_structs(LAYOUT.table, &mut all);
    assert_eq!(all.len(), 19);
    for extension in [
        SharedCodeTable::LAYOUT,
        SampleKindsTable::LAYOUT,
        SamplesTable::LAYOUT,
        ArchitectureTable::LAYOUT,
    ] {
        collect_structs(extension, &mut all);
    }
    let mut assertions = String::new();
    for (name, layout) in all {
        let mut offset = 0;
        for field in layout.get_fields().unwrap() {
            let member = field.name();
            assertions +=
                &format!("static_assert(offsetof(ptframe_{name}, {member}) == {offset}, \"\");\n");
            if matches!(field.layout().data(), TLData::Primitive(TLPrimitive::I32)) {
                assertions += &format!(
                    "static_assert(_Generic((ptframe_{name}){{0}}.{member}, int32_t: 1), \"\");\n"
                );
            }
            offset += field.layout().size();
        }
        assert_eq!(offset, layout.size(), "{name} has hidden padding");
        assertions += &format!("static_assert(sizeof(ptframe_{name}) == {offset}, \"\");\n");
    }
    compile(&assertions);
}

#[test]
fn every_constant_has_the_same_value_in_both_languages() {
    let mut assertions = Vec::new();
    for file in std::fs::read_dir(format!("{ROOT}/src")).unwrap() {
        // The C name of a constant starts with the name of its Rust module or type.
        let mut group = String::new();
        let source = std::fs::read_to_string(file.unwrap().path()).unwrap();
        for line in source.lines() {
            let words: Vec<_> = line
                .split([' ', ':', '<', ';'])
                .filter(|word| !word.is_empty())
                .collect();
            match words[..] {
                ["pub", "mod", name, "{"] | ["impl", name, "{"] | ["impl", "'a>", name, ..] => {
                    group = format!("{}_", snake_case(name).to_uppercase());
                }
                ["pub", "const", name, "u8" | "u32" | "u64" | "usize", ..] => {
                    let group = if line.starts_with(' ') { &*group } else { "" };
                    let value = line
                        .split_once(" = ")
                        .unwrap()
                        .1
                        .trim_end_matches(';')
                        .replace(" <<", "ull <<");
                    let value = value
                        .replace("u32::MAX", "UINT32_MAX")
                        .replace("!KIND", "~PTFRAME_TOKEN_KIND");
                    assertions.push(format!(
                        "static_assert(PTFRAME_{group}{name} == ({value}), \"\");\n"
                    ));
                }
                _ => {}
            }
        }
    }
    assert!(assertions.len() > 100);
    compile(&assertions.concat());
}
