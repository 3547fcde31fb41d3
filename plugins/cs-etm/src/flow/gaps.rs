//! Where the flow is lost: trace stops, code is missing, or packets are damaged.

use ptframe_sdk::{Edge, Event, Place, Text, branch, error, event};

use super::{Flow, Pending, code};
use crate::packets::{CodeAddress, Element, PacketError};

/// Trace that is being skipped, and why.
pub struct Gap {
    kind: u64,
    space: u32,
    address: u64,
    start: u64,
    /// The next instruction, if the cause is a branch without its target.
    behind_branch: Option<CodeAddress>,
}

impl Flow<'_, '_> {
    /// Reports the last run as the end of trace.
    pub(super) fn end_trace(&mut self) {
        self.end_stride();
        if self.out.is_dated()
            && let Some(edge) = self.last_edge().filter(|edge| edge.instructions != 0)
        {
            // perf dates the end of trace by the next timestamp, but the instructions before it must keep their time.
            self.out.edge(&code::cut_short(edge));
            self.last = Pending::Run(Edge {
                start: edge.end,
                instructions: 0,
                ..edge
            });
        }
        self.out.timeline(|timeline| timeline.interrupt());
        if let Some(edge) = self.last_edge() {
            let flags = edge.flags | branch::TAKEN | branch::BRANCH | branch::TRACE_END;
            self.out.edge(&Edge {
                target: 0,
                target_space: edge.space,
                target_level: edge.level,
                flags,
                ..edge
            });
        }
        self.break_flow();
    }

    fn break_flow(&mut self) {
        self.report_deferred();
        self.returns.clear();
        (self.last, self.next) = (Pending::Break, None);
    }

    /// Trace was overwritten here.
    pub fn restart(&mut self) {
        self.end_trace();
        self.core.forget_context();
        self.out.event(Event::new(event::RESTART, [0; 3]));
    }

    pub fn lose_sync(&mut self, damage: PacketError) {
        self.fail(error::BAD_PACKET, damage.message());
        self.core.forget_context();
    }

    /// Ends the trace with an error. An empty `message` stands for the usual one.
    pub(super) fn fail(&mut self, kind: u64, message: &'static str) {
        self.end_stride();
        let (space, address) = self.whereabouts();
        self.end_trace();
        self.report_error(kind, space, address, message);
    }

    /// Execution goes on, but from where? That is only expected while there is no flow.
    pub(super) fn miss_target(&mut self) {
        if !matches!(self.last, Pending::Break) {
            let behind_branch = self
                .last_edge()
                .map(|edge| code::target(edge.end, edge.isa));
            self.fail(error::MISMATCH, "");
            self.gap
                .iter_mut()
                .for_each(|gap| gap.behind_branch = behind_branch);
        }
    }

    /// If an exception follows a branch that lacked its target, Arm's reference decoder takes all the code from that
    /// branch to the exception to have run. So does this one, after the error.
    pub(super) fn resume_behind_branch(&mut self) -> bool {
        self.miss_target();
        let guess = self.gap.as_ref().and_then(|gap| gap.behind_branch);
        guess
            .map(|target| self.apply(Element::Address(target)))
            .is_some()
    }

    /// Execution reached `place`, and the code ends after the run of `edge`, which may be empty.
    pub(super) fn run_out_of_code(&mut self, place: Place, edge: Edge) {
        if edge.instructions != 0 {
            self.out.ran(edge.instructions);
            self.arrive(place);
            self.out.edge(&code::cut_short(edge));
        } else {
            let idle_since = self.idle_since;
            if matches!(self.last, Pending::Break) {
                self.last = Pending::Reported;
            }
            self.arrive(place);
            self.idle_since = idle_since;
        }
        self.break_flow();
        self.report_error(error::NO_CODE, place.space, edge.end, "");
    }

    fn report_error(&mut self, kind: u64, space: u32, address: u64, message: &'static str) {
        self.close_gap();
        let event = Event::new(event::ERROR, [kind, self.offset, 0]);
        self.out.event(Event {
            space,
            address,
            data: Text::of(message),
            ..event
        });
        // The packets that led from one missing address to the next are lost with it.
        let start = self
            .idle_since
            .filter(|_| kind == error::NO_CODE)
            .unwrap_or(self.offset);
        self.gap = Some(Gap {
            kind,
            space,
            address,
            start,
            behind_branch: None,
        });
    }

    /// Counts the trace from here as skipped, without an error.
    pub fn open_gap(&mut self, kind: u64) {
        self.close_gap();
        self.gap = Some(Gap {
            kind,
            space: self.core.scope.space(0),
            address: 0,
            start: self.offset,
            behind_branch: None,
        });
    }

    #[inline]
    pub fn close_gap(&mut self) {
        let Some(Gap {
            kind,
            space,
            address,
            start,
            ..
        }) = self.gap.take()
        else {
            return;
        };
        self.idle_since = Some(self.offset);
        if self.offset > start {
            self.out.event(Event {
                space,
                address,
                ..Event::new(event::SKIPPED, [kind, self.offset - start, 0])
            });
        }
    }
}
