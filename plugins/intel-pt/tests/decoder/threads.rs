//! Which thread each edge belongs to.

use crate::support::*;
use ptframe_fixtures::{Switches, Tracer};
use ptframe_sdk::driver::Services;
use ptframe_sdk::{AuxRecord, Buffer, Code, Context, Edge, Event, Scope, event};
use ptframe_testkit::MockHost;

const SWITCH_TIME: u64 = 80_500;

/// A host on which thread 1 runs first, and each switch brings in the thread with the next number.
/// Trace inside a sample belongs to the thread that has the number of its buffer.
struct Scheduler<'a> {
    code: MockHost<'a>,
    switch_times: &'a [u64],
    in_samples: bool,
    /// The number of edges in each step.
    sizes: Vec<usize>,
    actor: u64,
    /// The thread of each edge.
    threads: Vec<u64>,
}

impl<'a> Services<'a> for Scheduler<'a> {
    fn resolve(&mut self, context: &Context) -> Scope {
        let times = self.switch_times;
        let past = times.partition_point(|&time| time <= context.time);
        let tid = if self.in_samples {
            context.buffer as i32
        } else if context.flags & Context::AT_SWITCH != 0 {
            let nearest = (0..times.len()).min_by_key(|&index| times[index].abs_diff(context.time));
            2 + nearest.unwrap() as i32
        } else if context.tid == -1 {
            1 + past as i32
        } else {
            context.tid
        };
        let until = times.get(past).copied().unwrap_or(u64::MAX);
        Scope {
            until,
            actor: tid as u32,
            tid,
            ..self.code.resolve(context)
        }
    }

    fn code(&mut self, space: u32, address: u64) -> Code<'a> {
        self.code.code(space, address)
    }

    fn edge(&mut self, _: &Edge) -> u32 {
        self.path(&[0])
    }

    fn path(&mut self, edges: &[u32]) -> u32 {
        self.sizes.push(edges.len());
        self.sizes.len() as u32 - 1
    }

    fn tokens(&mut self, tokens: &[u32]) {
        let edges: usize = tokens
            .iter()
            .filter_map(|&step| self.sizes.get(step as usize))
            .sum();
        self.threads.extend(std::iter::repeat_n(self.actor, edges));
    }

    fn event(&mut self, event: &Event) {
        if event.kind == event::ENTER {
            self.actor = event.values[0];
        }
    }
}

/// Decodes `buffers`, and returns the thread of each edge.
fn threads(setup: &Setup, buffers: &[Buffer]) -> Vec<u64> {
    threads_with_switches(setup, buffers, &[SWITCH_TIME])
}

fn threads_with_switches<'a>(
    setup: &Setup<'a>,
    buffers: &[Buffer],
    switch_times: &'a [u64],
) -> Vec<u64> {
    let in_samples = buffers[0].flags == Buffer::IN_SAMPLE;
    let mut host = Scheduler {
        code: setup.host(),
        switch_times,
        in_samples,
        sizes: Vec::new(),
        actor: 0,
        threads: Vec::new(),
    };
    setup.decode_with(buffers, &mut host);
    host.threads
}

#[test]
fn the_thread_changes_with_time_whatever_the_output_shows() {
    let spin = |trace: Pt| (0..20).fold(trace, |trace, _| trace.cyc(20).tnt("1"));
    let trace = spin(spin(header(pt(), 80_000, KERNEL)).mtc(101));
    for wants in [0, wants::TIME | wants::CYCLES, wants::LOG] {
        assert_eq!(
            threads(
                &Setup {
                    wants,
                    ..with_cyc()
                },
                &[Buffer::new(&trace)]
            ),
            [[1; 20], [2; 20]].concat()
        );
    }
}

#[test]
fn cycles_put_a_return_to_the_program_after_a_switch() {
    let trace = header(pt(), 80_000, 0x100a).disable().cyc(600).enable(TOP);
    assert_eq!(
        threads(&cyc_without_times(), &[Buffer::new(&trace)]),
        [1, 2]
    );
}

fn with_switch_instruction<'a>() -> Setup<'a> {
    let tracer = Tracer {
        switches: Switches::CpuWide,
        ..Tracer::pt().per_cpu(1).with_kernel()
    };
    Setup {
        tracer: Some(tracer),
        switch_address: KERNEL + 4,
        ..timed()
    }
}

/// Appends two edges of the outgoing thread, and two of the incoming one.
fn switch(trace: Pt) -> Pt {
    trace.tnt("00").tip(KERNEL)
}

#[test]
fn a_slow_switch_is_not_taken_for_the_nearer_one_after_it() {
    let trace = switch(switch(header(pt(), 80_000, KERNEL).mtc(105)).mtc(108));
    let buffers = [Buffer::new(&trace)];
    assert_eq!(
        threads_with_switches(&with_switch_instruction(), &buffers, &[81_000, 86_000]),
        [1, 1, 2, 2, 2, 2, 3, 3]
    );
}

#[test]
fn a_psb_between_a_switchs_record_and_the_end_of_tracing_is_the_outgoing_threads() {
    let trace = header(pt(), 81_000, KERNEL).tnt("1").interrupt(KERNEL);
    let buffers = [Buffer {
        cpu: 0,
        ..Buffer::new(&trace)
    }];
    // The record of the stop tells which of the two threads it was.
    for tid in [1, 2] {
        let records = [AuxRecord {
            kind: AuxRecord::AUX,
            cpu: 0,
            tid,
            time: u64::MAX,
            ..AuxRecord::default()
        }];
        let setup = Setup {
            records: &records,
            ..with_switch_instruction()
        };
        assert_eq!(threads(&setup, &buffers), [tid as u64; 2]);
    }
}

#[test]
fn without_mtc_packets_switches_follow_the_order_of_their_records() {
    let start = pt().psb_begin().tsc(80_000).mode64().fup(KERNEL).psb_end();
    let trace = switch(switch(switch(start)));
    let times = [81_000, 86_000, 900_000];
    assert_eq!(
        threads_with_switches(&with_switch_instruction(), &[Buffer::new(&trace)], &times),
        [1, 1, 2, 2, 2, 2, 3, 3, 3, 3, 4, 4]
    );
}

#[test]
fn an_overflow_may_end_before_or_after_the_switch_that_was_recorded_in_it() {
    let overflowed = || header(pt(), 80_000, KERNEL).overflow();
    let before = overflowed().fup(KERNEL).tnt("0").mtc(105).tnt("1");
    let after = overflowed().fup(KERNEL + 6).tip(KERNEL).mtc(105).tnt("1");
    let setup = with_switch_instruction();
    let threads = |trace: Pt| threads_with_switches(&setup, &[Buffer::new(&trace)], &[83_500]);
    assert_eq!(threads(before), [1, 1, 1, 2]);
    assert_eq!(threads(after), [2, 2, 2]);
}

#[test]
fn a_switch_between_a_long_overflow_and_the_next_mtc_is_not_the_one_before_the_overflow() {
    let resumed = header(pt(), 80_000, KERNEL).overflow().fup(KERNEL);
    let trace = switch(resumed).mtc(110);
    let buffers = [Buffer::new(&trace)];
    assert_eq!(
        threads_with_switches(&with_switch_instruction(), &buffers, &[79_900, 87_900]),
        [2, 2, 2, 3, 3]
    );
}

#[test]
fn a_tsc_tells_the_thread_after_an_overflow_if_it_comes_before_any_mtc() {
    let resumed = header(pt(), 80_000, KERNEL).overflow().fup(KERNEL + 6);
    let trace = resumed.tip(KERNEL).tsc(84_000).tma_at(84_000).tnt("1");
    let buffers = [Buffer::new(&trace)];
    assert_eq!(
        threads_with_switches(&with_switch_instruction(), &buffers, &[83_500]),
        [2, 2, 2]
    );
}

#[test]
fn without_mtc_packets_a_gap_does_not_lose_the_order_of_the_switches() {
    let start = pt().psb_begin().tsc(80_000).psb_end().mode64();
    let trace = switch(switch(start.enable(KERNEL)).overflow().fup(KERNEL));
    let times = [81_000, 86_000];
    assert_eq!(
        threads_with_switches(&with_switch_instruction(), &[Buffer::new(&trace)], &times),
        [1, 1, 1, 2, 2, 2, 2, 2, 3, 3]
    );
}

#[test]
fn a_traced_kernel_changes_thread_at_its_switch_instruction() {
    let setup = with_switch_instruction();
    let late = header(pt(), 80_000, KERNEL).mtc(101).tnt("101");
    let early = header(pt(), 80_000, KERNEL).tnt("101");
    for trace in [late, early] {
        assert_eq!(threads(&setup, &[Buffer::new(&trace)]), [1, 1, 1, 2]);
    }
}

#[test]
fn trace_that_runs_on_into_the_next_sample_becomes_that_samples() {
    let trace = (0..40).fold(pt().psb_at(KERNEL), |trace, _| trace.tnt("1"));
    let sample = |bytes| Buffer {
        flags: Buffer::IN_SAMPLE,
        ..Buffer::new(bytes)
    };
    let setup = Setup {
        tracer: Some(Tracer {
            snapshot: true,
            ..Tracer::pt()
        }),
        ..raw()
    };
    let samples = [sample(&trace[..trace.len() - 20]), sample(&trace)];
    assert_eq!(threads(&setup, &samples), [[0; 20], [1; 20]].concat());
}
