//! The threads and the code that a recording's trace is decoded against.

use crate::MockHost;
use ptframe_sdk::driver::Services;
use ptframe_sdk::{Code, Context, Scope, Stream};

/// The traced machine: who ran when, and which code.
pub trait Machine<'a>: Send {
    fn resolve(&mut self, stream: &Stream, context: &Context) -> Scope;
    /// `None` if there is no such address space.
    fn code(&mut self, space: u32, address: u64) -> Option<Code<'a>>;
}

impl<'a> Machine<'a> for MockHost<'a> {
    fn resolve(&mut self, _stream: &Stream, context: &Context) -> Scope {
        Services::resolve(self, context)
    }

    fn code(&mut self, space: u32, address: u64) -> Option<Code<'a>> {
        (space <= 1).then(|| Services::code(self, space, address))
    }
}
