//! Branches that change more than the address: tracing on and off, interrupts, changes of mode and of machine.

use super::{Flow, FlowLost, FlowResult};
use crate::packet::{CompressedIp, Packet, Reader};
use crate::settings::Detail;
use ptframe_sdk::branch::{
    ASYNC, BRANCH, CALL, IN_TRANSACTION, INTERRUPT, INTERRUPTS_DISABLED, TAKEN, TRACE_BEGIN,
    TRACE_END, TRANSACTION_ABORT, VM_ENTRY, VM_EXIT,
};
use ptframe_sdk::{Edge, Exit, NO_LEVEL, Shape, error};
use ptframe_x86::{Instructions, tag};

impl Flow<'_, '_> {
    /// TIP.PGE.
    pub(super) fn enable(&mut self, ip: CompressedIp) {
        self.after_overflow = false;
        self.set_tracing(true);
        if let Some(target) = self.last_ip.update(ip) {
            self.begin_trace(target, 0);
        }
    }

    /// Reports that the flow is known again, at `target`.
    pub(super) fn begin_trace(&mut self, target: u64, flags: u32) {
        self.begin_edge(target, flags);
        self.skim_instruction();
    }

    pub(super) fn begin_edge(&mut self, target: u64, flags: u32) {
        let edge = Edge::trace_begin(0, 0, NO_LEVEL);
        let flags = edge.flags | flags | self.state_flags() & INTERRUPTS_DISABLED;
        self.transfer(Edge { flags, ..edge }, Some(target), false);
    }

    /// TIP.PGD, which stands in for the packet of the branch that ended tracing.
    pub(super) fn disable(&mut self, ip: CompressedIp, reader: &Reader) -> FlowResult {
        let target = self.last_ip.update(ip);
        if self.after_overflow && self.settings.errata.disable_after_overflow {
            return Ok(());
        }
        // A write to CR3 that keeps tracing on gives a PIP.
        let after_pip = self
            .pip_end
            .is_some_and(|end| matches!(reader.at(end).peek(), Some(Packet::TipPgd(_))));
        let by_cr3 = target.is_none() && self.settings.may_filter_cr3 && !after_pip;
        let mut inside = None;
        let shape = self.walk(|flow, shape| {
            inside = match target {
                Some(target) if target != flow.address() => {
                    flow.instructions_before(target, shape).map(|n| (target, n))
                }
                None if by_cr3 && shape.tag & tag::WRITES_CR3 != 0 => flow.after_write_to_cr3(),
                _ => None,
            };
            inside.is_some() || shape.exit == Exit::Direct && flow.ends_trace(shape.target, target)
        })?;
        if let Some((end, instructions)) = inside {
            self.cut(end, instructions);
            self.transfer(self.empty_edge(BRANCH | TRACE_END), target, false);
            return Ok(());
        }
        match shape.exit {
            Exit::Indirect => self.leave_block(&shape, target, TRACE_END),
            Exit::Conditional if target == Some(shape.end) => {
                self.leave_block(&shape, target, TRACE_END)
            }
            _ if self.ends_trace(shape.target, target) => {
                self.leave_block(&shape, Some(shape.target), TRACE_END)
            }
            _ => return Err(self.mismatch(&shape)),
        }
        Ok(())
    }

    /// The end of the current block's first write to CR3, and the instructions up to there.
    fn after_write_to_cr3(&self) -> Option<(u64, u32)> {
        let mut instructions = Instructions::new(self.host, self.blocks[self.block].place).zip(1..);
        instructions
            .find(|(one, _)| one.tag & tag::WRITES_CR3 != 0)
            .map(|(write, count)| (write.end(), count))
    }

    /// Whether a direct branch to `address` is what a TIP.PGD with `target` stands for.
    fn ends_trace(&self, address: u64, target: Option<u64>) -> bool {
        target == Some(address)
            || !self.settings.filters.is_empty() && {
                let code = self.host.code(self.scope.space(address), address);
                let offset = code
                    .file_offset
                    .wrapping_add(address.wrapping_sub(code.start));
                self.settings.filters.exclude(address, &code.file, offset)
            }
    }

    pub(super) fn trace_stop(&mut self) {
        self.in_transaction = false;
        self.set_tracing(false);
        self.release_thread();
    }

    /// FUP: the address of an event, or the source of an asynchronous branch.
    pub(super) fn flow_update(&mut self, ip: CompressedIp, reader: &mut Reader) -> FlowResult {
        let is_event = self.pending.claims_fup();
        let Some(address) = self.last_ip.update(ip) else {
            return Ok(());
        };
        if !self.tracing || !self.settings.traces_branches {
            self.move_to(address);
            self.update_while_off(reader);
            return Ok(());
        }
        if self.settings.detail != Detail::Full || self.is_misled_by_abort(address) {
            self.move_to(address);
        } else {
            self.walk_to(address)?;
        }
        if is_event {
            self.report_pending_here();
            return Ok(());
        }
        self.asynchronous_branch(reader)
    }

    fn update_while_off(&mut self, reader: &Reader) {
        let resumes = std::mem::take(&mut self.after_overflow) && !self.pending.has_event();
        if !resumes {
            self.report_pending_here();
        } else if !(self.settings.errata.fup_after_overflow
            && matches!(reader.peek(), Some(Packet::TipPge(_))))
        {
            self.pending.clear();
            self.set_tracing(true);
            self.begin_trace(self.address(), 0);
        }
    }

    /// After an indirect branch, an abort's address is surer than the branch's target (erratum BDM64).
    fn is_misled_by_abort(&mut self, abort: u64) -> bool {
        if !self.pending.is_abort() || !self.settings.errata.wrong_target_before_abort {
            return false;
        }
        self.settle();
        let start = self.block;
        let reached = (0..64).find_map(|_| {
            let shape = self.shape();
            match shape.exit {
                _ if self.instructions_before(abort, &shape).is_some() => return Some(true),
                Exit::Direct => self.move_to(shape.target),
                Exit::FallThrough => self.move_to(shape.end),
                _ => return Some(false),
            }
            None
        });
        self.block = start;
        reached == Some(false)
    }

    /// Reads the TIP that belongs to a FUP, and reports the two as a branch from the current address.
    fn asynchronous_branch(&mut self, reader: &mut Reader) -> FlowResult {
        let (ip, change) = match self.next_flow_packet(reader)? {
            Some(Packet::Tip(ip)) => (ip, 0),
            Some(Packet::TipPgd(ip)) => (ip, TRACE_END),
            Some(Packet::TipPge(ip)) => (ip, TRACE_BEGIN),
            Some(Packet::Ovf) => return Err(FlowLost(error::OVERFLOW)),
            None if !self.continues => return Ok(()),
            _ => {
                reader.unread();
                return Err(FlowLost(error::MISMATCH));
            }
        };
        let target = self.last_ip.update(ip);
        if change == TRACE_END
            && self.settings.errata.fup_at_vm_entry
            && self.settings.detail == Detail::Full
        {
            let shape = self.shape();
            if shape.instructions == 1 && shape.flags & VM_ENTRY != 0 {
                self.leave_block(&shape, target, TRACE_END);
                return Ok(());
            }
        }
        let kind = match target {
            _ if self.pending.is_abort() => BRANCH | TRANSACTION_ABORT,
            None => BRANCH | ASYNC | TRACE_END,
            _ if self.mode.in_guest && !self.next_mode.in_guest => BRANCH | CALL | VM_EXIT,
            _ => BRANCH | CALL | ASYNC | INTERRUPT,
        };
        self.in_transaction &= !self.pending.is_abort();
        let edge = self.empty_edge(kind | change);
        self.transfer(
            if change == TRACE_BEGIN {
                Edge {
                    start: 0,
                    end: 0,
                    ..edge
                }
            } else {
                edge
            },
            target,
            true,
        );
        if target.is_some() {
            self.skim_instruction();
        }
        Ok(())
    }

    /// A branch that no instruction made, from the current address.
    fn empty_edge(&self, flags: u32) -> Edge {
        let place = self.blocks[self.block].place;
        Edge {
            start: place.address,
            end: place.address,
            flags: flags | TAKEN | self.state_flags() & !IN_TRANSACTION,
            space: place.space,
            isa: place.isa,
            level: NO_LEVEL,
            target_level: NO_LEVEL,
            ..Edge::default()
        }
    }

    /// Reports the current block, whose branch is taken and has the further `flags`.
    pub(super) fn leave_block(&mut self, shape: &Shape, target: Option<u64>, flags: u32) {
        self.account_for(shape);
        let edge = self.blocks[self.block].edge_not_taken();
        self.transfer(
            Edge {
                flags: edge.flags | TAKEN | flags,
                ..edge
            },
            target,
            false,
        );
    }

    /// Completes `edge` with its target, reports it, and brings about the announced mode.
    /// Without a target, the current address becomes the branch's own.
    fn transfer(&mut self, mut edge: Edge, target: Option<u64>, is_asynchronous: bool) {
        let source = edge.source();
        edge.target = target.unwrap_or(0);
        self.emit_transfer_timestamp(source, edge.target);

        let before = std::mem::replace(&mut self.mode, self.next_mode);
        if before.in_guest != self.mode.in_guest {
            self.resolve(self.context.time.max(self.timer.coarse), 0);
            if source == 0 {
                self.host.enter(&self.scope);
            }
        }
        edge.target_space = self.scope.space(edge.target);
        if source == 0 {
            edge.space = edge.target_space;
        }
        self.report_pending_at_branch(&mut edge, before.interrupts_enabled, is_asynchronous);
        // A branch between machines is the host's thread's, in either direction.
        if before.in_guest && !self.mode.in_guest && target.is_some() {
            self.host.enter(&self.scope);
        }
        self.host.edge(&edge);
        self.host.enter(&self.scope);
        self.move_to(target.unwrap_or(source));

        if edge.flags & TRACE_END != 0 {
            self.set_tracing(false);
            self.release_thread();
        } else {
            self.hold_thread();
            self.watch_for_switch(edge.flags);
        }
    }
}
