//! Everything that decides what a recording decodes to, from a command line or from an archive.

use crate::Result;
use crate::manifest::{self, Manifest};
use ptframe_images::CopiedFile;
use ptframe_session::{KernelFiles, MachineId, Options, RawImage};
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

/// The folder of an archive that stands for the traced machine's root, for files that the user adds.
const ROOT: &str = "root";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Perf,
    Raw,
    Snapshot,
}

impl Kind {
    pub(crate) fn stored_name(self) -> &'static str {
        match self {
            Kind::Perf => "perf.data",
            Kind::Raw => "trace.bin",
            Kind::Snapshot => "snapshot",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Inputs {
    pub kind: Kind,
    pub path: PathBuf,
    /// The one buffer of a snapshot to decode.
    pub buffer: Option<String>,
    /// Never a path.
    pub plugin_name: Option<String>,
    pub plugin_options: Vec<(String, String)>,
    pub guest_recording: Option<GuestRecording>,
    pub session: Options,
}

/// A [`ptframe_session::GuestData`] that is not yet open.
#[derive(Clone, Debug)]
pub struct GuestRecording {
    pub path: PathBuf,
    pub pid: Option<i32>,
    /// `None` if it is to be found in the trace.
    pub tsc_offset: Option<u64>,
    pub tsc_scale: f64,
}

impl Inputs {
    /// Adds what an archive holds. What is already set, which came from the user, wins.
    pub fn add_archive(&mut self, folder: &Path) -> Result<()> {
        let Manifest {
            recording,
            plugin,
            kernel,
            images,
            placements,
            guests,
            guest_data,
            ..
        } = Manifest::read(folder)?;
        (self.kind, self.path, self.plugin_name) =
            (recording.kind, recording.file.under(folder), plugin.name);
        self.buffer = self.buffer.take().or(recording.buffer);
        let options = plugin
            .options
            .iter()
            .filter_map(|option| option.split_once('='));
        let mut options: Vec<(String, String)> = options
            .map(|(key, value)| (key.trim().into(), value.trim().into()))
            .collect();
        options.retain(|(key, _)| self.plugin_options.iter().all(|(given, _)| given != key));
        self.plugin_options.append(&mut options);
        self.guest_recording =
            self.guest_recording
                .take()
                .or(guest_data.map(|guest| GuestRecording {
                    path: guest.file.under(folder),
                    pid: guest.pid,
                    tsc_offset: guest.tsc_offset.map(|offset| offset.0),
                    tsc_scale: guest.tsc_scale.unwrap_or(1.0),
                }));

        let session = &mut self.session;
        session.host_level = session.host_level.or(recording.host_level);
        session.guest_code |= recording.guest_code;
        // This machine's files are not the traced ones, and without a build id nothing would show that.
        session
            .finder
            .symfs
            .get_or_insert_with(|| folder.join(ROOT));
        let absolute = std::path::absolute(folder).unwrap_or_else(|_| folder.into());
        session
            .finder
            .copies
            .extend(images.into_iter().map(|image| {
                CopiedFile {
                    name: image.name,
                    guest: image.guest,
                    path: image.file.under(&absolute),
                    debug_files: image
                        .debug_files
                        .iter()
                        .map(|file| file.under(&absolute))
                        .collect(),
                }
            }));
        session
            .images
            .extend(placements.iter().map(|placement| RawImage {
                offset: placement.offset.map_or(0, |offset| offset.0),
                size: placement.size.map(|size| size.0),
                cpu: placement.cpu,
                levels: placement.levels.unwrap_or(RawImage::ALL),
                security_states: placement.security_states.unwrap_or(RawImage::ALL),
                ..RawImage::new(placement.file.under(&absolute), placement.address.0)
            }));
        let guests = guests
            .into_iter()
            .map(|guest| (MachineId::Guest(guest.pid), guest.kernel));
        let kernels = guests.chain([(MachineId::Host, kernel)]);
        session
            .kernels
            .extend(kernels.map(|(machine, kernel)| (machine, kernel_files(kernel, &absolute))));
        Ok(())
    }

    /// The files that it names, whether or not a decode comes to need them. Recordings may be folders.
    pub fn files(&self) -> Vec<PathBuf> {
        let session = &self.session;
        let kernels = || session.kernels.values();
        let kallsyms = [&session.kallsyms, &session.guest_kallsyms].into_iter();
        let kallsyms = kallsyms
            .chain(kernels().map(|kernel| &kernel.kallsyms))
            .flatten();
        let others = [
            &session.vmlinux,
            &session.guest_vmlinux,
            &session.guest_modules,
        ]
        .into_iter();
        let others = others
            .chain(kernels().flat_map(|kernel| [&kernel.vmlinux, &kernel.modules]))
            .flatten();
        let copies = session
            .finder
            .copies
            .iter()
            .flat_map(|copy| copy.debug_files.iter().chain([&copy.path]));
        let mut files = vec![self.path.clone()];
        files.extend(self.guest_recording.iter().map(|guest| guest.path.clone()));
        files.extend(kallsyms.flat_map(|path| [path.clone(), path.with_file_name("kcore")]));
        files.extend(
            others
                .chain(copies)
                .chain(session.images.iter().map(|image| &image.path))
                .cloned(),
        );
        files
    }
}

fn kernel_files(kernel: manifest::Kernel, folder: &Path) -> KernelFiles {
    let [vmlinux, kallsyms, modules] = [kernel.vmlinux, kernel.kallsyms, kernel.modules]
        .map(|file| file.map(|file| file.under(folder)));
    KernelFiles {
        vmlinux,
        kallsyms,
        modules,
    }
}
