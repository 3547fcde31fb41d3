//! The events whose packets have been read, and which wait for a FUP or a branch to give their
//! address.

/// The change that a MODE.TSX packet announces.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Transaction {
    Begin,
    Commit,
    Abort,
}

/// The content of a CFE packet, which names an interrupt or a similar event.
#[derive(Clone, Copy)]
pub struct ControlFlowEvent {
    pub kind: u8,
    pub vector: u8,
    /// Whether a FUP gives the event's exact address.
    pub has_address: bool,
}

/// The events that wait for their address. There is at most one of each kind.
#[derive(Default)]
pub struct PendingEvents {
    /// Whether the next FUP belongs to these events, so that no TIP follows it.
    pub claims_fup: bool,
    /// Whether a CBR has changed the core's frequency.
    pub frequency_change: bool,
    /// Whether a BEP has completed a PEBS record.
    pub pebs_record: bool,
    pub control_flow: Option<ControlFlowEvent>,
    /// The type and payload of each EVD packet, which go with the next CFE.
    pub event_data: Vec<u8>,
    /// Whether a MODE.Exec takes effect at the FUP, and not at a branch.
    pub mode_change: bool,
    /// The payload of an MWAIT packet.
    pub sleep_request: Option<u64>,
    /// The payload of a PWRE packet.
    pub sleep_entry: Option<u64>,
    /// Whether an EXSTOP has come.
    pub execution_stop: bool,
    pub transaction: Option<Transaction>,
    /// The payload of a PTW packet.
    pub ptwrite: Option<u64>,
}

impl PendingEvents {
    /// Returns whether the current FUP belongs to an event, and so is not the source of a branch.
    /// A claim holds for only one FUP.
    pub fn take_fup(&mut self) -> bool {
        let is_claimed = std::mem::take(&mut self.claims_fup);
        is_claimed || self.sleep_request.is_some()
    }

    /// Whether a transaction is about to abort.
    pub fn is_abort(&self) -> bool {
        self.transaction == Some(Transaction::Abort)
    }

    /// Whether any event waits, apart from changes of mode and frequency.
    pub fn has_event(&self) -> bool {
        self.pebs_record
            || self.execution_stop
            || self.control_flow.is_some()
            || self.transaction.is_some()
            || self.sleep_request.is_some()
            || self.ptwrite.is_some()
    }

    /// Drops the events after an error. A change of frequency stays, as it holds at any address.
    pub fn clear(&mut self) {
        *self = PendingEvents {
            frequency_change: self.frequency_change,
            ..PendingEvents::default()
        };
    }
}
