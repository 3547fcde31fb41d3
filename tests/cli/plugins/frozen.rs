//! Plugins built from the frozen copy of ABI 1.0, in today's host.

use super::building::{
    Bench, assert_one_line, build, copy_sources, in_checkout, lines, project_folder,
};
use super::examples::assert_branch_log_decodes;

const DECODE: &str =
    "decode --plugin ./plugin.so --raw trace --image code@0x1000 --itrace=b --ns -F time,ip,addr";

/// Builds the frozen Rust plugin, with `from` replaced by `to` in its copy of the ABI.
fn frozen_plugin(from: &str, to: &str) -> Bench {
    let bench = Bench::new();
    let project = project_folder("frozen");
    copy_sources(&in_checkout("sdk/frozen/1.0"), &project, &|text| {
        // Any compiler that builds today's ptframe builds it too.
        let text = text.replace("rust-version = \"1.95\"\n", "");
        text.replace(from, to)
    });
    build(&project.join("rust"), "frozen", &bench);
    bench.write("trace", [5, 7]);
    bench.write("code", [0; 16]);
    bench
}

#[test]
fn a_c_plugin_from_the_frozen_header_decodes() {
    assert_branch_log_decodes("sdk/frozen/1.0/c/branch_log.c", "sdk/frozen/1.0/c");
}

#[test]
fn a_rust_plugin_from_the_frozen_abi_decodes_unless_its_layout_differs() {
    let expected = [
        "1.000000005: 1000 => 100c",
        "1.000000005: 100c => 1000",
        "1.000000012: 1000 => 100c",
        "1.000000012: 100c => 1000",
    ];
    let bench = frozen_plugin("", "");
    assert_eq!(lines(&bench.run(DECODE).success()), expected);
    assert!(
        bench
            .run("plugins check ./plugin.so")
            .success()
            .contains("every type matches")
    );

    let from_a_later_sdk = frozen_plugin("\nversion = \"1.0.0\"", "\nversion = \"1.9.0\"");
    assert_eq!(lines(&from_a_later_sdk.run(DECODE).success()), expected);

    // The sizes are the same, and the type is two function pointers away from the table.
    let swapped = frozen_plugin(
        "pub low_space: u32,\n    pub high_space: u32,",
        "pub high_space: u32, pub low_space: u32,",
    );
    assert_one_line(
        &swapped.run(DECODE).refusal(),
        "the layout of its type `Scope` is not that of ABI 1",
    );
}
