//! The fast path reports what the slow path does, also with timing packets among the atoms.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use ptframe_fixtures::packets::{EL0, Etm4, etm4};
use ptframe_sdk::driver::Services;
use ptframe_sdk::{Code, Context, Edge, Event, Scope, Segment, wants};
use ptframe_testkit::{MockHost, Report};

use crate::splits::{config, splits_agree};
use crate::support::*;

/// An Ignore packet, which the fast path passes over.
const IGNORE: &[u8] = &[0x70];
/// An Event packet. It says nothing either, but an Atom packet before it takes the slow path.
const EVENT: &[u8] = &[0x71];

fn recording(trace: &[u8], wants: u32) -> Recording {
    let recording = perf(&[cpu(0, CONTEXT_IDS)]).timed();
    Recording { wants, ..recording }.aux(-1, UNFORMATTED, trace)
}

/// Appends none or some of the timing packets, in formats that `choice` picks.
fn timing_packets(trace: Etm4, choice: u8, time: &mut u64) -> Etm4 {
    *time += [0, 1, 3, 50, 1 << 9, 1 << 15][usize::from(choice / 16 % 6)];
    match choice % 16 {
        0..=2 => trace,
        3 => trace.raw(&[0x10 | choice >> 4]),
        4 => trace.raw(&[0x0c, choice]).timestamp(*time),
        5 => trace.raw(&[0x88]).timestamp(*time).raw(&[0x0f]),
        6 => trace.timestamp(*time - 700).timestamp(*time),
        7 if choice < 32 => (0..12).fold(trace, |trace, _| trace.timestamp(*time)),
        7 => trace.timestamp(*time).raw(&[0x03, *time as u8 & 0x7f, 5]),
        _ => trace.timestamp(*time),
    }
}

/// Returns laps of the loop at `TOP` with timing packets everywhere, and a few other packets. Each
/// Atom packet is followed by `filler`.
fn laps(choices: &[(u8, [u8; 8])], filler: &[u8]) -> Etm4 {
    let mut time = 1000;
    let mut trace = start(TOP);
    for &(kind, timing) in choices {
        let packets: &[&str] = match kind % 4 {
            0 => &["E", "E", "E", "E", "N", "E", "E"],
            1 => &["EEN", "EE"],
            2 => &["N", "EE"],
            _ => &["EE", "E", "EN", "E", "E"],
        };
        for (atoms, choice) in packets.iter().zip(timing) {
            trace = timing_packets(trace.atoms(atoms).raw(filler), choice, &mut time);
        }
        trace = timing_packets(trace.address(TOP), timing[7], &mut time);
        trace = match kind / 4 {
            0 | 1 => trace.sync().address_in(TOP, EL0.id(3)).timestamp(time),
            2 => trace.context(EL0.id(kind.into())),
            3 => trace.irq(TOP + 4).trace_on().address(TOP),
            // The code has no such branch, or there is no code.
            4 => trace.atoms("E").raw(filler).address(TOP + 4),
            5 => trace.address(0x9000),
            _ => trace,
        };
    }
    trace
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn timing_packets_anywhere(
        choices in vec(any::<(u8, [u8; 8])>(), 0..120),
        wants in select(&[
            0,
            wants::TIME,
            wants::CYCLES,
            wants::TIME | wants::CYCLES,
            wants::TIMELESS,
        ][..]),
        cuts: u64,
    ) {
        let with = |filler| recording(&laps(&choices, filler), wants);
        let slow = with(EVENT).reports();
        prop_assert_eq!(&with(IGNORE).reports(), &slow);

        // Events hold offsets and lengths, which depend on the filler's length.
        let without_events = |mut reports: Vec<Report>| {
            reports.retain(|report| !matches!(report, Report::Event { .. }));
            reports
        };
        let dense = with(&[]);
        prop_assert_eq!(without_events(dense.reports()), without_events(slow));
        splits_agree(&dense, cuts);
    }
}

/// Returns a trace that takes the loop's branch `count` times, with timestamps 100 apart.
fn dense_loop(count: u64) -> Etm4 {
    let trace = etm4().sync().trace_on().address_in(TOP, EL0.id(3));
    let lap = |trace: Etm4, lap| trace.atoms("E").timestamp(1000 + 100 * lap);
    (1..=count).fold(trace.timestamp(1000), lap)
}

#[test]
fn each_branch_gets_the_time_of_the_timestamp_before_it() {
    let branches = recording(&dense_loop(40), wants::TIME).branches_with(|_, time| time);
    assert_eq!(branches.len(), 40);
    // The first line is the beginning of the trace. Ten instructions add a nanosecond.
    for (lap, (line, time)) in (0..).zip(&branches[1..]) {
        assert_eq!(line, "jcc 1008 => 1000");
        assert!(
            (0..=1).contains(&(time - (1000 + 100 * lap))),
            "{lap}: {time}"
        );
    }
}

/// A host whose scopes end at each multiple of 1000, and that notes when it is asked for one.
struct ExpiringHost {
    host: MockHost<'static>,
    times: Vec<u64>,
}

impl Services<'static> for ExpiringHost {
    fn resolve(&mut self, context: &Context) -> Scope {
        self.times.push(context.time);
        Scope {
            until: (context.time + 1).next_multiple_of(1000),
            ..self.host.resolve(context)
        }
    }

    fn code(&mut self, space: u32, address: u64) -> Code<'static> {
        self.host.code(space, address)
    }

    fn edge(&mut self, edge: &Edge) -> u32 {
        self.host.edge(edge)
    }

    fn path(&mut self, edges: &[u32]) -> u32 {
        self.host.path(edges)
    }

    fn tokens(&mut self, tokens: &[u32]) {
        self.host.tokens(tokens);
    }

    fn event(&mut self, event: &Event) {
        self.host.event(event);
    }
}

#[test]
fn a_scope_ends_at_the_first_timestamp_that_reaches_its_end() {
    let trace = dense_loop(45);
    let segment = Segment {
        start: 0,
        end: trace.len() as u64,
        stream: 0,
        reserved: 0,
    };
    for wants in [0, wants::TIME] {
        let mut host = ExpiringHost {
            host: host(),
            times: Vec::new(),
        };
        recording(&trace, wants)
            .open(|instance| instance.worker().decode(&segment, &mut host).unwrap())
            .unwrap();
        host.times.dedup();
        assert_eq!(host.times, [0, 1000, 2000, 3000, 4000, 5000]);
    }
}
