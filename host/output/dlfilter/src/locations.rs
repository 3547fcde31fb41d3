//! Resolves addresses for a filter, which asks about the same few again and again.

use crate::abi::Location;
use ptframe_images::Image;
use ptframe_samples::Address;
use ptframe_session::Session;
use rustc_hash::FxHashMap;
use std::ffi::c_char;

/// About 50 MiB.
const MAX_LOCATIONS: usize = 400_000;

/// ELF's symbol bindings.
const LOCAL: u8 = 0;
const GLOBAL: u8 = 1;
const WEAK: u8 = 2;

/// Copies with a zero at the end. They last for the whole run, because filters keep the pointers.
#[derive(Default)]
pub struct Strings(FxHashMap<Vec<u8>, Vec<u8>>);

impl Strings {
    pub fn get(&mut self, text: impl AsRef<[u8]>) -> *const c_char {
        let text = text.as_ref();
        if let Some(copy) = self.0.get(text) {
            return copy.as_ptr().cast();
        }
        self.0
            .entry(text.into())
            .or_insert([text, &[0]].concat())
            .as_ptr()
            .cast()
    }
}

pub struct Locations<'a> {
    session: &'a Session,
    /// Binaries are named as `--show-kernel-path` names them.
    long_names: bool,
    known: FxHashMap<Address, Location>,
    pub strings: Strings,
}

impl<'a> Locations<'a> {
    pub fn new(session: &'a Session, long_names: bool) -> Self {
        Locations {
            session,
            long_names,
            known: FxHashMap::default(),
            strings: Strings::default(),
        }
    }

    #[inline]
    pub fn get(&mut self, address: Address) -> Location {
        self.known
            .get(&address)
            .copied()
            .unwrap_or_else(|| self.resolve(address))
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
            location.dso = self.strings.get(if self.long_names {
                image.long_name()
            } else {
                place.dso
            });
            self.describe(&mut location, image);
        }
        if self.known.len() >= MAX_LOCATIONS {
            self.known.clear();
        }
        self.known.insert(address, location);
        location
    }

    fn describe(&mut self, location: &mut Location, image: &Image) {
        let is_kernel = location.is_kernel_ip != 0;
        location.is_64_bit = image
            .layout()
            .map_or(is_kernel, |layout| layout.is_64_bit)
            .into();
        let build_id = image.expected_build_id().or_else(|| image.build_id());
        let build_id = build_id.as_ref().map_or(&[][..], |id| id.as_bytes());
        (location.buildid, location.buildid_size) =
            (self.strings.get(build_id).cast(), build_id.len() as u32);
        if let Some(symbol) = image.symbol(location.addr) {
            location.sym = self.strings.get(symbol.name());
            (location.sym_start, location.sym_end) = (symbol.start, symbol.end);
            location.symoff = location.addr.wrapping_sub(symbol.start) as u32;
            location.sym_binding = match symbol {
                _ if symbol.is_local() => LOCAL,
                _ if symbol.is_weak() => WEAK,
                _ => GLOBAL,
            };
        }
    }
}

pub fn is_kernel_address(address: u64) -> bool {
    address >> 63 != 0
}
