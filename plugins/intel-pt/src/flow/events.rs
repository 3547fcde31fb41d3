//! Packets that report something beside the flow. Most wait for a FUP to give their address.

use super::Flow;
use crate::packet::{Packet, Reader, TntBits};
use crate::settings::Detail;
use ptframe_sdk::branch::{IN_TRANSACTION, INTERRUPTS_DISABLED, INTERRUPTS_TOGGLED, PERF_BITS};
use ptframe_sdk::{Edge, Event, Slice, error, event, wants};

/// More EVD packets than this before one CFE can only be damage.
const MAX_EVENT_DATA: usize = 64 * 16;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Transaction {
    Begin,
    Commit,
    Abort,
}

/// Events that wait for their address.
#[derive(Default)]
pub struct PendingEvents {
    /// The next FUP is theirs, and no TIP follows it.
    claims_fup: bool,
    /// The core's frequency has changed.
    pub frequency: bool,
    sample: bool,
    /// Type, vector, and whether the address is exact.
    control_flow: Option<[u64; 3]>,
    event_data: Vec<u8>,
    mode: bool,
    sleep_request: Option<u64>,
    sleep_entry: Option<u64>,
    execution_stop: bool,
    transaction: Option<Transaction>,
    payload: Option<u64>,
}

impl PendingEvents {
    /// Whether the FUP in hand is an event's, and not the source of a branch.
    pub fn claims_fup(&mut self) -> bool {
        std::mem::take(&mut self.claims_fup) || self.sleep_request.is_some()
    }

    pub fn is_abort(&self) -> bool {
        self.transaction == Some(Transaction::Abort)
    }

    pub fn has_event(&self) -> bool {
        self.sample
            || self.execution_stop
            || self.control_flow.is_some()
            || self.transaction.is_some()
            || self.sleep_request.or(self.payload).is_some()
    }

    pub fn clear(&mut self) {
        *self = PendingEvents {
            frequency: self.frequency,
            ..PendingEvents::default()
        };
    }
}

impl Flow<'_, '_> {
    pub(super) fn side_event(&mut self, packet: Packet, reader: &Reader) {
        let fup_follows = || matches!(reader.peek(), Some(Packet::Fup(_)));
        let pending = &mut self.pending;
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
        pending.claims_fup |= claims_fup;
        match packet {
            Packet::ModeExec { .. } => pending.mode = claims_fup,
            Packet::ModeTsx {
                in_transaction,
                aborted,
            } => match (in_transaction, aborted) {
                _ if !self.tracing || !fup_follows() => self.in_transaction = in_transaction,
                (_, true) => pending.transaction = Some(Transaction::Abort),
                (true, _) => pending.transaction = Some(Transaction::Begin),
                _ => pending.transaction = Some(Transaction::Commit),
            },
            Packet::Ptw { payload, .. } if claims_fup => pending.payload = Some(payload),
            Packet::Ptw { payload, .. } => {
                self.report_here(wants::PAYLOADS, event::PAYLOAD, payload)
            }
            Packet::Mwait(hints) => pending.sleep_request = Some(hints),
            Packet::Pwre(state) if pending.sleep_request.is_some() => {
                pending.sleep_entry = Some(state)
            }
            Packet::Pwre(state) => self.report_here(wants::POWER, event::SLEEP_ENTRY, state),
            Packet::Exstop { .. } if claims_fup => pending.execution_stop = true,
            Packet::Exstop { .. } => {
                // No FUP will come for a sleep that waits for one.
                if pending.sleep_request.is_some() {
                    self.report_pending_here();
                }
                self.report_here(wants::POWER, event::EXECUTION_STOP, 0);
            }
            Packet::Pwrx(reason) => self.report_here(wants::POWER, event::SLEEP_EXIT, reason),
            Packet::Cbr { .. } if pending.frequency => {
                self.emit_event_timestamp();
                self.report_new_frequency(self.event_here());
            }
            Packet::Bbp { kind, item_size } => self.sample.begin_block(kind, item_size),
            Packet::Bip { id, value } => self.sample.add(id, value),
            Packet::Bep { .. } if claims_fup => pending.sample = true,
            Packet::Bep { .. } => {
                self.emit_event_timestamp();
                self.report_sample(self.event_here());
            }
            Packet::Evd { kind, payload } if pending.event_data.len() < MAX_EVENT_DATA => {
                pending.event_data.extend(
                    [kind.into(), payload]
                        .iter()
                        .flat_map(|word| word.to_le_bytes()),
                );
            }
            Packet::Cfe {
                kind,
                vector,
                has_ip,
            } => {
                let has_address = claims_fup || self.tracing && !has_ip && fup_follows();
                pending.control_flow = Some([kind.into(), vector.into(), has_address.into()]);
                if !has_address {
                    self.emit_event_timestamp();
                    self.report_control_flow(self.event_at(
                        self.address(),
                        0,
                        self.state_flags() & !IN_TRANSACTION,
                    ));
                }
            }
            _ => {}
        }
    }

    /// An event of no kind yet. perf prints no flags for one without an address.
    pub(super) fn event_at(&self, address: u64, target: u64, flags: u32) -> Event<'static> {
        let (space, flags) = if address == 0 {
            (self.scope.space(target), 0)
        } else {
            (self.scope.space(address), flags)
        };
        Event {
            address,
            target,
            flags,
            space,
            ..Event::default()
        }
    }

    /// For an event without an address of its own, perf prints where the latest branch went, and that branch's kind.
    fn event_here(&self) -> Event<'static> {
        self.event_at(
            self.address(),
            0,
            self.branch_flags | self.state_flags() & !IN_TRANSACTION,
        )
    }

    fn report_here(&mut self, wanted: u32, kind: u32, value: u64) {
        self.emit_event_timestamp();
        self.report(wanted, kind, [value, 0, 0], self.event_here());
    }

    fn report(&mut self, wanted: u32, kind: u32, values: [u64; 3], at: Event) {
        if self.wants(wanted) {
            self.host.event(&Event { kind, values, ..at });
        }
    }

    /// Reports the waiting events at the current address, which a FUP gave.
    pub(super) fn report_pending_here(&mut self) {
        let is_quick = self.settings.detail != Detail::Full;
        if !self.pending.has_event() && !self.pending.mode && !is_quick {
            return;
        }
        self.emit_event_timestamp();
        self.branch_flags = 0;
        if let Some(transaction) = self.pending.transaction {
            self.in_transaction = transaction == Transaction::Begin;
        }
        let mut at = self.event_at(self.address(), 0, self.state_flags());
        let mut interrupt_flag = None;
        if self.pending.mode {
            let (before, after) = (
                self.mode.interrupts_enabled,
                self.next_mode.interrupts_enabled,
            );
            (self.mode.width, self.mode.interrupts_enabled) = (self.next_mode.width, after);
            if self.settings.has_interrupt_flag {
                at.flags |= if before.is_some() && before != after {
                    INTERRUPTS_TOGGLED
                } else {
                    0
                };
                interrupt_flag = Some([u64::from(after == Some(true)), 0, 0]);
            }
        }
        self.report_pending(at, interrupt_flag);
    }

    /// Reports what goes with a branch, before the branch itself, and marks `edge` if it changes the interrupt flag.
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
                interrupt_flag = Some([u64::from(enabled == Some(true)), 1, 0]);
            }
        }
        let at = Event {
            space: edge.space,
            ..self.event_at(edge.source(), edge.target, edge.flags & PERF_BITS)
        };
        if is_asynchronous {
            self.report_pending(at, interrupt_flag);
        } else {
            if let Some(values) = interrupt_flag {
                self.report(
                    wants::INTERRUPTS,
                    event::INTERRUPT_FLAG,
                    values,
                    Event {
                        flags: edge.flags & PERF_BITS,
                        ..at
                    },
                );
            }
            self.report_new_frequency(at);
        }
    }

    /// In perf's order.
    fn report_pending(&mut self, at: Event, interrupt_flag: Option<[u64; 3]>) {
        if self.pending.sample {
            self.report_sample(at);
        }
        self.report_control_flow(at);
        if let Some(values) = interrupt_flag {
            self.report(wants::INTERRUPTS, event::INTERRUPT_FLAG, values, at);
        }
        self.report_new_frequency(at);
        let event_data = std::mem::take(&mut self.pending.event_data);
        let pending = std::mem::replace(
            &mut self.pending,
            PendingEvents {
                event_data,
                ..PendingEvents::default()
            },
        );
        let power = [
            (event::SLEEP_REQUEST, pending.sleep_request),
            (event::SLEEP_ENTRY, pending.sleep_entry),
            (event::EXECUTION_STOP, pending.execution_stop.then_some(1)),
        ];
        for (kind, value) in power {
            if let Some(value) = value {
                self.report(wants::POWER, kind, [value, 0, 0], at);
            }
        }
        if self.settings.detail != Detail::Full {
            self.report_instruction(at);
        }
        if pending.transaction.is_some() {
            self.report(wants::TRANSACTIONS, event::TRANSACTION, [0; 3], at);
        }
        if let Some(payload) = pending.payload {
            self.report(wants::PAYLOADS, event::PAYLOAD, [payload, 1, 0], at);
        }
    }

    fn report_control_flow(&mut self, at: Event) {
        if let Some(values) = self.pending.control_flow.take() {
            let data = std::mem::take(&mut self.pending.event_data);
            self.report(
                wants::INTERRUPTS,
                event::CONTROL_FLOW,
                values,
                Event {
                    data: Slice::new(&data),
                    ..at
                },
            );
        }
    }

    fn report_new_frequency(&mut self, at: Event) {
        if std::mem::take(&mut self.pending.frequency) {
            self.report_frequency(self.timer.ratio, at);
        }
    }

    pub(super) fn report_frequency(&mut self, ratio: u8, at: Event) {
        if ratio != 0 && self.wants(wants::POWER) {
            let kilohertz = u64::from(ratio).saturating_mul(self.settings.bus_kilohertz());
            let values = [
                ratio.into(),
                kilohertz,
                self.settings.rates.nominal_ratio.into(),
            ];
            self.host.event(&Event {
                kind: event::FREQUENCY,
                values,
                ..at
            });
        }
    }

    fn report_sample(&mut self, at: Event) {
        if !self.wants(wants::SAMPLES) {
            return;
        }
        let at = self.event_at(self.sample.address().unwrap_or(at.address), 0, 0);
        let now = self
            .settings
            .description
            .clock
            .nanoseconds(self.timer.coarse);
        for attr in self
            .counters
            .attrs_of(&self.sample, &self.trace.layout.queue, now)
        {
            let data = self
                .sample
                .data(&self.trace.input.attrs[attr], self.settings.cpu);
            self.host.event(&Event {
                kind: event::SAMPLE,
                values: [attr as u64, 0, 0],
                data: Slice::new(&data),
                ..at
            });
        }
    }

    /// An emulated `ptwrite` spells its payload in the next 64 conditional branches, of which `known` are in hand.
    #[cold]
    pub(super) fn emulated_payload(&mut self, known: TntBits, reader: &Reader) {
        let mut bits: Vec<bool> = known.collect();
        // Returns whether the payload may go on after these packets.
        let mut gather = |reader: Reader| {
            reader.ahead().all(|packet| match packet {
                Packet::Tnt(outcomes) => {
                    bits.extend(outcomes);
                    bits.len() < 64
                }
                Packet::Tip(_)
                | Packet::TipPge(_)
                | Packet::TipPgd(_)
                | Packet::Ovf
                | Packet::TraceStop => false,
                _ => true,
            })
        };
        if gather(*reader) && self.continues {
            let mut intervals = self
                .trace
                .intervals(self.offset + reader.bytes.len() as u64);
            intervals.any(|interval| {
                !gather(Reader::new(&interval.bytes, self.settings.errata)) || !interval.continues
            });
        }
        match bits.get(..64) {
            Some(bits) => {
                let payload = bits
                    .iter()
                    .fold(0, |payload, &bit| payload << 1 | u64::from(bit));
                self.report(
                    wants::PAYLOADS,
                    event::PAYLOAD,
                    [payload, 0, 0],
                    self.event_here(),
                );
            }
            None => self.report_error(
                error::BROKEN_PAYLOAD,
                self.offset + reader.packet_start as u64,
            ),
        }
    }
}
