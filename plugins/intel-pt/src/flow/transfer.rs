//! *Transfers*, which are branches that change more than the address: tracing turns on or off, an
//! interrupt comes, or the CPU changes its mode or enters or leaves a guest.

use super::{Flow, FlowLost, FlowResult};
use crate::packet::{CompressedIp, Packet, Reader};
use crate::settings::Detail;
use crate::stream::Next;
use ptframe_sdk::branch::{
    ASYNC, BRANCH, CALL, IN_TRANSACTION, INTERRUPT, INTERRUPTS_DISABLED, TAKEN, TRACE_BEGIN,
    TRACE_END, TRANSACTION_ABORT, VM_ENTRY, VM_EXIT,
};
use ptframe_sdk::{Edge, Exit, NO_LEVEL, Shape, error};
use ptframe_x86::{Instructions, tag};

/// The limit on the blocks that are searched for the address of a transaction's abort.
const MAX_BLOCKS_TO_ABORT: usize = 64;

/// A point inside the current block.
struct BlockPrefix {
    end: u64,
    /// The number of instructions before `end`.
    instructions: u32,
}

impl Flow<'_, '_> {
    /// Handles a TIP.PGE, with which tracing begins.
    pub(super) fn on_tip_pge(&mut self, ip: CompressedIp) {
        self.after_overflow = false;
        self.set_tracing(true);
        if let Some(target) = self.last_ip.update(ip) {
            self.begin_trace(target, 0);
        }
    }

    /// Reports that the flow is known again from `target` on.
    pub(super) fn begin_trace(&mut self, target: u64, flags: u32) {
        self.report_begin_edge(target, flags);
        self.report_address_if_not_walking();
    }

    /// Reports a "trace begin" edge to `target`, with the further `flags`.
    pub(super) fn report_begin_edge(&mut self, target: u64, flags: u32) {
        let mut edge = Edge::trace_begin(0, 0, NO_LEVEL);
        edge.flags |= flags;
        edge.flags |= self.state_flags() & INTERRUPTS_DISABLED;
        self.transfer(edge, Some(target), false);
    }

    /// Handles a TIP.PGD. It replaces the packet of the branch that ended tracing, so the walk must
    /// find that branch.
    pub(super) fn on_tip_pgd(&mut self, ip: CompressedIp, reader: &Reader) -> FlowResult {
        let target = self.last_ip.update(ip);
        if self.after_overflow && self.settings.errata.disable_after_overflow {
            return Ok(());
        }
        // A write to CR3 that keeps tracing on gives a PIP, so one that ends tracing has none.
        let after_pip = self
            .pip_end
            .is_some_and(|end| matches!(reader.at(end).peek(), Some(Packet::TipPgd(_))));
        let may_be_cr3_write = target.is_none() && self.settings.may_filter_cr3 && !after_pip;

        // Tracing can also end inside a block, without a branch.
        let mut traced_prefix = None;
        let shape = self.walk(|flow, shape| {
            traced_prefix = match target {
                Some(end) if end != flow.address() => flow
                    .instructions_before(end, shape)
                    .map(|instructions| BlockPrefix { end, instructions }),
                None if may_be_cr3_write && shape.tag & tag::WRITES_CR3 != 0 => {
                    flow.prefix_through_cr3_write()
                }
                _ => None,
            };
            traced_prefix.is_some()
                || (shape.exit == Exit::Direct && flow.ends_trace(shape.target, target))
        })?;

        if let Some(prefix) = traced_prefix {
            self.report_partial_block(prefix.end, prefix.instructions);
            self.transfer(self.empty_edge(BRANCH | TRACE_END), target, false);
            return Ok(());
        }
        let is_not_taken = shape.exit == Exit::Conditional && target == Some(shape.end);
        if shape.exit == Exit::Indirect || is_not_taken {
            self.transfer_from_block(&shape, target, TRACE_END);
        } else if self.ends_trace(shape.target, target) {
            self.transfer_from_block(&shape, Some(shape.target), TRACE_END);
        } else {
            return Err(self.mismatch(&shape));
        }
        Ok(())
    }

    /// The current block up to and including its first write to CR3.
    fn prefix_through_cr3_write(&self) -> Option<BlockPrefix> {
        let place = self.real_place();
        for (instruction, count) in Instructions::new(self.host, place).zip(1..) {
            if instruction.tag & tag::WRITES_CR3 != 0 {
                return Some(BlockPrefix {
                    end: instruction.end(),
                    instructions: count,
                });
            }
        }
        None
    }

    /// Whether a direct branch to `address` explains a TIP.PGD with `pgd_target`: either the packet
    /// names that address, or an address filter excludes it.
    fn ends_trace(&self, address: u64, pgd_target: Option<u64>) -> bool {
        if pgd_target == Some(address) {
            return true;
        }
        let filters = &self.settings.filters;
        if filters.is_empty() {
            return false;
        }
        let code = self.host.code(self.scope.space(address), address);
        let offset_in_region = address.wrapping_sub(code.start);
        let file_offset = code.file_offset.wrapping_add(offset_in_region);
        filters.exclude(address, &code.file, file_offset)
    }

    /// Handles a TraceStop packet, or anything else that ends tracing without a branch.
    pub(super) fn on_trace_stop(&mut self) {
        self.in_transaction = false;
        self.set_tracing(false);
        self.unpin_thread();
    }

    /// Handles a FUP, which gives the address of an event or the source of an asynchronous branch.
    pub(super) fn on_fup(&mut self, ip: CompressedIp, reader: &mut Reader) -> FlowResult {
        let is_event = self.pending.take_fup();
        let Some(address) = self.last_ip.update(ip) else {
            return Ok(());
        };
        if !self.tracing || !self.settings.traces_branches {
            self.move_to(address);
            self.on_fup_while_not_tracing(reader);
            return Ok(());
        }
        if self.settings.detail != Detail::Full || self.has_wrong_target_before_abort(address) {
            self.move_to(address);
        } else {
            self.walk_to(address)?;
        }
        if is_event {
            self.report_pending_at_fup();
            return Ok(());
        }
        self.follow_asynchronous_branch(reader)
    }

    /// While no branches are traced, a FUP gives an event's address, or says where tracing resumes
    /// after an overflow.
    fn on_fup_while_not_tracing(&mut self, reader: &Reader) {
        let after_overflow = std::mem::take(&mut self.after_overflow);
        if !after_overflow || self.pending.has_event() {
            self.report_pending_at_fup();
            return;
        }
        let is_spurious = self.settings.errata.fup_after_overflow
            && matches!(reader.peek(), Some(Packet::TipPge(_)));
        if !is_spurious {
            self.pending.clear();
            self.set_tracing(true);
            self.find_thread_after_gap(self.address(), reader);
            self.begin_trace(self.address(), 0);
        }
    }

    /// Whether a transaction aborts at an address that the code does not lead to, on a CPU with
    /// erratum BDM64. The target of the indirect branch before it was then wrong, and the abort's
    /// address is the one to trust.
    fn has_wrong_target_before_abort(&mut self, abort_address: u64) -> bool {
        if !self.pending.is_abort() || !self.settings.errata.wrong_target_before_abort {
            return false;
        }
        self.refresh_block();
        let saved_position = self.position;
        let mut is_unreachable = false;
        for _ in 0..MAX_BLOCKS_TO_ABORT {
            let shape = self.shape();
            if self.instructions_before(abort_address, &shape).is_some() {
                break;
            }
            match shape.exit {
                Exit::Direct => self.move_to(shape.target),
                Exit::FallThrough => self.move_to(shape.end),
                _ => {
                    is_unreachable = true;
                    break;
                }
            }
        }
        self.set_position(saved_position);
        is_unreachable
    }

    /// Reads the TIP that belongs to a FUP, and reports both as a branch from the current address.
    fn follow_asynchronous_branch(&mut self, reader: &mut Reader) -> FlowResult {
        let (ip, tracing_change) = match self.next_flow_packet(reader)? {
            Some(Packet::Tip(ip)) => (ip, 0),
            Some(Packet::TipPgd(ip)) => (ip, TRACE_END),
            Some(Packet::TipPge(ip)) => (ip, TRACE_BEGIN),
            Some(Packet::Ovf) => return Err(FlowLost(error::OVERFLOW)),
            None if self.after_interval != Next::Psb => return Ok(()),
            _ => {
                reader.unread();
                return Err(FlowLost(error::MISMATCH));
            }
        };
        let target = self.last_ip.update(ip);
        if tracing_change == TRACE_END
            && self.settings.errata.fup_at_vm_entry
            && self.settings.detail == Detail::Full
        {
            let shape = self.shape();
            if shape.instructions == 1 && shape.flags & VM_ENTRY != 0 {
                self.transfer_from_block(&shape, target, TRACE_END);
                return Ok(());
            }
        }
        let kind = if self.pending.is_abort() {
            self.in_transaction = false;
            BRANCH | TRANSACTION_ABORT
        } else if target.is_none() {
            BRANCH | ASYNC | TRACE_END
        } else if self.mode.in_guest && !self.next_mode.in_guest {
            BRANCH | CALL | VM_EXIT
        } else {
            BRANCH | CALL | ASYNC | INTERRUPT
        };
        let mut edge = self.empty_edge(kind | tracing_change);
        if tracing_change == TRACE_BEGIN {
            edge.start = 0;
            edge.end = 0;
        }
        self.transfer(edge, target, true);
        if target.is_some() {
            self.report_address_if_not_walking();
        }
        Ok(())
    }

    /// An edge without instructions, for a branch from the current address that no instruction
    /// made.
    fn empty_edge(&self, flags: u32) -> Edge {
        let place = self.real_place();
        Edge {
            start: place.address,
            end: place.address,
            flags: flags | TAKEN | (self.state_flags() & !IN_TRANSACTION),
            space: place.space,
            isa: place.isa,
            level: NO_LEVEL,
            target_level: NO_LEVEL,
            ..Edge::default()
        }
    }

    /// Reports the current block, whose branch is a transfer to `target` with the further `flags`.
    pub(super) fn transfer_from_block(&mut self, shape: &Shape, target: Option<u64>, flags: u32) {
        self.apply_block_effects(shape);
        let mut edge = self.real_block().edge_not_taken();
        edge.flags |= TAKEN | flags;
        self.transfer(edge, target, false);
    }

    /// Gives `edge` its target, reports it, and applies the announced mode. The current address
    /// becomes the target, or the branch's own address if there is no target.
    fn transfer(&mut self, mut edge: Edge, target: Option<u64>, is_asynchronous: bool) {
        let source = edge.source();
        edge.target = target.unwrap_or(0);
        self.emit_transfer_timestamp(source, edge.target);

        let old_mode = std::mem::replace(&mut self.mode, self.next_mode);
        if old_mode.in_guest != self.mode.in_guest {
            self.resolve_scope(self.context.time.max(self.timer.coarse), 0);
            if source == 0 {
                self.host.enter(&self.scope);
            }
        }
        edge.target_space = self.scope.space(edge.target);
        if source == 0 {
            edge.space = edge.target_space;
        }
        self.report_pending_at_branch(&mut edge, old_mode.interrupts_enabled, is_asynchronous);
        // A VM entry and a VM exit both belong to the thread outside the guest. So the new scope is
        // entered before the edge of an exit, and after the edge of an entry.
        if old_mode.in_guest && !self.mode.in_guest && target.is_some() {
            self.host.enter(&self.scope);
        }
        self.host.edge(&edge);
        self.host.enter(&self.scope);
        self.move_to(target.unwrap_or(source));

        if edge.flags & TRACE_END != 0 {
            self.set_tracing(false);
            self.unpin_thread();
        } else {
            self.pin_thread();
            self.check_for_context_switch(edge.flags);
        }
    }
}
