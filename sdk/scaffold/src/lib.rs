//! The project that `ptframe plugins new` writes: the Rust example under another name, with a copy of the SDK.

include!(concat!(env!("OUT_DIR"), "/files.rs"));

/// The example's own, as its source spells it.
const EXAMPLE_TYPE: &str = "0x8000_0001";

/// The paths and texts of a project's files. `sdk` is where the SDK's crates are, if the project is to have no copy.
pub fn project(name: &str, sdk: Option<&str>) -> Vec<(String, String)> {
    let sdk_path = sdk
        .unwrap_or("sdk")
        .replace('\\', "\\\\")
        .replace('"', "\\\"");
    let kind = auxtrace_type(name);
    let renamed = |text: &str| {
        // One pass, because the new name may hold the old.
        let parts: Vec<_> = text
            .split("tiny-trace")
            .map(|it| it.replace("tiny_trace", &name.replace('-', "_")))
            .collect();
        parts
            .join(name)
            .replace(
                EXAMPLE_TYPE,
                &format!("0x{:04x}_{:04x}", kind >> 16, kind & 0xffff),
            )
            .replace("path = \"../..", &format!("path = \"{sdk_path}"))
    };
    let own = EXAMPLE
        .iter()
        .map(|(path, text)| (path.to_string(), renamed(text)));
    let copy = SDK
        .iter()
        .filter(|_| sdk.is_none())
        .map(|(path, text)| (format!("sdk/{path}"), text.to_string()));
    own.chain(copy).collect()
}

/// A type in the private range that two new plugins are unlikely to share: the name's FNV-1a hash.
fn auxtrace_type(name: &str) -> u32 {
    name.bytes().fold(0x811c_9dc5, |hash: u32, byte| {
        (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193)
    }) | 1 << 31
}
