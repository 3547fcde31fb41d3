//! Converts the addresses of a traced program into those that a format gives to a binary's code.
//!
//! A profile is of the file that the compiler built. For a kernel that is vmlinux or a module's
//! file, even if the code that ran was read from kcore.

use crate::profile::Format;
use ptframe_images::Image;
use ptframe_session::{Binary, BinaryKind, Location, Session, SpaceId};
use rustc_hash::FxHashMap;

/// Which profiles to make.
#[derive(Clone, Copy)]
pub struct Options {
    /// The tool that will read them.
    pub format: Format,
    /// Counts AutoFDO's addresses from the first loadable segment, as its older versions do, and
    /// not from the start of the file.
    pub from_first_segment: bool,
}

/// An address in a binary that gets a profile.
#[derive(Clone, Copy)]
pub(crate) struct ProfileAddress {
    /// The index of the binary in [`Addresses::files`].
    pub file: usize,
    /// The number that the profile's text has.
    pub address: u64,
    /// What the format has subtracted from the address in the ELF file.
    pub base: u64,
}

/// A binary that gets a profile.
pub(crate) struct ProfiledFile<'a> {
    pub image: &'a Image,
    pub kind: BinaryKind,
}

/// Converts addresses, and numbers the binaries that they are in.
pub(crate) struct Addresses<'a> {
    session: &'a Session,
    options: Options,
    /// The last location that was looked up. Addresses come nearly sorted, so its mapping is mostly
    /// the next one's too.
    last: Option<(SpaceId, Location<'a>)>,
    pub files: Vec<ProfiledFile<'a>>,
    indexes: FxHashMap<*const Image, usize>,
}

/// Whether a binary gets a profile. Code that no compiler will build again, such as a JIT's, does
/// not.
pub(crate) fn gets_profile(binary: &Binary) -> bool {
    matches!(
        binary.kind,
        BinaryKind::File | BinaryKind::Kernel | BinaryKind::Module | BinaryKind::Raw
    )
}

impl<'a> Addresses<'a> {
    pub fn new(session: &'a Session, options: Options) -> Self {
        Addresses {
            session,
            options,
            last: None,
            files: Vec::new(),
            indexes: FxHashMap::default(),
        }
    }

    /// Converts an address of the traced program, unless it is in no binary that gets a profile.
    pub fn find(&mut self, space: SpaceId, address: u64) -> Option<ProfileAddress> {
        self.last
            .take_if(|(known, location)| *known != space || !location.span.contains(&address));
        let (_, near) = self
            .last
            .get_or_insert_with(|| (space, self.session.locate(space, address)));
        let (id, image) = near.image?;
        let binary = self.session.image(id)?;
        if !gets_profile(binary) {
            return None;
        }
        if matches!(binary.kind, BinaryKind::Kernel | BinaryKind::Module) {
            return self.find_in_kernel(binary, address);
        }
        let offset_of = |address: u64| near.offset.wrapping_add(address.wrapping_sub(near.address));
        let offset = offset_of(address);
        // The mapping starts at the page of the first executable segment, so `llvm-profgen`'s base
        // is known without the file.
        let mapping_offset = offset_of(near.mapping_start);
        let file = self.index_of(image, binary.kind);
        Some(self.convert(file, offset, mapping_offset))
    }

    fn find_in_kernel(&mut self, binary: &Binary, address: u64) -> Option<ProfileAddress> {
        let (map, kind) = self.session.built_kernel_file(binary.machine, address)?;
        let image = &*map.image;
        let mut offset = map.offset_of(address);
        // The stubs that the loader adds to a module are in no file.
        let in_file = image.offset_in_file(offset)?;
        let lacks_vmlinux = kind == BinaryKind::Kernel && image.layout().is_none();
        match self.options.format {
            Format::AutoFdo => offset = in_file,
            Format::Bolt if lacks_vmlinux => offset = address,
            Format::Bolt | Format::Llvm => {}
        }
        let file = self.index_of(image, kind);
        Some(self.convert(file, offset, 0))
    }

    fn index_of(&mut self, image: &'a Image, kind: BinaryKind) -> usize {
        *self.indexes.entry(image).or_insert_with(|| {
            self.files.push(ProfiledFile { image, kind });
            self.files.len() - 1
        })
    }

    /// `code_offset` is where the code starts, which is needed only if the file is missing.
    fn convert(&self, file: usize, offset: u64, code_offset: u64) -> ProfileAddress {
        let layout = self.files[file].image.layout();
        let elf_address = || {
            let in_segment = layout.and_then(|layout| layout.address_of(offset));
            in_segment.unwrap_or(offset)
        };
        let (address, base) = match self.options.format {
            Format::Bolt => (elf_address(), 0),
            Format::AutoFdo if self.options.from_first_segment => {
                (elf_address(), layout.map_or(0, |layout| layout.base()))
            }
            Format::AutoFdo => (offset, 0),
            Format::Llvm => {
                let base = layout.and_then(|layout| layout.code_base());
                (elf_address(), base.unwrap_or(code_offset))
            }
        };
        ProfileAddress {
            file,
            address: address.wrapping_sub(base),
            base,
        }
    }
}
