//! The list of everything that holds code in a session.

use std::sync::Arc;

use ptframe_images::{Image, Missing};

use crate::machine::MachineId;

/// The dense number of a [`Binary`]: see [`crate::Session::image`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ImageId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BinaryKind {
    /// A program, a library or the vdso.
    File,
    /// Executable memory without a file, which a perf map may name.
    Anonymous,
    /// Only ever mapped as data, so no decoder needs it.
    Data,
    Kernel,
    Module,
    /// A BPF program or a trampoline that the kernel made.
    KernelGenerated,
    /// A function from a jitdump file.
    Jit,
    /// Placed by the user or by a snapshot.
    Raw,
}

/// An image, and its part in the session.
#[derive(Debug)]
pub struct Binary {
    pub id: ImageId,
    pub machine: MachineId,
    pub kind: BinaryKind,
    pub(crate) image: Arc<Image>,
    /// Why there is no code, when the image cannot say so itself.
    pub(crate) missing: Option<Missing>,
    /// False for code that perf knows to have no file, and for which it prints no `dsoff`.
    pub(crate) has_offsets: bool,
}

impl Binary {
    /// The name that perf prints as `dso`.
    pub fn name(&self) -> &str {
        self.image.name()
    }

    pub fn image(&self) -> &Image {
        &self.image
    }

    /// The whole image, or why it is not there. The first call looks for the file.
    pub fn bytes(&self) -> Result<&[u8], &Missing> {
        self.missing
            .as_ref()
            .map_or_else(|| self.image.bytes(), Err)
    }
}

#[derive(Default)]
pub(crate) struct Binaries(pub Vec<Binary>);

impl Binaries {
    pub fn add(
        &mut self,
        machine: MachineId,
        kind: BinaryKind,
        image: impl Into<Arc<Image>>,
    ) -> ImageId {
        let id = ImageId(self.0.len() as u32);
        self.0.push(Binary {
            id,
            machine,
            kind,
            image: image.into(),
            missing: None,
            has_offsets: true,
        });
        id
    }

    pub fn get(&self, id: ImageId) -> &Binary {
        &self.0[id.0 as usize]
    }

    pub fn get_mut(&mut self, id: ImageId) -> &mut Binary {
        &mut self.0[id.0 as usize]
    }
}
