//! Tests where the driver keeps a plugin's failures.

use ptframe_sdk::driver::{Instance, Plugin, Services};
use ptframe_sdk::{
    Code, Context, Decoder, Edge, Error, Event, Host, Info, Input, Scope, Segment, Slice, Stream,
    SyncPoint, Syntax, Text,
};
use std::fmt;

/// A decoder that opens any input and then fails in every call. Each `TEST` has a table of its
/// own, so that the tests do not share a process-wide failure.
struct Broken<const TEST: u32>;

impl<const TEST: u32> Decoder for Broken<TEST> {
    const INFO: Info = Info {
        name: Text::of("broken"),
        version: Text::of("1.0.0"),
        summary: Text::of("Fails in every call"),
        auxtrace_types: Slice::new(&[TEST]),
        options: Slice::EMPTY,
    };

    type Worker = ();

    fn open(_: &Input) -> Result<Self, Error> {
        Ok(Broken)
    }

    fn streams(&self) -> &[Stream] {
        &[Stream {
            length: 8,
            id: 0,
            cpu: -1,
            tid: -1,
            reserved: 0,
        }]
    }

    fn next_sync(&self, _: &Input, _: usize, _: u64) -> Option<SyncPoint> {
        panic!("in next_sync")
    }

    fn decode(&self, _: &mut (), _: &Input, _: &Segment, _: &mut Host) -> Result<(), Error> {
        Err("in decode".into())
    }

    fn dump_info(&self, _: &Input, _: &mut dyn fmt::Write) -> fmt::Result {
        panic!("in dump")
    }

    fn instruction_length(_: u8, _: &[u8]) -> Option<usize> {
        panic!("in instruction_length")
    }

    fn disassemble(_: u8, _: Syntax, _: u64, _: &[u8], _: &mut dyn fmt::Write) -> fmt::Result {
        panic!("in disassemble")
    }
}

/// A host for a decoder that never calls it.
struct UnusedHost;

impl Services<'static> for UnusedHost {
    fn resolve(&mut self, _: &Context) -> Scope {
        unreachable!()
    }

    fn code(&mut self, _: u32, _: u64) -> Code<'static> {
        unreachable!()
    }

    fn edge(&mut self, _: &Edge) -> u32 {
        unreachable!()
    }

    fn path(&mut self, _: &[u32]) -> u32 {
        unreachable!()
    }

    fn tokens(&mut self, _: &[u32]) {}

    fn event(&mut self, _: &Event) {}
}

fn open(plugin: Plugin) -> Instance<'static> {
    plugin.open(Input::default()).unwrap()
}

#[track_caller]
fn assert_failed_in(instance: &Instance, function: &str) {
    let failure = instance.first_failure().unwrap();
    assert!(failure.panicked);
    assert!(
        failure.message.starts_with(&format!("in {function} (")),
        "{failure}"
    );
}

#[test]
fn a_failure_marks_its_instance_and_no_other() {
    let plugin = Plugin::of::<Broken<1>>();
    let earlier = open(plugin);

    let instance = open(plugin);
    assert_eq!(instance.next_sync(0, 0), None);
    assert_failed_in(&instance, "next_sync");

    let instance = open(plugin);
    assert!(instance.dump(None, &mut |_| {}).is_err());
    assert_failed_in(&instance, "dump");

    let instance = open(plugin);
    assert_eq!(instance.instruction_length(0, &[0]), None);
    assert_failed_in(&instance, "instruction_length");

    let instance = open(plugin);
    instance.disassemble(0, Syntax::Usual, 0, &[0], &mut Vec::new());
    assert_failed_in(&instance, "disassemble");

    assert_eq!(plugin.instruction_length(0, &[0]), None);
    assert_eq!(earlier.first_failure(), None);
    assert_eq!(open(plugin).first_failure(), None);
}

#[test]
fn the_first_failure_is_kept_and_the_plugin_remembers_it_after_close() {
    let plugin = Plugin::of::<Broken<2>>();
    let instance = open(plugin);
    instance.next_sync(0, 0);
    instance.instruction_length(0, &[0]);
    assert_failed_in(&instance, "next_sync");

    let failure = instance.first_failure();
    drop(instance);
    assert_eq!(plugin.first_failure(), failure);
}

#[test]
fn decode_and_the_try_calls_return_their_failure_and_keep_nothing() {
    let plugin = Plugin::of::<Broken<3>>();
    let instance = open(plugin);
    let segment = Segment {
        start: 0,
        end: 8,
        stream: 0,
        reserved: 0,
    };
    let decoded = instance.worker().decode(&segment, &mut UnusedHost);
    assert_eq!(decoded.unwrap_err().message, "in decode");
    let length = plugin.try_instruction_length(0, &[0]);
    assert!(length.unwrap_err().panicked);
    let disassembled = plugin.try_disassemble(0, Syntax::Usual, 0, &[0], &mut Vec::new());
    assert!(disassembled.unwrap_err().panicked);

    assert_eq!(instance.first_failure(), None);
    assert_eq!(plugin.first_failure(), None);
}
