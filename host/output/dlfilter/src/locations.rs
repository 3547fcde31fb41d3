//! Resolves addresses for a filter, which asks about the same few again and again.

use crate::abi::Location;
use ptframe_images::Image;
use ptframe_samples::Address;
use ptframe_session::Session;
use rustc_hash::FxHashMap;
use std::ffi::c_char;

/// The most locations that are cached. They take about 50 MiB.
const MAX_LOCATIONS: usize = 400_000;

// ELF's symbol bindings.
const STB_LOCAL: u8 = 0;
const STB_GLOBAL: u8 = 1;
const STB_WEAK: u8 = 2;

/// Copies of strings with a zero at the end. They last for the whole run, because filters keep the
/// pointers.
#[derive(Default)]
pub struct CStrings(FxHashMap<Vec<u8>, Vec<u8>>);

impl CStrings {
    /// Returns the copy of `text`, and makes it if there is none yet.
    pub fn get(&mut self, text: impl AsRef<[u8]>) -> *const c_char {
        let text = text.as_ref();
        if let Some(copy) = self.0.get(text) {
            return copy.as_ptr().cast();
        }
        let copy = self.0.entry(text.into()).or_insert([text, &[0]].concat());
        copy.as_ptr().cast()
    }
}

/// Resolves addresses, and caches the results.
pub struct Locations<'a> {
    session: &'a Session,
    /// Binaries are named as `--show-kernel-path` names them.
    long_names: bool,
    known: FxHashMap<Address, Location>,
    pub strings: CStrings,
}

impl<'a> Locations<'a> {
    pub fn new(session: &'a Session, long_names: bool) -> Self {
        Locations {
            session,
            long_names,
            known: FxHashMap::default(),
            strings: CStrings::default(),
        }
    }

    #[inline]
    pub fn get(&mut self, address: Address) -> Location {
        match self.known.get(&address) {
            Some(&location) => location,
            None => self.resolve(address),
        }
    }

    #[cold]
    fn resolve(&mut self, address: Address) -> Location {
        let place = self.session.locate(address.space, address.value);
        let mut location = Location {
            size: size_of::<Location>() as u32,
            addr: place.offset,
            is_kernel_ip: is_kernel_address(address.value).into(),
            ..Location::default()
        };
        if let Some((_, image)) = place.image {
            let name = if self.long_names {
                image.long_name()
            } else {
                place.dso
            };
            location.dso = self.strings.get(name);
            self.describe(&mut location, image);
        }
        if self.known.len() >= MAX_LOCATIONS {
            self.known.clear();
        }
        self.known.insert(address, location);
        location
    }

    /// Fills in the binary's class and build id, and the symbol.
    fn describe(&mut self, location: &mut Location, image: &Image) {
        let is_kernel = location.is_kernel_ip != 0;
        location.is_64_bit = image
            .layout()
            .map_or(is_kernel, |layout| layout.is_64_bit)
            .into();
        let build_id = image.expected_build_id().or_else(|| image.build_id());
        let build_id = build_id.as_ref().map_or(&[][..], |id| id.as_bytes());
        location.buildid = self.strings.get(build_id).cast();
        location.buildid_size = build_id.len() as u32;
        if let Some(symbol) = image.symbol(location.addr) {
            location.sym = self.strings.get(symbol.name());
            location.sym_start = symbol.start;
            location.sym_end = symbol.end;
            location.symoff = location.addr.wrapping_sub(symbol.start) as u32;
            location.sym_binding = if symbol.is_local() {
                STB_LOCAL
            } else if symbol.is_weak() {
                STB_WEAK
            } else {
                STB_GLOBAL
            };
        }
    }
}

/// Whether an address is in the upper half, where 64-bit kernels are.
pub fn is_kernel_address(address: u64) -> bool {
    address >> 63 != 0
}
