//! Embeds the files of the Rust example and of the SDK, so that the program has them wherever it is
//! installed.

use std::fmt::Write;
use std::path::Path;
use std::{env, fs};

/// The files and folders to take from `sdk/examples/rust`.
const EXAMPLE: [&str; 6] = [
    ".gitignore",
    "Cargo.toml",
    "README.md",
    "examples",
    "src",
    "tests",
];
/// The files and folders to take from `sdk`.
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
    write_list(&mut code, "EXAMPLE", &sdk.join("examples/rust"), &EXAMPLE);
    write_list(&mut code, "SDK", &sdk, &SDK);
    let out_dir = env::var_os("OUT_DIR").unwrap();
    fs::write(Path::new(&out_dir).join("files.rs"), code).unwrap();
}

/// Writes a constant that lists the path and the text of each file in `parts` of `root`.
fn write_list(code: &mut String, name: &str, root: &Path, parts: &[&str]) {
    writeln!(code, "const {name}: &[(&str, &str)] = &[").unwrap();
    for part in parts {
        println!("cargo::rerun-if-changed={}", root.join(part).display());
        write_entries(code, root, Path::new(part));
    }
    code.push_str("];\n");
}

/// Writes the entry of a file, or those of all the Rust files under a folder.
fn write_entries(code: &mut String, root: &Path, part: &Path) {
    let path = root.join(part);
    let Ok(entries) = fs::read_dir(&path) else {
        writeln!(code, "({part:?}, include_str!({path:?})),").unwrap();
        return;
    };
    let mut children: Vec<_> = entries
        .map(|entry| part.join(entry.unwrap().file_name()))
        .collect();
    children.sort();
    for child in children {
        // Other files in a folder of sources are left by editors.
        let is_source = child.extension().is_some_and(|extension| extension == "rs");
        if is_source || root.join(&child).is_dir() {
            write_entries(code, root, &child);
        }
    }
}
