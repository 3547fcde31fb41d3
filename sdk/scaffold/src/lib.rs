//! The project that `ptframe plugins new` writes: the Rust example under another name, with a copy
//! of the SDK.

#![deny(missing_docs)]

// This defines `EXAMPLE` and `SDK`, which list the path and the text of each file. See `build.rs`.
include!(concat!(env!("OUT_DIR"), "/files.rs"));

/// The example's name, as its manifest and its plugin table spell it.
const EXAMPLE_NAME: &str = "tiny-trace";
/// The example's name, as Rust identifiers and file names spell it.
const EXAMPLE_IDENTIFIER: &str = "tiny_trace";
/// The example's AUXTRACE type, as its source spells it.
const EXAMPLE_TYPE: &str = "0x8000_0001";

/// AUXTRACE types with this bit are free for private use.
const PRIVATE_TYPE_BIT: u32 = 1 << 31;
const FNV_OFFSET_BASIS: u32 = 0x811c_9dc5;
const FNV_PRIME: u32 = 0x0100_0193;

/// Returns the relative path and the text of each file of a new plugin project called `name`.
///
/// `sdk` is the path of the folder that holds the SDK's crates. With `None`, the project gets its
/// own copy of them, in `sdk/`.
pub fn project(name: &str, sdk: Option<&str>) -> Vec<(String, String)> {
    let mut files = Vec::new();
    for (path, text) in EXAMPLE {
        files.push((
            path.to_string(),
            customize(text, name, sdk.unwrap_or("sdk")),
        ));
    }
    if sdk.is_none() {
        for (path, text) in SDK {
            files.push((format!("sdk/{path}"), text.to_string()));
        }
    }
    files
}

/// Puts the new plugin's name, its AUXTRACE type and the SDK's path into a file of the example.
fn customize(text: &str, name: &str, sdk_path: &str) -> String {
    // The new name may contain the old one, so no replacement may see the result of the other.
    let identifier = name.replace('-', "_");
    let parts: Vec<String> = text
        .split(EXAMPLE_NAME)
        .map(|part| part.replace(EXAMPLE_IDENTIFIER, &identifier))
        .collect();
    let renamed = parts.join(name);

    let new_type = auxtrace_type(name);
    let type_literal = format!("0x{:04x}_{:04x}", new_type >> 16, new_type & 0xffff);
    let toml_path = sdk_path.replace('\\', "\\\\").replace('"', "\\\"");
    renamed
        .replace(EXAMPLE_TYPE, &type_literal)
        .replace("path = \"../..", &format!("path = \"{toml_path}"))
}

/// Returns a private AUXTRACE type that two new plugins are unlikely to share. It is made from the
/// FNV-1a hash of the name.
fn auxtrace_type(name: &str) -> u32 {
    let mut hash = FNV_OFFSET_BASIS;
    for byte in name.bytes() {
        hash = (hash ^ u32::from(byte)).wrapping_mul(FNV_PRIME);
    }
    hash | PRIVATE_TYPE_BIT
}
