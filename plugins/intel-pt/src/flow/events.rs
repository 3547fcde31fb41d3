//! Packets that report something other than a branch, such as power events and PEBS records. Most
//! of them wait for a FUP to give their address.

use super::Flow;
use super::pending::{ControlFlowEvent, Transaction};
use crate::packet::{Packet, Reader, TntBits};
use crate::settings::Detail;
use crate::stream::Next;
use ptframe_sdk::branch::{IN_TRANSACTION, INTERRUPTS_DISABLED, INTERRUPTS_TOGGLED, PERF_BITS};
use ptframe_sdk::{Edge, Event, Slice, error, event, wants};

/// This is room for 64 EVD packets of two words each. More before one CFE can only be damage.
const MAX_EVENT_DATA_BYTES: usize = 64 * 16;
/// The value with which an event says that its address is that of the very instruction.
const EXACT: u64 = 1;
/// An emulated `ptwrite` uses one conditional branch for each of this many bits.
const PTWRITE_BITS: usize = 64;

/// The content of an `INTERRUPT_FLAG` event.
#[derive(Clone, Copy)]
struct InterruptFlag {
    enabled: bool,
    changed_by_branch: bool,
}

impl Flow<'_, '_> {
    /// Handles any packet that does not move the flow. Its event is reported now, or is kept until
    /// its FUP comes.
    pub(super) fn on_event_packet(&mut self, packet: Packet, reader: &Reader) {
        let fup_follows = || matches!(reader.peek(), Some(Packet::Fup(_)));
        let claims_fup = match packet {
            Packet::Ptw { has_ip, .. }
            | Packet::Exstop { has_ip }
            | Packet::Bep { has_ip }
            | Packet::Cfe { has_ip, .. }
            | Packet::Trig { has_ip, .. } => has_ip && fup_follows(),
            Packet::ModeExec { .. } => fup_follows(),
            Packet::ModeTsx { aborted, .. } => self.tracing && !aborted && fup_follows(),
            _ => false,
        };
        let pending = &mut self.pending;
        pending.claims_fup |= claims_fup;
        match packet {
            Packet::ModeExec { .. } => pending.mode_change = claims_fup,
            Packet::ModeTsx {
                in_transaction,
                aborted,
            } => {
                if !self.tracing || !fup_follows() {
                    self.in_transaction = in_transaction;
                } else if aborted {
                    pending.transaction = Some(Transaction::Abort);
                } else if in_transaction {
                    pending.transaction = Some(Transaction::Begin);
                } else {
                    pending.transaction = Some(Transaction::Commit);
                }
            }
            Packet::Ptw { payload, .. } if claims_fup => pending.ptwrite = Some(payload),
            Packet::Ptw { payload, .. } => {
                self.report_now(wants::PAYLOADS, event::PAYLOAD, payload);
            }
            Packet::Mwait(hints) => pending.sleep_request = Some(hints),
            Packet::Pwre(state) if pending.sleep_request.is_some() => {
                pending.sleep_entry = Some(state);
            }
            Packet::Pwre(state) => self.report_now(wants::POWER, event::SLEEP_ENTRY, state),
            Packet::Exstop { .. } if claims_fup => pending.execution_stop = true,
            Packet::Exstop { .. } => {
                // A sleep may be waiting for this packet's FUP, and none will come.
                if pending.sleep_request.is_some() {
                    self.report_pending_at_fup();
                }
                self.report_now(wants::POWER, event::EXECUTION_STOP, 0);
            }
            Packet::Pwrx(reason) => self.report_now(wants::POWER, event::SLEEP_EXIT, reason),
            Packet::Cbr { .. } if pending.frequency_change => {
                self.emit_event_timestamp();
                self.report_frequency_change(self.event_after_branch());
            }
            Packet::Bbp { kind, item_size } => self.pebs_record.begin_block(kind, item_size),
            Packet::Bip { id, value } => self.pebs_record.add_item(id, value),
            Packet::Bep { .. } if claims_fup => pending.pebs_record = true,
            Packet::Bep { .. } => {
                self.emit_event_timestamp();
                self.report_pebs_record(self.event_after_branch());
            }
            Packet::Evd { kind, payload } if pending.event_data.len() < MAX_EVENT_DATA_BYTES => {
                pending.event_data.extend(u64::from(kind).to_le_bytes());
                pending.event_data.extend(payload.to_le_bytes());
            }
            Packet::Cfe {
                kind,
                vector,
                has_ip,
            } => {
                // Without `has_ip`, the event can still share the FUP of an asynchronous branch.
                let has_address = claims_fup || (self.tracing && !has_ip && fup_follows());
                pending.control_flow = Some(ControlFlowEvent {
                    kind,
                    vector,
                    has_address,
                });
                if !has_address {
                    self.emit_event_timestamp();
                    let flags = self.state_flags() & !IN_TRANSACTION;
                    self.report_control_flow(self.event_at(self.address(), 0, flags));
                }
            }
            _ => {}
        }
    }

    /// Makes an event that has its addresses and flags, but no kind or values yet. The parameters
    /// named `at` take such an event. perf prints no flags for an event without an address.
    pub(super) fn event_at(&self, address: u64, target: u64, flags: u32) -> Event<'static> {
        let has_address = address != 0;
        Event {
            address,
            target,
            flags: if has_address { flags } else { 0 },
            space: self.scope.space(if has_address { address } else { target }),
            ..Event::default()
        }
    }

    /// Makes an event for a packet without an address of its own. For that, perf prints the target
    /// and the kind of the latest branch.
    fn event_after_branch(&self) -> Event<'static> {
        let flags = self.branch_flags | (self.state_flags() & !IN_TRANSACTION);
        self.event_at(self.address(), 0, flags)
    }

    /// Reports the time, and then an event with one value and no address of its own.
    fn report_now(&mut self, wanted: u32, kind: u32, value: u64) {
        self.emit_event_timestamp();
        self.report_if_wanted(wanted, kind, [value, 0, 0], self.event_after_branch());
    }

    /// Reports an event if the output asks for the [`wants`] bit `wanted`.
    fn report_if_wanted(&mut self, wanted: u32, kind: u32, values: [u64; 3], at: Event) {
        if self.wants(wanted) {
            self.host.event(&Event { kind, values, ..at });
        }
    }

    /// Reports the pending events at the current address, which their FUP gave if they had one.
    pub(super) fn report_pending_at_fup(&mut self) {
        let walks_code = self.settings.detail == Detail::Full;
        if walks_code && !self.pending.has_event() && !self.pending.mode_change {
            return;
        }
        self.emit_event_timestamp();
        self.branch_flags = 0;
        if let Some(transaction) = self.pending.transaction {
            self.in_transaction = transaction == Transaction::Begin;
        }
        let mut at = self.event_at(self.address(), 0, self.state_flags());
        let mut interrupt_flag = None;
        if self.pending.mode_change {
            let enabled_before = self.mode.interrupts_enabled;
            self.apply_mode_exec();
            let enabled = self.mode.interrupts_enabled;
            if self.settings.has_interrupt_flag {
                if enabled_before.is_some() && enabled_before != enabled {
                    at.flags |= INTERRUPTS_TOGGLED;
                }
                interrupt_flag = Some(InterruptFlag {
                    enabled: enabled == Some(true),
                    changed_by_branch: false,
                });
            }
        }
        self.report_pending(at, interrupt_flag);
    }

    /// Reports the events that go with a branch, which come before the branch itself. It also marks
    /// `edge` if the branch changes the interrupt flag.
    pub(super) fn report_pending_at_branch(
        &mut self,
        edge: &mut Edge,
        enabled_before: Option<bool>,
        is_asynchronous: bool,
    ) {
        let mut interrupt_flag = None;
        if self.settings.has_interrupt_flag {
            let enabled = self.mode.interrupts_enabled;
            if enabled_before.is_none() {
                edge.flags |= self.state_flags() & INTERRUPTS_DISABLED;
            } else if enabled_before != enabled {
                edge.flags |= INTERRUPTS_TOGGLED;
                interrupt_flag = Some(InterruptFlag {
                    enabled: enabled == Some(true),
                    changed_by_branch: true,
                });
            }
        }
        let flags = edge.flags & PERF_BITS;
        let mut at = self.event_at(edge.source(), edge.target, flags);
        at.space = edge.space;
        if is_asynchronous {
            self.report_pending(at, interrupt_flag);
            return;
        }
        if let Some(interrupt_flag) = interrupt_flag {
            // This event keeps the branch's flags even if the branch has no source.
            self.report_interrupt_flag(interrupt_flag, Event { flags, ..at });
        }
        self.report_frequency_change(at);
    }

    /// Reports and clears all pending events, in the order in which perf prints them.
    fn report_pending(&mut self, at: Event, interrupt_flag: Option<InterruptFlag>) {
        if self.pending.pebs_record {
            self.report_pebs_record(at);
        }
        self.report_control_flow(at);
        if let Some(interrupt_flag) = interrupt_flag {
            self.report_interrupt_flag(interrupt_flag, at);
        }
        self.report_frequency_change(at);

        let pending = std::mem::take(&mut self.pending);
        // EVD packets that had no CFE yet go on waiting for one.
        self.pending.event_data = pending.event_data;
        if let Some(hints) = pending.sleep_request {
            self.report_if_wanted(wants::POWER, event::SLEEP_REQUEST, [hints, 0, 0], at);
        }
        if let Some(state) = pending.sleep_entry {
            self.report_if_wanted(wants::POWER, event::SLEEP_ENTRY, [state, 0, 0], at);
        }
        if pending.execution_stop {
            self.report_if_wanted(wants::POWER, event::EXECUTION_STOP, [EXACT, 0, 0], at);
        }
        if self.settings.detail != Detail::Full {
            self.report_instruction(at);
        }
        if pending.transaction.is_some() {
            self.report_if_wanted(wants::TRANSACTIONS, event::TRANSACTION, [0; 3], at);
        }
        if let Some(payload) = pending.ptwrite {
            self.report_if_wanted(wants::PAYLOADS, event::PAYLOAD, [payload, EXACT, 0], at);
        }
    }

    fn report_interrupt_flag(&mut self, flag: InterruptFlag, at: Event) {
        let values = [flag.enabled.into(), flag.changed_by_branch.into(), 0];
        self.report_if_wanted(wants::INTERRUPTS, event::INTERRUPT_FLAG, values, at);
    }

    /// Reports the pending CFE, if there is one, with the EVD packets before it.
    fn report_control_flow(&mut self, at: Event) {
        let Some(cfe) = self.pending.control_flow.take() else {
            return;
        };
        let values = [cfe.kind.into(), cfe.vector.into(), cfe.has_address.into()];
        let data = std::mem::take(&mut self.pending.event_data);
        let at = Event {
            data: Slice::new(&data),
            ..at
        };
        self.report_if_wanted(wants::INTERRUPTS, event::CONTROL_FLOW, values, at);
    }

    /// Reports the pending change of frequency, if there is one.
    fn report_frequency_change(&mut self, at: Event) {
        if self.pending.frequency_change {
            self.pending.frequency_change = false;
            self.report_frequency(self.timer.ratio, at);
        }
    }

    /// Reports the core's frequency from its core-to-bus `ratio`, unless that is 0 for unknown.
    pub(super) fn report_frequency(&mut self, ratio: u8, at: Event) {
        if ratio == 0 || !self.wants(wants::POWER) {
            return;
        }
        let kilohertz = u64::from(ratio).saturating_mul(self.settings.bus_kilohertz());
        let nominal_ratio = self.settings.rates.nominal_ratio;
        self.host.event(&Event {
            kind: event::FREQUENCY,
            values: [ratio.into(), kilohertz, nominal_ratio.into()],
            ..at
        });
    }

    /// Reports the PEBS record as a sample of each event that it belongs to.
    fn report_pebs_record(&mut self, at: Event) {
        if !self.wants(wants::SAMPLES) {
            return;
        }
        let record = &self.pebs_record;
        let at = self.event_at(record.address().unwrap_or(at.address), 0, 0);
        let clock = &self.settings.description.clock;
        let now = clock.nanoseconds(self.timer.coarse);
        let queue = &self.trace.buffers.queue;
        for attr in self.counters.attrs_of(record, queue, now) {
            let data = record.sample_data(&self.trace.input.attrs[attr], self.settings.cpu);
            self.host.event(&Event {
                kind: event::SAMPLE,
                values: [attr as u64, 0, 0],
                data: Slice::new(&data),
                ..at
            });
        }
    }

    /// Reports an emulated `ptwrite`, whose payload is the next 64 TNT bits. `current_bits` are the
    /// first of them. The rest are found by reading ahead, into later intervals if need be.
    #[cold]
    pub(super) fn report_emulated_ptwrite(&mut self, current_bits: TntBits, reader: &Reader) {
        let mut bits: Vec<bool> = current_bits.collect();
        let needs_more = collect_ptwrite_bits(*reader, &mut bits);
        if needs_more && self.after_interval == Next::Psb {
            let interval_end = self.interval_offset + reader.bytes.len() as u64;
            for interval in self.trace.intervals(interval_end) {
                let reader = Reader::new(&interval.bytes, self.settings.errata);
                let needs_more = collect_ptwrite_bits(reader, &mut bits);
                if !needs_more || interval.next != Next::Psb {
                    break;
                }
            }
        }
        let Some(bits) = bits.get(..PTWRITE_BITS) else {
            self.report_error(error::BROKEN_PAYLOAD, self.packet_offset(reader));
            return;
        };
        let mut payload = 0;
        for &bit in bits {
            payload = payload << 1 | u64::from(bit);
        }
        let at = self.event_after_branch();
        self.report_if_wanted(wants::PAYLOADS, event::PAYLOAD, [payload, 0, 0], at);
    }
}

/// Appends TNT bits from `reader` until there are enough for a payload, or another branch breaks
/// them off. Returns true if the packets ran out first, so that the next interval may hold more.
fn collect_ptwrite_bits(reader: Reader, bits: &mut Vec<bool>) -> bool {
    for packet in reader.ahead() {
        match packet {
            Packet::Tnt(more) => {
                bits.extend(more);
                if bits.len() >= PTWRITE_BITS {
                    return false;
                }
            }
            Packet::Tip(_)
            | Packet::TipPge(_)
            | Packet::TipPgd(_)
            | Packet::Ovf
            | Packet::TraceStop => return false,
            _ => {}
        }
    }
    true
}
