//! The machines, threads and address spaces of a recording, over time.
//!
//! A [`Session`] reads all sideband before any trace is decoded, and never changes afterwards, so
//! any number of threads can ask it about any point of the recording:
//!
//! 1. [`Session::position_at`] turns a time into a [`SidebandPosition`].
//! 2. [`Session::resolve`] says which thread runs then, in which address spaces, and until when.
//! 3. [`Session::code`], [`Session::locate`] and [`Session::symbol`] say what is at an address of
//!    such a space. Their answers never change, so they can be cached by [`SpaceId`] and address.
//!
//! `session` holds the state, and `build` fills it in. `positions`, `placement`, `location` and
//! `code` each add one kind of question to it. The other modules are the parts of the state, and
//! know nothing of the whole.

#![deny(missing_docs)]

mod binaries;
mod build;
mod code;
mod error;
mod guests;
mod history;
mod ids;
mod kernels;
mod location;
mod machine;
mod missing_code;
mod notes;
mod options;
mod placement;
mod positions;
mod query;
mod ranges;
mod raw_image;
mod raw_spaces;
mod session;
mod sharing;
mod spaces;
mod timeline;
mod vdso_probes;

pub use binaries::{Binary, BinaryKind};
pub use build::GuestSighting;
pub use code::Code;
pub use error::{Error, Result};
pub use history::SidebandPosition;
pub use ids::{ImageId, MachineId, SpaceId};
pub use location::{Location, Symbol};
pub use machine::Thread;
pub use missing_code::MissingCode;
pub use options::{GuestData, KernelFiles, Options};
pub use query::{Placement, Query};
pub use raw_image::RawImage;
pub use session::Session;
pub use sharing::{RELOCATED_SLOT_BYTES, RELOCATED_START, SharedRegion};
pub use spaces::FamilyId;
pub use spaces::{Mapping, SpaceInfo};
