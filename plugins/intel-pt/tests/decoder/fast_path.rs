//! The worked example in the documentation of `flow::fast_path`.

use crate::support::*;
use ptframe_sdk::abi::token;
use ptframe_sdk::driver::Services;
use ptframe_sdk::{Buffer, Code, Context, Edge, Event, Scope};
use ptframe_testkit::MockHost;

#[rustfmt::skip]
const LOOP: &[u8] = &[
    0x85, 0xc0,       // 1000 test %eax, %eax
    0x74, 0x05,       // 1002 je 1009
    0xe8, 2, 0, 0, 0, // 1004 call 100b
    0xff, 0xe2,       // 1009 jmp *%rdx
    0xc3,             // 100b ret
];

/// A host that numbers steps from 0, and keeps the step tokens as they come.
struct TokenRecorder<'a> {
    code: MockHost<'a>,
    /// A description of each step.
    steps: Vec<String>,
    tokens: Vec<u32>,
}

impl TokenRecorder<'_> {
    fn define(&mut self, description: String) -> u32 {
        self.steps.push(description);
        self.steps.len() as u32 - 1
    }
}

impl<'a> Services<'a> for TokenRecorder<'a> {
    fn resolve(&mut self, context: &Context) -> Scope {
        self.code.resolve(context)
    }

    fn code(&mut self, space: u32, address: u64) -> Code<'a> {
        self.code.code(space, address)
    }

    fn edge(&mut self, edge: &Edge) -> u32 {
        self.define(format!("edge {:x} to {:x}", edge.start, edge.target))
    }

    fn path(&mut self, edges: &[u32]) -> u32 {
        self.define(format!("path {edges:?}"))
    }

    fn tokens(&mut self, tokens: &[u32]) {
        let is_step = |word: &&u32| *word & token::KIND == token::STEP;
        self.tokens.extend(tokens.iter().filter(is_step));
    }

    fn event(&mut self, _: &Event) {}
}

/// Decodes four passes through the loop, of which only the third takes the `je`.
fn decode_four_passes(setup: Setup) -> TokenRecorder {
    let mut trace = header(pt(), 80_000, TOP);
    for bits in ["01", "01", "1", "01"] {
        trace = trace.tnt(bits).tip(TOP);
    }
    // The fast path leaves the last 8 bytes of an interval to the slow path.
    let trace = trace.pad(8);
    let setup = setup.code(LOOP);
    let mut host = TokenRecorder {
        code: setup.host(),
        steps: Vec::new(),
        tokens: Vec::new(),
    };
    setup.decode_with(&[Buffer::new(&trace)], &mut host);
    host
}

#[test]
fn without_times_each_pass_through_a_loop_is_one_token() {
    let host = decode_four_passes(untimed());
    assert_eq!(
        host.steps,
        [
            "edge 1000 to 1004",
            "edge 1004 to 100b",
            "edge 100b to 1009",
            "edge 1009 to 1000",
            "path [0, 1, 2, 3]",
            "edge 1000 to 1009",
            "path [5, 3]",
        ]
    );
    assert_eq!(host.tokens, [4, 4, 6, 4]);
}

#[test]
fn with_times_each_packet_is_one_token() {
    let host = decode_four_passes(timed());
    let last_pass = host.tokens.last_chunk::<2>().unwrap();
    assert_eq!(
        last_pass.map(|step| host.steps[step as usize].as_str()),
        ["path [0, 1, 2]", "edge 1009 to 1000"]
    );
}
