//! The list of everything that holds code in a session.

use std::sync::Arc;

use ptframe_images::{Image, Missing};

use crate::ids::{ImageId, MachineId};

/// Where a [`Binary`] comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BinaryKind {
    /// A program, a library or the vdso.
    File,
    /// Executable memory without a file, which a perf map may name.
    Anonymous,
    /// Something that is only ever mapped as data, so that no decoder needs it.
    Data,
    /// A kernel, or one section of it.
    Kernel,
    /// A kernel module.
    Module,
    /// A BPF program or a trampoline that the kernel made.
    KernelGenerated,
    /// A function from a jitdump file.
    Jit,
    /// A file that the user or a snapshot has placed at an address.
    Raw,
}

/// An image, and its part in the session.
#[derive(Debug)]
pub struct Binary {
    /// Its number in the session.
    pub id: ImageId,
    /// The machine that maps it.
    pub machine: MachineId,
    /// Where it comes from.
    pub kind: BinaryKind,
    pub(crate) image: Arc<Image>,
    /// Why there is no code, when the image cannot say so itself.
    pub(crate) missing: Option<Missing>,
    /// Whether perf prints a `dsoff` for it. It prints none for code that it knows to have no file.
    pub(crate) has_offsets: bool,
}

impl Binary {
    pub(crate) fn new(
        id: ImageId,
        machine: MachineId,
        kind: BinaryKind,
        image: Arc<Image>,
    ) -> Self {
        Self {
            id,
            machine,
            kind,
            image,
            missing: None,
            has_offsets: true,
        }
    }

    /// The name that perf prints as `dso`.
    pub fn name(&self) -> &str {
        self.image.name()
    }

    /// The code, symbols and source lines.
    pub fn image(&self) -> &Image {
        &self.image
    }

    /// The same, to be kept for longer than the session.
    pub fn shared_image(&self) -> Arc<Image> {
        self.image.clone()
    }

    /// The whole image, or why it is not there. The first call looks for the file.
    pub fn bytes(&self) -> Result<&[u8], &Missing> {
        match &self.missing {
            Some(missing) => Err(missing),
            None => self.image.bytes(),
        }
    }
}

/// All binaries by their ids, apart from those of kernels and modules.
#[derive(Default)]
pub(crate) struct Binaries(Vec<Binary>);

impl Binaries {
    pub fn add(
        &mut self,
        machine: MachineId,
        kind: BinaryKind,
        image: impl Into<Arc<Image>>,
    ) -> ImageId {
        let id = ImageId(self.0.len() as u32);
        self.0.push(Binary::new(id, machine, kind, image.into()));
        id
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn get(&self, id: ImageId) -> &Binary {
        &self.0[id.0 as usize]
    }

    pub fn get_mut(&mut self, id: ImageId) -> &mut Binary {
        &mut self.0[id.0 as usize]
    }
}
