//! Reads an archive into the inputs of a decode.

use crate::manifest::{self, Manifest};
use crate::{Error, MANIFEST, Result};
use ptframe_images::CopiedFile;
use ptframe_inputs::{GuestRecording, Inputs};
use ptframe_session::{KernelFiles, MachineId, RawImage};
use std::path::Path;

/// The folder of an archive that stands for the traced machine's root, for files that the user adds.
const ROOT: &str = "root";

/// Adds what an archive holds. What is already set, which came from the user, wins.
pub fn add_to_inputs(folder: &Path, inputs: &mut Inputs) -> Result<()> {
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
    (inputs.kind, inputs.path, inputs.plugin_name) =
        (recording.kind, recording.file.under(folder), plugin.name);
    inputs.buffer = inputs.buffer.take().or(recording.buffer);
    let options = plugin
        .options
        .iter()
        .filter_map(|option| option.split_once('='));
    let mut options: Vec<(String, String)> = options
        .map(|(key, value)| (key.trim().into(), value.trim().into()))
        .collect();
    options.retain(|(key, _)| inputs.plugin_options.iter().all(|(given, _)| given != key));
    inputs.plugin_options.append(&mut options);
    inputs.guest_recording =
        inputs
            .guest_recording
            .take()
            .or(guest_data.map(|guest| GuestRecording {
                path: guest.file.under(folder),
                pid: guest.pid,
                tsc_offset: guest.tsc_offset.map(|offset| offset.0),
                tsc_scale: guest.tsc_scale.unwrap_or(1.0),
            }));

    let session = &mut inputs.session;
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
                inode: image.inode.map(|inode| inode.0),
                path: image.file.under(&absolute),
                debug_files: image
                    .debug_files
                    .iter()
                    .map(|file| file.under(&absolute))
                    .collect(),
            }
        }));
    for placement in &placements {
        session.images.extend(raw_images(placement, &absolute)?);
    }
    let guests = guests
        .into_iter()
        .map(|guest| (MachineId::Guest(guest.pid), guest.kernel));
    let kernels = guests.chain([(MachineId::Host, kernel)]);
    session
        .kernels
        .extend(kernels.map(|(machine, kernel)| (machine, kernel_files(kernel, &absolute))));
    Ok(())
}

fn raw_images(placement: &manifest::Placement, folder: &Path) -> Result<Vec<RawImage>> {
    let path = placement.file.under(folder);
    let invalid = |problem: String| Error::Invalid {
        path: folder.join(MANIFEST),
        problem,
    };
    let parts = match placement.address {
        Some(address) => vec![RawImage {
            offset: placement.offset.map_or(0, |offset| offset.0),
            size: placement.size.map(|size| size.0),
            ..RawImage::new(path, address.0)
        }],
        None if placement.offset.is_some() || placement.size.is_some() => {
            return Err(invalid(
                "a placement with an offset or a size needs an address".into(),
            ));
        }
        None => RawImage::of_segments(&path).map_err(|error| invalid(error.to_string()))?,
    };
    let restrict = |part| RawImage {
        cpu: placement.cpu,
        levels: placement.levels.unwrap_or(RawImage::ALL),
        security_states: placement.security_states.unwrap_or(RawImage::ALL),
        ..part
    };
    Ok(parts.into_iter().map(restrict).collect())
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
