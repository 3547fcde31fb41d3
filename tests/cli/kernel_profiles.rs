//! A kernel's profile has the flow of kcore, and the addresses of vmlinux and the modules' files.

use crate::systems::{Written, scenario};
use std::fs;

/// Returns the warnings, and the profiles of the kernel and the module.
fn export(case: &Written, options: &str) -> (String, [String; 2]) {
    let run = case.run(&format!("export -o out --format {options}"));
    let errors = run.errors.clone();
    run.success();
    let read = |name: &str| fs::read_to_string(case.folder.path().join("out").join(name)).unwrap();
    (errors, ["[kernel.kallsyms]", "[toy_fs]"].map(read))
}

#[test]
fn kcore_gives_the_addresses_of_the_files_that_were_built() {
    let case = scenario("kcore-module");
    for (format, in_kernel, in_module) in [
        ("bolt", "B ffffffff81000041 ffffffff81000080 1", "B 1 20 1"),
        ("llvm", "\n41->80:1\n", "\n1->20:1\n"),
        ("autofdo", "\n1041->1080:1\n", "\n1001->1020:1\n"),
    ] {
        for files in ["--search built", "--search built --vmlinux built/vmlinux"] {
            let (errors, [kernel, module]) = export(&case, &format!("{format} {files}"));
            assert_eq!(errors, "");
            assert!(kernel.contains(in_kernel), "{kernel}");
            assert!(module.contains(in_module), "{module}");
        }
    }
}

#[test]
fn a_named_vmlinux_does_not_replace_the_code_that_ran() {
    let case = scenario("kcore-module");
    let path = case.folder.path().join("built/vmlinux");
    let mut vmlinux = fs::read(&path).unwrap();
    // The call at 41 is not there until the kernel patches it in.
    vmlinux[0x1041..0x1046].fill(0x90);
    fs::write(&path, vmlinux).unwrap();
    let (errors, [kernel, _]) = export(&case, "llvm --vmlinux built/vmlinux");
    assert_eq!(errors, "");
    assert!(kernel.contains("\n41->80:1\n"), "{kernel}");
}

#[test]
fn without_the_files_a_warning_says_what_the_addresses_are() {
    let (errors, [kernel, module]) = export(&scenario("kcore-module"), "autofdo");
    assert!(kernel.contains("\n41->80:1\n"), "{kernel}");
    assert!(module.contains("\n1->20:1\n"), "{module}");
    assert!(errors.contains("without its vmlinux"), "{errors}");
    assert!(errors.contains("in their profiles: [toy_fs]"), "{errors}");
}
