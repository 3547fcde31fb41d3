//! The checks that every plugin should pass. `ptframe plugins check` runs these too.
//!
//! ```
//! use ptframe_sdk::driver::Plugin;
//! use ptframe_sdk::{Buffer, Decoder, Input, Slice};
//! use ptframe_testkit::{MockHost, conformance};
//!
//! fn conforms<D: Decoder>(trace: &[u8], code: &[u8]) {
//!     let buffers = [Buffer::new(trace)];
//!     let input = Input { buffers: Slice::new(&buffers), ..Input::default() };
//!     conformance::assert_conforms(Plugin::of::<D>(), input, MockHost::default().with_code(0x1000, code));
//! }
//! ```

mod damage;
mod machine;
mod observer;
mod random;
mod rules;
mod splits;
mod strict_host;
mod tables;
mod transcript;
mod wants;

pub use machine::Machine;
pub use observer::{Observer, Verdict};
pub use wants::WANTS_EVERYTHING;

use crate::MockHost;
use ptframe_sdk::Input;
use ptframe_sdk::driver::Plugin;
use std::sync::Mutex;

/// The checks that need no recording.
pub fn check_tables(plugin: Plugin, observer: &mut dyn Observer) {
    observer.finished("table", tables::info(plugin));
    observer.trying("an unknown extension");
    observer.finished("extensions", tables::extensions(plugin));
    observer.trying("random bytes as instructions");
    observer.finished("instructions", tables::instructions(plugin));
    let verdict = damage::empty(plugin, &Mutex::new(MockHost::default()), observer);
    observer.finished("empty input", verdict);
}

/// The checks of what a plugin makes of a recording.
pub fn check_recording<'a>(
    plugin: Plugin,
    input: Input,
    machine: impl Machine<'a>,
    observer: &mut dyn Observer,
) {
    let (input, machine) = (
        Input {
            wants: input.wants | WANTS_EVERYTHING,
            ..input
        },
        Mutex::new(machine),
    );
    observer.trying("each stream as one segment");
    let baseline = splits::Baseline::of(plugin, input, &machine);
    observer.finished(
        "decoding",
        baseline
            .as_ref()
            .map(splits::Baseline::summary)
            .map_err(String::clone),
    );
    let Ok(baseline) = baseline else { return };
    let verdict = baseline.repeats(observer);
    observer.finished("results repeat", verdict);
    let verdict = baseline.splits(observer);
    observer.finished("any split equals no split", verdict);
    let verdict = damage::cut(plugin, input, &machine, observer);
    observer.finished("cut input", verdict);
    let verdict = damage::corrupt(plugin, input, &machine, observer);
    observer.finished("corrupt input", verdict);
}

/// Runs all the checks, and panics with those that fail.
#[track_caller]
pub fn assert_conforms<'a>(plugin: Plugin, input: Input, machine: impl Machine<'a>) {
    struct Faults(Vec<String>);

    impl Observer for Faults {
        fn finished(&mut self, check: &str, verdict: Verdict) {
            self.0
                .extend(verdict.err().map(|fault| format!("{check}: {fault}")));
        }
    }

    let mut faults = Faults(Vec::new());
    check_tables(plugin, &mut faults);
    check_recording(plugin, input, machine, &mut faults);
    assert!(
        faults.0.is_empty(),
        "the plugin does not conform:\n{}",
        faults.0.join("\n")
    );
}
