//! Samples of the flow: branches, instructions, cycles and runs.

use super::walk::Walk;
use crate::cycles::SampleKind;
use crate::sample::{Address, Sample, Site};
use crate::sink::{Run, SampleSink};
use ptframe_engine::{At, EdgeId, RealAddresses, Step};
use ptframe_sdk::{Edge, branch};
use ptframe_session::SpaceId;

/// Whether an edge ends in a branch of a wanted kind.
#[inline]
pub(super) fn gives_sample(edge: &Edge, wanted_branches: u32) -> bool {
    edge.is_taken() && edge.flags & wanted_branches != 0 && edge.flags & branch::NO_SAMPLE == 0
}

impl<'w, S: SampleSink> Walk<'w, '_, S> {
    /// Makes the samples of a step. If it has none, it is counted without looking at its edges.
    pub(super) fn sample_step(&mut self, at: &At, number: u32) -> Result<(), S::Stop> {
        let step = self.table.step(number);
        if self.state.itrace.runs {
            return self.runs(*at, step);
        }
        let instructions = u64::from(step.instructions);
        let mut needs_edges = step.flags & self.state.wanted_branches != 0;
        if self.counts_instructions() {
            needs_edges = needs_edges
                || self.state.accuracy.is_some()
                || step.flags & branch::TRACE_END != 0
                || !self.stream(at).sampler.has_no_sample_within(instructions);
        }
        if !needs_edges
            && let Some(history) = &self.state.history
            && self.names_retpoline_callees(step.flags)
        {
            needs_edges = history.may_be_in_retpoline(at);
        }
        if needs_edges {
            let mut at = *at;
            for &id in self.table.edges_of(step) {
                self.sample_edge(&at, id)?;
                at.pass();
            }
            return Ok(());
        }
        if self.counts_instructions() {
            let stream = self.stream(at);
            stream.sampler.run(instructions);
            stream.counters.instructions += instructions;
        }
        if let Some(history) = &mut self.state.history {
            history.step(at, number, step.flags, self.table);
        }
        Ok(())
    }

    #[inline]
    fn counts_instructions(&self) -> bool {
        self.state.period.is_some() || self.state.accuracy.is_some()
    }

    #[inline]
    pub(super) fn sample_edge(&mut self, at: &At, id: EdgeId) -> Result<(), S::Stop> {
        if self.counts_instructions() {
            self.count_instructions(at, id)?;
        }
        let may_end_retpoline =
            self.state.history.is_some() && self.names_retpoline_callees(self.table.edge(id).flags);
        if let Some(history) = &mut self.state.history {
            if !may_end_retpoline {
                history.edge(at, id, self.table);
            } else if history.return_edge(at, id, self.table) {
                return self.retpoline_call(at, id);
            }
        }
        self.branch(at, id)
    }

    /// Whether a trace of calls is being made, and `flags` have a return that may end a retpoline.
    #[inline]
    fn names_retpoline_callees(&self, flags: u32) -> bool {
        self.state.itrace.depths && self.state.itrace.calls && flags & branch::RETURN != 0
    }

    /// Reports the return of a retpoline as the call that it stands for. Otherwise a trace of calls
    /// would name only the thunk.
    fn retpoline_call(&mut self, at: &At, id: EdgeId) -> Result<(), S::Stop> {
        let Some(event) = self.state.events.branches else {
            return Ok(());
        };
        let as_return = self.sample_of_branch(event, at, id);
        let sample = Sample {
            flags: as_return.flags & !branch::RETURN | branch::CALL,
            site: None,
            ..as_return
        };
        self.branch_sample(at, sample, at.is_selected())
    }

    /// Reports the selected instructions of each edge of a step as a run.
    fn runs(&mut self, mut at: At, step: &Step) -> Result<(), S::Stop> {
        let table = self.table;
        let thread = table.thread(at.thread);
        let real = RealAddresses::of(self.state.decoding.session(), thread);
        for &id in table.edges_of(step) {
            let edge = &real.edge(table.edge(id));
            let mut run = Run {
                thread,
                start: edge.start,
                end: edge.end,
                instructions: edge.instructions,
                level: edge.level,
            };
            if at.cuts_edge() {
                // A range of time can cut a run only just before its branch.
                let selected = at.selected_instructions(edge);
                run.instructions = selected.len() as u32;
                if selected.start != 0 {
                    run.start = edge.source();
                }
                if selected.end != edge.instructions {
                    run.end = edge.source();
                }
            } else if !at.is_selected() {
                break;
            }
            if run.instructions != 0 && table.edge_selection(id).run {
                self.sink.run(&run)?;
            }
            at.pass();
        }
        Ok(())
    }

    /// Counts the instructions of an edge, and samples those at which a period ends.
    fn count_instructions(&mut self, at: &At, id: EdgeId) -> Result<(), S::Stop> {
        let edge = self.table.edge(id);
        if let Some(history) = &mut self.state.history {
            history.before_edge(at, id, self.table);
        }
        let is_sampling = self.state.period.is_some();
        let mut counted = 0;
        let mut sampled_branch = false;
        while counted < edge.instructions {
            let left = u64::from(edge.instructions - counted);
            let stream = self.stream(at);
            let distance = if is_sampling {
                stream.sampler.distance()
            } else {
                u64::MAX
            };
            let count = distance.min(left);
            stream.sampler.run(count);
            stream.counters.instructions += count;
            counted += count as u32;
            if distance <= left {
                stream.sampler.sampled();
                sampled_branch = counted == edge.instructions && edge.last_length != 0;
                if sampled_branch {
                    stream.counters.end_edge(true);
                } else {
                    stream.counters.stop_inside_edge();
                }
                self.instruction(at, id, counted - 1, sampled_branch)?;
            }
        }
        let stream = self.stream(at);
        if !sampled_branch {
            stream.counters.end_edge(edge.is_taken());
        }
        if edge.flags & branch::TRACE_END != 0 {
            stream.sampler.trace_ended();
            if self.state.samples_trace_ends {
                self.sample_trace_end(at, edge)?;
            }
        }
        Ok(())
    }

    /// Samples the last instruction of a trace, so that the branches since the last sample are not
    /// lost. The next trace starts a new period.
    #[cold]
    fn sample_trace_end(&mut self, at: &At, edge: &Edge) -> Result<(), S::Stop> {
        let Some(event) = self.state.events.instructions else {
            return Ok(());
        };
        let stream = self.stream(at);
        let period = stream.counters.instructions - stream.instructions_at_last_sample;
        stream.instructions_at_last_sample = stream.counters.instructions;
        stream.sampler.sampled();
        if self.skip_sample() {
            return Ok(());
        }
        let sample = Sample {
            ip: Address::new(edge.source(), edge.space),
            flags: edge.flags,
            level: edge.level,
            isa: edge.isa,
            instruction_length: edge.last_length,
            period,
            ..self.blank_sample(event, at, at.time)
        };
        self.deliver(&sample, at.is_selected())
    }

    /// Samples the instruction at `index` of an edge, which may be the branch that ends it.
    #[inline]
    fn instruction(
        &mut self,
        at: &At,
        id: EdgeId,
        index: u32,
        is_branch: bool,
    ) -> Result<(), S::Stop> {
        const STATE_FLAGS: u32 = branch::IN_TRANSACTION | branch::INTERRUPTS_DISABLED;
        let edge = self.table.edge(id);
        let instruction = self
            .state
            .instructions
            .find(self.state.decoding, id, edge, index);
        let ticks = if is_branch || at.since == 0 {
            at.time
        } else {
            at.since
        };
        let time_is_selected = if is_branch {
            at.time_is_selected
        } else {
            at.since_is_selected
        };
        let addr = if is_branch && edge.is_taken() {
            Address::new(edge.target, edge.target_space)
        } else {
            Address::NONE
        };
        let sample = Sample {
            ip: Address::new(instruction.address, edge.space),
            addr,
            flags: if is_branch {
                edge.flags
            } else {
                edge.flags & STATE_FLAGS
            },
            level: edge.level,
            isa: edge.isa,
            instruction_length: instruction.length,
            site: instruction.site.map(Site::Instruction),
            ..self.blank_sample(0, at, ticks)
        };
        self.instruction_and_cycles(at, sample, at.thread_is_selected && time_is_selected)
    }

    /// Delivers an instruction as a sample of each of the two events that count by period.
    #[inline]
    pub(super) fn instruction_and_cycles(
        &mut self,
        at: &At,
        sample: Sample,
        is_selected: bool,
    ) -> Result<(), S::Stop> {
        if let Some(event) = self.state.events.instructions
            && !self.skip_sample()
        {
            let stream = self.stream(at);
            let period = (stream.counters.instructions - stream.instructions_at_last_sample).max(1);
            stream.instructions_at_last_sample = stream.counters.instructions;
            let ipc = self.ipc(at, SampleKind::Instructions);
            self.deliver(
                &Sample {
                    event,
                    period,
                    ipc,
                    ..sample
                },
                is_selected,
            )?;
        }
        if let Some(event) = self.state.events.cycles
            && let Some(ipc) = self.ipc(at, SampleKind::Cycles)
            && !self.skip_sample()
        {
            self.deliver(
                &Sample {
                    event,
                    period: ipc.cycles,
                    ipc: Some(ipc),
                    ..sample
                },
                is_selected,
            )?;
        }
        Ok(())
    }

    #[inline]
    fn branch(&mut self, at: &At, id: EdgeId) -> Result<(), S::Stop> {
        let edge = self.table.edge(id);
        let Some(event) = self.state.events.branches else {
            return Ok(());
        };
        if !gives_sample(edge, self.state.wanted_branches) {
            return Ok(());
        }
        let sample = self.sample_of_branch(event, at, id);
        if self.crosses_machines(edge) {
            self.branch_between_machines(at, sample)
        } else {
            self.branch_sample(at, sample, at.is_selected())
        }
    }

    #[inline]
    fn sample_of_branch(&self, event: usize, at: &At, id: EdgeId) -> Sample<'w> {
        let edge = self.table.edge(id);
        Sample {
            ip: Address::new(edge.source(), edge.space),
            addr: Address::new(edge.target, edge.target_space),
            flags: edge.flags,
            level: edge.level,
            isa: edge.isa,
            instruction_length: edge.last_length,
            site: Some(Site::Branch(id)),
            ..self.blank_sample(event, at, at.time)
        }
    }

    #[inline]
    fn branch_sample(
        &mut self,
        at: &At,
        mut sample: Sample,
        is_selected: bool,
    ) -> Result<(), S::Stop> {
        if self.skip_sample() {
            return Ok(());
        }
        sample.ipc = self.ipc(at, SampleKind::Branches);
        self.deliver(&sample, is_selected)
    }

    /// A sample has one machine, so perf makes one for each end. The edge's thread is the host's.
    #[cold]
    fn branch_between_machines(&mut self, at: &At, whole: Sample) -> Result<(), S::Stop> {
        let decoding = self.state.decoding;
        let guest = match whole.thread.guest {
            Some(_) => whole.thread.clone(),
            None => decoding.guest_of(whole.thread, at.time),
        };
        let guest_is_selected = at.time_is_selected && decoding.selection().has_thread(&guest);
        let source_half = Sample {
            addr: Address::NONE,
            site: None,
            ..whole
        };
        let target_half = Sample {
            ip: Address::NONE,
            site: None,
            ..whole
        };
        for (end, half) in [(whole.ip, source_half), (whole.addr, target_half)] {
            if decoding.session().space(end.space).machine.is_guest() {
                self.branch_sample(
                    at,
                    Sample {
                        thread: &guest,
                        thread_id: None,
                        ..half
                    },
                    guest_is_selected,
                )?;
            } else {
                self.branch_sample(at, half, at.is_selected())?;
            }
        }
        Ok(())
    }

    /// Whether an edge is a VM entry or exit of which both ends are known.
    #[inline]
    pub(super) fn crosses_machines(&self, edge: &Edge) -> bool {
        let machine = |space: u32| self.state.decoding.session().space(SpaceId(space)).machine;
        edge.flags & (branch::VM_ENTRY | branch::VM_EXIT) != 0
            && edge.source() != 0
            && edge.target != 0
            && machine(edge.space) != machine(edge.target_space)
    }
}
