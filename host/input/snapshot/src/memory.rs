//! The memory dumps of a snapshot, which hold the code that was traced.

use std::collections::BTreeSet;

use ptframe_session::RawImage;

use crate::device::{self, Class, Device};
use crate::error::Error;
use crate::folder::Folder;
use crate::ini::Section;

// The masks of exception levels. EL0 and EL1 share an address space.
const EL0_AND_EL1: u8 = 0b0011;
const EL2: u8 = 0b0100;
const EL3: u8 = 0b1000;

// The masks of security states.
const NON_SECURE: u8 = 1;
const SECURE: u8 = 2;
const REALM: u8 = 4;
const ROOT: u8 = 8;

/// The exception levels and the security states that see a dump, as masks.
struct Visibility {
    levels: u8,
    security_states: u8,
}

/// Returns each core's own dumps, and then the memory that all cores share.
///
/// A dump whose file does not exist only adds a note.
pub fn images(
    folder: &Folder,
    devices: &[Device],
    notes: &mut Vec<String>,
) -> Result<Vec<RawImage>, Error> {
    let mut images = Vec::new();
    for (cpu, core) in device::cores(devices) {
        for dump in dumps(core) {
            images.push(image(folder, core, dump, Some(cpu))?);
        }
    }
    // A debugger dumps the memory of a cluster through one of its cores, so a core without dumps
    // gets those of all the others.
    let dumped_by_cores = images.clone();
    for (cpu, core) in device::cores(devices) {
        if dumps(core).next().is_none() {
            images.extend(dumped_by_cores.iter().map(|image| RawImage {
                cpu: Some(cpu),
                ..image.clone()
            }));
        }
    }
    for device in devices.iter().filter(|device| device.class == Class::Other) {
        for dump in dumps(device) {
            images.push(image(folder, device, dump, None)?);
        }
    }

    let (present, absent): (Vec<_>, Vec<_>) =
        images.into_iter().partition(|image| image.path.is_file());
    let absent_paths: BTreeSet<_> = absent.into_iter().map(|image| image.path).collect();
    for path in absent_paths {
        let path = path.display();
        notes.push(format!("skipped the memory dump {path}: no such file"));
    }
    Ok(present)
}

/// Returns the sections of a device's file that describe dumps, such as `[dump1]`.
fn dumps(device: &Device) -> impl Iterator<Item = &Section> {
    let is_dump = |section: &&Section| section.name.to_ascii_lowercase().starts_with("dump");
    device.ini.sections.iter().filter(is_dump)
}

/// Reads the description of one dump. Only `cpu` sees it, or every CPU if that is `None`.
fn image(
    folder: &Folder,
    device: &Device,
    dump: &Section,
    cpu: Option<u32>,
) -> Result<RawImage, Error> {
    let ini = &device.ini;
    let space = dump.get("space").unwrap_or_default();
    let Some(visibility) = visibility(space) else {
        return Err(ini.invalid(format!("[{}] has the unknown space `{space}`", dump.name)));
    };
    let Some(file) = dump.get("file") else {
        return Err(ini.missing(&dump.name, "file"));
    };
    let offset = ini.number(dump, "offset")?.unwrap_or(0);
    let size = ini.number(dump, "length")?.filter(|&length| length != 0);
    let Some(address) = ini.number(dump, "address")? else {
        return Err(ini.missing(&dump.name, "address"));
    };
    Ok(RawImage {
        path: folder.resolve(file),
        offset,
        size,
        address,
        cpu,
        levels: visibility.levels,
        security_states: visibility.security_states,
    })
}

/// Interprets the name of a memory space, such as `N`, `EL1S` or `EL2`.
fn visibility(space: &str) -> Option<Visibility> {
    let space = space.to_ascii_uppercase();
    let (levels, state) = match space.split_at_checked("ELn".len()) {
        Some(("EL0" | "EL1", state)) => (EL0_AND_EL1, state),
        Some(("EL2", state)) => (EL2, state),
        Some(("EL3", state)) => (EL3, state),
        // This is the hypervisor's space in AArch32.
        _ if space == "H" => (EL2, "N"),
        _ => (RawImage::ALL, space.as_str()),
    };
    let security_states = match state {
        "" | "P" | "ANY" => RawImage::ALL,
        "N" | "NS" | "NP" => NON_SECURE,
        "S" | "SP" => SECURE,
        "R" | "RL" | "RLP" => REALM,
        "RT" | "RTP" | "ROOT" => ROOT,
        _ => return None,
    };
    Some(Visibility {
        levels,
        security_states,
    })
}
