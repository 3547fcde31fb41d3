//! The start of a sample's line: event, thread, CPU, time and period.

use super::members::{member, thread_members, time_member};
use crate::text::Span;
use ptframe_engine::ThreadContextId;
use ptframe_samples::{EventList, Sample, Stamp};
use rustc_hash::FxHashMap;

/// The size of the block in which a head is copied.
pub const HEAD_BLOCK: usize = 128;

/// The head of a thread's branches at one time.
#[derive(Clone, Copy)]
struct BranchHead {
    thread: ThreadContextId,
    time: u64,
    /// Its part of [`Head::branch_text`].
    text: Span,
}

/// Renders heads, and keeps the parts that will recur.
pub struct Head<'a> {
    events: &'a EventList,
    /// The text before the time, for each thread context and event.
    starts: FxHashMap<(ThreadContextId, usize), Box<[u8]>>,
    /// The heads of the steps that wait to be printed.
    branch_text: Vec<u8>,
    /// The last of those. Times are in nanoseconds, so an earlier one seldom recurs.
    last_branch: Option<BranchHead>,
}

impl<'a> Head<'a> {
    pub fn new(events: &'a EventList) -> Self {
        Head {
            events,
            starts: FxHashMap::default(),
            branch_text: Vec::new(),
            last_branch: None,
        }
    }

    /// Appends the head of a sample's line.
    #[inline]
    pub fn print(&mut self, text: &mut Vec<u8>, sample: &Sample) {
        if let Some(id) = sample.thread_id {
            let entry = self.starts.entry((id, sample.event));
            text.extend_from_slice(entry.or_insert_with(|| start(self.events, sample)));
        } else {
            text.extend_from_slice(&start(self.events, sample));
        }
        time_member(text, sample.time);
        if let Some((machine_pid, vcpu)) = sample.thread.guest {
            member(text, "machine_pid", machine_pid);
            member(text, "vcpu", vcpu);
        }
        member(text, "period", sample.period);
    }

    /// Returns the head of a branch, if it is the one that was rendered last.
    #[inline]
    pub fn cached_for_branch(&self, stamp: &Stamp) -> Option<Span> {
        let head = self.last_branch?;
        (head.thread == stamp.thread_id && head.time == stamp.time).then_some(head.text)
    }

    /// Adds the head of a branch to [`Head::branch_text`], and returns where it is.
    pub fn render_for_branch(&mut self, stamp: &Stamp) -> Span {
        let sample = Sample {
            thread_id: Some(stamp.thread_id),
            ..Sample::new(stamp.event, stamp.thread, stamp.time)
        };
        let mut text = std::mem::take(&mut self.branch_text);
        let start = text.len();
        self.print(&mut text, &sample);
        let span = Span {
            start: start as u32,
            length: (text.len() - start) as u32,
        };
        self.branch_text = text;
        self.last_branch = Some(BranchHead {
            thread: stamp.thread_id,
            time: stamp.time,
            text: span,
        });
        span
    }

    /// Hands the heads of branches to `print`, and then forgets them.
    pub fn drain_branch_text(&mut self, print: impl FnOnce(&[u8])) {
        // With this padding, the last head too can be copied as a block.
        self.branch_text.extend_from_slice(&[0; 2 * HEAD_BLOCK]);
        print(&self.branch_text);
        self.branch_text.clear();
        self.last_branch = None;
    }
}

/// Renders a sample's line up to its time.
#[cold]
fn start(events: &EventList, sample: &Sample) -> Box<[u8]> {
    let thread = sample.thread;
    let mut text = b"{\"type\":\"sample\"".to_vec();
    member(&mut text, "event", &events.attrs[sample.event].name);
    member(&mut text, "comm", &*thread.comm);
    thread_members(&mut text, thread.pid, thread.tid, thread.cpu);
    text.into()
}
