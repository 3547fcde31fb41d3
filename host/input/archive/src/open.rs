//! Reads an archive into the inputs of a decode.

use crate::error::{Error, Result};
use crate::manifest::{self, InnerPath, Manifest};
use crate::names::{MANIFEST, ROOT};
use ptframe_images::CopiedFile;
use ptframe_inputs::{GuestRecording, Inputs};
use ptframe_session::{KernelFiles, MachineId, RawImage};
use std::path::Path;

/// Adds what the archive in `folder` holds. What is already set came from the user, and is kept.
pub fn add_to_inputs(folder: &Path, inputs: &mut Inputs) -> Result<()> {
    let manifest = Manifest::read(folder)?;
    let recording = manifest.recording;
    inputs.kind = recording.kind;
    inputs.path = recording.file.under(folder);
    inputs.plugin_name = manifest.plugin.name;
    if inputs.buffer.is_none() {
        inputs.buffer = recording.buffer;
    }
    add_plugin_options(&manifest.plugin.options, &mut inputs.plugin_options);
    if inputs.guest_recording.is_none()
        && let Some(guest) = manifest.guest_data
    {
        inputs.guest_recording = Some(guest_recording(guest, folder));
    }

    let session = &mut inputs.session;
    session.host_level = session.host_level.or(recording.host_level);
    session.guest_code |= recording.guest_code;
    // This machine's files are not the traced ones, and without a build id nothing would show that.
    if session.finder.symfs.is_none() {
        session.finder.symfs = Some(folder.join(ROOT));
    }
    // Someone else's DWARF could name any file here, and a page would then hold its text.
    session.finder.sources_in_place = false;
    let absolute = std::path::absolute(folder).unwrap_or_else(|_| folder.into());
    for image in manifest.images {
        session.finder.copies.push(copied_file(image, &absolute));
    }
    for source in manifest.sources {
        session
            .finder
            .source_copies
            .insert(source.name, source.file.under(&absolute));
    }
    for placement in &manifest.placements {
        session.images.extend(raw_images(placement, &absolute)?);
    }
    for guest in manifest.guests {
        let files = kernel_files(guest.kernel, &absolute);
        session
            .kernels
            .extend([(MachineId::Guest(guest.pid), files)]);
    }
    let files = kernel_files(manifest.kernel, &absolute);
    session.kernels.extend([(MachineId::Host, files)]);
    Ok(())
}

/// Adds the archive's `KEY=VALUE` options, apart from those whose key the user has given.
fn add_plugin_options(archived: &[String], options: &mut Vec<(String, String)>) {
    let given = options.len();
    for (key, value) in archived.iter().filter_map(|option| option.split_once('=')) {
        let key = key.trim();
        if options[..given].iter().all(|(other, _)| other != key) {
            options.push((key.into(), value.trim().into()));
        }
    }
}

fn guest_recording(guest: manifest::GuestData, folder: &Path) -> GuestRecording {
    GuestRecording {
        path: guest.file.under(folder),
        pid: guest.pid,
        tsc_offset: guest.tsc_offset.map(|offset| offset.0),
        tsc_scale: guest.tsc_scale.unwrap_or(1.0),
    }
}

fn copied_file(image: manifest::Image, folder: &Path) -> CopiedFile {
    let debug_files = image.debug_files.iter().map(|file| file.under(folder));
    CopiedFile {
        name: image.name,
        guest: image.guest,
        inode: image.inode.map(|inode| inode.0),
        path: image.file.under(folder),
        debug_files: debug_files.collect(),
    }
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
    let in_folder = |file: InnerPath| file.under(folder);
    KernelFiles {
        vmlinux: kernel.vmlinux.map(in_folder),
        kallsyms: kernel.kallsyms.map(in_folder),
        modules: kernel.modules.map(in_folder),
    }
}
