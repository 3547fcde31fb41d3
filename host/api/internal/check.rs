//! Runs the conformance checks of a plugin on a recording.

use crate::trace::Trace;
use ptframe_engine::Decoding;
use ptframe_sdk::{Code, Context, Scope, Stream};
use ptframe_testkit::conformance::{self, Machine, Observer, WANTS_EVERYTHING};

/// Checks the trace's plugin, and tells `observer` how each check went.
pub fn check_plugin(trace: &Trace, observer: &mut impl Observer) {
    let checked = trace.whole().with_decoding(WANTS_EVERYTHING, |decoding| {
        if let Some(instance) = decoding.instance() {
            let input = ptframe_sdk::Input {
                wants: 0,
                ..*instance.input()
            };
            conformance::check_recording(instance.plugin(), input, Recorded(decoding), observer);
        }
    });
    if let Err(error) = checked {
        observer.finished("decoding", Err(error.to_string()));
    }
}

/// The threads and code of a recording, as a decode sees them.
struct Recorded<'a>(&'a Decoding<'a>);

impl<'a> Machine<'a> for Recorded<'a> {
    fn resolve(&mut self, stream: &Stream, context: &Context) -> Scope {
        self.0.resolve(stream, context)
    }

    fn code(&mut self, space: u32, address: u64) -> Option<Code<'a>> {
        self.0.code(space, address)
    }
}
