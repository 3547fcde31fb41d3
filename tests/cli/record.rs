//! `record`, on made-up /sys and /proc trees and with a made-up perf.

use crate::support::{Run, ptframe};
use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;
use tempfile::TempDir;

const PMUS: &str = "sys/bus/event_source/devices";
const PARANOID: &str = "proc/sys/kernel/perf_event_paranoid";

struct System(TempDir);

impl System {
    /// Eight CPUs and a user who may lock 8 MiB.
    fn bare() -> System {
        System(TempDir::new().unwrap())
            .with(PARANOID, "2")
            .with("proc/sys/kernel/perf_event_mlock_kb", "516")
            .with(
                "proc/self/limits",
                "Max locked memory         8388608              8388608              bytes",
            )
            .with("proc/self/status", "CapEff:\t0000000000000000")
            .with("proc/kcore", "")
            .with("sys/devices/system/cpu/online", "0-3,8-11")
            .intel(85, "vmx")
    }

    fn intel(self, model: u32, flags: &str) -> System {
        let text = format!(
            "vendor_id\t: GenuineIntel\ncpu family\t: 6\nmodel\t\t: {model}\n\
             model name\t: x\nflags\t\t: fpu {flags}"
        );
        self.with("proc/cpuinfo", &text)
    }

    fn skylake() -> System {
        let capabilities = [
            ("mtc", "1"),
            ("mtc_periods", "249"),
            ("psb_cyc", "1"),
            ("psb_periods", "3f"),
        ];
        capabilities
            .iter()
            .fold(System::bare(), |system, (name, value)| {
                system.with(&format!("{PMUS}/intel_pt/caps/{name}"), value)
            })
    }

    fn arm(trcidr2: &str) -> System {
        System::bare()
            .with("proc/cpuinfo", "CPU implementer\t: 0x41")
            .with(&format!("{PMUS}/cs_etm/cpu0/trcidr/trcidr2"), trcidr2)
    }

    fn into_root(self) -> System {
        self.with("proc/self/status", "CapEff:\t000001ffffffffff")
    }

    fn with(self, path: &str, text: &str) -> System {
        let path = self.0.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, format!("{text}\n")).unwrap();
        self
    }

    fn command(&self, options: &str) -> Command {
        let mut command = ptframe();
        command
            .env("PATH", self.0.path().join("bin"))
            .arg("record")
            .arg("--system-root")
            .arg(self.0.path());
        command.args(options.split_whitespace());
        command
    }

    fn dry_run(&self, options: &str) -> Run {
        Run::of(self.command(options).args(["--dry-run", "--", "ls"]))
    }

    /// What comes between `perf record` and the output.
    #[track_caller]
    fn settings(&self, options: &str) -> String {
        let line = self.dry_run(options).success();
        line.strip_prefix("perf record ")
            .unwrap()
            .strip_suffix(" -o perf.data -- ls\n")
            .unwrap()
            .into()
    }

    #[track_caller]
    fn refuses(&self, options: &str, reason: &str) {
        let errors = self.dry_run(options).refusal();
        assert!(errors.contains(reason), "{errors}");
    }
}

#[test]
fn machine_without_hardware_says_why() {
    let system = System::bare().intel(85, "hypervisor");
    system.refuses(
        "",
        "error: this machine has no trace hardware\n  no intel_pt PMU: this is a virtual machine",
    );
    System::bare()
        .intel(60, "pti")
        .refuses("--plugin intel-bts", "page-table isolation");
    System::skylake().refuses("--plugin cs-etm", "pass --plugin intel-pt");
}

#[test]
fn pt_settings_follow_the_capabilities() {
    assert_eq!(
        System::skylake().settings(""),
        "-e intel_pt/tsc=1,mtc=1,mtc_period=3,psb_period=3/u -m 512K,1M"
    );
    let other = System::skylake()
        .with(&format!("{PMUS}/intel_pt/caps/mtc_periods"), "240")
        .with(&format!("{PMUS}/intel_pt/caps/ptwrite"), "1");
    assert_eq!(
        other.into_root().settings("--snapshot --per-thread"),
        "-e intel_pt/tsc=1,mtc=1,mtc_period=6,psb_period=0,ptw=1/u -m 512K,4M \
         --per-thread --timestamp --snapshot=e"
    );
}

#[test]
fn buffers_fit_the_memory_that_may_be_locked() {
    assert!(
        System::skylake()
            .into_root()
            .settings("")
            .ends_with("-m 512K,64M")
    );
    assert!(
        System::skylake()
            .settings("--per-thread")
            .contains("-m 512K,8M")
    );
    let tight = System::skylake().with("proc/self/limits", "Max locked memory 65536 65536 bytes");
    assert!(tight.settings("").ends_with("-m 256K,256K"));
    assert!(tight.dry_run("").errors.contains("only 256 KiB"));
    tight
        .with("proc/sys/kernel/perf_event_mlock_kb", "0")
        .refuses("", "only 64 KiB of memory may be locked");
}

#[test]
fn permissions_are_checked() {
    System::skylake()
        .with(PARANOID, "3")
        .refuses("", "kernel.perf_event_paranoid is 3");
    System::skylake().refuses("--kernel", "sysctl kernel.perf_event_paranoid=1");
    System::skylake()
        .into_root()
        .with("proc/self/uid_map", "0 1000 1")
        .refuses("--kernel", "not permitted");
    assert!(
        System::skylake()
            .into_root()
            .settings("--kernel")
            .ends_with("/uk -m 512K,64M --kcore")
    );
    let user = System::skylake().with(PARANOID, "1").dry_run("--kernel");
    assert!(
        user.errors.contains("only root may read /proc/kcore")
            && !user.success().contains("--kcore")
    );
}

#[test]
fn broadwell_cannot_trace_while_a_guest_runs() {
    let broadwell = System::bare()
        .intel(79, "vmx")
        .with(&format!("{PMUS}/intel_pt/caps/mtc"), "0")
        .with("sys/module/kvm_intel/refcnt", "0");
    assert_eq!(broadwell.settings(""), "-e intel_pt/tsc=1/u -m 512K,1M");
    broadwell.refuses("--guest", "from Skylake on");
    broadwell
        .with("sys/module/kvm_intel/refcnt", "3")
        .refuses("", "stop the guests");
}

#[test]
fn guests_need_kvm_to_leave_pt_to_the_host() {
    let mode = "sys/module/kvm_intel/parameters/pt_mode";
    let host = || System::skylake().into_root();
    host().intel(85, "").refuses("--guest", "needs VMX");
    host().refuses("--guest", "modprobe kvm_intel");
    host().with(mode, "1").refuses("--guest", "pt_mode=0");
    assert_eq!(
        host()
            .with(mode, "0")
            .settings("--guest --per-thread --pid 9"),
        "-e intel_pt/tsc=0,mtc=0,psb_period=3/ukhGH -m 512K,64M --per-thread --kcore --pid=9"
    );
}

#[test]
fn a_guests_time_needs_advice_only_without_mtc() {
    let host = System::skylake()
        .into_root()
        .with("sys/module/kvm_intel/parameters/pt_mode", "0");
    assert!(!host.dry_run("--guest").errors.contains("offset"));
    let errors = host
        .with(&format!("{PMUS}/intel_pt/caps/mtc"), "0")
        .dry_run("--guest")
        .errors;
    assert!(errors.contains("--option tsc-offset="), "{errors}");
}

#[test]
fn bts_is_per_thread_and_privileged() {
    let system = System::bare().with(&format!("{PMUS}/intel_bts/type"), "7");
    system.refuses("", "Intel BTS is not permitted");
    assert_eq!(
        system.into_root().settings(""),
        "-e intel_bts//u -m 512K,64M --per-thread"
    );
}

#[test]
fn coresight_needs_a_sink_and_thread_ids() {
    let sink = format!("{PMUS}/cs_etm/sinks/tmc_etr0");
    System::arm("0x488").refuses("", "no sink");
    assert_eq!(
        System::arm("0x488").with(&sink, "1").settings(""),
        "-e cs_etm/@tmc_etr0,timestamp=1,contextid=1/u -m 512K,1M"
    );
    assert_eq!(
        System::arm("0x408").with(&sink, "1").settings(""),
        "-e cs_etm/@tmc_etr0/u -m 512K,8M --per-thread"
    );
    let with_trbe = System::arm("0x488").with("sys/bus/coresight/devices/trbe0/align", "6");
    assert!(
        with_trbe
            .settings("")
            .starts_with("-e cs_etm/timestamp=1,contextid=1/u")
    );
}

#[test]
fn broadwell_cannot_trace_while_kvm_holds_vmx_without_guests() {
    let at_load = "sys/module/kvm/parameters/enable_virt_at_load";
    let broadwell = System::skylake().intel(79, "vmx").with(at_load, "Y");
    assert!(broadwell.settings("").starts_with("-e intel_pt/"));
    let with_kvm = broadwell.with("sys/module/kvm_intel/refcnt", "0");
    with_kvm.refuses("", "kvm.enable_virt_at_load=0");
    assert!(
        with_kvm
            .with(at_load, "N")
            .settings("")
            .starts_with("-e intel_pt/")
    );
}

#[test]
fn only_a_sink_on_the_chip_is_called_small() {
    let warns = |sink: &str| {
        let system = System::arm("0x488").with(&format!("{PMUS}/cs_etm/sinks/{sink}"), "1");
        system.dry_run("").errors.contains("on-chip")
    };
    assert!(warns("tmc_etf0"));
    assert!(!warns("ultra_smb0"));
}

#[test]
fn cycles_need_hardware_that_counts_them() {
    assert!(System::skylake().settings("--cycles").contains(",cyc=1/u"));
    let arm = System::arm("0x488").with(&format!("{PMUS}/cs_etm/sinks/tmc_etr0"), "1");
    assert!(arm.settings("--cycles").contains("@tmc_etr0,cycacc=1,"));
    let old = System::skylake().with(&format!("{PMUS}/intel_pt/caps/psb_cyc"), "0");
    old.refuses("--cycles", "needs CYC packets");
}

#[test]
fn functions_become_address_filters() {
    System::skylake().refuses("--function f@/bin/sh", "has none");
    let system = System::skylake()
        .into_root()
        .with(&format!("{PMUS}/intel_pt/nr_addr_filters"), "2");
    let shell = fs::canonicalize("/bin/sh").unwrap();
    let expected = format!(
        "/uk --filter 'filter f #2 @ {},filter g' -m",
        shell.display()
    );
    let settings = system.settings("--kernel --function f#2@/bin/sh --function g@kernel");
    assert!(settings.contains(&expected), "{settings}");
    system.refuses("--function g@kernel", "needs --kernel");
    system.refuses("--function f", "ls is not on PATH");
    system.refuses(&"--function f@/bin/sh ".repeat(3), "has filters for 2");
}

#[test]
fn force_turns_failed_checks_into_warnings() {
    let system = System::skylake().with(PARANOID, "3");
    system.refuses("", "pass --force");
    let errors = system.dry_run("--force").errors;
    assert!(
        errors.contains("warning: tracing is not permitted"),
        "{errors}"
    );
    assert!(!errors.contains("--force"), "{errors}");
    assert_eq!(system.settings("--force"), System::skylake().settings(""));
    assert_eq!(
        System::bare().settings("--force"),
        "-e intel_pt/tsc=1/u -m 512K,1M"
    );
}

#[test]
fn dry_run_quotes_for_the_shell() {
    let line =
        Run::of(
            System::skylake()
                .command("--dry-run --")
                .args(["sh", "-c", "echo it's", ""]),
        )
        .success();
    assert!(line.ends_with(" -- sh -c 'echo it'\\''s' ''\n"), "{line}");
}

#[test]
fn real_perf_is_run_and_never_a_link_to_ptframe() {
    // The shell reads the made-up perf, as a file that was just written may be busy to execute.
    let system = System::skylake()
        .with("record", "echo \"$@\"; exit 7")
        .with("bin/empty", "")
        .with("real/empty", "");
    let root = system.0.path();
    symlink(env!("CARGO_BIN_EXE_ptframe"), root.join("bin/perf")).unwrap();
    assert!(
        Run::of(&mut system.command("-- ls"))
            .refusal()
            .contains("real perf was not found")
    );
    symlink("/bin/sh", root.join("real/perf")).unwrap();
    let path = std::env::join_paths([root.join("bin"), root.join("real")]).unwrap();
    let run = Run::of(
        system
            .command("-o out -- ls -l")
            .env("PATH", path)
            .current_dir(root),
    );
    assert_eq!(run.status, Some(7), "{}", run.errors);
    assert_eq!(
        run.output.split_once("intel_pt/").unwrap().1,
        "tsc=1,mtc=1,mtc_period=3,psb_period=3/u -m 512K,1M -o out -- ls -l\n"
    );
}

#[test]
fn spe_is_sampled_with_times_and_at_a_period_that_every_kind_of_cpu_has() {
    let server = || {
        System::bare()
            .with("proc/cpuinfo", "CPU implementer\t: 0x41")
            .with(&format!("{PMUS}/arm_spe_0/caps/min_interval"), "1024")
    };
    let event = |system: System| {
        system
            .settings("--plugin arm-spe")
            .split(' ')
            .nth(1)
            .unwrap()
            .replace('\'', "")
    };
    assert_eq!(
        event(server()),
        "arm_spe_0/ts_enable=1,jitter=1,period=4096/u"
    );
    assert_eq!(
        event(server().into_root()),
        "arm_spe_0/ts_enable=1,jitter=1,period=4096,pa_enable=1/u"
    );
    let two_kinds = server().with(&format!("{PMUS}/arm_spe_1/caps/min_interval"), "8192");
    assert_eq!(
        event(two_kinds),
        "arm_spe/ts_enable=1,jitter=1,period=8192/u"
    );

    assert!(server().dry_run("").errors.contains("has only Arm SPE"));
    server()
        .into_root()
        .refuses("--guest", "cannot sample guests");
    server().refuses("--function main@/bin/ls", "needs address filters");
    System::arm("0x488").refuses("--plugin arm-spe", "modprobe arm_spe_pmu");
}
