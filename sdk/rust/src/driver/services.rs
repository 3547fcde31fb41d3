//! Wraps a host in the ABI's table.

use crate::{Code, Context, Edge, Event, Offer, Scope, Slice, Text};
use ptframe_abi::{HostTable, Opaque};
use std::ptr;

/// The host's side of a `decode` call: see [`HostTable`]. Code is lent for `'a`.
pub trait Services<'a> {
    fn resolve(&mut self, context: &Context) -> Scope;
    fn code(&mut self, space: u32, address: u64) -> Code<'a>;
    fn edge(&mut self, edge: &Edge) -> u32;
    fn path(&mut self, edges: &[u32]) -> u32;
    fn tokens(&mut self, tokens: &[u32]);
    fn event(&mut self, event: &Event);

    /// The tables of later additions to the ABI that this host has.
    fn extensions(&self) -> &[Offer] {
        &[]
    }
}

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
        // SAFETY: as above. The contract ends the loan with the `decode` call, which `'c` outlives.
        unsafe {
            std::mem::transmute::<Code<'c>, Code<'static>>((*host.cast::<S>()).code(space, address))
        }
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
    unsafe extern "C" fn extension<'c, S: Services<'c>>(
        host: *mut Opaque,
        id: Text,
    ) -> *const Opaque {
        // SAFETY: as above.
        Offer::find(unsafe { (*host.cast::<S>()).extensions() }, &id)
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
