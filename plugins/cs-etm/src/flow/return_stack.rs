//! The trace unit's return stack: it leaves out the address of an indirect branch that goes where the stack says.

use std::collections::VecDeque;

use super::Flow;
use crate::packets::CodeAddress;

/// No trace unit's is deeper.
const DEPTH: usize = 16;

#[derive(Default)]
pub struct ReturnStack {
    addresses: VecDeque<CodeAddress>,
    /// The last branch was indirect, so the stack gives its target unless the trace does.
    is_predicting: bool,
    /// That branch's own return address, which is pushed after the comparison.
    link: Option<CodeAddress>,
    /// After a TraceInfo, the stack is in use from the next address.
    is_paused: bool,
}

impl ReturnStack {
    /// A branch was taken. `link` is the return address of a call.
    pub fn branch(&mut self, is_indirect: bool, link: Option<CodeAddress>) {
        if !self.is_paused {
            (self.is_predicting, self.link) = (is_indirect, link);
            if !is_indirect {
                self.push_link();
            }
        }
    }

    #[inline]
    pub fn address_given(&mut self) {
        (self.is_predicting, self.is_paused) = (false, false);
        self.push_link();
    }

    pub fn clear(&mut self) {
        self.addresses.clear();
        (self.is_predicting, self.link) = (false, None);
    }

    pub fn restart(&mut self) {
        self.clear();
        self.is_paused = true;
    }

    #[inline]
    fn push_link(&mut self) {
        if let Some(link) = self.link.take() {
            self.addresses.truncate(DEPTH - 1);
            self.addresses.push_front(link);
        }
    }
}

impl Flow<'_, '_> {
    /// The trace went on without an address for the last branch.
    pub(super) fn take_predicted_return(&mut self) {
        if std::mem::take(&mut self.returns.is_predicting) {
            self.next = self.returns.addresses.pop_front();
            self.returns.push_link();
        }
    }
}
