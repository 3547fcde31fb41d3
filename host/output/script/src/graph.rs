//! `--graph-function`: lets a thread's samples through while it is inside a chosen function.

use ptframe_samples::{Address, Sample};
use ptframe_sdk::branch;
use ptframe_session::Session;
use rustc_hash::FxHashMap;

/// The address in the function that a branch enters or leaves: where a call goes, or where a return
/// comes from.
pub fn subject(sample: &Sample) -> Option<Address> {
    if sample.flags & (branch::CALL | branch::TRACE_BEGIN) != 0 {
        Some(sample.addr)
    } else if sample.flags & (branch::RETURN | branch::TRACE_END) != 0 {
        Some(sample.ip)
    } else {
        None
    }
}

pub fn function_at(session: &Session, address: Address) -> Option<&str> {
    let location = session.locate(address.space, address.value);
    Some(session.symbol(&location)?.name)
}

pub struct Graph<'a> {
    session: &'a Session,
    names: &'a [String],
    /// The depth at which each thread came in, by its tid and, for the idle thread, its CPU.
    entry_depths: FxHashMap<(i32, i32), u32>,
    is_chosen: FxHashMap<Address, bool>,
}

impl<'a> Graph<'a> {
    pub fn new(session: &'a Session, names: &'a [String]) -> Self {
        Graph {
            session,
            names,
            entry_depths: FxHashMap::default(),
            is_chosen: FxHashMap::default(),
        }
    }

    pub fn lets_through(&mut self, sample: &Sample) -> bool {
        let tid = sample.thread.tid;
        let thread = (tid, if tid > 0 { 0 } else { sample.thread.cpu });
        if let Some(&entry_depth) = self.entry_depths.get(&thread) {
            let is_inside = sample.depth > entry_depth;
            if !is_inside {
                self.entry_depths.remove(&thread);
            }
            return is_inside;
        }
        let Some(address) = subject(sample) else {
            return false;
        };
        let look_up = || {
            let function = function_at(self.session, address);
            let location = self.session.locate(address.space, address.value);
            let symbol = location
                .image
                .and_then(|(_, image)| image.symbol(location.offset));
            let is_alias = |name: &str| {
                symbol.is_some_and(|symbol| symbol.aliases().any(|alias| alias == name))
            };
            self.names
                .iter()
                .any(|name| Some(name.as_str()) == function || is_alias(name))
        };
        let is_chosen = *self.is_chosen.entry(address).or_insert_with(look_up);
        if is_chosen {
            self.entry_depths.insert(thread, sample.depth);
        }
        is_chosen
    }
}
