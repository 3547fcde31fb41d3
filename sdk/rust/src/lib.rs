//! Write a ptframe decoder plugin in safe Rust: implement [`Decoder`], and name it in [`export!`].
//!
//! A decoder reports what ran as [`Edge`]s: runs of consecutive instructions, each with the branch
//! that ends it. The *host*, which is ptframe, adds threads, symbols, call stacks and every output
//! format. `ptframe plugins new NAME` writes a project to start from, and the `spec` folder of
//! ptframe's source is the contract.
//!
//! This is a whole plugin, for a trace that lists the calls of a machine with 4-byte instructions:
//!
//! ```
//! #![forbid(unsafe_code)]
//! use ptframe_sdk::branch::{BRANCH, CALL, TAKEN};
//! use ptframe_sdk::{
//!     Context, Decoder, Edge, Error, Host, Info, Input, NO_LEVEL, Queue, Segment, Slice, Stream,
//!     Text,
//! };
//!
//! struct CallLog {
//!     queues: Vec<Queue>,
//!     streams: Vec<Stream>,
//! }
//!
//! impl Decoder for CallLog {
//!     const INFO: Info = Info {
//!         name: Text::of("call-log"),
//!         version: Text::of("1.0.0"),
//!         summary: Text::of("The source and target of each call, as 32-bit words"),
//!         auxtrace_types: Slice::new(&[0x8000_ca11]),
//!         options: Slice::EMPTY,
//!     };
//!
//!     type Worker = ();
//!
//!     fn open(input: &Input) -> Result<Self, Error> {
//!         let queues = Queue::all(input);
//!         let streams = queues.iter().map(Queue::stream).collect();
//!         Ok(CallLog { queues, streams })
//!     }
//!
//!     fn streams(&self) -> &[Stream] {
//!         &self.streams
//!     }
//!
//!     // Without `next_sync`, a segment is a whole stream.
//!     fn decode(
//!         &self,
//!         _worker: &mut (),
//!         input: &Input,
//!         segment: &Segment,
//!         host: &mut Host,
//!     ) -> Result<(), Error> {
//!         let scope = host.resolve(&Context::default());
//!         host.enter(&scope);
//!         for piece in &self.queues[segment.stream as usize].pieces {
//!             let (words, _) = piece.bytes(input).as_chunks();
//!             let (calls, _) = words.as_chunks();
//!             for &[source, target] in calls {
//!                 let source = u64::from(u32::from_le_bytes(source));
//!                 let target = u64::from(u32::from_le_bytes(target));
//!                 host.edge(&Edge {
//!                     start: source,
//!                     end: source + 4,
//!                     target,
//!                     instructions: 1,
//!                     last_length: 4,
//!                     flags: TAKEN | BRANCH | CALL,
//!                     space: scope.space(source),
//!                     target_space: scope.space(target),
//!                     level: NO_LEVEL,
//!                     target_level: NO_LEVEL,
//!                     ..Edge::default()
//!                 });
//!             }
//!         }
//!         Ok(())
//!     }
//! }
//!
//! ptframe_sdk::export!(CallLog);
//!
//! # fn main() {
//! let buffers = [ptframe_sdk::Buffer::new(&[0, 16, 0, 0, 0, 32, 0, 0])];
//! let input = Input { buffers: Slice::new(&buffers), ..Input::default() };
//! let instance = ptframe_sdk::driver::Plugin::of::<CallLog>().open(input).unwrap();
//! assert_eq!(instance.streams()[0].length, 8);
//! # }
//! ```
//!
//! | To | Use |
//! |---|---|
//! | Join a recording's buffers into streams, and read them | [`Queue`], [`Reader`] |
//! | Read code, and report flow, times and damage | [`Host`] |
//! | Walk code without decoding it again | [`BlockCache`] |
//! | Learn code once for all processes | [`SharedCode`] |
//! | Report quickly from an inner loop | [`Host::burst`], [`Host::steps`], [`prefetch`], [`cold_path`] |
//! | Decode one stream on many threads | [`Decoder::next_sync`] |
//! | Report samples of your own | [`Decoder::sample_kinds`], [`Host::samples`] |
//! | Name privilege levels, and describe instructions | [`Decoder::LEVELS`], [`Decoder::classify`] |
//! | Offer or use a later addition to the ABI | [`Extension`] |
//! | Test without ptframe | the `ptframe-testkit` crate |

#![deny(missing_docs)]

mod blocks;
mod burst;
mod decoder;
pub mod driver;
mod extension;
mod hints;
mod host;
mod panics;
mod queues;
mod reader;
mod shared_code;
mod table;

pub use blocks::{Block, BlockCache, BlockId, Exit, Link, Place, Shape};
pub use burst::Burst;
pub use decoder::{Decoder, Error, Syntax};
pub use extension::{Extension, Offer};
pub use hints::{cold_path, prefetch};
pub use host::Host;
pub use ptframe_abi as abi;
pub use ptframe_abi::{
    Attr, AuxRecord, Buffer, Clock, Code, Context, Description, Edge, Event, Info, Input,
    Instruction, MAX_PATH_EDGES, NO_LEVEL, NONE, Property, Sample, SampleKind, Scope, Segment,
    Slice, Stream, SyncPoint, Text, branch, error, event, sample_key, wants,
};
pub use queues::{Owner, Piece, Queue};
pub use reader::Reader;
pub use shared_code::SharedCode;
pub use table::table;

/// Exports a [`Decoder`] from a `cdylib` crate, with the layout of its types for the host to check.
///
/// A library holds one decoder. It must not be built with `panic = "abort"`, because a panic in the
/// decoder would then end ptframe.
#[macro_export]
macro_rules! export {
    ($decoder:ty) => {
        const _: () = {
            assert!(
                cfg!(panic = "unwind"),
                "a ptframe plugin must not be built with panic = \"abort\""
            );

            #[unsafe(no_mangle)]
            extern "C" fn ptframe_plugin_v1() -> &'static $crate::abi::PluginTable {
                $crate::table::<$decoder>()
            }

            #[unsafe(no_mangle)]
            extern "C" fn ptframe_layout_v1() -> &'static $crate::abi::Layout {
                &$crate::abi::LAYOUT
            }
        };
    };
}
