//! KVM guests in CoreSight traces. Both machines have their programs and their kernels at the same
//! addresses, so only the names show whose code was walked.

use crate::support::Case;
use ptframe_fixtures::packets::{EL0, EL1, EL2, Etm4, etm4};
use ptframe_fixtures::recording::aux_flags;
use ptframe_fixtures::{Clock, Elf, Machine, Mapping, Recording, Switches, Tracer};

const QEMU: u32 = 1000;
const VCPU: u32 = 1001;
/// A process of the guest. The host has one with this pid too.
const FIRST: u32 = 50;
const SECOND: u32 = 60;
/// How far the guest's clock is ahead of the host's.
const OFFSET: u64 = 0x7000_0000;
const START: u64 = 1_000_000;

const LOOP: u64 = 0x40_0000;
const LOOP_BRANCH: u64 = LOOP + 4;
const AFTER_SVC: u64 = LOOP + 12;

const KERNEL: u64 = 0xffff_8000_8000_0000;
/// An ERET in both kernels.
const RETURN: u64 = KERNEL + 0x10;
const GUEST_ENTER: u64 = KERNEL + 0x20;
const HVC: u64 = KERNEL + 0x30;
const AFTER_HVC: u64 = HVC + 4;
const SCHEDULE: u64 = KERNEL + 0x40;

/// The offsets in the metadata of the first CPU's TRCCONFIGR and its timestamps' source.
const TRCCONFIGR: usize = 6;
const TS_SOURCE: usize = 13;
const TRCCONFIGR_CID: u64 = 1 << 6;

const WITH_GUEST: &str = "--guestvmlinux root/guest-vmlinux --guest-data root/guest.data";

fn bytes(instructions: &[u32]) -> Vec<u8> {
    let words = instructions.iter();
    words.flat_map(|word| word.to_le_bytes()).collect()
}

fn program(name: &str) -> Elf {
    let code = bytes(&[
        0xd503_201f, // 0 nop
        0x54ff_ffe1, // 4 b.ne 0
        0xd400_0001, // 8 svc
        0x17ff_fffd, // c b 0
    ]);
    Elf::program(Machine::Aarch64, LOOP, &code).symbol(name, LOOP, 16)
}

fn kernel(name: &str) -> Vec<u8> {
    let mut code = [0xd503_201f; 24];
    code[0x10 / 4] = 0xd69f_03e0; // eret
    code[0x20 / 4] = 0xd69f_03e0; // eret
    code[0x30 / 4] = 0xd400_0002; // hvc
    code[0x34 / 4] = 0x54ff_ffe1; // b.ne 30
    code[0x40 / 4] = 0x9400_0004; // bl 50
    code[0x44 / 4] = 0xd69f_03e0; // eret
    code[0x50 / 4] = 0xd65f_03c0; // ret
    Elf::vmlinux(Machine::Aarch64, KERNEL, &bytes(&code))
        .symbol(&format!("{name}_return"), RETURN, 4)
        .symbol("__guest_enter", GUEST_ENTER, 4)
        .symbol(&format!("{name}_kernel"), HVC, 8)
        .symbol("schedule", SCHEDULE, 8)
        .symbol("cpu_switch_to", KERNEL + 0x50, 4)
        .to_bytes()
}

fn tracer(vhe: bool, kernel: bool, cpus: u32) -> Tracer {
    Tracer {
        vhe,
        kernel,
        switches: Switches::PerTask,
        ..Tracer::etm4().per_cpu(cpus)
    }
}

/// The host's sideband, with the virtual CPU's thread on CPU 0.
fn host(tracer: Tracer, info: &[u64]) -> Recording {
    let mut recording = tracer.recording_with_info(tracer.event(), info);
    recording.mmap(&Mapping::kernel(KERNEL, 0x60)).time(10);
    for (pid, name) in [(FIRST, "bystander"), (QEMU, "qemu")] {
        let mapping = program(name).mapping(&format!("/{name}"));
        recording.thread(pid, pid).comm(name).mmap2(&mapping);
    }
    recording.thread(QEMU, VCPU).comm("CPU 0/KVM").switch_in();
    recording
}

/// The guest's sideband. It starts in `first`, and changes process at each of these host times.
fn guest(switches: &[u64]) -> Vec<u8> {
    let mut recording = Recording::per_cpu(1);
    recording.time_conv(Clock::IDENTITY);
    recording.mmap(&Mapping::kernel(KERNEL, 0x60));
    recording.time(OFFSET + 10);
    for (pid, name) in [(FIRST, "first"), (SECOND, "second")] {
        let mapping = program(name).mapping(&format!("/{name}"));
        recording.thread(pid, pid).exec(name).mmap2(&mapping);
    }
    recording.switch_to(FIRST, FIRST);
    for (&time, pair) in switches
        .iter()
        .zip([[FIRST, SECOND], [SECOND, FIRST]].iter().cycle())
    {
        let &[old, new] = pair;
        recording.thread(old, old).time(OFFSET + time - 700);
        recording.switch_cpu_wide(true, new, new);
        recording.thread(new, new).time(OFFSET + time + 700);
        recording.switch_cpu_wide(false, old, old);
    }
    recording.to_bytes()
}

/// `traces` has the trace of each CPU.
fn case_of(mut recording: Recording, traces: &[Etm4], switches: &[u64]) -> Case {
    recording.time(100 * START);
    for (cpu, trace) in (0..).zip(traces) {
        recording
            .cpu(cpu)
            .aux_with(trace, aux_flags::CORESIGHT_RAW, 0);
    }
    let case = Case::of_bytes(
        &recording.to_bytes(),
        &[
            ("vmlinux", &kernel("host")),
            ("guest-vmlinux", &kernel("guest")),
            ("guest.data", &guest(switches)),
        ],
    );
    for name in ["qemu", "bystander", "first", "second"] {
        std::fs::write(case.symfs.join(name), program(name).to_bytes()).unwrap();
    }
    case
}

fn case(tracer: Tracer, traces: &[Etm4]) -> Case {
    case_of(host(tracer, &tracer.info()), traces, &[])
}

/// The thread and the function of each taken `b.ne`. They must be the same for any split.
#[track_caller]
fn loops(case: &Case, options: &str) -> Vec<String> {
    let command = format!("decode --vmlinux root/vmlinux --itrace=b -F tid,flags,ip,sym {options}");
    let lines = case.lines(&command);
    assert_eq!(lines, case.lines(&format!("{command} --segment-bytes 1")));
    let thread_and_function = |line: &String| {
        let words: Vec<_> = line.split(' ').collect();
        (words[1] == "jcc").then(|| format!("{} {}", words[0], words[3]))
    };
    lines.iter().filter_map(thread_and_function).collect()
}

#[track_caller]
fn loops_with_offset(case: &Case) -> Vec<String> {
    loops(case, &format!("{WITH_GUEST},{QEMU},{OFFSET}"))
}

/// Starts in the guest's kernel under VHE, goes round its program's loop, and is interrupted.
fn guest_until_interrupt() -> Etm4 {
    let trace = etm4().sync().trace_on();
    let trace = trace.address_in(RETURN, EL1.vmid(VCPU)).timestamp(START);
    let trace = trace.atoms("E").exception_return().address_in(LOOP, EL0);
    trace.atoms("E").irq(LOOP_BRANCH)
}

#[test]
fn guest_user_space_that_the_host_resumes_is_still_the_guests() {
    let trace = guest_until_interrupt().address_in(GUEST_ENTER, EL2);
    let trace = trace.atoms("E").exception_return();
    let trace = trace
        .address_in(LOOP_BRANCH, EL0)
        .atoms("E")
        .irq(LOOP_BRANCH);
    // The host then returns to QEMU, at the very address where the guest stopped.
    let trace = trace.address_in(RETURN, EL2).atoms("E").exception_return();
    let trace = trace.address_in(LOOP_BRANCH, EL0).atoms("EN");
    let case = case(tracer(true, true, 1), &[trace]);
    assert_eq!(
        loops_with_offset(&case),
        ["50 first", "50 first", "1001 qemu"]
    );
    assert_eq!(loops(&case, ""), ["1001 qemu"]);
}

#[test]
fn a_guest_that_never_leaves_user_space_is_known_by_the_way_in() {
    let trace = etm4().sync().address_in(GUEST_ENTER, EL2.vmid(VCPU));
    let trace = trace.timestamp(START).atoms("E").exception_return();
    let trace = trace.address_in(LOOP, EL0).atoms("EN");
    let case = case(tracer(true, true, 1), &[trace]);
    assert_eq!(loops_with_offset(&case), ["50 first"]);
}

#[test]
fn without_the_hosts_kernel_a_guest_is_followed_across_interrupts_and_sync_points() {
    let trace = guest_until_interrupt().trace_on();
    let trace = trace.address_in(LOOP_BRANCH, EL0).atoms("E");
    let trace = trace.sync().address_in(LOOP, EL0.vmid(VCPU));
    let trace = trace.timestamp(START + 10).atoms("E").irq(LOOP);
    // The ioctl returns. The context is the same, so the trace need not repeat it.
    let trace = trace.trace_on().address(AFTER_SVC).atoms("EEN");
    let case = case(tracer(true, false, 1), &[trace.call(AFTER_SVC)]);
    assert_eq!(
        loops_with_offset(&case),
        ["50 first", "50 first", "50 first", "1001 qemu"]
    );
}

#[test]
fn without_the_hosts_kernel_an_exit_from_the_guests_kernel_may_lead_to_the_host() {
    let trace = guest_until_interrupt().address_in(AFTER_HVC, EL1);
    let trace = trace.atoms("E").irq(HVC).trace_on();
    let trace = trace.address_in(AFTER_SVC, EL0).atoms("EEN");
    let case = case(tracer(true, false, 1), &[trace]);
    assert_eq!(
        loops_with_offset(&case),
        ["50 first", "50 guest_kernel", "1001 qemu"]
    );
}

#[test]
fn a_virtual_cpu_that_migrates_resumes_its_guest() {
    let trace = etm4().sync().trace_on();
    let trace = trace.address_in(LOOP_BRANCH, EL0.vmid(VCPU));
    let trace = trace.timestamp(2 * START).atoms("EN");
    let case = case(tracer(true, false, 2), &[guest_until_interrupt(), trace]);
    assert_eq!(loops_with_offset(&case), ["50 first", "50 first"]);
}

#[test]
fn a_trace_that_starts_in_a_guests_program_is_known_by_the_way_out() {
    let trace = etm4().sync().address_in(LOOP, EL0.vmid(VCPU));
    let trace = trace.timestamp(START).atoms("EN").call(AFTER_SVC);
    let trace = trace.address_in(HVC + 4, EL1).atoms("N");
    let case = case(tracer(true, false, 1), &[trace]);
    assert_eq!(loops_with_offset(&case), ["50 first"]);
}

/// Appends a stay in an nVHE guest's program and kernel, and the return to the host.
fn nvhe_stay(trace: Etm4) -> Etm4 {
    let trace = trace.trace_on().address_in(LOOP, EL0.id(FIRST));
    let trace = trace.timestamp(START + 100).atoms("E");
    let trace = trace.sync().address_in(LOOP, EL0.id(FIRST));
    let trace = trace.timestamp(START + 200).atoms("EN").call(AFTER_SVC);
    let trace = trace.address_in(AFTER_HVC, EL1).atoms("E").irq(HVC);
    let trace = trace.trace_on().address_in(AFTER_HVC, EL1.id(VCPU));
    trace.timestamp(START + 300).atoms("E")
}

const NVHE_STAY: [&str; 4] = [
    "50 first",
    "50 first",
    "50 guest_kernel",
    "1001 host_kernel",
];

fn nvhe_host_until_hvc() -> Etm4 {
    let trace = etm4().sync().address_in(HVC, EL1.id(VCPU));
    trace.timestamp(START).call(AFTER_HVC)
}

#[test]
fn an_nvhe_guests_pids_are_not_the_hosts() {
    let trace = nvhe_stay(nvhe_host_until_hvc()).irq(HVC);
    let case = case(tracer(false, true, 1), &[trace]);
    assert_eq!(loops_with_offset(&case), NVHE_STAY);
    assert_eq!(loops(&case, ""), ["1001 host_kernel"]);
}

#[test]
fn a_trace_that_starts_in_an_nvhe_guest_is_known_by_the_way_out() {
    let trace = nvhe_stay(etm4().sync()).call(AFTER_HVC);
    let case = case(tracer(false, true, 1), &[nvhe_stay(trace).irq(HVC)]);
    assert_eq!(loops_with_offset(&case), [NVHE_STAY, NVHE_STAY].concat());
}

#[test]
fn a_hypervisor_call_that_comes_straight_back_enters_no_guest() {
    let trace = nvhe_host_until_hvc().trace_on().address_in(AFTER_HVC, EL1);
    let trace = trace.atoms("E").irq(HVC).address(RETURN);
    let trace = trace.atoms("E").exception_return();
    let trace = trace.address_in(LOOP, EL0.id(FIRST)).timestamp(START + 9);
    let tracer = tracer(false, true, 1);
    let mut recording = host(tracer, &tracer.info());
    recording.thread(FIRST, FIRST).time(START + 5).switch_in();
    let case = case_of(recording, &[trace.atoms("EN")], &[]);
    assert_eq!(
        loops_with_offset(&case),
        ["1001 host_kernel", "50 bystander"]
    );
}

#[test]
fn an_nvhe_guest_is_found_behind_a_hypervisor_that_is_traced() {
    let trace = nvhe_host_until_hvc()
        .address_in(0x8000_0000, EL2)
        .atoms("E");
    let trace = trace.address_in(LOOP, EL0.id(FIRST)).atoms("E").irq(LOOP);
    let trace = trace.address_in(0x8000_0000, EL2).atoms("E");
    let trace = trace
        .address_in(AFTER_HVC, EL1.id(VCPU))
        .atoms("E")
        .irq(HVC);
    let case = case(tracer(false, true, 1), &[trace]);
    assert_eq!(loops_with_offset(&case), ["50 first", "1001 host_kernel"]);
}

#[test]
fn without_any_kernel_the_hosts_switches_tell_an_nvhe_guest() {
    let trace = etm4().sync().address_in(LOOP, EL0.id(VCPU));
    let trace = trace
        .timestamp(START)
        .atoms("EN")
        .call(AFTER_SVC)
        .trace_on();
    let trace = trace.address_in(LOOP, EL0.id(FIRST)).atoms("EN");
    let case = case(tracer(false, false, 1), &[trace]);
    assert_eq!(loops_with_offset(&case), ["1001 qemu", "50 first"]);
    assert_eq!(loops(&case, ""), ["1001 qemu"]);
}

/// The times of all the guest's switches. The trace has only those in `TRACED`.
const SWITCHES: [u64; 7] = [
    START - 400_000,
    START - 90_000,
    START + 20_000,
    START + 150_000,
    START + 190_000,
    START + 500_000,
    START + 570_000,
];
const TRACED: std::ops::Range<usize> = 2..5;

/// A guest that switches process and returns to it, all before its record of the switch.
fn switching_guest() -> Etm4 {
    let trace = etm4().sync().address_in(LOOP, EL0.vmid(VCPU));
    let mut trace = trace.timestamp(START).atoms("EN");
    for &time in &SWITCHES[TRACED] {
        trace = trace.call(AFTER_SVC).timestamp(time - 10);
        trace = trace.address_in(SCHEDULE, EL1).timestamp(time).atoms("EE");
        trace = trace.address(SCHEDULE + 4);
        trace = trace.sync().address_in(SCHEDULE + 4, EL1.vmid(VCPU));
        trace = trace.timestamp(time + 10).atoms("E").exception_return();
        trace = trace.address_in(LOOP, EL0).atoms("EN");
    }
    trace
}

const ALTERNATING: [&str; 4] = ["50 first", "60 second", "50 first", "60 second"];

#[test]
fn a_guests_thread_changes_where_its_kernel_switches_and_not_at_the_record() {
    let tracer = tracer(true, false, 1);
    let case = case_of(
        host(tracer, &tracer.info()),
        &[switching_guest()],
        &SWITCHES,
    );
    assert_eq!(loops_with_offset(&case), ALTERNATING);
}

#[test]
fn a_guests_clock_is_found_by_its_switches() {
    let tracer = tracer(true, false, 1);
    let case = case_of(
        host(tracer, &tracer.info()),
        &[switching_guest()],
        &SWITCHES,
    );
    assert_eq!(loops(&case, WITH_GUEST), ALTERNATING);
}

#[test]
fn records_that_fit_the_trace_nowhere_or_twice_are_not_used() {
    let tracer = tracer(true, false, 1);
    let traced = &SWITCHES[TRACED];
    let again: Vec<u64> = traced.iter().map(|time| time + START).collect();
    for switches in [
        &[START, 2 * START, 3 * START],
        &[traced, &again].concat()[..],
    ] {
        let case = case_of(host(tracer, &tracer.info()), &[switching_guest()], switches);
        assert_eq!(loops(&case, WITH_GUEST), [""; 0]);
        let errors = case.run(&format!("stats {WITH_GUEST}")).errors;
        assert!(errors.contains("cannot be placed in time"), "{errors}");
    }
}

#[test]
fn context_ids_name_a_guests_threads_without_any_clock() {
    let tracer = tracer(true, false, 1);
    let mut info = tracer.info();
    info[TRCCONFIGR] |= TRCCONFIGR_CID;
    let trace = etm4().sync().address_in(RETURN, EL1.vmid(VCPU).id(SECOND));
    let trace = trace.timestamp(START).atoms("E").exception_return();
    let trace = trace.address_in(LOOP, EL0).atoms("EN");
    let case = case_of(host(tracer, &info), &[trace], &[]);
    assert_eq!(loops(&case, WITH_GUEST), ["60 second"]);
    assert_eq!(
        loops(&case, &format!("{WITH_GUEST} --itrace=bZ")),
        ["60 second"]
    );
}

#[test]
fn a_guest_that_nothing_announces_late_in_a_long_trace_is_reported_and_can_be_searched_for() {
    let tracer = tracer(true, false, 1);
    let mut recording = tracer.recording();
    let mapping = program("qemu").mapping("/qemu");
    recording.thread(QEMU, VCPU).comm("monitor").mmap2(&mapping);
    let trace = etm4().sync().ignore(200_000).raw(&guest_until_interrupt());
    let trace = trace.trace_on().raw(&etm4().address_in(LOOP_BRANCH, EL0));
    let case = case_of(recording, &[trace.atoms("EN")], &[]);
    assert!(case.run("stats").errors.contains("--option guests=yes"));
    assert_eq!(loops(&case, "--option guests=yes"), [""; 0]);
    let refusal = case.run("stats --option guests=1").refusal();
    assert!(refusal.contains("yes, no or auto"), "{refusal}");
}

#[test]
fn commands_without_samples_can_trust_the_timestamps() {
    let tracer = tracer(true, false, 1);
    let mut info = tracer.info();
    info[TS_SOURCE] = u64::MAX;
    let mut recording = host(tracer, &info);
    recording.thread(QEMU, QEMU).time(2 * START).exec("second");
    recording.mmap2(&program("second").mapping("/second"));
    let trace = etm4().sync().address_in(LOOP, EL0.vmid(QEMU));
    let case = case_of(recording, &[trace.timestamp(START).atoms("EEN")], &[]);
    for command in ["stats", "report", "export --format folded -o -"] {
        let untrusted = case.output(command);
        assert!(untrusted.contains("second"), "{untrusted}");
        let trusted = case.output(&format!("{command} --itrace=T"));
        assert!(trusted.contains("qemu"), "{trusted}");
        assert!(!trusted.contains("second"), "{trusted}");
    }
}
