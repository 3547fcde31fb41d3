//! `--graph-function`: lets a thread's samples through while it is inside a chosen function.

use ptframe_samples::{Address, Sample};
use ptframe_sdk::branch;
use ptframe_session::Session;
use rustc_hash::FxHashMap;

/// Returns an address in the function that a branch enters or leaves: where a call goes, or where a
/// return comes from. Other branches have none.
pub fn callee_address(sample: &Sample) -> Option<Address> {
    if sample.flags & (branch::CALL | branch::TRACE_BEGIN) != 0 {
        Some(sample.addr)
    } else if sample.flags & (branch::RETURN | branch::TRACE_END) != 0 {
        Some(sample.ip)
    } else {
        None
    }
}

/// Returns the name of the symbol that contains an address.
pub fn function_at(session: &Session, address: Address) -> Option<&str> {
    let location = session.locate(address.space, address.value);
    Some(session.symbol(&location)?.name)
}

/// What tells threads apart.
#[derive(PartialEq, Eq, Hash)]
enum ThreadKey {
    Tid(i32),
    /// Each CPU has an idle thread of its own, and they all have the same tid. So do the threads
    /// that are unknown.
    PerCpu {
        tid: i32,
        cpu: i32,
    },
}

impl ThreadKey {
    fn of(sample: &Sample) -> ThreadKey {
        let tid = sample.thread.tid;
        if tid > 0 {
            ThreadKey::Tid(tid)
        } else {
            let cpu = sample.thread.cpu;
            ThreadKey::PerCpu { tid, cpu }
        }
    }
}

/// The state of `--graph-function`. It must see the samples in order.
pub struct GraphFilter<'a> {
    session: &'a Session,
    names: &'a [String],
    /// For each thread that is inside a chosen function, the depth of its stack when it entered.
    entry_depths: FxHashMap<ThreadKey, u32>,
    /// Whether each address that was looked up is in a chosen function.
    is_chosen: FxHashMap<Address, bool>,
}

impl<'a> GraphFilter<'a> {
    pub fn new(session: &'a Session, names: &'a [String]) -> Self {
        GraphFilter {
            session,
            names,
            entry_depths: FxHashMap::default(),
            is_chosen: FxHashMap::default(),
        }
    }

    /// Follows the sample's thread into or out of a chosen function, and says whether to print it.
    pub fn lets_through(&mut self, sample: &Sample) -> bool {
        let thread = ThreadKey::of(sample);
        if let Some(&entry_depth) = self.entry_depths.get(&thread) {
            let is_inside = sample.depth > entry_depth;
            if !is_inside {
                self.entry_depths.remove(&thread);
            }
            return is_inside;
        }
        let Some(address) = callee_address(sample) else {
            return false;
        };
        let is_chosen = *self.is_chosen.entry(address).or_insert_with(|| {
            function_at(self.session, address)
                .is_some_and(|function| self.names.iter().any(|name| name == function))
        });
        if is_chosen {
            self.entry_depths.insert(thread, sample.depth);
        }
        is_chosen
    }
}
