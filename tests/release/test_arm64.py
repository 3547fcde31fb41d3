"""The README's tests, built for arm64 by the oldest Rust with Debian's SQLite and zstd, and run under QEMU."""

import os
import re
import tomllib

from builds import EMULATE, as_distro
from support import tools

NOT_FOR_QEMU = [
    # QEMU 7.2 gives a process no vDSO.
    "finding::this_processs_vdso_stands_in_only_for_the_same_kernel",
    # QEMU itself is killed by the limit on the size of files, before ptframe starts.
    "profiles::a_failed_write_leaves_the_old_output_and_nothing_else",
]
# Each of these goes through hundreds of settings, splits, damaged copies or files, which takes up to minutes under QEMU.
# CI has no time for that, and so runs them only on x86-64.
SWEEPS = [
    "agreement::every_export_is_the_same_for_any_split_and_any_number_of_threads",
    "agreement::every_filter_works_with_every_format",
    "agreement::the_counts_of_all_outputs_agree_on_every_scenario",
    "agreement::time_is_cut_at_the_same_place_where_estimates_run_past_the_next_timestamp",
    "damage::a_cut_recording_decodes_up_to_the_cut_and_says_so",
    "damage::damaged_bts_recordings_end_in_order",
    "damage::damaged_etm_recordings_end_in_order",
    "damage::damaged_pt_recordings_end_in_order",
    "inject::injected_samples_print_as_the_traces_own",
    "plugins::checks::the_built_in_plugins_conform",
    "report::the_last_calls_of_a_skimmed_trace_equal_those_of_a_walk_by_edge",
    "riscv::logged_runs::every_branch_and_instruction_of_the_log_is_found",
    "riscv::logged_runs::the_plugins_conform_on_their_demos",
    "scale::more_files_run_than_a_process_can_map",
    "splits::any_split_equals_no_split",
    "systems::any_split_equals_no_split",
    "tables::every_gap_of_every_scenario_has_a_row_and_no_kernel_offset_is_an_address",
]


def test_the_oldest_rust_is_the_one_that_every_crate_names():
    workspace = tomllib.loads((tools.ROOT / "Cargo.toml").read_text())["workspace"]["package"]
    assert as_distro("rustc", "--version").startswith(f"rustc {workspace['rust-version']}.")
    for crate in ("abi", "rust", "testkit"):
        package = tomllib.loads((tools.ROOT / "sdk" / crate / "Cargo.toml").read_text())["package"]
        assert package["rust-version"] == workspace["rust-version"]


def test_the_workspace_passes_its_tests():
    cross = [
        "CARGO_BUILD_TARGET=aarch64-unknown-linux-gnu",
        "CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc",
        "CC=aarch64-linux-gnu-gcc",
        "PKG_CONFIG=aarch64-linux-gnu-pkg-config",
        "LIBSQLITE3_SYS_USE_PKG_CONFIG=1",
        "ZSTD_SYS_USE_PKG_CONFIG=1",
    ]
    # QEMU translates half as much code at each start if the command and its parser are optimised.
    levels = ["opt-level=1", 'package."*".opt-level=0', "package.clap_builder.opt-level=1"]
    cargo = ["cargo", "test", "--workspace", "--locked", "--no-fail-fast"]
    cargo += [f"--config=profile.test.{level}" for level in levels]
    left_out = NOT_FOR_QEMU if os.environ.get("PTFRAME_ARM64_SWEEPS") else NOT_FOR_QEMU + SWEEPS
    report = as_distro(*cross, EMULATE, *cargo, "--", "--exact", *(f"--skip={name}" for name in left_out))
    assert sum(map(int, re.findall(r"(\d+) filtered out", report))) == len(left_out)
    assert sum(map(int, re.findall(r"test result: ok\. (\d+) passed", report))) > 850
