//! Any file: cut, damaged or made to hurt, it gets an answer soon and in little memory.

use crate::support::{Case, Run};
use ptframe_fixtures::packets::{EL0, bts, etm4, frames, pt};
use ptframe_fixtures::recording::Fields;
use ptframe_fixtures::{Elf, Format, Isa, Machine, Mapping, Output, Program, Recording, Tracer};
use ptframe_perf_data::{PerfData, kind};
use std::ffi::CString;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

const MEMORY_CAP: u64 = 512 << 20;
/// Not a measure of speed: it turns a hang into a failure.
const SECONDS_CAP: u32 = 60;
const TOP: u64 = 0x1000;

/// Every way through the command. `out` is in the case's folder.
const COMMANDS: &[&str] = &[
    "decode --itrace=bep -F +flags --show-task-events --show-mmap-events --show-switch-events",
    "decode --itrace=i7igle --segment-bytes 1",
    "decode --itrace=i1usbe --format jsonl",
    "stats",
    "dump",
    "info",
    "report",
    "report --last 5",
    "report --function main --json",
    "export --format perfetto -o out",
    "export --format html -o out",
    "export --format sqlite -o out",
    "inject --itrace=i10ilg -o out",
];

fn capped(case: &Case, line: &str) -> Command {
    let mut command = case.command(line);
    if !line.starts_with("info") {
        command.args(["--jobs", "2"]);
    }
    let cap = || {
        let limit = libc::rlimit {
            rlim_cur: MEMORY_CAP,
            rlim_max: MEMORY_CAP,
        };
        // SAFETY: plain system calls. The alarm outlives the exec.
        let status = unsafe {
            libc::alarm(SECONDS_CAP);
            libc::setrlimit(libc::RLIMIT_DATA, &limit)
        };
        if status == 0 {
            Ok(())
        } else {
            Err(std::io::Error::last_os_error())
        }
    };
    // SAFETY: the closure neither allocates nor locks.
    unsafe { command.pre_exec(cap) };
    command
}

fn is_orderly(run: &Run) -> bool {
    let explains_itself = run.status == Some(0) || !run.errors.is_empty();
    matches!(run.status, Some(0..=2)) && explains_itself && !run.errors.contains("panicked")
}

#[track_caller]
fn run(case: &Case, line: &str) -> Run {
    let run = Run::of(&mut capped(case, line));
    assert!(
        is_orderly(&run),
        "`{line}` ended with {:?}: {}",
        run.status,
        run.errors
    );
    run
}

/// Where each record starts, and where the trace in each AUXTRACE record lies.
fn layout(case: &Case) -> (Vec<usize>, Vec<std::ops::Range<usize>>) {
    const AUXTRACE_BYTES: usize = 48;
    let data = PerfData::open(&case.recording).unwrap();
    let records = data.records_in_file_order();
    let trace = records
        .iter()
        .filter(|record| record.kind == kind::AUXTRACE)
        .map(|&record| {
            let start = record.offset() as usize + AUXTRACE_BYTES;
            start..start + data.aux_buffer(record).unwrap().data.len()
        });
    (
        records
            .iter()
            .map(|record| record.offset() as usize)
            .collect(),
        trace.collect(),
    )
}

#[test]
fn a_cut_recording_decodes_up_to_the_cut_and_says_so() {
    let branches = |run: &Run| {
        run.output
            .lines()
            .filter(|line| line.contains("=>"))
            .map(String::from)
            .collect::<Vec<_>>()
    };
    for (format, output) in [
        (Format::PT, Output::FILE),
        (Format::PT, Output::PIPE),
        (Format::BTS, Output::FILE),
        (Format::ETM, Output::FILE),
    ] {
        let case = Case::of_program("recursion", format.isa(), format);
        let format = Format {
            slice_blocks: Some(usize::MAX),
            ..format
        };
        let whole = Program::load("recursion", format.isa())
            .recording(format)
            .encode(output);
        fs::write(&case.recording, &whole).unwrap();
        let all = branches(&run(&case, "decode --itrace=b -F ip,addr"));
        let (records, trace) = layout(&case);
        let trace = trace.last().unwrap();
        let in_headers = [0, 5, 12, records[0] - 1];
        let in_records = records.iter().flat_map(|start| [start + 3, start + 9]);
        let in_trace = [
            trace.start,
            trace.start + 5,
            trace.start + trace.len() / 2 + 1,
            trace.end - 1,
        ];
        let mut cuts: Vec<usize> = in_headers
            .into_iter()
            .chain(in_records)
            .chain(in_trace)
            .collect();
        cuts.extend([whole.len() - 1]);
        for cut in cuts
            .into_iter()
            .filter(|cut| *cut < whole.len() && !records.contains(cut))
        {
            fs::write(&case.recording, &whole[..cut]).unwrap();
            let result = run(&case, "decode --itrace=b -F ip,addr");
            let found = branches(&result);
            let context = format!("{format:?} cut at {cut:#x}: {}", result.errors);
            assert!(
                ["cut", "ends", "empty", "short"]
                    .iter()
                    .any(|word| result.errors.contains(word)),
                "{context}"
            );
            // The last branch may lose its target, and a line may follow that ends the trace.
            assert!(
                all.starts_with(&found[..found.len().saturating_sub(2)]),
                "{context}"
            );
            if cut > trace.start + trace.len() / 2 {
                assert!(
                    result.status == Some(0) && found.len() > all.len() / 8,
                    "{context}"
                );
            }
            if cut >= trace.end {
                assert_eq!(found, all, "{context}");
            }
        }
    }
}

/// xorshift64.
struct Random(u64);

impl Random {
    fn below(&mut self, limit: usize) -> usize {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 7;
        self.0 ^= self.0 << 17;
        (self.0 >> 16) as usize % limit
    }

    fn damage(&mut self, bytes: &mut [u8]) {
        let at = self.below(bytes.len());
        let word = at & !7..bytes.len().min((at & !7) + 8);
        match self.below(8) {
            0 => bytes[word].fill(0xff),
            1 => bytes[word].fill(0),
            2 => bytes[word.end - 1] = 0x7f,
            3 => bytes[at] = bytes[self.below(bytes.len())],
            4 => bytes[at] = self.below(256) as u8,
            _ => bytes[at] ^= 1 << self.below(8),
        }
    }
}

/// `MUTATION_ROUNDS=100` makes the test a hundred times as long, and `MUTATION_SEED` varies it.
fn mutate(formats: &[Format]) {
    let number = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let rounds = 72 * number("MUTATION_ROUNDS", 1);
    let seed = number("MUTATION_SEED", 1);
    let mut random = Random((seed as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) | 1);
    let mut decoded = 0;
    let mut failures = Vec::new();
    for &format in formats {
        let case = Case::of_program(
            "recursion",
            format.isa(),
            Format {
                sync_period: 128,
                ..format
            },
        );
        let whole = fs::read(&case.recording).unwrap();
        let (records, trace) = layout(&case);
        for line in COMMANDS.iter().cycle().take(rounds) {
            let mut bytes = whole.clone();
            for _ in 0..=random.below(6) {
                // Past a record's header, because most damage to that ends the reading at once.
                let record = records[random.below(records.len())] + 8;
                let place = match random.below(8) {
                    0 => 0..whole.len(),
                    1..=3 => record..record + 48,
                    _ => trace[random.below(trace.len())].clone(),
                };
                random.damage(&mut bytes[place]);
            }
            fs::write(&case.recording, &bytes).unwrap();
            let result = Run::of(capped(&case, line).stdout(Stdio::null()));
            decoded += usize::from(result.status == Some(0));
            if !is_orderly(&result) {
                let kept = Path::new(env!("CARGO_TARGET_TMPDIR"))
                    .join(format!("damaged-{:x}.data", random.0));
                fs::write(&kept, &bytes).unwrap();
                failures.push(format!(
                    "`{line}` on {}: {:?} {}",
                    kept.display(),
                    result.status,
                    result.errors
                ));
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    assert!(
        decoded > formats.len() * rounds / 3,
        "only {decoded} were decoded"
    );
}

#[test]
fn damaged_pt_recordings_end_in_order() {
    mutate(&[Format::PT, Format::PT_CYC]);
}

#[test]
fn damaged_bts_recordings_end_in_order() {
    mutate(&[Format::BTS]);
}

#[test]
fn damaged_etm_recordings_end_in_order() {
    mutate(&[Format::ETM, Format::ETM_CPU]);
}

/// A recording of `/app`, whose code is at `TOP`.
fn case_of(tracer: Tracer, code: &[u8], finish: impl FnOnce(&mut Recording)) -> Case {
    let machine = if tracer.isa() == Isa::X86 {
        Machine::X86_64
    } else {
        Machine::Aarch64
    };
    let program = Elf::program(machine, TOP, code).symbol("spin", TOP, code.len() as u64);
    let mut recording = tracer.recording();
    finish(
        recording
            .exec("app")
            .mmap2(&program.mapping("/app"))
            .itrace_start(),
    );
    Case::of_bytes(
        &recording.exit().to_bytes(),
        &[("/app", &program.to_bytes())],
    )
}

#[test]
fn a_zstd_bomb_is_refused() {
    // Each block of four bytes repeats a zero 128 Ki times: 2 GB in all.
    let header = [0x28, 0xb5, 0x2f, 0xfd, 0, 0x38];
    let block = [0x02, 0x00, 0x10, 0];
    let bomb = Fields::new().bytes(&header).bytes(&block.repeat(16_000));
    let case = case_of(Tracer::pt(), &[0x90], |recording| {
        _ = recording.user_record(kind::COMPRESSED, 0, bomb)
    });
    for line in COMMANDS {
        assert!(
            run(&case, line)
                .refusal()
                .contains("grows more than 2000 times"),
            "{line}"
        );
    }
}

#[test]
fn a_jump_or_a_call_to_itself_ends() {
    let trace = pt().psb_at(TOP).tnt("1").tip(TOP).disable();
    for code in [
        &[0xeb, 0xfe][..],
        &[0xe8, 0xfb, 0xff, 0xff, 0xff],
        &[0x90, 0xeb, 0x00, 0xeb, 0xfb],
    ] {
        let case = case_of(Tracer::pt(), code, |recording| _ = recording.aux(&trace));
        assert!(
            run(&case, "decode --itrace=e")
                .success()
                .contains("Never-ending loop")
        );
        COMMANDS.iter().for_each(|line| _ = run(&case, line));
    }
    // These formats say how often it ran.
    let trace = frames(
        Tracer::trace_id(0),
        &etm4()
            .sync()
            .trace_on()
            .address_in(TOP, EL0)
            .atoms("EEE")
            .irq(TOP),
    );
    let etm = case_of(Tracer::etm4(), &0x1400_0000u32.to_le_bytes(), |recording| {
        _ = recording.aux(&trace)
    });
    let trace = bts().branch(TOP, TOP).branch(TOP, TOP).branch(TOP, TOP);
    for case in [
        etm,
        case_of(Tracer::bts(), &[0xeb, 0xfe], |recording| {
            _ = recording.aux(&trace)
        }),
    ] {
        let output = run(&case, "decode --itrace=b -F ip,addr")
            .success()
            .replace(' ', "");
        assert_eq!(output.matches("1000=>1000").count(), 3, "{output}");
    }
}

#[test]
fn huge_counts_and_sizes_drive_no_allocation_and_no_loop() {
    let huge = |value: u64| Fields::new().words(&[value; 6]);
    let kinds = [
        kind::AUXTRACE,
        kind::ID_INDEX,
        kind::THREAD_MAP,
        kind::CPU_MAP,
        kind::NAMESPACES,
        kind::TEXT_POKE,
    ];
    for value in [u64::MAX, 1 << 40 | 1 << 30] {
        let records = kinds.map(|kind| {
            case_of(Tracer::pt(), &[0x90], |it| {
                _ = it.user_record(kind, 0, huge(value))
            })
        });
        let features = case_of(Tracer::pt(), &[0x90], |it| {
            (1..32).for_each(|bit| _ = it.feature(bit, huge(value)))
        });
        let mapping = Mapping::user("/app", 0, value, value);
        let trace = pt()
            .psb_at(value >> 17)
            .tsc(value >> 8)
            .cyc(value)
            .tnt("1")
            .tip(TOP)
            .disable();
        let sizes = case_of(Tracer::pt().per_cpu(1), &[0x90], |recording| {
            recording
                .mmap2(&mapping)
                .aux(&trace)
                .aux_record(value, value, 0)
                .lost(value)
                .cpu(value as u32)
                .switch_in();
        });
        for case in records.iter().chain([&features, &sizes]) {
            ["decode --itrace=i1usbe", "dump"]
                .iter()
                .for_each(|line| _ = run(case, line));
        }
        // The header's own sizes and offsets.
        let whole = fs::read(&sizes.recording).unwrap();
        for offset in (8..72).step_by(8) {
            fs::write(
                &sizes.recording,
                [&whole[..offset], &value.to_le_bytes(), &whole[offset + 8..]].concat(),
            )
            .unwrap();
            run(&sizes, "stats");
        }
    }
}

fn make_fifo(path: &Path) {
    let path = CString::new(path.as_os_str().as_bytes()).unwrap();
    // SAFETY: the path ends in a zero.
    assert_eq!(unsafe { libc::mkfifo(path.as_ptr(), 0o600) }, 0);
}

#[test]
fn a_fifo_or_a_device_that_a_recording_names_is_not_read() {
    let trace = pt().psb_at(TOP).tnt("1").disable();
    let case = case_of(Tracer::pt(), &[0x90], |recording| {
        let jit = [
            Mapping::user("/jit-1000.dump", 0x8000, 0x1000, 0),
            Mapping::user("//anon", 0x9000, 0x1000, 0),
        ];
        recording
            .thread(1000, 1000)
            .mmap2(&jit[0])
            .mmap2(&jit[1])
            .aux(&trace)
            .aux(&pt().psb_at(0x9000).tnt("1"));
    });
    fs::create_dir(case.symfs.join("tmp")).unwrap();
    for make in [make_fifo, |path: &Path| symlink("/dev/zero", path).unwrap()] {
        for path in ["app", "jit-1000.dump", "tmp/perf-1000.map"].map(|name| case.symfs.join(name))
        {
            _ = fs::remove_file(&path);
            make(&path);
        }
        COMMANDS.iter().for_each(|line| _ = run(&case, line));
        let result = run(&case, "decode --itrace=be");
        assert!(
            result.output.contains("Failed to get instruction"),
            "{result:?}"
        );
    }
}

#[test]
fn a_fifo_in_a_recording_folder_is_not_read() {
    let mut case = Case::of_program("recursion", Isa::X86, Format::PT);
    case.recording = case.folder.path().join("folder");
    fs::create_dir(&case.recording).unwrap();
    make_fifo(&case.recording.join("data"));
    assert!(
        run(&case, "decode")
            .refusal()
            .contains("not a regular file")
    );
}

#[test]
fn a_closed_pipe_is_success_and_a_full_disk_is_not() {
    let case = Case::of_program("demo", Isa::X86, Format::PT_CPU);
    for line in COMMANDS.iter().filter(|line| !line.ends_with("-o out")) {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let closed = Run::of(capped(&case, line).stdout(writer));
        assert_eq!(
            (closed.status, closed.errors.as_str()),
            (Some(0), ""),
            "{line}"
        );
        let full = Run::of(
            capped(&case, line).stdout(File::options().write(true).open("/dev/full").unwrap()),
        );
        assert!(full.refusal().contains("No space left on device"), "{line}");
    }
}
