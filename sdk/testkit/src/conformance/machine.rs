//! The threads and the code that a recording's trace is decoded against.

use crate::mock_host::{GUEST_SPACE, MockHost};
use ptframe_sdk::driver::Services;
use ptframe_sdk::{Code, Context, Scope, Stream};

/// The traced machine: which thread ran when, and which code it ran. [`MockHost`] is one.
pub trait Machine<'a>: Send {
    /// Finds the thread that runs in a context of a stream, and its address spaces.
    fn resolve(&mut self, stream: &Stream, context: &Context) -> Scope;
    /// Returns the region of code that holds an address, or `None` if there is no such address
    /// space.
    fn code(&mut self, space: u32, address: u64) -> Option<Code<'a>>;
}

impl<'a> Machine<'a> for MockHost<'a> {
    fn resolve(&mut self, _stream: &Stream, context: &Context) -> Scope {
        Services::resolve(self, context)
    }

    fn code(&mut self, space: u32, address: u64) -> Option<Code<'a>> {
        (space <= GUEST_SPACE).then(|| Services::code(self, space, address))
    }
}
