//! Walks the trace, and makes the rows of `samples`, of the events' own tables, and of `context_switches`.

use crate::calls::{Call, Calls};
use crate::names::{End, Names, Who};
use crate::schema::Table;
use crate::store::{Store, row};
use ptframe_engine::{At, Decoding, EdgeId, EdgeTable, Event, Order, ThreadContext, Visitor};
use ptframe_perf_data::{CpuMode, Record, SampleId, Switch, kind};
use ptframe_samples::{EventList, Itrace};
use ptframe_sdk::{branch, event};
use ptframe_session::{Placement, SpaceId};
use ptframe_stacks::Stacks;
use std::io;

pub(crate) fn export(decoding: &Decoding, store: impl Store) -> io::Result<()> {
    let events = EventList::new(
        decoding,
        &Itrace {
            branches: true,
            payloads: true,
            power: true,
            ..Itrace::NONE
        },
    );
    let mut export = Export {
        decoding,
        events: &events,
        stacks: Stacks::new(decoding.session()),
        calls: Calls::new(Names::new(decoding.session(), store), decoding.timing()),
        branch_event: None,
        actors: Vec::new(),
        branches: Vec::new(),
        cycles: vec![0; decoding.streams().len()],
        switches: 0,
    };
    decoding.in_order(|window, edge_table| {
        export
            .actors
            .resize(edge_table.actors().len().max(export.actors.len()), None);
        export
            .branches
            .resize(edge_table.edges().len().max(export.branches.len()), None);
        window.visit(
            Order::Time,
            &mut Walk {
                export: &mut export,
                edge_table,
            },
        );
        export.calls.names.rows.check()
    })?;
    export.stacks.finish(&mut export.calls);
    let mut rows = export.calls.names.finish();
    rows.check()?;
    rows.store.finish()
}

struct Export<'a, S> {
    decoding: &'a Decoding<'a>,
    events: &'a EventList,
    stacks: Stacks<'a, Call>,
    calls: Calls<'a, S>,
    branch_event: Option<u64>,
    /// By the edge_table's numbers, once they have been looked up. An actor that the filters hide is nobody.
    actors: Vec<Option<Option<Who>>>,
    branches: Vec<Option<Branch>>,
    /// For each stream, those of its next edge.
    cycles: Vec<u64>,
    switches: u64,
}

#[derive(Clone, Copy, Default)]
struct Branch {
    from: End,
    to: End,
    kind: u32,
    flags: u32,
}

#[derive(Default)]
struct Sample {
    event: u64,
    who: Who,
    time: u64,
    cpu: i32,
    branch: Branch,
    instructions: u64,
    cycles: u64,
}

impl<S: Store> Export<'_, S> {
    fn add_sample(&mut self, sample: Sample) -> u64 {
        let Sample {
            who,
            branch:
                Branch {
                    from,
                    to,
                    kind,
                    flags,
                },
            ..
        } = sample;
        self.calls.samples += 1;
        let (id, in_transaction) = (self.calls.samples, flags & branch::IN_TRANSACTION != 0);
        #[rustfmt::skip]
        let row = row![
            id, sample.event, who.machine, who.thread, who.comm,
            from.dso, from.symbol, from.offset, from.address, sample.time, sample.cpu,
            to.dso, to.symbol, to.offset, to.address, kind, in_transaction,
            0, sample.instructions, sample.cycles, flags & branch::PERF_BITS,
        ];
        self.calls.names.rows.add(Table::Samples, row);
        id
    }

    fn event_id(&mut self, index: usize) -> u64 {
        self.calls.names.event(&self.events.attrs[index].name)
    }

    /// The thread of a record, or of the other side of a switch.
    fn place(
        &self,
        index: usize,
        origin: &SampleId,
        (pid, tid): (i32, i32),
        mode: CpuMode,
    ) -> (ThreadContext, Placement) {
        let session = self.decoding.session();
        let placement = session.place_sample(
            session.position_after(index),
            pid,
            tid,
            mode,
            origin.machine_pid,
        );
        let mut actor = ThreadContext::new(
            pid,
            tid,
            placement.thread.comm.clone(),
            origin.cpu.map_or(-1, |cpu| cpu as i32),
        );
        actor.guest = origin.machine_pid.filter(|&pid| pid > 0).zip(origin.vcpu);
        (actor, placement)
    }

    fn recorded_sample(&mut self, index: usize, sample: &ptframe_perf_data::Sample) {
        let (origin, time) = (&sample.origin, sample.origin.time.unwrap_or(0));
        let (actor, placement) = self.place(
            index,
            origin,
            thread_of(origin),
            CpuMode::from_misc(sample.misc),
        );
        if self.decoding.settings().filter.shows_actor(&actor) {
            let (event, names, ip) = (
                self.event_id(origin.attr),
                &mut self.calls.names,
                sample.ip.unwrap_or(0),
            );
            let branch = Branch {
                from: names.end(placement.space_of(ip), ip),
                ..Branch::default()
            };
            let who = names.who(&actor, time);
            self.add_sample(Sample {
                event,
                who,
                time,
                cpu: actor.cpu,
                branch,
                ..Sample::default()
            });
        }
    }

    fn switch(&mut self, index: usize, origin: &SampleId, switch: Switch) {
        let actor = |thread| self.place(index, origin, thread, CpuMode::Kernel).0;
        let (own, other, time) = (
            actor(thread_of(origin)),
            switch.other.map(actor),
            origin.time.unwrap_or(0),
        );
        if [&own]
            .into_iter()
            .chain(&other)
            .any(|actor| self.decoding.settings().filter.shows_actor(actor))
        {
            let (names, cpu) = (&mut self.calls.names, own.cpu);
            let (own, other) = (
                names.who(&own, time),
                other
                    .map(|other| names.who(&other, time))
                    .unwrap_or_default(),
            );
            let (leaving, coming) = if switch.out {
                (own, other)
            } else {
                (other, own)
            };
            let flags = u32::from(switch.out) | u32::from(switch.out && switch.preempt) << 1;
            self.switches += 1;
            let row = row![
                self.switches,
                own.machine,
                time,
                cpu,
                leaving.thread,
                leaving.comm,
                coming.thread,
                coming.comm,
                flags
            ];
            names.rows.add(Table::ContextSwitches, row);
        }
    }

    /// The payloads' fields are those of the SDM, vol. 3C, "Trace Packets and Data Types".
    fn add_details(&mut self, id: u64, event: &Event) {
        let ([value, second, third], rows) = (event.values, &mut self.calls.names.rows);
        let nibble = |number: u32| value >> (4 * number) & 0xf;
        match event.kind {
            event::PAYLOAD => rows.add(Table::Ptwrite, row![id, value, second != 0]),
            event::FREQUENCY => {
                let (ratio, megahertz) = (value & 0xff, ((second & 0xffff_ffff) + 500) / 1000);
                let percent = ((ratio * 1000).checked_div(third).unwrap_or(0) + 5) / 10;
                rows.add(Table::Cbr, row![id, ratio, megahertz, percent]);
            }
            event::SLEEP_REQUEST => rows.add(Table::Mwait, row![id, value & 0xff, value >> 32 & 3]),
            event::SLEEP_ENTRY => rows.add(
                Table::Pwre,
                row![id, nibble(3), nibble(2), value & 0x80 != 0],
            ),
            event::EXECUTION_STOP => rows.add(Table::Exstop, row![id, value != 0]),
            event::SLEEP_EXIT => rows.add(Table::Pwrx, row![id, nibble(0), nibble(1), nibble(2)]),
            _ => {}
        }
    }
}

fn thread_of(origin: &SampleId) -> (i32, i32) {
    (origin.pid.unwrap_or(-1), origin.tid.unwrap_or(-1))
}

struct Walk<'w, 'a, S> {
    export: &'w mut Export<'a, S>,
    edge_table: &'w EdgeTable,
}

impl<S: Store> Walk<'_, '_, S> {
    /// A sample with only its thread and time, if the filters let those through.
    fn blank(&mut self, at: &At) -> Option<Sample> {
        let (export, actor) = (&mut *self.export, self.edge_table.actor(at.actor));
        let (filter, time) = (
            &export.decoding.settings().filter,
            export.calls.nanoseconds(at.time),
        );
        if !filter.shows_time(time) {
            return None;
        }
        let look_up = || {
            filter
                .shows_actor(actor)
                .then(|| export.calls.names.who(actor, time))
        };
        let who = (*export.actors[at.actor.0 as usize].get_or_insert_with(look_up))?;
        Some(Sample {
            who,
            time,
            cpu: actor.cpu,
            ..Sample::default()
        })
    }

    fn edge(&mut self, at: &At, id: EdgeId) {
        let (edge, blank) = (self.edge_table.edge(id), self.blank(at));
        let export = &mut *self.export;
        export
            .stacks
            .arrive(at, id, self.edge_table, &mut export.calls);
        let (thread, instructions) = (export.stacks.now().thread, export.stacks.now().instructions);
        let mut progress = *export.calls.progress(thread);
        progress.who = blank.as_ref().map_or(progress.who, |sample| sample.who);
        progress.cycles = progress
            .cycles
            .wrapping_add(std::mem::take(&mut export.cycles[at.stream as usize]));
        if edge.is_taken() {
            let instructions = instructions + u64::from(edge.instructions);
            if let Some(blank) =
                blank.filter(|_| export.decoding.settings().filter.shows_level(edge.level))
            {
                let (names, events) = (&mut export.calls.names, export.events);
                let branch = *export.branches[id.0 as usize].get_or_insert_with(|| Branch {
                    from: names.end(SpaceId(edge.space), edge.source()),
                    to: names.end(SpaceId(edge.target_space), edge.target),
                    kind: names.branch_type(edge.flags),
                    flags: edge.flags,
                });
                let name = || {
                    names.event(
                        events
                            .branches
                            .map_or("branches", |index| &events.attrs[index].name),
                    )
                };
                let event = *export.branch_event.get_or_insert_with(name);
                progress.last_sample = export.add_sample(Sample {
                    event,
                    branch,
                    instructions: instructions - progress.instructions_at_last_branch,
                    cycles: progress.cycles.wrapping_sub(progress.cycles_at_last_branch),
                    ..blank
                });
                export.calls.current_sample = progress.last_sample;
            }
            progress.branches += 1;
            (
                progress.instructions_at_last_branch,
                progress.cycles_at_last_branch,
            ) = (instructions, progress.cycles);
        }
        *export.calls.progress(thread) = progress;
        export
            .stacks
            .edge(at, id, self.edge_table, &mut export.calls);
        export.calls.current_sample = 0;
    }
}

impl<S: Store> Visitor for Walk<'_, '_, S> {
    fn step(&mut self, at: &At, step: u32) {
        let mut at = *at;
        for &id in self.edge_table.edges_of(self.edge_table.step(step)) {
            self.edge(&at, id);
            at.since = at.time;
        }
    }

    fn event(&mut self, at: &At, event: &Event) {
        self.export
            .stacks
            .event(at, event, self.edge_table, &mut self.export.calls);
        if let Some(index) = self.export.events.of_kind(event.kind)
            && let Some(blank) = self.blank(at)
        {
            let (export, flags) = (&mut *self.export, event.flags);
            let [from, to] = [event.address, event.target]
                .map(|at| export.calls.names.end(SpaceId(event.space), at));
            let branch = Branch {
                from,
                to,
                kind: export.calls.names.branch_type(flags),
                flags,
            };
            let sample = Sample {
                event: export.event_id(index),
                branch,
                ..blank
            };
            let id = export.add_sample(sample);
            export.add_details(id, event);
        }
    }

    fn record(&mut self, index: usize) {
        let decoding = self.export.decoding;
        let Some(data) = decoding.recording().perf_data() else {
            return;
        };
        let record = data.records()[index];
        if matches!(
            record.kind,
            kind::SAMPLE | kind::SWITCH | kind::SWITCH_CPU_WIDE
        ) && decoding.settings().filter.shows_time(record.time)
        {
            match data.parse(record) {
                Ok(Record::Sample(sample)) => self.export.recorded_sample(index, &sample),
                Ok(Record::Switch(switch)) => {
                    self.export.switch(index, &data.origin(record), switch)
                }
                _ => {}
            }
        }
    }

    fn cycles(&mut self, at: &At, count: u64) {
        let cycles = &mut self.export.cycles[at.stream as usize];
        *cycles = cycles.wrapping_add(count);
    }
}
