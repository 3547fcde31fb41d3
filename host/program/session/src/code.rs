//! The bytes at an address.

use std::ops::Range;

use ptframe_isa::MAX_INSTRUCTION_BYTES;

use crate::binaries::{Binary, BinaryKind};
use crate::ids::SpaceId;
use crate::location::MappingLookup;
use crate::missing_code::MissingCode;
use crate::notes::Topic;
use crate::ranges::{Tree, intersection};
use crate::session::Session;
use crate::spaces::{Mapping, Space, SpaceKind};

/// The most that is copied to join the end of a region with what follows it.
const MAX_JOINED_BYTES: usize = 64;

/// A contiguous region of code.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Code<'a> {
    /// The address of the first byte.
    pub start: u64,
    /// The code itself.
    pub bytes: &'a [u8],
    /// The width of the code, 32 or 64, if the image's file tells it.
    pub bitness: Option<u8>,
}

impl Code<'_> {
    fn end(&self) -> u64 {
        self.start + self.bytes.len() as u64
    }
}

impl std::fmt::Debug for Code<'_> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "Code({:#x}..{:#x})", self.start, self.end())
    }
}

impl Session {
    /// The largest region around `address`, as it was in this version of the space.
    ///
    /// An instruction at `address` lies wholly in the region, even if it straddles a patch or two
    /// mappings. One further on may be cut by the region's end: ask again with its address.
    pub fn code(&self, space: SpaceId, address: u64) -> Result<Code<'_>, MissingCode<'_>> {
        let region = self
            .region(self.spaces.get(space), address)
            .inspect_err(|missing| self.note_level_conflict(space, missing))?;
        let remaining = region.end() - address;
        if remaining > MAX_INSTRUCTION_BYTES as u64 {
            return Ok(region);
        }
        // The instruction may go on in the next region, so the two are joined in a copy.
        let mut buffer = [0; MAX_JOINED_BYTES];
        let length = self.read(space, address, &mut buffer);
        if length as u64 <= remaining {
            return Ok(region);
        }
        let joined = &buffer[..length];
        let bytes = match self.joined_code.get(joined) {
            Some(known) => known,
            None => self.joined_code.insert(joined.into(), joined.into()),
        };
        Ok(Code {
            start: address,
            bytes,
            ..region
        })
    }

    /// A range around `address` in which there is no code at all, if that is easy to tell: a hole
    /// between mappings, or the mapping of a missing file.
    pub fn span_without_code(&self, space: SpaceId, address: u64) -> Option<Range<u64>> {
        let space = self.spaces.get(space);
        let mut found = self.mapping_at(space, address);
        if let Some(mapping) = found.mapping {
            let binary = self.image(mapping.image)?;
            if binary.bytes().is_ok() || binary.kind == BinaryKind::KernelGenerated {
                return None;
            }
        }
        for patches in self.patches_of(space, found.index) {
            let (extent, None) = self.spaces.forest.find(patches, address) else {
                return None;
            };
            found.span = intersection(&found.span, &extent);
        }
        Some(found.span)
    }

    /// The patches that lie over a mapping. This version's win. Next come the bytes that later
    /// patches say were there. Only kernels have any.
    fn patches_of(&self, space: &Space, mapping: Option<u32>) -> impl Iterator<Item = Tree> {
        let mut trees = [None; 2];
        if space.info.is_kernel {
            let original_text = self
                .spaces
                .original_text
                .get(&(space.info.machine, mapping));
            trees = [Some(space.patched), original_text.copied()];
        }
        trees.into_iter().flatten()
    }

    /// Copies code from `address` on, across patches and adjacent mappings. Returns how many bytes
    /// there were.
    pub fn read(&self, space: SpaceId, mut address: u64, buffer: &mut [u8]) -> usize {
        let mut filled = 0;
        while filled < buffer.len()
            && let Ok(region) = self.region(self.spaces.get(space), address)
        {
            let bytes = &region.bytes[(address - region.start) as usize..];
            let length = bytes.len().min(buffer.len() - filled);
            buffer[filled..][..length].copy_from_slice(&bytes[..length]);
            filled += length;
            address += length as u64;
        }
        filled
    }

    /// The bytes around `address` that come from one patch or one mapping. They always include
    /// `address`.
    fn region(&self, space: &Space, address: u64) -> Result<Code<'_>, MissingCode<'_>> {
        let machine = space.info.machine;
        let MappingLookup {
            mut span,
            mapping,
            index,
        } = self.mapping_at(space, address);
        let (unchanged, change) = self.spaces.forest.find(space.changed, address);
        if change.is_some() {
            return Err(MissingCode::Unmapped);
        }
        span = intersection(&span, &unchanged);
        for patches in self.patches_of(space, index) {
            let (extent, patch) = self.spaces.forest.find(patches, address);
            span = intersection(&span, &extent);
            if let Some(patch) = patch {
                let binary = mapping.and_then(|mapping| self.image(mapping.image));
                return Ok(Code {
                    start: span.start,
                    bytes: self.spaces.patches[patch as usize].bytes_in(&span),
                    bitness: binary.and_then(bitness),
                });
            }
        }
        let mapping = mapping.ok_or_else(|| self.why_unmapped(space, address))?;
        let missing = match self.mapped_bytes(mapping, &span, address) {
            Ok(code) => return Ok(code),
            Err(missing) => missing,
        };
        // A copy of kcore holds the BPF programs and trampolines that existed when it was made.
        if let Some(binary) = missing.binary()
            && binary.kind == BinaryKind::KernelGenerated
            && let (extent, Some(beneath)) = self.open_kernels().find(machine, address)
            && let Ok(code) = self.mapped_bytes(beneath, &intersection(&span, &extent), address)
        {
            return Ok(code);
        }
        Err(missing)
    }

    /// As much of `span` as the mapping's image has bytes for. It must have one for `address`.
    fn mapped_bytes(
        &self,
        mapping: Mapping,
        span: &Range<u64>,
        address: u64,
    ) -> Result<Code<'_>, MissingCode<'_>> {
        let binary = self.image(mapping.image).ok_or(MissingCode::Unmapped)?;
        let file = binary
            .bytes()
            .map_err(|why| MissingCode::Image { binary, why })?;
        let offset = mapping.offset_of(address);
        if offset >= file.len() as u64 {
            return Err(MissingCode::PastEnd { binary });
        }
        let Some(known) = binary.image.known_span(offset) else {
            if let Some(text) = binary.image.why_holes() {
                self.unmapped_notes.add(Topic::ModuleCalls, text);
            }
            return Err(MissingCode::Unmapped);
        };
        self.note_caveat(binary);
        let before = (address - span.start).min(offset - known.start);
        let after = (span.end - address).min(known.end.min(file.len() as u64) - offset);
        let bytes = &file[(offset - before) as usize..(offset + after) as usize];
        Ok(Code {
            start: address - before,
            bytes,
            bitness: bitness(binary),
        })
    }

    /// Tells the user if the code of a binary that is walked differs from what ran.
    fn note_caveat(&self, binary: &Binary) {
        let Some(caveat) = binary.image.caveat() else {
            return;
        };
        let topic = match binary.kind {
            BinaryKind::Module => Topic::UntrustedModule,
            _ if binary.machine.is_guest() => Topic::UntrustedGuestKernel,
            _ => Topic::UntrustedKernel,
        };
        self.notes.add(topic, caveat);
    }

    fn why_unmapped(&self, space: &Space, address: u64) -> MissingCode<'_> {
        if space.is_shared {
            return MissingCode::Unmapped;
        }
        if space.kind == SpaceKind::Foreign {
            return MissingCode::ForeignLevel;
        }
        let machine = space.info.machine;
        // Only an exception level can have chosen a space on the wrong side of the split.
        let is_kernel_address = address >= self.lowest_kernel_address(machine);
        if self.has_recording && space.info.is_kernel != is_kernel_address {
            return MissingCode::LevelConflict;
        }
        if space.kind == SpaceKind::UnknownGuestProcess {
            return MissingCode::NoGuestProcess;
        }
        if space.info.is_kernel && machine.is_guest() && !self.open_kernels().has_maps(machine) {
            return MissingCode::NoGuestImage;
        }
        if space.info.is_kernel
            && let Some(kernel) = self.kernels.get(&machine)
            && let Some(text) = kernel.address_space.why_unmapped()
        {
            let topic = if machine.is_guest() {
                Topic::GuestKernelGap
            } else {
                Topic::KernelGap
            };
            self.unmapped_notes.add(topic, text);
        }
        MissingCode::Unmapped
    }

    /// Notes which way a level and an address conflict, which the loss alone does not tell.
    fn note_level_conflict(&self, space: SpaceId, missing: &MissingCode<'_>) {
        if matches!(missing, MissingCode::LevelConflict) {
            let text = if self.space(space).is_kernel {
                USER_ADDRESS
            } else {
                KERNEL_ADDRESS
            };
            self.notes.add(Topic::LevelConflict, text);
        }
    }
}

fn bitness(binary: &Binary) -> Option<u8> {
    Some(binary.image.layout()?.bitness())
}

const KERNEL_ADDRESS: &str = "the trace has a kernel address at EL0, so its level and address \
    conflict; the trace may be damaged there";
const USER_ADDRESS: &str = "the trace has a user address at a kernel's exception level, so its \
    level and address conflict; check --host-level";
