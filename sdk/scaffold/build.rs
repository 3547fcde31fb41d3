//! Lists the files of the Rust example and of the SDK, so that the program carries them wherever it is installed.

use std::fmt::Write;
use std::path::Path;
use std::{env, fs};

const EXAMPLE: [&str; 6] = [
    ".gitignore",
    "Cargo.toml",
    "README.md",
    "examples",
    "src",
    "tests",
];
const SDK: [&str; 8] = [
    "abi/Cargo.toml",
    "abi/LICENSE-APACHE",
    "abi/LICENSE-MIT",
    "abi/src",
    "rust/Cargo.toml",
    "rust/src",
    "testkit/Cargo.toml",
    "testkit/src",
];

fn main() {
    let sdk = Path::new(&env::var_os("CARGO_MANIFEST_DIR").unwrap()).join("..");
    let mut code = String::new();
    for (name, root, parts) in [
        ("EXAMPLE", sdk.join("examples/rust"), &EXAMPLE[..]),
        ("SDK", sdk, &SDK),
    ] {
        writeln!(code, "const {name}: &[(&str, &str)] = &[").unwrap();
        for part in parts {
            println!("cargo::rerun-if-changed={}", root.join(part).display());
            list(&root, Path::new(part), &mut code);
        }
        code.push_str("];\n");
    }
    fs::write(
        Path::new(&env::var_os("OUT_DIR").unwrap()).join("files.rs"),
        code,
    )
    .unwrap();
}

fn list(root: &Path, part: &Path, code: &mut String) {
    let path = root.join(part);
    let Ok(entries) = fs::read_dir(&path) else {
        return writeln!(code, "({part:?}, include_str!({path:?})),").unwrap();
    };
    let mut parts: Vec<_> = entries
        .map(|entry| part.join(entry.unwrap().file_name()))
        .collect();
    // Editors leave other files.
    parts.retain(|part| root.join(part).is_dir() || part.extension().is_some_and(|it| it == "rs"));
    parts.sort();
    parts.iter().for_each(|part| list(root, part, code));
}
