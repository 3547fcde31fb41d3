//! The bytes at an address.

use std::ops::Range;

use ptframe_images::{Machine, Missing, Reason};

use crate::Session;
use crate::binaries::{Binary, BinaryKind};
use crate::location::Found;
use crate::notes::Topic;
use crate::placement::UPPER_HALF;
use crate::spaces::{Mapping, Role, Space, SpaceId, intersection};

/// More than the longest instruction.
const LOOKAHEAD: u64 = 16;
const SEAM_SIZE: usize = 64;

/// Copies of the bytes where two regions meet, keyed by content, so that versions of a space share them.
pub(crate) type Seams = elsa::sync::FrozenMap<Box<[u8]>, Box<[u8]>>;

/// A contiguous region of code.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Code<'a> {
    /// The address of the first byte.
    pub start: u64,
    pub bytes: &'a [u8],
    /// 32 or 64, where the image's file says so.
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

/// Why there is no code at an address.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum MissingCode<'a> {
    #[error("nothing is mapped there")]
    Unmapped,
    /// The file was not found, is not the traced one, or (a perf map, kallsyms) has names only: see `why.reason`.
    #[error("{}: {why}", binary.name())]
    Image {
        binary: &'a Binary,
        why: &'a Missing,
    },
    #[error("{} ends before that address", binary.name())]
    PastEnd { binary: &'a Binary },
    #[error("there is no image of the guest's kernel")]
    NoGuestImage,
    #[error("the guest's processes are not known")]
    NoGuestProcess,
    #[error("there is no image of the hypervisor, firmware or secure world")]
    ForeignLevel,
    #[error("the address does not fit the exception level")]
    LevelConflict,
}

impl<'a> MissingCode<'a> {
    /// The note that the session makes about this, which says what to do.
    pub fn advice(&self) -> Option<&'static str> {
        self.topic_and_advice().map(|(_, advice)| advice)
    }

    fn topic_and_advice(&self) -> Option<(Topic, &'static str)> {
        let is_guest_kernel =
            |binary: &Binary| binary.kind == BinaryKind::Kernel && binary.machine.is_guest();
        Some(match self {
            Self::NoGuestImage => (Topic::GuestImage, NO_GUEST_IMAGE),
            Self::Image { binary, .. } if is_guest_kernel(binary) => {
                (Topic::GuestImage, NO_GUEST_IMAGE)
            }
            Self::Image { why, .. } if why.reason == Reason::PerfMapOnly => {
                (Topic::NamesOnly, NAMES_ONLY)
            }
            Self::NoGuestProcess => (Topic::GuestUserSpace, NO_GUEST_PROCESS),
            Self::ForeignLevel => (Topic::ForeignCode, FOREIGN_LEVEL),
            _ => return None,
        })
    }

    /// The binary that is mapped at the address.
    pub fn binary(&self) -> Option<&'a Binary> {
        match *self {
            Self::Image { binary, .. } | Self::PastEnd { binary } => Some(binary),
            _ => None,
        }
    }
}

impl Session {
    /// Lends the largest region around `address`, as it was in this version of the space.
    ///
    /// An instruction at `address` lies wholly in the region, even if it straddles a patch or two mappings. One further
    /// on may be cut by the region's end: ask again with its address.
    pub fn code(&self, space: SpaceId, address: u64) -> Result<Code<'_>, MissingCode<'_>> {
        let region = self
            .region(self.spaces.get(space), address)
            .inspect_err(|missing| self.advise(space, missing))?;
        let remaining = region.end() - address;
        if remaining < LOOKAHEAD {
            let mut seam = [0; SEAM_SIZE];
            let length = self.read(space, address, &mut seam);
            if length as u64 > remaining {
                let seam = &seam[..length];
                let bytes = self
                    .seams
                    .get(seam)
                    .unwrap_or_else(|| self.seams.insert(seam.into(), seam.into()));
                return Ok(Code {
                    start: address,
                    bytes,
                    ..region
                });
            }
        }
        Ok(region)
    }

    /// Copies code from `address` on, across patches and adjacent mappings. Returns how many bytes there were.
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

    /// The bytes around `address` that come from one source. They always include `address`.
    fn region(&self, space: &Space, address: u64) -> Result<Code<'_>, MissingCode<'_>> {
        let Found {
            mut span,
            mapping,
            index,
        } = self.mapping_at(space, address);
        if space.info.is_kernel {
            let originals = self.spaces.originals.get(&(space.info.machine, index));
            for &patches in [&space.patched].into_iter().chain(originals) {
                let (extent, patch) = self.spaces.forest.find(patches, address);
                span = intersection(&span, &extent);
                if let Some(patch) = patch.map(|patch| &self.spaces.patches[patch as usize]) {
                    let bytes = &patch.bytes[(span.start - patch.address) as usize
                        ..(span.end - patch.address) as usize];
                    let bitness = mapping.and_then(|mapping| bitness(self.image(mapping.image)?));
                    return Ok(Code {
                        start: span.start,
                        bytes,
                        bitness,
                    });
                }
            }
        }
        let mapping = mapping.ok_or_else(|| self.why_unmapped(space, address))?;
        self.mapped_bytes(mapping, span.clone(), address)
            .or_else(|missing| {
                // A copy of kcore holds the BPF programs and trampolines that existed when it was made.
                if missing
                    .binary()
                    .is_some_and(|binary| binary.kind == BinaryKind::KernelGenerated)
                    && let (extent, Some(beneath)) =
                        self.open_kernels().find(space.info.machine, address)
                    && let Ok(code) =
                        self.mapped_bytes(beneath, intersection(&span, &extent), address)
                {
                    return Ok(code);
                }
                Err(missing)
            })
    }

    fn mapped_bytes(
        &self,
        mapping: Mapping,
        span: Range<u64>,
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
        let before = (address - span.start).min(offset);
        let after = (span.end - address).min(file.len() as u64 - offset);
        let bytes = &file[(offset - before) as usize..(offset + after) as usize];
        Ok(Code {
            start: address - before,
            bytes,
            bitness: bitness(binary),
        })
    }

    fn why_unmapped(&self, space: &Space, address: u64) -> MissingCode<'_> {
        let machine = space.info.machine;
        let lowest_kernel_address = self
            .kernels
            .get(&machine)
            .map_or(UPPER_HALF, |kernel| kernel.lowest_address);
        match space.role {
            Role::Foreign => MissingCode::ForeignLevel,
            Role::Raw if !self.has_recording => MissingCode::Unmapped,
            // Only a level can have chosen a space on the wrong side of the split.
            _ if space.info.is_kernel != (address >= lowest_kernel_address)
                && self.has_recording =>
            {
                MissingCode::LevelConflict
            }
            Role::UnknownGuestProcess => MissingCode::NoGuestProcess,
            _ if space.info.is_kernel
                && machine.is_guest()
                && !self.open_kernels().has_maps(machine) =>
            {
                MissingCode::NoGuestImage
            }
            _ => MissingCode::Unmapped,
        }
    }

    /// Notes what the user can do about missing code, where naming the file is not enough.
    fn advise(&self, space: SpaceId, missing: &MissingCode<'_>) {
        let (topic, text) = match (missing, missing.topic_and_advice()) {
            (_, Some(advice)) => advice,
            (MissingCode::LevelConflict, _) if self.space(space).is_kernel => {
                (Topic::LevelConflict, USER_ADDRESS)
            }
            (MissingCode::LevelConflict, _) => (Topic::LevelConflict, KERNEL_ADDRESS),
            _ => return,
        };
        self.notes.add(topic, text);
    }
}

const NO_GUEST_IMAGE: &str = "the trace enters a guest whose kernel code is missing; pass --guestvmlinux, or \
    --guestkallsyms or --guestmount with a copy of the guest's kcore";
const NO_GUEST_PROCESS: &str = "the trace enters a guest's user space, whose processes are not known; record \
    sideband in the guest and pass it as --guest-data, or pass --guest-code if the code is in the hypervisor's process";
const NAMES_ONLY: &str = "a perf map names JIT code but does not hold its bytes, so that code cannot be decoded; \
    have the JIT write a jitdump file";
const FOREIGN_LEVEL: &str = "the trace enters a hypervisor, firmware or the secure world, whose code is not in the \
    host's kernel; pass it with --image, or pass --host-level if the host's kernel runs at that level";
const KERNEL_ADDRESS: &str = "the trace has a kernel address at EL0, so its level and address conflict; the trace \
    may be damaged there";
const USER_ADDRESS: &str = "the trace has a user address at a kernel's exception level, so its level and address \
    conflict; check --host-level";

fn bitness(binary: &Binary) -> Option<u8> {
    let layout = binary.image.layout()?;
    // x32 programs are 32-bit files of 64-bit code.
    Some(
        if layout.is_64_bit || matches!(layout.machine, Machine::X86_64 | Machine::Arm64) {
            64
        } else {
            32
        },
    )
}
