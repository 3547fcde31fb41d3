//! Extensions, by which the ABI grows: a plugin and a host may each offer tables of functions that
//! the other does not know.

use ptframe_abi::{
    ARCHITECTURE_ID, ArchitectureTable, Opaque, SAMPLE_KINDS_ID, SAMPLES_ID, SHARED_CODE_ID,
    SampleKindsTable, SamplesTable, SharedCodeTable,
};
use std::ptr;

/// The table of functions of an addition to the ABI. The crate that defines the addition implements
/// this trait, so that decoders which offer or use it need no `unsafe`.
///
/// A decoder offers tables in [`Decoder::EXTENSIONS`](crate::Decoder::EXTENSIONS), and asks for the
/// host's with [`Host::extension`](crate::Host::extension).
///
/// ```
/// use ptframe_sdk::{Extension, Offer};
///
/// #[repr(C)]
/// struct Revision {
///     of_the_hardware: extern "C" fn() -> u32,
/// }
///
/// // SAFETY: the id is ours, and stands for this layout alone.
/// unsafe impl Extension for Revision {
///     const ID: &str = "org.example.revision.1";
/// }
///
/// extern "C" fn of_the_hardware() -> u32 {
///     7
/// }
///
/// const EXTENSIONS: &[Offer] = &[Offer::of(&Revision { of_the_hardware })];
/// ```
///
/// # Safety
/// The type must be `#[repr(C)]`, and no table with another layout may ever have the same `ID`.
pub unsafe trait Extension: Sync + 'static {
    /// The extension's id: a reversed domain name, a topic and a version. Ids that start with
    /// `ptframe.` are ptframe's.
    const ID: &'static str;
}

// SAFETY: the ABI gives the id to this layout.
unsafe impl Extension for SharedCodeTable {
    const ID: &'static str = SHARED_CODE_ID;
}

// SAFETY: the ABI gives the id to this layout.
unsafe impl Extension for SampleKindsTable {
    const ID: &'static str = SAMPLE_KINDS_ID;
}

// SAFETY: the ABI gives the id to this layout.
unsafe impl Extension for SamplesTable {
    const ID: &'static str = SAMPLES_ID;
}

// SAFETY: the ABI gives the id to this layout.
unsafe impl Extension for ArchitectureTable {
    const ID: &'static str = ARCHITECTURE_ID;
}

/// An [`Extension`]'s table together with its id, as a plugin or a host offers it.
#[derive(Clone, Copy, Debug)]
pub struct Offer {
    id: &'static str,
    table: *const Opaque,
}

// SAFETY: it is a shared reference to a table, which is `Sync`.
unsafe impl Send for Offer {}
// SAFETY: as for `Send`.
unsafe impl Sync for Offer {}

impl Offer {
    /// Offers `table` under the id of its type.
    pub const fn of<E: Extension>(table: &'static E) -> Offer {
        Offer {
            id: E::ID,
            table: ptr::from_ref(table).cast(),
        }
    }

    /// Returns the table that is offered under `id`, or null.
    pub(crate) fn find(offers: &[Offer], id: &[u8]) -> *const Opaque {
        offers
            .iter()
            .find(|offer| offer.id.as_bytes() == id)
            .map_or(ptr::null(), |offer| offer.table)
    }
}
