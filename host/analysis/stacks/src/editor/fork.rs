//! A forked child starts with a copy of its parent's stack.

use super::Editor;
use crate::frame::{Entry, Frame, Link, Linkage, ReturnAddress};
use crate::functions::FunctionId;
use crate::observer::Observer;
use crate::stack::MAX_DEPTH;

/// The user-space part of a stack that is in a system call.
pub(crate) struct ForkedStack {
    frames: Vec<Frame<()>>,
    /// The address after the system call, where parent and child both go on.
    pub returns_to: ReturnAddress,
}

impl<O: Observer> Editor<'_, '_, O> {
    /// Copies the stack for a child, if the thread is known to be in a system call.
    pub fn fork(&self) -> Option<ForkedStack> {
        let depth = self.depth_below_kernel();
        if depth == 0 || depth >= MAX_DEPTH || self.stack.has_gap {
            return None;
        }
        let returns_to = match self.stack.frames.get(depth) {
            Some(entry) if entry.linkage.link == Link::KernelEntry => entry.linkage.returns_to,
            Some(_) => return None,
            None => self.stack.paused_at?,
        };
        let without_data = |frame: &Frame<O::Data>| Frame {
            function: frame.function,
            entry: frame.entry,
            data: (),
            linkage: frame.linkage,
            in_retpoline: false,
        };
        let frames = self.stack.frames[..depth]
            .iter()
            .map(without_data)
            .collect();
        Some(ForkedStack { frames, returns_to })
    }

    /// Gives an empty stack its parent's frames. What was a guess there is one here. `in_kernel` is
    /// the function in which the child is first seen, if that is the kernel's.
    pub fn inherit(&mut self, parent: ForkedStack, in_kernel: Option<FunctionId>) {
        for frame in parent.frames {
            let entry = if frame.entry.is_guessed() {
                Entry::Found
            } else {
                Entry::Resumed
            };
            self.push(frame.function, frame.linkage, entry);
        }
        let Some(function) = in_kernel else {
            self.stack.paused_at = Some(parent.returns_to);
            return;
        };
        let linkage = Linkage {
            returns_to: parent.returns_to,
            called: function,
            link: Link::KernelEntry,
        };
        self.push(function, linkage, Entry::Found);
    }
}
