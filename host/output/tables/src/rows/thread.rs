//! The columns that say who ran a row.

use crate::batch::{Part, Value};
use crate::columns::{Columns, Kind};
use ptframe_engine::ThreadContext;
use rustc_hash::FxHashMap;

/// The threads of a batch.
#[derive(Default)]
pub struct Threads {
    pub part: Part<ThreadContext>,
    keys: FxHashMap<ThreadContext, u32>,
}

impl Threads {
    /// The key of a thread in `part`.
    pub fn key_of(&mut self, thread: &ThreadContext) -> u32 {
        if let Some(&key) = self.keys.get(thread) {
            return key;
        }
        let key = self.part.add(thread.clone());
        self.keys.insert(thread.clone(), key);
        key
    }
}

/// perf has -1 for a number that is not known.
fn known(number: i32) -> Value<'static> {
    (number != -1).then_some(number).into()
}

impl<R: Send + 'static> Columns<R> {
    pub fn add_thread(&mut self, part: fn(&R) -> &Part<ThreadContext>) {
        self.add("pid", Kind::Int32, part, |it| known(it.pid));
        self.add("tid", Kind::Int32, part, |it| known(it.tid));
        self.add("comm", Kind::Name, part, |it| {
            Some(&*it.comm).filter(|comm| !comm.is_empty()).into()
        });
        self.add("cpu", Kind::Int32, part, |it| known(it.cpu));
        self.add("machine_pid", Kind::Int32, part, |it| {
            it.guest.map(|(pid, _)| pid).into()
        });
        self.add("vcpu", Kind::Int32, part, |it| {
            it.guest.map(|(_, vcpu)| vcpu).into()
        });
    }
}
