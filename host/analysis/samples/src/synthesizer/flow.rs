//! Samples of the flow: branches, instructions and cycles.

use super::{Walk, gives_sample};
use crate::cycles::Reader;
use crate::{Address, Sample, SampleSink, Site};
use ptframe_engine::{At, EdgeId};
use ptframe_sdk::{Edge, branch};

impl<S: SampleSink> Walk<'_, '_, S> {
    pub(super) fn sample_step(&mut self, at: &At, number: u32) {
        let step = self.edge_table.step(number);
        let gives_branches = step.flags & self.state.wanted_branches != 0;
        if self.state.period.is_none() && self.state.accuracy.is_none() {
            if gives_branches {
                self.edge_table
                    .edges_of(step)
                    .iter()
                    .for_each(|&id| self.followed_branch(at, id));
            } else {
                self.pass(at, number, step.flags);
            }
            return;
        }
        let (instructions, counts_cycles) =
            (step.instructions.into(), self.state.accuracy.is_some());
        let stream = self.stream(at);
        if gives_branches
            || counts_cycles
            || step.flags & branch::TRACE_END != 0
            || !stream.sampler.is_quiet_for(instructions)
        {
            let mut at = *at;
            for &id in self.edge_table.edges_of(step) {
                self.counted_edge(&at, id);
                at.since = at.time;
            }
        } else {
            stream.sampler.run(instructions);
            stream.counters.instructions += instructions;
            self.pass(at, number, step.flags);
        }
    }

    /// An edge, when instructions or cycles are counted.
    fn counted_edge(&mut self, at: &At, id: EdgeId) {
        let edge = self.edge_table.edge(id);
        let (mut done, mut arrived) = (0, false);
        if let Some(history) = &mut self.state.history {
            history.before_edge(at, id, self.edge_table);
        }
        while done < edge.instructions {
            let (left, is_sampling) = (
                u64::from(edge.instructions - done),
                self.state.period.is_some(),
            );
            let stream = self.stream(at);
            let distance = if is_sampling {
                stream.sampler.distance()
            } else {
                u64::MAX
            };
            let run = distance.min(left);
            stream.sampler.run(run);
            stream.counters.instructions += run;
            done += run as u32;
            if distance <= left {
                stream.sampler.sampled();
                arrived = done == edge.instructions && edge.last_length != 0;
                if arrived {
                    stream.counters.arrive(true)
                } else {
                    stream.counters.pass()
                }
                self.instruction(at, id, done - 1, arrived);
            }
        }
        let stream = self.stream(at);
        if !arrived {
            stream.counters.arrive(edge.is_taken());
        }
        if edge.flags & branch::TRACE_END != 0 {
            stream.sampler.trace_ended();
        }
        self.followed_branch(at, id);
    }

    #[inline]
    fn followed_branch(&mut self, at: &At, id: EdgeId) {
        if let Some(history) = &mut self.state.history {
            history.edge(at, id, self.edge_table);
        }
        self.branch(at, id);
    }

    /// A step that gives no sample.
    #[inline]
    fn pass(&mut self, at: &At, step: u32, flags: u32) {
        if let Some(history) = &mut self.state.history {
            history.step(at, step, flags, self.edge_table);
        }
    }

    /// Samples the instruction at `index` of an edge, which may be the branch that ends it.
    #[inline]
    fn instruction(&mut self, at: &At, id: EdgeId, index: u32, is_branch: bool) {
        let edge = self.edge_table.edge(id);
        let instruction = self
            .state
            .instructions
            .find(self.state.decoding, id, edge, index);
        let states = branch::IN_TRANSACTION | branch::INTERRUPTS_DISABLED;
        let sample = Sample {
            ip: Address::new(instruction.address, edge.space),
            addr: if is_branch && edge.is_taken() {
                Address::new(edge.target, edge.target_space)
            } else {
                Address::NONE
            },
            flags: if is_branch {
                edge.flags
            } else {
                edge.flags & states
            },
            level: edge.level,
            isa: edge.isa,
            instruction_length: instruction.length,
            site: instruction.site.map(Site::Instruction),
            ..self.blank(
                0,
                at.actor,
                if is_branch || at.since == 0 {
                    at.time
                } else {
                    at.since
                },
            )
        };
        self.instruction_and_cycles(at, sample);
    }

    #[inline]
    pub(super) fn instruction_and_cycles(&mut self, at: &At, sample: Sample) {
        if let Some(event) = self.state.events.instructions
            && !self.skips()
        {
            let stream = self.stream(at);
            let now = stream.counters.instructions;
            let period = now - std::mem::replace(&mut stream.instructions_at_last_sample, now);
            let ipc = self.ipc(at, Reader::Instructions);
            self.deliver(
                at,
                &Sample {
                    event,
                    period: period.max(1),
                    ipc,
                    ..sample
                },
            );
        }
        if let Some(event) = self.state.events.cycles
            && let Some(ipc) = self.ipc(at, Reader::Cycles)
            && !self.skips()
        {
            self.deliver(
                at,
                &Sample {
                    event,
                    period: ipc.cycles,
                    ipc: Some(ipc),
                    ..sample
                },
            );
        }
    }

    #[inline]
    fn branch(&mut self, at: &At, id: EdgeId) {
        let edge = self.edge_table.edge(id);
        let Some(event) = self.state.events.branches else {
            return;
        };
        if !gives_sample(edge, self.state.wanted_branches) {
            return;
        }
        let sample = Sample {
            ip: Address::new(edge.source(), edge.space),
            addr: Address::new(edge.target, edge.target_space),
            flags: edge.flags,
            level: edge.level,
            isa: edge.isa,
            instruction_length: edge.last_length,
            site: Some(Site::Branch(id)),
            ..self.blank(event, at.actor, at.time)
        };
        if edge.flags & (branch::VM_ENTRY | branch::VM_EXIT) != 0 && self.crosses_machines(edge) {
            self.branch_between_machines(at, sample);
        } else {
            self.branch_sample(at, sample);
        }
    }

    #[inline]
    fn branch_sample(&mut self, at: &At, mut sample: Sample) {
        if !self.skips() {
            sample.ipc = self.ipc(at, Reader::Branches);
            self.deliver(at, &sample);
        }
    }

    /// A sample has one machine, so perf makes one for each end. The edge's actor is the host's thread.
    #[cold]
    fn branch_between_machines(&mut self, at: &At, whole: Sample) {
        let decoding = self.state.decoding;
        let guest = if whole.actor.guest.is_some() {
            whole.actor.clone()
        } else {
            decoding.guest_of(whole.actor, at.time)
        };
        let source = (
            whole.ip,
            Sample {
                addr: Address::NONE,
                site: None,
                ..whole
            },
        );
        for (end, half) in [
            source,
            (
                whole.addr,
                Sample {
                    ip: Address::NONE,
                    site: None,
                    ..whole
                },
            ),
        ] {
            if !decoding.session().space(end.space).machine.is_guest() {
                self.branch_sample(at, half);
            } else if !self.skips() {
                let (ipc, filter) = (self.ipc(at, Reader::Branches), &decoding.settings().filter);
                if filter.shows_actor(&guest)
                    && filter.shows_time(half.time)
                    && filter.shows_level(half.level)
                {
                    self.deliver_with_history(&Sample {
                        actor: &guest,
                        actor_id: None,
                        ipc,
                        ..half
                    });
                }
            }
        }
    }

    fn crosses_machines(&self, edge: &Edge) -> bool {
        let machine = |space: u32| {
            self.state
                .decoding
                .session()
                .space(Address::new(0, space).space)
                .machine
        };
        edge.source() != 0 && edge.target != 0 && machine(edge.space) != machine(edge.target_space)
    }
}
