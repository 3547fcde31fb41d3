//! Reading blocks from a host's code.

use crate::bytes;
use ptframe_sdk::driver::Plugin;
use ptframe_sdk::{Decoder, Error, Exit, Host, Info, Input, Place, Segment, Slice, Stream, Text};
use ptframe_testkit::MockHost;
use ptframe_x86::{MAX_BLOCK_INSTRUCTIONS, count_until, read_block, tag};
use std::cell::Cell;

const START: Place = Place {
    address: 0x1000,
    space: 0,
    isa: 64,
    level: 0,
    flags: 0,
};

/// Only a decoder is given a host, so this one runs a test's checks.
struct Checker;

thread_local!(static CHECK: Cell<Option<fn(&Host)>> = const { Cell::new(None) });

impl Decoder for Checker {
    const INFO: Info = Info {
        name: Text::of("checker"),
        version: Text::EMPTY,
        summary: Text::EMPTY,
        auxtrace_types: Slice::EMPTY,
        options: Slice::EMPTY,
    };
    type Worker = ();

    fn open(_: &Input) -> Result<Self, Error> {
        Ok(Checker)
    }

    fn streams(&self) -> &[Stream] {
        &[Stream {
            length: 1,
            id: 0,
            cpu: -1,
            tid: -1,
            reserved: 0,
        }]
    }

    fn decode(&self, _: &mut (), _: &Input, _: &Segment, host: &mut Host) -> Result<(), Error> {
        CHECK.take().unwrap()(host);
        Ok(())
    }
}

/// Runs `check` with `regions` of code one after another at `START`.
fn with_code(regions: &[Vec<u8>], check: fn(&Host)) {
    let mut host = MockHost::default();
    let mut address = START.address;
    for region in regions {
        host = host.with_code(address, region);
        address += region.len() as u64;
    }
    CHECK.set(Some(check));
    host.decode(&Plugin::of::<Checker>().open(Input::default()).unwrap())
        .unwrap();
    assert!(CHECK.get().is_none());
}

/// The end, the count of instructions, the last one's length and the exit of the block at `START`.
fn outline(host: &Host) -> (u64, u32, u8, Exit) {
    let shape = read_block(host, START);
    (shape.end, shape.instructions, shape.last_length, shape.exit)
}

#[test]
fn a_block_runs_over_regions_and_newer_instructions_to_its_branch() {
    with_code(
        &[
            bytes("90 48 89"),
            bytes("e7 d5 10 50"),
            bytes("74"),
            bytes("10 90"),
        ],
        |host| {
            assert_eq!(outline(host), (0x1009, 4, 2, Exit::Conditional));
            assert_eq!(read_block(host, START).target, 0x1019);
        },
    );
}

#[test]
fn missing_or_undefined_code_ends_a_block() {
    for code in ["90 90", "90 90 e8 00", "90 90 06 c3"] {
        with_code(&[bytes(code)], |host| {
            assert_eq!(outline(host), (0x1002, 2, 0, Exit::NoCode))
        });
    }
}

#[test]
fn zeros_and_ud2_are_not_walked_to_the_branch_behind_them() {
    for code in [
        "90 90 00 00 00 00 c3",
        "90 90 0f 0b c3",
        "90 90 0f b9 c0 c3",
    ] {
        with_code(&[bytes(code)], |host| {
            assert_eq!(outline(host), (0x1002, 2, 0, Exit::NoCode));
            assert_eq!(count_until(host, START, 0x1002), Some(2));
            assert_eq!(count_until(host, START, 0x1004), None);
        });
    }
}

#[test]
fn an_addition_that_is_encoded_as_two_zeros_is_code() {
    with_code(&[bytes("00 00 00 c8 c3")], |host| {
        assert_eq!(outline(host), (0x1005, 3, 1, Exit::Indirect));
    });
}

#[test]
fn a_very_long_run_is_cut() {
    with_code(&[vec![0x90; 10_000]], |host| {
        assert_eq!(
            outline(host),
            (0x2000, MAX_BLOCK_INSTRUCTIONS, 0, Exit::FallThrough)
        );
    });
}

#[test]
fn a_walk_stops_only_between_the_instructions_of_its_block() {
    with_code(&[bytes("90 48 89 e7 74 00 90")], |host| {
        let counts = [0xfff, 0x1000, 0x1001, 0x1002, 0x1004, 0x1006]
            .map(|stop| count_until(host, START, stop));
        assert_eq!(counts, [None, Some(0), Some(1), None, Some(2), None]);
    });
}

#[test]
fn a_block_has_the_tags_of_its_instructions() {
    with_code(&[bytes("0f 22 d8 f3 0f ae e0 c3")], |host| {
        assert_eq!(
            read_block(host, START).tag,
            tag::WRITES_CR3 | tag::PTWRITE | tag::NEAR_RETURN
        );
    });
}

#[test]
fn an_emulated_ptwrite_is_known_by_its_marker() {
    let jump = || bytes("eb 10 0f 0b");
    with_code(&[jump(), b"perf,ptwrite  ".into()], |host| {
        assert_eq!(read_block(host, START).tag, tag::EMULATED_PTWRITE)
    });
    with_code(&[jump(), b"something else".into()], |host| {
        assert_eq!(read_block(host, START).tag, 0)
    });
}
