//! What is mapped at an address, and what it is called.

use std::ops::Range;

use ptframe_images::{Image, Position, Reason};

use crate::binaries::{Binary, BinaryKind};
use crate::ids::{ImageId, MachineId, SpaceId};
use crate::ranges::intersection;
use crate::session::Session;
use crate::spaces::{Mapping, Space, SpaceKind};

/// An address, as a place in an image.
#[derive(Clone, Debug)]
pub struct Location<'a> {
    /// The address that was asked about.
    pub address: u64,
    /// The image that is mapped there.
    pub image: Option<(ImageId, &'a Image)>,
    /// What perf prints as `dso`. It is `[unknown]` when nothing is mapped.
    pub dso: &'a str,
    /// The position in the image, by which it gives bytes, symbols and lines. Without an image, it
    /// is the address.
    pub offset: u64,
    /// Where the mapping starts. Without one, it is 0.
    pub mapping_start: u64,
    /// The addresses around this one that lie in the same mapping, or in the same hole.
    pub span: Range<u64>,
    binary: Option<&'a Binary>,
}

impl<'a> Location<'a> {
    /// The name that perf prints before `+0x` and the offset, with `-F +dsoff`. Where there is
    /// none, it prints only [`Self::dso`].
    pub fn dso_with_offset(&self) -> Option<&'a str> {
        let binary = self.binary?;
        if !binary.has_offsets {
            return None;
        }
        if matches!(binary.kind, BinaryKind::Kernel | BinaryKind::Module)
            && let Err(missing) = binary.bytes()
            && missing.reason == Reason::KallsymsOnly
        {
            return None;
        }
        Some(binary.image.long_name())
    }

    /// The line and the inlined calls of the instruction here.
    pub fn position(&self) -> Position {
        let position = self.image.map(|(_, image)| image.position(self.offset));
        position.unwrap_or_default()
    }

    /// What perf prints as `dsoff`. It differs from [`Self::offset`] only in kernel modules.
    pub fn file_offset(&self) -> u64 {
        self.image
            .map_or(self.offset, |(_, image)| image.file_offset(self.offset))
    }
}

/// A function, at the addresses where it is mapped.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Symbol<'a> {
    /// The name as perf prints it.
    pub name: &'a str,
    /// The address of the first byte.
    pub start: u64,
    /// The address after the last byte.
    pub end: u64,
    /// The distance from `start` to the address that was asked about.
    pub offset: u64,
    /// The symbol's index in its image's table.
    pub id: u32,
    /// The addresses around the one asked about that give this symbol too. Other symbols may lie
    /// inside `start..end`.
    pub span: Range<u64>,
}

/// The answer of [`Session::mapping_at`].
pub(crate) struct MappingLookup {
    /// How far around the address the answer is the same.
    pub span: Range<u64>,
    pub mapping: Option<Mapping>,
    /// The mapping's index in `Spaces::mappings`, unless it is a kernel's image.
    pub index: Option<u32>,
}

impl Session {
    /// Finds the image at an address. It loads no symbols.
    pub fn locate(&self, space: SpaceId, address: u64) -> Location<'_> {
        let MappingLookup { span, mapping, .. } = self.mapping_at(self.spaces.get(space), address);
        let binary = mapping.and_then(|mapping| self.image(mapping.image));
        Location {
            address,
            image: binary.map(|binary| (binary.id, binary.image())),
            dso: binary.map_or("[unknown]", Binary::name),
            offset: mapping.map_or(address, |mapping| mapping.offset_of(address)),
            mapping_start: mapping.map_or(0, |mapping| mapping.start),
            span,
            binary,
        }
    }

    /// Finds the function at a location. The first call for an image reads its symbols.
    pub fn symbol<'a>(&self, location: &Location<'a>) -> Option<Symbol<'a>> {
        let (_, image) = location.image?;
        let (offsets, symbol) = image.symbols().find_span(location.offset);
        let symbol = symbol?;
        let offset = location.offset.wrapping_sub(symbol.start);
        let start = location.address.wrapping_sub(offset);
        let before = location.offset.saturating_sub(offsets.start);
        let after = offsets.end.saturating_sub(location.offset);
        let span = location.address.saturating_sub(before)..location.address.saturating_add(after);
        Some(Symbol {
            name: symbol.name(),
            start,
            end: start.saturating_add(symbol.end.saturating_sub(symbol.start)),
            offset,
            id: symbol.index,
            span: intersection(&span, &location.span),
        })
    }

    /// The mappings of a space in ascending order, each cut to the part that others do not hide.
    pub fn mappings(&self, space: SpaceId) -> Vec<Mapping> {
        let space = self.spaces.get(space);
        let mut mappings = Vec::new();
        let mut address = 0;
        while address < u64::MAX {
            let found = self.mapping_at(space, address);
            if let Some(mapping) = found.mapping {
                mappings.push(mapping.cut_to(address..found.span.end));
            }
            address = found.span.end;
        }
        mappings
    }

    /// Looks through the layers of a space, from the top: the user's raw images, the recording's
    /// mappings, and a kernel's files.
    pub(crate) fn mapping_at(&self, space: &Space, address: u64) -> MappingLookup {
        let has_raw_images =
            space.kind == SpaceKind::Recorded && space.info.machine == MachineId::Host;
        let raw_images = has_raw_images.then(|| self.spaces.get(self.raw_spaces.unrestricted));
        let mut span = 0..u64::MAX;
        for layer in raw_images.into_iter().chain([space]) {
            let (extent, index) = self.spaces.find(layer, address);
            span = intersection(&span, &extent);
            if let Some(index) = index {
                return MappingLookup {
                    span,
                    mapping: Some(self.spaces.mapping(index)),
                    index: Some(index),
                };
            }
        }
        if !space.info.is_kernel {
            return MappingLookup {
                span,
                mapping: None,
                index: None,
            };
        }
        let (extent, mapping) = self.open_kernels().find(space.info.machine, address);
        MappingLookup {
            span: intersection(&span, &extent),
            mapping,
            index: None,
        }
    }
}
