//! Wraps a host that is written in Rust in the ABI's table of C functions.

use crate::{Code, Context, Edge, Event, Offer, Sample, Scope, Slice, Text};
use ptframe_abi::{HostTable, Opaque, SamplesTable, SharedCodeTable, SharedRegion};
use std::ptr;

/// The host's side of a `decode` call, with a method for each function of [`HostTable`]. The code
/// that it returns is valid for `'a`.
pub trait Services<'a> {
    /// Finds the thread that runs in a context, and its address spaces.
    fn resolve(&mut self, context: &Context) -> Scope;
    /// Returns the region of code that holds an address, with no bytes if there is none.
    fn code(&mut self, space: u32, address: u64) -> Code<'a>;
    /// Returns the step of an edge. Equal edges must get equal steps.
    fn edge(&mut self, edge: &Edge) -> u32;
    /// Returns the step of a path, whose edges are given by their steps.
    fn path(&mut self, edges: &[u32]) -> u32;
    /// Takes a batch of [tokens](ptframe_abi::token).
    fn tokens(&mut self, tokens: &[u32]);
    /// Takes an event, which comes after all the tokens so far.
    fn event(&mut self, event: &Event);

    /// Returns where the code around an address is in a shared space. By default none is shared.
    fn shared_region(&mut self, space: u32, _address: u64) -> SharedRegion {
        SharedRegion::unshared(space)
    }

    /// Takes samples, which come after all the tokens so far. By default they are dropped.
    fn samples(&mut self, _samples: &[Sample]) {}

    /// Returns the further extensions that this host offers to the plugin.
    fn extensions(&self) -> &[Offer] {
        &[]
    }
}

/// The value of the property `extensions` for a host that makes use of all that [`Services`] and
/// [`Instance`](super::Instance) offer.
pub const KNOWN_EXTENSIONS: &str =
    "ptframe.architecture.1 ptframe.sample-kinds.1 ptframe.samples.1 ptframe.shared-code.1";

/// Makes the table through which a plugin calls `services`. It must not be used after the borrow of
/// `services` ends.
pub(super) fn host_table<'c, S: Services<'c>>(services: &mut S) -> HostTable {
    unsafe extern "C" fn resolve<'c, S: Services<'c>>(
        host: *mut Opaque,
        context: *const Context,
    ) -> Scope {
        // SAFETY: the plugin passes back the table's handle, and a valid pointer.
        unsafe { (*host.cast::<S>()).resolve(&*context) }
    }
    unsafe extern "C" fn code<'c, S: Services<'c>>(
        host: *mut Opaque,
        space: u32,
        address: u64,
    ) -> Code<'static> {
        // SAFETY: as above.
        let code = unsafe { (*host.cast::<S>()).code(space, address) };
        // SAFETY: the plugin may use the code only until `decode` returns, and `'c` lasts longer.
        unsafe { std::mem::transmute::<Code<'c>, Code<'static>>(code) }
    }
    unsafe extern "C" fn edge<'c, S: Services<'c>>(host: *mut Opaque, edge: *const Edge) -> u32 {
        // SAFETY: as above.
        unsafe { (*host.cast::<S>()).edge(&*edge) }
    }
    unsafe extern "C" fn path<'c, S: Services<'c>>(host: *mut Opaque, edges: Slice<u32>) -> u32 {
        // SAFETY: as above.
        unsafe { (*host.cast::<S>()).path(&edges) }
    }
    unsafe extern "C" fn tokens<'c, S: Services<'c>>(host: *mut Opaque, tokens: Slice<u32>) {
        // SAFETY: as above.
        unsafe { (*host.cast::<S>()).tokens(&tokens) }
    }
    unsafe extern "C" fn event<'c, S: Services<'c>>(host: *mut Opaque, event: *const Event) {
        // SAFETY: as above.
        unsafe { (*host.cast::<S>()).event(&*event) }
    }
    unsafe extern "C" fn region<'c, S: Services<'c>>(
        host: *mut Opaque,
        space: u32,
        address: u64,
    ) -> SharedRegion {
        // SAFETY: as above.
        unsafe { (*host.cast::<S>()).shared_region(space, address) }
    }
    unsafe extern "C" fn samples<'c, S: Services<'c>>(host: *mut Opaque, samples: Slice<Sample>) {
        // SAFETY: as above.
        unsafe { (*host.cast::<S>()).samples(&samples) }
    }
    unsafe extern "C" fn extension<'c, S: Services<'c>>(
        host: *mut Opaque,
        id: Text,
    ) -> *const Opaque {
        let shared_code = const {
            &SharedCodeTable {
                region: region::<S>,
            }
        };
        let samples = const {
            &SamplesTable {
                samples: samples::<S>,
            }
        };
        let table = Offer::find(&[Offer::of(shared_code), Offer::of(samples)], &id);
        if !table.is_null() {
            return table;
        }
        // SAFETY: as above.
        let offers = unsafe { (*host.cast::<S>()).extensions() };
        Offer::find(offers, &id)
    }
    HostTable {
        handle: ptr::from_mut(services).cast(),
        resolve: resolve::<S>,
        code: code::<S>,
        edge: edge::<S>,
        path: path::<S>,
        tokens: tokens::<S>,
        event: event::<S>,
        extension: extension::<S>,
    }
}
