//! Tells a guest from its host, where both kernels run at EL1.
//!
//! If the VMID is traced, it tells: the host's is 0. But Linux traces neither the VMID nor its
//! hypervisor at EL2. It enters a guest by one HVC (`kvm_call_hyp_ret(__kvm_vcpu_run)` in
//! arch/arm64/kvm/arm.c), after which the trace goes on somewhere else, with the guest's context ID.
//! When the guest exits, a Trace On leads to the instruction after that HVC, with the ID of the
//! host's thread. The host's other calls of EL2 and of firmware come straight back.

use std::collections::{HashMap, HashSet};

use super::arrivals::{Arrival, Way};
use super::{EL1, Stay};
use crate::packets::ExceptionKind;

/// Returns the return address of the HVC or SMC that `last`'s code ended in, before `arrival`.
fn call_before(last: &Arrival, arrival: &Arrival) -> Option<u64> {
    let exception = arrival.exception?;
    if last.level != EL1 || exception.kind != ExceptionKind::Call {
        return None;
    }
    Some(exception.return_address?.address())
}

/// Finds the addresses at which the host comes back from a guest.
#[derive(Default)]
pub struct ReturnSites {
    pub found: HashSet<u64>,
    /// Whether a VMID other than the host's was traced.
    pub has_guest_vmid: bool,
    /// Whether the recording is known to have guests. One that never comes back is then believed.
    expects_guests: bool,
    /// The caller's context ID for each call that has not come straight back, by return address.
    open_calls: HashMap<u64, Option<u32>>,
    last: Arrival,
}

impl ReturnSites {
    pub fn new(expects_guests: bool) -> ReturnSites {
        ReturnSites {
            expects_guests,
            ..ReturnSites::default()
        }
    }

    /// Takes the next arrival. Streams may follow one another.
    pub fn add(&mut self, arrival: &Arrival) {
        let last = std::mem::replace(&mut self.last, *arrival);
        self.has_guest_vmid |= arrival.vmid.is_some_and(|vmid| vmid != 0);
        if arrival.way == Way::Unknown {
            self.open_calls.clear();
            return;
        }
        if let Some(site) = call_before(&last, arrival) {
            self.open_calls.remove(&site);
            if arrival.level <= EL1 && arrival.address != Some(site) {
                self.open_calls.insert(site, last.context_id);
                // The idle thread, 0, calls firmware that comes back elsewhere, to power down.
                let changes_id = arrival.context_id != last.context_id;
                if self.expects_guests && changes_id && last.context_id != Some(0) {
                    self.found.insert(site);
                }
            }
        }
        if let Some(address) = arrival.address
            && arrival.way == Way::Untraced
            && self.open_calls.remove(&address) == Some(arrival.context_id)
        {
            self.found.insert(address);
        }
    }
}

/// Finds the stays of one stream.
pub struct Stays<'a> {
    sites: &'a ReturnSites,
    finished: Vec<Stay>,
    /// The trace since the guest was entered, or since a loss.
    current: Option<Stay>,
    /// Whether `current` is known to be a guest's. After a loss, only the way out shows that.
    is_guest: bool,
    last: Arrival,
}

impl<'a> Stays<'a> {
    pub fn new(sites: &'a ReturnSites) -> Self {
        Stays {
            sites,
            finished: Vec::new(),
            current: None,
            is_guest: false,
            last: Arrival::default(),
        }
    }

    /// Takes the stream's next arrival.
    pub fn add(&mut self, arrival: &Arrival) {
        if arrival.level > EL1 || !arrival.is_non_secure {
            return;
        }
        let last = std::mem::replace(&mut self.last, *arrival);
        let is_site =
            |address: Option<u64>| address.is_some_and(|at| self.sites.found.contains(&at));
        let leaves_host;
        let is_in_host;
        if let Some(vmid) = arrival.vmid {
            leaves_host = vmid != 0 && last.vmid == Some(0);
            is_in_host = vmid == 0;
        } else {
            leaves_host = is_site(call_before(&last, arrival));
            is_in_host = is_site(arrival.address);
        }
        // A call that came straight back, or the host's VMID from the start, was no guest's exit.
        let may_exit = self.is_guest || (arrival.vmid.is_none() && !leaves_host);

        if arrival.way == Way::Unknown {
            self.start(arrival, -1);
            self.is_guest = arrival.vmid.is_some_and(|vmid| vmid != 0);
        } else if is_in_host {
            if let Some(stay) = &mut self.current {
                stay.host_tid = tid_of(arrival);
                self.is_guest = may_exit;
            }
            self.end(arrival);
        } else if leaves_host {
            self.start(arrival, tid_of(&last));
            self.is_guest = true;
        }
        if let Some(stay) = &mut self.current {
            stay.names_threads |= arrival.context_id.is_some_and(|id| id != 0);
        }
    }

    fn start(&mut self, arrival: &Arrival, host_tid: i32) {
        self.end(arrival);
        self.current = Some(Stay {
            range: arrival.offset..arrival.offset,
            host_tid,
            names_threads: false,
        });
    }

    /// Ends the current stay just before `arrival`, or drops it if it is no guest's.
    fn end(&mut self, arrival: &Arrival) {
        if let Some(mut stay) = self.current.take()
            && self.is_guest
        {
            stay.range.end = arrival.offset;
            self.finished.push(stay);
        }
        self.is_guest = false;
    }

    pub fn finish(mut self, end: &Arrival) -> Vec<Stay> {
        self.end(end);
        self.finished
    }
}

/// Spreads what is known of context IDs over all stays of a virtual CPU. In some only the guest's
/// idle thread runs, whose ID is 0.
pub fn share_naming(stays: &mut [Vec<Stay>]) {
    let with_ids = stays.iter().flatten().filter(|stay| stay.names_threads);
    let naming_threads: HashSet<i32> = with_ids.map(|stay| stay.host_tid).collect();
    for stay in stays.iter_mut().flatten() {
        stay.names_threads = naming_threads.contains(&stay.host_tid);
    }
}

fn tid_of(arrival: &Arrival) -> i32 {
    arrival.context_id.map_or(-1, |id| id as i32)
}
