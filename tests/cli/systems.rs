//! Kernels, guests, code that changes, and Intel PT's rarer events and modes, on the fixtures'
//! scenarios.

use crate::support::{Run, ptframe};
use ptframe_fixtures::Scenario;
use std::process::Command;
use tempfile::TempDir;

pub struct Written {
    pub folder: TempDir,
    arguments: String,
}

impl Written {
    fn of(scenario: Scenario) -> Written {
        let folder = TempDir::new().unwrap();
        scenario.write(folder.path()).unwrap();
        Written {
            folder,
            arguments: scenario.arguments,
        }
    }

    fn command(&self, line: &str) -> Command {
        let mut command = ptframe();
        command
            .current_dir(&self.folder)
            .env("HOME", self.folder.path());
        command
            .args(line.split_whitespace())
            .args(self.arguments.split_whitespace());
        command
    }

    pub fn run(&self, line: &str) -> Run {
        Run::of(&mut self.command(line))
    }

    /// The lines of `decode`, with single spaces.
    #[track_caller]
    fn lines(&self, options: &str) -> Vec<String> {
        let text = self.run(&format!("decode {options}")).success();
        text.lines()
            .map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "))
            .collect()
    }

    /// The function that each branch goes to, with `-` for none and `!` for an error.
    #[track_caller]
    fn path(&self, options: &str) -> String {
        let lines = self.lines(&format!("--itrace=be -F addr,sym {options}"));
        let name = |line: &'_ String| match line.trim_start_matches("=> ").split_once(' ') {
            Some(("instruction", _)) => "!".to_owned(),
            Some((_, name)) => name.replace("[unknown]", "-"),
            None => line.clone(),
        };
        lines.iter().map(name).collect::<Vec<_>>().join(" ")
    }
}

pub fn scenario(name: &str) -> Written {
    Written::of(Scenario::named(name).unwrap())
}

#[track_caller]
fn assert_has(lines: &[String], wanted: &str) {
    assert!(
        lines.iter().any(|line| line.contains(wanted)),
        "no `{wanted}` in {lines:#?}"
    );
}

/// The path of one system call, given that of its handler.
fn system_call(handler: &str) -> String {
    format!("entry_SYSCALL_64 do_syscall {handler} do_syscall entry_SYSCALL_64 main main")
}

#[test]
fn any_split_equals_no_split() {
    for (name, scenario) in Scenario::all() {
        let written = Written::of(scenario);
        let line = "decode --itrace=i1ibxwpIoe --ns -F +flags,+addr";
        let whole = written.run(&format!("{line} -j1")).success();
        assert!(!whole.is_empty(), "{name}");
        assert_eq!(
            written
                .run(&format!("{line} -j3 --segment-bytes 1"))
                .success(),
            whole,
            "{name}"
        );
    }
}

#[test]
fn a_moved_kernel_is_read_from_vmlinux_or_kcore() {
    for name in ["kaslr", "kcore", "kcore-untimed", "kcore-cached"] {
        assert_eq!(
            scenario(name).path(""),
            format!("main {} -", system_call("helper")),
            "{name}"
        );
    }
}

#[test]
fn kallsyms_alone_gives_names_but_no_code() {
    let case = scenario("kallsyms");
    assert_eq!(case.path(""), "main entry_SYSCALL_64 ! main main -");
    assert_has(
        &case.lines("--itrace=qi -F ip,sym"),
        "ffffffff9b0000c0 helper",
    );
}

#[test]
fn modules_are_read_even_if_compressed() {
    for name in ["module", "module-compressed"] {
        assert_eq!(
            scenario(name).path(""),
            format!("main {} -", system_call("toy_read toy_copy toy_read"))
        );
    }
}

#[test]
fn entry_trampolines_are_the_kernels_text() {
    for name in ["trampoline", "trampoline-unrecorded"] {
        assert_eq!(
            scenario(name).path(""),
            format!(
                "main entry_SYSCALL_64_trampoline {} -",
                system_call("helper")
            )
        );
    }
}

#[test]
fn the_thread_changes_at_switch_to() {
    for name in ["switch-records", "switch-tracepoint", "switch-across-psb"] {
        let mut lines = scenario(name).lines("--itrace=be -F hw:comm,ip,sym");
        lines.retain(|line| !line.contains("prev_pid"));
        let firsts: Vec<_> = lines
            .chunk_by(|a, b| a[..3] == b[..3])
            .map(|run| run[0].as_str())
            .collect();
        let expected = [
            "app 0 [unknown]",
            "swapper ffffffff81000141 __switch_to",
            "other ffffffff81000141 __switch_to",
        ];
        assert_eq!(firsts, expected, "{name}");
        assert_has(&lines, "other 401003 other_main");
    }
}

#[test]
fn a_missing_file_gives_as_many_errors_as_in_perf() {
    let count = |name, options, address| {
        scenario(name)
            .lines(options)
            .iter()
            .filter(|line| line.contains(&format!("ip {address} code 5")))
            .count()
    };
    let addresses = ["0xffffffff81000040", "0x100000", "0x500000", "0x200000"];
    assert_eq!(
        addresses.map(|address| count("missing-files", "--itrace=e", address)),
        [2, 1, 2, 2]
    );
    assert_eq!(
        addresses.map(|address| count("missing-files-sampled", "--itrace=e", address)),
        [1, 1, 2, 2]
    );
}

const VISIT: &str =
    "vcpu_run - guest_loop guest_work guest_work guest_loop guest_loop - vmx_vmexit vcpu_run -";

#[test]
fn a_guests_kernel_comes_from_any_of_its_options() {
    for name in [
        "guest-vmlinux",
        "guest-unannounced",
        "guest-kallsyms",
        "guest-mount",
    ] {
        assert_eq!(scenario(name).path(""), VISIT, "{name}");
    }
    assert_eq!(
        scenario("guest-modules").path(""),
        "vcpu_run - virtio_poll virtio_poll - vmx_vmexit vcpu_run -"
    );
    assert_eq!(
        scenario("guest-code").path(""),
        "vcpu_run - main main - vmx_vmexit vcpu_run -"
    );
    assert_eq!(
        scenario("guest-filter").path(""),
        "guest_loop guest_work guest_loop guest_loop -"
    );
}

#[test]
fn each_half_of_a_vm_entry_and_exit_has_its_own_machines_thread() {
    let mut lines = scenario("guest-vmlinux").lines("--itrace=b -F comm,flags,ip");
    lines.retain(|line| line.contains(" vm"));
    let expected = [
        "vcpu0 vmentry ffffffff81000201",
        ":1000 vmentry 0",
        ":1000 vmexit ffffffff81000041",
        "vcpu0 vmexit 0",
    ];
    assert_eq!(lines, expected);
}

#[test]
fn without_a_guest_image_the_host_decodes_and_one_message_says_what_to_pass() {
    let case = scenario("guest-missing");
    assert!(case.path("").starts_with("vcpu_run - - !"));
    assert_eq!(
        case.run("decode").errors.matches("--guestvmlinux").count(),
        1
    );
}

#[test]
fn a_guests_tsc_offset_is_found_or_given() {
    let last = |options: &str| {
        scenario("guest-tsc-offset")
            .lines(&format!("--itrace=b --ns -F time {options}"))
            .pop()
    };
    assert_eq!(last("").unwrap(), "1.000004000:");
    assert_eq!(
        last("--option tsc-offset=0x5000000000:0x12345000").unwrap(),
        "1.000004000:"
    );
    assert_ne!(
        last("--option tsc-offset=0x4000000000").unwrap(),
        "1.000004000:"
    );
}

#[test]
fn guest_sideband_names_threads_and_programs() {
    let expected = [
        "CPU 0/KVM 0 [unknown]",
        "CPU 0/KVM ffffffff81000201 vcpu_run",
        "VM: 1000 VCPU:000 first 0 [unknown]",
        "VM: 1000 VCPU:000 first 401001 first",
        "VM: 1000 VCPU:000 second ffffffff810000c1 guest_entry",
        "VM: 1000 VCPU:000 second 401003 second",
        "VM: 1000 VCPU:000 second 401001 second",
        "VM: 1000 VCPU:000 second ffffffff810000c1 guest_entry",
        "CPU 0/KVM 0 [unknown]",
        "CPU 0/KVM ffffffff81000241 vmx_vmexit",
        "CPU 0/KVM ffffffff81000200 vcpu_run",
    ];
    let fields = "--itrace=be -F machine_pid,vcpu,comm,ip,sym";
    assert_eq!(scenario("guest-injected").lines(fields), expected);
    for option in [
        "guest.data",
        "guest.data,1000",
        "guest.data,1000,0x5000000000",
    ] {
        assert_eq!(
            scenario("guest-data").lines(&format!("{fields} --guest-data {option}")),
            expected,
            "{option}"
        );
    }
}

#[test]
fn the_run_before_a_vm_entry_counts_for_the_host() {
    let text = scenario("guest-injected").run("stats --json").success();
    let stats: serde_json::Value = serde_json::from_str(&text).unwrap();
    let of = |tid: i64| {
        let threads = stats["threads"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|thread| thread["tid"] == tid);
        threads
            .map(|thread| thread["instructions"].as_u64().unwrap())
            .sum::<u64>()
    };
    assert_eq!([1001, 50, 60].map(of), [4, 2, 6]);
}

#[test]
fn kernel_code_is_read_as_it_was_at_the_time() {
    let twice = |first, second| format!("main {} {} -", system_call(first), system_call(second));
    assert_eq!(
        scenario("text-poke").path(""),
        twice("patched", "patched helper patched")
    );
    assert_eq!(
        scenario("ksymbol").path(""),
        twice("ftrace_trampoline", "kprobe_insn_page kprobe_insn_page")
    );
    let program = "bpf_prog_0000000000000000_count bpf_prog_0000000000000000_count";
    assert_eq!(scenario("bpf").path(""), twice(program, program));
}

#[test]
fn user_code_is_read_as_it_was_at_the_time() {
    for name in ["jitdump", "library-replaced"] {
        assert_eq!(
            scenario(name).path(""),
            "main old main main - main new new main main -",
            "{name}"
        );
    }
}

#[test]
fn a_perf_map_gives_names_and_says_why_that_is_not_enough() {
    let case = scenario("perf-map");
    assert!(
        case.path("")
            .starts_with("main LazyCompile:*hot app.js:1 !")
    );
    assert!(case.run("decode").errors.contains("jitdump"));
}

#[test]
fn transactions_begin_commit_and_abort() {
    let lines = scenario("transactions").lines("--itrace=x -F flags,ip");
    assert_eq!(lines, ["x 401000", "40100c", "x 401000", "tx abrt 40100c"]);
}

#[test]
fn ptwrite_payloads() {
    let expected = [
        "IP: 1 payload: 0x1122334455667788 401001",
        "IP: 0 payload: 0x6f6c6c6568 hello 401000",
        "IP: 1 payload: 0x2a * 401001",
    ];
    assert_eq!(
        scenario("ptwrite").lines("--itrace=w -F synth,ip"),
        expected
    );
}

#[test]
fn power_events() {
    let lines = scenario("power").lines("--itrace=p -F event,synth");
    let kinds: Vec<_> = lines
        .iter()
        .filter_map(|line| line.split(':').next())
        .collect();
    assert_eq!(
        kinds,
        [
            "psb", "cbr", "mwait", "pwre", "exstop", "cbr", "pwrx", "psb", "cbr"
        ]
    );
    assert_has(&lines, "cbr: 12 freq: 500 MHz ( 50%)");
    assert_has(&lines, "hints: 0x20 extensions: 0x1");
    assert_has(&lines, "deepest cstate: 2 last cstate: 0 wake reason: 0x1");
}

#[test]
fn event_trace() {
    let lines = scenario("event-trace").lines("--itrace=I -F synth,ip");
    assert_eq!(
        lines[1..3],
        [
            "cfe: INTR IP: 1 vector: 14 PFA: 0x1000 401000",
            "IFLAG: 1->0 via branch 401000"
        ]
    );
    assert_eq!(lines[3], "cfe: IRET IP: 1 vector: 0 ffffffff81000281");
}

#[test]
fn a_pebs_record_gives_what_its_event_asked_for() {
    let field = |fields: &str| {
        scenario("pebs")
            .lines(&format!("--itrace=o --ns -F {fields}"))
            .concat()
    };
    assert_eq!(
        field("time,period,event,addr,weight,ip"),
        "1.000000010: 1000 mem-loads:u: 600040 40 401001"
    );
    assert!(field("data_src").contains("|OP LOAD|LVL L2 hit|SNP None|TLB L1 or L2 hit|LCK No|"));
    assert_eq!(field("iregs"), "ABI:2 AX:0xaa CX:0xcc IP:0x401002");
    assert_eq!(
        field("brstack"),
        "0x401002/0x401000/M/-/-/7//- 0x401002/0x401000/P/-/-/3//-"
    );
}

#[test]
fn the_log_lists_packets() {
    assert_has(
        &scenario("ptwrite").lines("--itrace=d+o"),
        "PTWRITE 0x1122334455667788",
    );
}

#[test]
fn quick_modes_give_addresses_without_walking() {
    assert_eq!(scenario("kcore").lines("--itrace=qi -F ip").len(), 7);
    assert_eq!(
        scenario("snapshots").lines("--itrace=qqi -F ip"),
        ["401000"; 4]
    );
}

#[test]
fn approximate_ipc_does_not_wait_for_a_cyc_packet() {
    let counts = |letters: &str| {
        let lines = scenario("cycles").lines(&format!("--itrace={letters} -F ip,ipc"));
        lines.iter().filter(|line| line.contains("IPC")).count()
    };
    assert!(counts("Ai1i") >= counts("i1i") && counts("i1i") > 0);
    assert_has(
        &scenario("cycles").lines("--itrace=Ab -F ip,ipc"),
        "401008 IPC: 0.80 (4/5)",
    );
}

#[test]
fn error_flags_hide_one_kind_of_loss_each() {
    let messages = |letters: &str| -> Vec<String> {
        let lines = scenario("losses").lines(&format!("--itrace={letters}"));
        lines
            .iter()
            .filter_map(|line| Some(line.split_once(" code ")?.1.into()))
            .collect()
    };
    assert_eq!(messages("e"), ["7: Overflow packet", "8: Lost trace data"]);
    assert_eq!(messages("e-o"), ["8: Lost trace data"]);
    assert_eq!(messages("e-l"), ["7: Overflow packet"]);
}

#[test]
fn a_direct_call_can_leave_what_is_traced() {
    assert_eq!(scenario("filter").path(""), "inside outside inside -");
    assert_eq!(scenario("trace-stop").path(""), "inside outside");
}

#[test]
fn trace_that_snapshots_or_samples_repeat_is_decoded_once() {
    let times = |name| scenario(name).lines("--itrace=be --ns -F time,event");
    let branches = |name| -> Vec<_> {
        times(name)
            .iter()
            .filter_map(|line| Some(line.strip_suffix(": branches:u:")?[7..].to_owned()))
            .collect()
    };
    assert_eq!(branches("snapshots"), ["0800", "2400", "4000", "8800"]);
    assert_eq!(branches("aux-samples"), ["0800", "2400", "4000", "7200"]);
}

#[test]
fn errata_follow_the_recorded_cpu() {
    let starts = |options: &str| {
        let lines = scenario("erratum").lines(&format!("--itrace=b -F flags,addr {options}"));
        lines
            .iter()
            .filter_map(|line| line.strip_prefix("tr strt => "))
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!(starts(""), "401000 401001");
    assert_eq!(starts("--option cpu=6/94"), "401000 401008 401001");
}

#[test]
fn apx_instructions_have_their_lengths() {
    let lines = scenario("apx").lines("--itrace=i1ie -F ip,insnlen");
    assert_eq!(
        lines,
        [
            "401000 ilen: 4",
            "401004 ilen: 6",
            "40100a ilen: 11",
            "401020 ilen: 2"
        ]
    );
}

#[test]
fn a_raw_trace_is_decoded_against_images() {
    let folder = TempDir::new().unwrap();
    let trace = ptframe_fixtures::packets::pt()
        .psb()
        .mode64()
        .enable(0x1000)
        .tnt("10")
        .disable();
    std::fs::write(folder.path().join("trace"), &*trace).unwrap();
    std::fs::write(folder.path().join("code"), [0xcc, 0x75, 0xfe, 0x0f, 0x05]).unwrap();
    let case = Written {
        folder,
        arguments: "--plugin intel-pt --raw trace --image code:1:4@0x1000".into(),
    };
    assert_eq!(
        case.lines("--itrace=i1ie -F ip --option cpu=6/94"),
        ["1000", "1000", "1002"]
    );
}

#[test]
fn bts_has_its_own_code_for_lost_data() {
    let mut recording = ptframe_fixtures::Tracer::bts().recording();
    recording.exec("app").aux_with(
        &[0; 24],
        ptframe_fixtures::recording::aux_flags::TRUNCATED,
        0,
    );
    let case = crate::support::Case::of_bytes(&recording.to_bytes(), &[]);
    assert_has(&case.lines("decode --itrace=e"), "code 9: Lost trace data");
}
