//! Mirrors the trace unit's return stack.
//!
//! A trace unit with a return stack pushes the return address of each call. If an indirect branch
//! goes to the address on top, the unit pops it and leaves the Address packet out.

use std::collections::VecDeque;

use crate::packets::CodeAddress;

/// No trace unit has a deeper return stack.
const MAX_DEPTH: usize = 16;

/// The decoder's copy of the return stack.
#[derive(Default)]
pub struct ReturnStack {
    /// The return addresses, newest first.
    addresses: VecDeque<CodeAddress>,
    /// Whether the last branch was indirect, so that the stack has its target unless an Address
    /// packet follows.
    may_pop: bool,
    /// The return address of the last branch, if it was a call. For an indirect call, it is only
    /// pushed once the call's own target has been settled.
    pending_push: Option<CodeAddress>,
    /// After a Trace Info element, the stack is not used until the next address.
    is_paused: bool,
}

impl ReturnStack {
    /// Follows a taken branch, which has a `return_address` if it is a call.
    pub fn branch_taken(&mut self, is_indirect: bool, return_address: Option<CodeAddress>) {
        if self.is_paused {
            return;
        }
        self.may_pop = is_indirect;
        self.pending_push = return_address;
        if !is_indirect {
            self.finish_push();
        }
    }

    /// Notes that the trace gave an address, so the trace unit did not pop one.
    #[inline]
    pub fn address_traced(&mut self) {
        self.may_pop = false;
        self.is_paused = false;
        self.finish_push();
    }

    /// Notes that the trace went on without an address. If the last branch was indirect, this sets
    /// `next_address` to its target, or to `None` if the stack is empty.
    pub fn pop_into(&mut self, next_address: &mut Option<CodeAddress>) {
        if self.may_pop {
            self.may_pop = false;
            *next_address = self.addresses.pop_front();
            self.finish_push();
        }
    }

    /// Empties the stack.
    pub fn clear(&mut self) {
        self.addresses.clear();
        self.may_pop = false;
        self.pending_push = None;
    }

    /// Empties and pauses the stack, as a Trace Info element does.
    pub fn restart(&mut self) {
        self.clear();
        self.is_paused = true;
    }

    #[inline]
    fn finish_push(&mut self) {
        if let Some(address) = self.pending_push.take() {
            self.addresses.truncate(MAX_DEPTH - 1);
            self.addresses.push_front(address);
        }
    }
}
