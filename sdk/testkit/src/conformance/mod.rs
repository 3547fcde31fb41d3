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
mod referee;
mod rules;
mod splits;
mod tables;
mod transcript;

use crate::MockHost;
use ptframe_sdk::driver::{Plugin, Services};
use ptframe_sdk::{Code, Context, Input, Scope, Stream, wants};
use std::sync::Mutex;

/// Asks for every kind of report, and for no short cut.
pub const WANTS_EVERYTHING: u32 = wants::TIME
    | wants::CYCLES
    | wants::CLOCK
    | wants::POWER
    | wants::PAYLOADS
    | wants::TRANSACTIONS
    | wants::INTERRUPTS
    | wants::SAMPLES;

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

/// What a check saw, or what is wrong.
pub type Verdict = Result<String, String>;

/// Follows the checks as they run.
pub trait Observer {
    /// The plugin is about to be called. If it crashes or hangs, this was the cause.
    fn trying(&mut self, _what: &str) {}
    fn finished(&mut self, check: &str, verdict: Verdict);
}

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

/// SplitMix64. The checks are seeded, so a failure repeats.
struct Random(u64);

impl Random {
    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    /// 0 if `limit` is.
    fn below(&mut self, limit: usize) -> usize {
        (self.next() % limit.max(1) as u64) as usize
    }
}
