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
//!     let machine = MockHost::default().with_code(0x1000, code);
//!     conformance::assert_conforms(Plugin::of::<D>(), input, machine);
//! }
//! ```

mod damage;
mod extensions;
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
use ptframe_sdk::driver::{KNOWN_EXTENSIONS, Plugin};
use ptframe_sdk::{Input, Property, Slice};
use splits::Baseline;
use std::sync::Mutex;

/// Runs the checks that need no recording, and tells `observer` each result.
pub fn check_tables(plugin: Plugin, observer: &mut dyn Observer) {
    observer.finished("table", tables::info(plugin));
    observer.trying("an unknown extension");
    observer.finished("extensions", tables::extensions(plugin));
    observer.trying("random bytes as instructions");
    let result = tables::instructions(plugin);
    finish_if_tried(
        observer,
        "instructions",
        result,
        "it has neither of their functions",
    );
    let verdict = damage::empty(plugin, &Mutex::new(MockHost::default()), observer);
    observer.finished("empty input", verdict);
}

fn finish_if_tried(
    observer: &mut dyn Observer,
    check: &str,
    result: Result<Option<String>, String>,
    why_not: &str,
) {
    match result.transpose() {
        Some(verdict) => observer.finished(check, verdict),
        None => observer.not_tried(check, why_not),
    }
}

/// Runs the checks that decode a recording, and tells `observer` each result. If plain decoding
/// fails, the other checks do not run.
pub fn check_recording<'a>(
    plugin: Plugin,
    input: Input,
    machine: impl Machine<'a>,
    observer: &mut dyn Observer,
) {
    let mut properties = input.properties.to_vec();
    properties.push(Property::new(extensions::PROPERTY, KNOWN_EXTENSIONS));
    let input = Input {
        wants: input.wants | WANTS_EVERYTHING,
        properties: Slice::new(&properties),
        ..input
    };
    let machine = Mutex::new(machine);
    observer.trying("each stream as one segment");
    let baseline = match Baseline::decode(plugin, input, &machine) {
        Ok(baseline) => baseline,
        Err(fault) => {
            observer.finished("decoding", Err(fault));
            return;
        }
    };
    observer.finished("decoding", Ok(baseline.summary()));
    let verdict = baseline.check_repeats(observer);
    observer.finished("results repeat", verdict);
    let result = baseline.check_splits(observer);
    finish_if_tried(
        observer,
        "any split equals no split",
        result,
        "it finds no sync point in this recording",
    );
    observer.trying("random bytes as instructions of the recording");
    let result = extensions::architecture(baseline.instance());
    finish_if_tried(
        observer,
        "architecture",
        result,
        "it describes no instruction",
    );
    observer.trying("a host that knows no extensions");
    observer.finished(
        "older host",
        extensions::older_host(plugin, input, &machine),
    );
    let verdict = damage::cut(plugin, input, &machine, observer);
    observer.finished("cut input", verdict);
    let verdict = damage::corrupt(plugin, input, &machine, observer);
    observer.finished("corrupt input", verdict);
}

/// Runs all the checks, and panics with a list of those that fail.
#[track_caller]
pub fn assert_conforms<'a>(plugin: Plugin, input: Input, machine: impl Machine<'a>) {
    struct Faults(Vec<String>);

    impl Observer for Faults {
        fn finished(&mut self, check: &str, verdict: Verdict) {
            if let Err(fault) = verdict {
                self.0.push(format!("{check}: {fault}"));
            }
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
