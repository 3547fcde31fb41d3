//! Write a ptframe decoder plugin in safe Rust: implement [`Decoder`], and name it in [`export!`].

mod blocks;
mod decoder;
pub mod driver;
mod host;
mod queues;
mod table;

pub use blocks::{Block, BlockCache, BlockId, Exit, Link, Place, Shape};
pub use decoder::{Decoder, Error, Syntax};
pub use host::Host;
pub use ptframe_abi as abi;
pub use ptframe_abi::{
    Attr, AuxRecord, Buffer, Clock, Code, Context, Description, Edge, Event, Info, Input, MAX_PATH_EDGES, NO_LEVEL,
    NONE, Property, Scope, Segment, Slice, Stream, SyncPoint, Text, branch, error, event, sample_key, wants,
};
pub use queues::{Piece, Queue};
pub use table::table;

/// Exports a [`Decoder`] from a `cdylib` crate.
#[macro_export]
macro_rules! export {
    ($decoder:ty) => {
        #[unsafe(no_mangle)]
        pub extern "C" fn ptframe_plugin_v1() -> &'static $crate::abi::PluginTable {
            $crate::table::<$decoder>()
        }
    };
}
