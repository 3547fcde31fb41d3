//! Embeds the files of the Rust example and of the SDK, so that the program has them wherever it is
//! installed.
//!
//! `template` has links to them, because a packaged crate holds no file of another. A name that
//! would mean something to cargo or git ends in `.in` there.

use std::fmt::Write;
use std::path::Path;
use std::{env, fs};

fn main() {
    let template = Path::new(&env::var_os("CARGO_MANIFEST_DIR").unwrap()).join("template");
    println!("cargo::rerun-if-changed=template");
    let mut code = String::new();
    for (name, folder) in [("EXAMPLE", "example"), ("SDK", "sdk")] {
        writeln!(code, "const {name}: &[(&str, &str)] = &[").unwrap();
        write_entries(&mut code, &template.join(folder), "");
        code.push_str("];\n");
    }
    let out_dir = env::var_os("OUT_DIR").unwrap();
    fs::write(Path::new(&out_dir).join("files.rs"), code).unwrap();
}

/// Writes the path and the text of each file under `folder`. The paths start with `prefix`.
fn write_entries(code: &mut String, folder: &Path, prefix: &str) {
    let entries = fs::read_dir(folder).unwrap();
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    for path in paths {
        let name = path.file_name().unwrap().to_string_lossy();
        if path.is_dir() {
            write_entries(code, &path, &format!("{prefix}{name}/"));
        } else if is_wanted(&name) {
            let in_project = format!("{prefix}{}", name.trim_end_matches(".in"));
            writeln!(code, "({in_project:?}, include_str!({path:?})),").unwrap();
        }
    }
}

/// Other files in a folder of sources are left by editors.
fn is_wanted(name: &str) -> bool {
    let endings = [".rs", ".md", ".in", "LICENSE-APACHE", "LICENSE-MIT"];
    endings.iter().any(|ending| name.ends_with(ending))
}
