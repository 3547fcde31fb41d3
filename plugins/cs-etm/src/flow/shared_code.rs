//! Keeps the fast path's blocks and paths in the host's shared spaces, so that they are learned
//! once for all processes. The slow path has only real places.
//!
//! The fast path converts its address when it starts and when it ends. In between, a relocated path
//! leads to relocated addresses, so only those that the trace gives need converting.

use ptframe_sdk::{Exit, Place};

use super::path_cache::PathKey;
use super::{Flow, code};
use crate::isa::{Isa, IsaMode};
use crate::packets::CodeAddress;

impl Flow<'_, '_> {
    /// Returns the place at which paths from `real` are cached, or `None` if there is no code.
    pub(super) fn enter_cached_code(&mut self, real: Place) -> Option<Place> {
        let cached = self.cache.shared.place(self.out.host, real);
        // A relocated address does not fit in 32 bits.
        let fits = !cached.is_relocated() || IsaMode(real.isa).isa() == Isa::A64;
        if cached != real && fits {
            if self.has_code(cached) {
                if cached.is_relocated() && self.cache.shared.selected() != Some(real.space) {
                    self.cache.shared.select(real.space);
                }
                return Some(cached);
            }
            self.cache.shared.count_crossing(real.space);
        }
        self.has_code(real).then_some(real)
    }

    fn has_code(&mut self, place: Place) -> bool {
        let id = self.block_at(place);
        let shape = &self.cache.blocks[id].shape;
        shape.exit != Exit::NoCode && shape.tag != code::UNDEFINED_TAG
    }

    /// Converts an address from the trace for a path that `is_relocated` or not.
    #[inline(always)]
    pub(super) fn cached_address(
        &mut self,
        real: CodeAddress,
        is_relocated: bool,
    ) -> Option<CodeAddress> {
        if !is_relocated {
            return Some(real);
        }
        self.cache.shared.relocate(real.0).map(CodeAddress)
    }

    /// Converts the end of a relocated path back.
    pub(super) fn real_address(&self, relocated: CodeAddress) -> CodeAddress {
        let bias = self.cache.shared.bias_at(relocated.0).unwrap_or(0);
        CodeAddress(relocated.0.wrapping_sub(bias))
    }

    /// Returns the place of an address on the path for `key`, unless it lies in another space.
    pub(super) fn place_on_path(&mut self, key: PathKey, address: CodeAddress) -> Option<Place> {
        let real = self.place_of(address)?;
        let on_path = Place {
            space: key.space,
            ..real
        };
        if on_path == real || on_path.is_relocated() {
            return Some(on_path);
        }
        if !on_path.is_shared() {
            return None;
        }
        let cached = self.cache.shared.place(self.out.host, real);
        if cached != on_path {
            self.cache.shared.count_crossing(real.space);
        }
        (cached == on_path).then_some(on_path)
    }
}
