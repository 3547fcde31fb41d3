//! Patched kernel text, BPF programs and JIT code: the bytes as they were at the time.

use ptframe_session::MissingCode;
use ptframe_testkit::recording::{Clock, Fields, Mapping};

use crate::*;

const GENERATED: u64 = 0xffff_ffff_c010_0000;
const JIT: u64 = 0x9000;

#[test]
fn a_poke_gives_the_old_bytes_before_it_and_the_new_after() {
    let root = Root::new();
    let mut recording = traced();
    recording
        .mmap(&Mapping::kernel(KERNEL, 0x1000))
        .time(10)
        .text_poke(KERNEL + 0x20, &[2, 2], &[3, 3]);
    recording
        .time(20)
        .text_poke(KERNEL + 0x21, &[3, 4], &[5, 5]);
    let session = session(
        &recording,
        Options {
            vmlinux: root.vmlinux("patched", 1),
            ..root.options()
        },
    );
    let text =
        [9, 10, 20].map(|time| bytes(&session, at(&session, time, PID).high, KERNEL + 0x1f, 5));
    assert_eq!(text, [[1, 2, 2, 4, 1], [1, 3, 3, 4, 1], [1, 3, 5, 5, 1]]);
    let kernel = at(&session, 20, PID).high;
    assert_eq!(
        session.code(kernel, KERNEL).unwrap().bytes.len(),
        0x20,
        "a region ends where a patch starts"
    );
    assert_eq!(
        name(&session, kernel, KERNEL + 0x21),
        "patched+0x11 ([kernel.kallsyms])"
    );
}

#[test]
fn out_of_line_code_lives_from_its_poke_to_its_removal() {
    let mut recording = traced();
    recording
        .time(10)
        .ksymbol("ftrace_trampoline", GENERATED, 4, 2)
        .text_poke(GENERATED, &[], &[1; 4]);
    recording
        .time(20)
        .text_poke(GENERATED, &[1; 4], &[])
        .ksymbol_unregister("ftrace_trampoline", GENERATED, 4, 2);
    recording
        .time(30)
        .ksymbol("kprobe_insn_page", GENERATED, 0x1000, 2)
        .text_poke(GENERATED + 2, &[], &[2; 2]);
    let session = Root::new().session(&recording);
    let [first, second] = [15, 35].map(|time| at(&session, time, PID).high);
    assert_eq!(bytes(&session, first, GENERATED, 4), [1; 4]);
    assert_eq!(
        name(&session, first, GENERATED + 1),
        "ftrace_trampoline+0x1 (ftrace_trampoline)"
    );
    assert_eq!(bytes(&session, second, GENERATED + 2, 2), [2; 2]);
    assert!(matches!(
        session.code(second, GENERATED),
        Err(MissingCode::Image { .. })
    ));
}

/// An entry of BPF_PROG_INFO with one function at [`GENERATED`].
fn bpf_program(id: u32, code: &[u8; 4]) -> Fields {
    let info = Fields::new()
        .u32(0)
        .u32(id)
        .resize(16)
        .u32(4)
        .u32(0)
        .u64(12)
        .resize(104)
        .u32(1)
        .u32(1)
        .words(&[0, 8]);
    Fields::new()
        .u32(128)
        .u32(16)
        .u64(0b11001)
        .append(info)
        .u64(GENERATED)
        .u32(4)
        .bytes(code)
}

#[test]
fn bpf_programs_at_one_address_have_their_own_code() {
    let mut recording = traced();
    recording.feature(
        25,
        Fields::new()
            .u32(2)
            .append(bpf_program(7, &[1; 4]))
            .append(bpf_program(8, &[2; 4])),
    );
    for (time, id, name) in [(10, 7, "bpf_prog_a"), (30, 8, "bpf_prog_b")] {
        let loaded = Fields::new().u16(1).u16(0).u32(id).u64(0);
        recording
            .time(time)
            .ksymbol(name, GENERATED, 4, 1)
            .kernel_record(18, 0, loaded);
        recording
            .time(time + 10)
            .ksymbol_unregister(name, GENERATED, 4, 1);
    }
    let session = Root::new().session(&recording);
    let spaces = [15, 35].map(|time| at(&session, time, PID).high);
    assert_eq!(
        spaces.map(|space| bytes(&session, space, GENERATED, 4)),
        [[1; 4], [2; 4]]
    );
    assert_eq!(
        name(&session, spaces[1], GENERATED),
        "bpf_prog_b+0x0 (bpf_prog_b)"
    );
    assert_eq!(session.locate(spaces[1], GENERATED).dso_with_offset(), None);
    assert!(matches!(
        session.code(at(&session, 45, PID).high, GENERATED),
        Err(MissingCode::Unmapped)
    ));
}

/// Writes a jitdump file whose times are ticks. Each load is 16 bytes of a value at [`JIT`].
fn jitdump(root: &Root, loads: &[(u64, &str, u8)]) -> Mapping {
    let mut dump = Fields::new()
        .u32(0x4a69_5444)
        .u32(1)
        .u32(40)
        .u32(62)
        .u32(0)
        .u32(1000)
        .words(&[0, 1]);
    for (index, &(ticks, name, fill)) in loads.iter().enumerate() {
        let body = Fields::new()
            .u32(1000)
            .u32(1000)
            .words(&[JIT, JIT, 16, index as u64])
            .text(name)
            .bytes(&[fill; 16]);
        dump = dump
            .u32(0)
            .u32(16 + body.len() as u32)
            .u64(ticks)
            .append(body);
    }
    root.write("/jit/jit-1000.dump", dump.to_bytes(false));
    Mapping::user("/jit/jit-1000.dump", 0x1000, 0x1000, 0)
}

#[test]
fn jit_loads_apply_at_their_own_times_between_records() {
    let root = Root::new();
    let mut recording = traced();
    recording.time_conv(Clock {
        shift: 0,
        multiplier: 10,
        zero: 0,
    });
    recording.time(5).mmap2(&jitdump(
        &root,
        &[(2, "baseline", 1), (3, "optimized", 2), (4, "again", 3)],
    ));
    let data = open(recording.time(100).comm("done"));
    let session = Session::from_perf_data(&data, root.options()).unwrap();
    let spaces = [29, 30, 40].map(|time| at(&session, time, PID).low);
    assert_eq!(
        spaces.map(|space| bytes(&session, space, JIT, 1)[0]),
        [1, 2, 3]
    );
    assert!(name(&session, spaces[1], JIT + 1).starts_with("optimized+0x1 "));
    assert_eq!(
        at(&session, 30, PID)
            .until
            .map(|until| session.time_of(until)),
        Some(40)
    );
    assert_eq!(session.notes(), [""; 0]);
    for records in 0..=data.records().len() {
        assert_eq!(
            session.records_before(session.position_after(records)),
            records
        );
    }
    let rename = data
        .records()
        .iter()
        .position(|record| record.time == 100)
        .unwrap();
    assert_eq!(session.time_of(session.position_after(rename)), 40);
}

#[test]
fn jit_code_wins_over_later_anonymous_memory_but_not_over_a_file() {
    let root = Root::new();
    root.program("/lib", 9);
    let mut recording = traced();
    recording
        .time_conv(Clock::IDENTITY)
        .time(5)
        .mmap2(&jitdump(&root, &[(10, "hot", 1)]));
    recording
        .time(20)
        .mmap2(&Mapping::user("//anon", JIT, 0x1000, 0));
    let session = root.session(
        recording
            .time(30)
            .mmap2(&Mapping::user("/lib", JIT, 0x1000, 0x1000)),
    );
    assert_eq!(
        [25, 30].map(|time| bytes(&session, at(&session, time, PID).low, JIT, 1)[0]),
        [1, 9]
    );
}

#[test]
fn an_untimed_trace_sees_the_last_jit_code_and_is_warned() {
    let root = Root::new();
    let mut recording = Recording::per_thread();
    recording
        .trace(Event::pmu("tracer", 8), 1, &[])
        .mmap2(&jitdump(&root, &[(1, "old", 1), (2, "new", 2)]))
        .exit();
    let session = root.session(&recording);
    let placement = session.resolve(&Query {
        position: session.untimed_position(PID),
        ..query(&session, 0, PID)
    });
    assert_eq!(bytes(&session, placement.low, JIT, 1), [2]);
    assert!(has_one_note(&session, "share no clock"));
}

#[test]
fn a_missing_jitdump_is_named() {
    let session =
        Root::new().session(traced().mmap2(&Mapping::user("/jit-1000.dump", 0x1000, 0x1000, 0)));
    assert!(has_one_note(&session, "/jit-1000.dump"));
}

#[test]
fn kcore_holds_generated_code_and_pokes_apply_on_top_of_it() {
    let root = Root::new();
    // kcore is an ELF file whose segments lie at the kernel's addresses.
    root.write(
        "proc/kcore",
        Elf::program(Machine::X86_64, KERNEL, &[1; 0x1000]).to_bytes(),
    );
    let kallsyms = Some(root.write(
        "proc/kallsyms",
        format!("{KERNEL:x} T _text\n{KERNEL:x} T _stext\n"),
    ));
    let mut recording = traced();
    recording
        .mmap(&Mapping::kernel(KERNEL, 0x800))
        .ksymbol("bpf_prog", KERNEL + 0x900, 0x20, 1);
    recording
        .time(10)
        .text_poke(KERNEL + 1, &[2], &[3])
        .text_poke(KERNEL + 0x901, &[4], &[5]);
    let session = session(
        &recording,
        Options {
            kallsyms,
            ..root.options()
        },
    );
    let spaces = [9, 10].map(|time| at(&session, time, PID).high);
    assert_eq!(
        spaces.map(|space| bytes(&session, space, KERNEL, 3)),
        [[1, 2, 1], [1, 3, 1]]
    );
    assert_eq!(
        spaces.map(|space| bytes(&session, space, KERNEL + 0x900, 3)),
        [[1, 4, 1], [1, 5, 1]]
    );
    assert_eq!(
        name(&session, spaces[1], KERNEL + 0x901),
        "bpf_prog+0x1 (bpf_prog)"
    );
}

#[test]
fn jit_code_does_not_outlive_an_exec() {
    let root = Root::new();
    let mut recording = traced();
    recording
        .time_conv(Clock::IDENTITY)
        .time(5)
        .mmap2(&jitdump(&root, &[(10, "hot", 1)]));
    let session = root.session(
        recording
            .time(20)
            .exec("next")
            .mmap2(&Mapping::user("//anon", JIT, 0x1000, 0)),
    );
    assert_eq!(
        [15, 25].map(|time| session.code(at(&session, time, PID).low, JIT).is_ok()),
        [true, false]
    );
}
