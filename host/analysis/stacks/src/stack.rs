//! One thread's call stack. The rules that change it are in `editor`.

use crate::frame::{Frame, Link, Linkage, ReturnAddress};
use crate::functions::FunctionId;
use std::collections::VecDeque;

/// The most frames in a stack. Deeper calls get no frame, and count as part of the deepest one.
pub const MAX_DEPTH: usize = 4096;

/// A frame of a stack that is not running. The observer has seen it end, so it has no data.
#[derive(Clone, Copy)]
pub(crate) struct SavedFrame {
    pub function: FunctionId,
    pub linkage: Linkage,
}

/// A stack that is not running, with the outermost frame first.
pub(crate) type SavedStack = Vec<SavedFrame>;

/// A thread's open calls. `D` is the observer's data in each frame.
pub struct Stack<D> {
    pub(crate) frames: Vec<Frame<D>>,
    /// The return addresses of the calls beyond [`MAX_DEPTH`], the outermost first.
    pub(crate) frameless: VecDeque<ReturnAddress>,
    /// Where the thread should go on, while it is in code that is not traced.
    pub(crate) paused_at: Option<ReturnAddress>,
    /// Trace was lost since the last edge.
    pub(crate) has_gap: bool,
    /// The thread's other stacks, such as those of coroutines, the oldest first.
    pub(crate) suspended: VecDeque<SavedStack>,
    /// The frames of the thread's guest, from an exit until the next entry.
    pub(crate) guest: SavedStack,
    /// Until the thread has run this many instructions, searches stay near the top.
    pub(crate) shallow_until: u64,
}

impl<D> Default for Stack<D> {
    fn default() -> Self {
        Stack {
            frames: Vec::new(),
            frameless: VecDeque::new(),
            paused_at: None,
            has_gap: false,
            suspended: VecDeque::new(),
            guest: SavedStack::new(),
            shallow_until: 0,
        }
    }
}

impl<D> Stack<D> {
    /// The frames, the outermost first.
    pub fn frames(&self) -> &[Frame<D>] {
        &self.frames
    }

    /// The known return addresses, the innermost first.
    pub fn return_addresses(&self) -> impl Iterator<Item = ReturnAddress> {
        let of_frames = self.frames.iter().rev().filter_map(Frame::return_address);
        self.frameless.iter().rev().copied().chain(of_frames)
    }

    /// Whether the top frame is in a retpoline, whose return will be an indirect call or jump.
    #[inline]
    pub fn is_in_retpoline(&self) -> bool {
        self.frames.last().is_some_and(|top| top.in_retpoline)
    }

    /// How many calls are open. The outermost frame counts only if its call is in the trace.
    pub fn calls(&self) -> usize {
        let outermost_is_unknown = self
            .frames
            .first()
            .is_some_and(|frame| frame.linkage.link == Link::Unknown);
        self.frames.len() + self.frameless.len() - usize::from(outermost_is_unknown)
    }
}
