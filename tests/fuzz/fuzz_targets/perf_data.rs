//! perf.data: opening it, dumping it, building the session, and counting its trace.
#![no_main]

use ptframe_engine::{Decoding, PluginInput, Recording, Settings, Source};
use ptframe_fixtures::recording::{CpuMode, Event, Sample, Tracepoint, sample_type};
use ptframe_fixtures::{Format, Isa, Mapping, Output, Program, Tracer};
use ptframe_fuzz::x86::KERNEL;
use ptframe_fuzz::{finder_options, root, seed, write};
use ptframe_perf_data::{PerfData, text};
use ptframe_sdk::driver::Plugin;
use ptframe_sdk::wants;
use ptframe_session::{Options, Session, SpaceId};
use std::{fs, io};

libfuzzer_sys::fuzz_target!(init: start(), |input: &[u8]| check(input));

fn check(input: &[u8]) {
    // SAFETY: all that is made from the bytes is dropped before this function returns.
    let input: &'static [u8] = unsafe { std::mem::transmute(input) };
    let Ok(data) = PerfData::from_static(input) else {
        return;
    };
    text::dump(&data, "perf.data", &mut (), &mut io::sink()).unwrap();
    for sample in data
        .records()
        .iter()
        .filter_map(|&record| data.sample(record).ok())
    {
        if let (Some(tracepoint), Some(raw)) = (data.tracepoint(sample.origin.attr), sample.raw) {
            tracepoint.print(&mut Vec::new(), raw, &mut |_| None);
        }
    }
    let options = Options {
        finder: finder_options(),
        ..Options::default()
    };
    let Ok(session) = Session::from_perf_data(&data, options) else {
        return;
    };
    for space in (0..session.space_count() as u32).map(SpaceId) {
        for mapping in session.mappings(space) {
            session.read(space, mapping.end.wrapping_sub(8), &mut [0; 16]);
            session.symbol(&session.locate(space, mapping.start));
        }
    }
    let plugin = match data.auxtrace_info().map(|info| info.kind) {
        Some(1) => Plugin::of::<ptframe_intel_pt::IntelPt>(),
        Some(2) => Plugin::of::<ptframe_intel_bts::IntelBts>(),
        Some(3) => Plugin::of::<ptframe_cs_etm::CsEtm>(),
        Some(4) => Plugin::of::<ptframe_arm_spe::ArmSpe>(),
        _ => return,
    };
    let recording = Recording {
        source: Source::Perf(Box::new(data)),
        session,
    };
    let input = PluginInput::new(&recording, &[]);
    // A plugin's panic is caught on its way here, but the fuzzer's hook has aborted by then.
    if let Ok(decoding) = Decoding::open(
        &recording,
        &input,
        Some(plugin),
        Settings {
            wants: wants::TIME,
            ..Settings::default()
        },
    ) {
        decoding.count_edges().unwrap();
    }
}

fn start() {
    // One name cannot stand for both binaries.
    let program = |isa| {
        Program::load(
            if isa == Isa::X86 {
                "retpoline"
            } else {
                "coroutine"
            },
            isa,
        )
    };
    for program in [Isa::X86, Isa::A64].map(program) {
        write(
            &root().join(&program.recorded_path()[1..]),
            &fs::read(program.binary()).unwrap(),
        );
    }
    let formats = Format::ALL.into_iter().chain(Format::SAMPLED);
    let traces = formats.map(|(_, format)| program(format.isa()).recording(format));
    let outputs = [
        Output::FILE,
        Output::PIPE,
        Output::KILLED,
        Output::FILE.big_endian(),
    ];
    let sideband = outputs.map(|output| sideband().encode(output));
    let packed = compressed(&sideband[1]);
    seed!(
        traces
            .map(|recording| recording.to_bytes())
            .chain(sideband)
            .chain([packed])
    );
}

/// One of each kind of record.
fn sideband() -> ptframe_fixtures::Recording {
    let mut recording = Tracer::pt().per_cpu(2).with_kernel().recording();
    let fields =
        sample_type::ADDR | sample_type::CALLCHAIN | sample_type::RAW | sample_type::BRANCH_STACK;
    let cycles = recording.add_event(Event::cycles().sampling(fields));
    let switches = recording.add_event(Event::tracepoint(Tracepoint::sched_switch()));
    recording
        .cpuid("GenuineIntel,6,94,3")
        .build_id("/app", &[1; 20])
        .mmap(&Mapping::kernel(KERNEL, 0x1000));
    recording.mmap(
        &Mapping::user("/lib/modules/a.ko", KERNEL + 0x2000, 0x1000, 0).mode(CpuMode::Kernel),
    );
    recording
        .exec("app")
        .mmap2(&Mapping::user("/app", 0x1000, 0x3000, 0).build_id(&[1; 20]))
        .fork(8, 8);
    recording
        .mmap2(&Mapping::user("//anon", 0x2000, 0x100, 0))
        .sample(cycles, Sample::at(0x1000));
    recording
        .sched_switch(switches, 8, 8)
        .switch_out()
        .switch_cpu_wide(false, 8, 8)
        .finished_round();
    recording
        .ksymbol("bpf_prog", KERNEL + 0x4000, 16, 1)
        .text_poke(KERNEL + 0x4000, &[0x90], &[0xcc])
        .lost(3);
    recording
        .guest(8, 0)
        .mmap(&Mapping::guest_kernel(KERNEL, 0x1000))
        .host()
        .aux_output_hw_id(1)
        .exit();
    recording
}

/// A pipe with a COMPRESSED record at its end, whose zstd frame stores a FINISHED_ROUND and then
/// repeats a byte.
fn compressed(pipe: &[u8]) -> Vec<u8> {
    let frame = [
        0x28,
        0xb5,
        0x2f,
        0xfd,
        0,
        0,
        7 << 3,
        0,
        0,
        68,
        0,
        0,
        0,
        0,
        0,
        8,
        1 << 3 | 2,
        0,
        0,
        0,
    ];
    [pipe, &[81, 0, 0, 0, 0, 0, 8 + frame.len() as u8, 0], &frame].concat()
}
