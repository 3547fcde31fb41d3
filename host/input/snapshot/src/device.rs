//! Cores, trace sources, and the memory that they dump.

use std::collections::BTreeSet;

use ptframe_session::RawImage;

use crate::Error;
use crate::folder::Folder;
use crate::ini::{Ini, Section};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Core,
    Source,
    Other,
}

pub struct Device {
    pub name: String,
    pub class: Class,
    pub kind: String,
    ini: Ini,
}

impl Device {
    fn new(ini: Ini) -> Result<Device, Error> {
        let class = match ini
            .get("device", "class")
            .unwrap_or_default()
            .to_ascii_lowercase()
            .as_str()
        {
            "core" => Class::Core,
            "trace_source" => Class::Source,
            _ => Class::Other,
        };
        let kind = ini.get("device", "type").unwrap_or_default().to_owned();
        Ok(Device {
            name: ini.require("device", "name")?.to_owned(),
            class,
            kind,
            ini,
        })
    }

    /// Whether it carries messages that software wrote, and no flow of instructions.
    pub fn traces_software(&self) -> bool {
        ["STM", "ITM"]
            .iter()
            .any(|kind| self.kind.to_ascii_uppercase().starts_with(kind))
    }

    /// Names and values. A name loses its suffix, as in `TRCCONFIGR(0x004)`.
    pub fn registers(&self) -> impl Iterator<Item = (String, &str)> {
        let name = |key: &str| {
            key.split('(')
                .next()
                .unwrap_or(key)
                .trim()
                .to_ascii_uppercase()
        };
        self.ini
            .entries("regs")
            .map(move |(key, value)| (name(key), value))
    }

    fn dumps(&self) -> impl Iterator<Item = &Section> {
        self.ini
            .sections
            .iter()
            .filter(|section| section.name.to_ascii_lowercase().starts_with("dump"))
    }

    fn image(&self, folder: &Folder, dump: &Section, cpu: Option<u32>) -> Result<RawImage, Error> {
        let ini = &self.ini;
        let space = dump.get("space").unwrap_or_default();
        let unknown = || ini.invalid(format!("[{}] has the unknown space `{space}`", dump.name));
        let (levels, security_states) = visibility(space).ok_or_else(unknown)?;
        Ok(RawImage {
            path: folder.path(
                dump.get("file")
                    .ok_or_else(|| ini.missing(&dump.name, "file"))?,
            ),
            offset: ini.number(dump, "offset")?.unwrap_or(0),
            size: ini.number(dump, "length")?.filter(|&length| length != 0),
            address: ini
                .number(dump, "address")?
                .ok_or_else(|| ini.missing(&dump.name, "address"))?,
            cpu,
            levels,
            security_states,
        })
    }
}

/// Real snapshots list device files that they do not have, so those only cost a note.
pub fn read_all(
    folder: &Folder,
    index: &Ini,
    notes: &mut Vec<String>,
) -> Result<Vec<Device>, Error> {
    let mut devices = Vec::new();
    for (_, file) in index.entries("device_list") {
        match folder.ini(file) {
            Err(failure @ Error::Read { .. }) => notes.push(format!("skipped a device: {failure}")),
            ini => devices.push(Device::new(ini?)?),
        }
    }
    Ok(devices)
}

/// The cores, numbered in the order of the device list.
pub fn cores(devices: &[Device]) -> impl Iterator<Item = (u32, &Device)> {
    (0..).zip(devices.iter().filter(|device| device.class == Class::Core))
}

/// Each core's own dumps, and then the memory that all cores share.
pub fn images(
    folder: &Folder,
    devices: &[Device],
    notes: &mut Vec<String>,
) -> Result<Vec<RawImage>, Error> {
    let mut images = Vec::new();
    for (cpu, core) in cores(devices) {
        for dump in core.dumps() {
            images.push(core.image(folder, dump, Some(cpu))?);
        }
    }
    // A debugger dumps the memory of a cluster through one of its cores.
    let dumped = images.clone();
    for (cpu, _) in cores(devices).filter(|(_, core)| core.dumps().next().is_none()) {
        images.extend(dumped.iter().map(|image| RawImage {
            cpu: Some(cpu),
            ..image.clone()
        }));
    }
    for device in devices.iter().filter(|device| device.class == Class::Other) {
        for dump in device.dumps() {
            images.push(device.image(folder, dump, None)?);
        }
    }
    let (present, absent): (Vec<_>, Vec<_>) =
        images.into_iter().partition(|image| image.path.is_file());
    let absent: BTreeSet<_> = absent.into_iter().map(|image| image.path).collect();
    notes.extend(
        absent
            .iter()
            .map(|path| format!("skipped the memory dump {}: no such file", path.display())),
    );
    Ok(present)
}

/// The levels and the security states that see a space such as `N`, `EL1S` or `EL2`, as masks.
fn visibility(space: &str) -> Option<(u8, u8)> {
    const NON_SECURE: u8 = 1;
    const SECURE: u8 = 2;
    const REALM: u8 = 4;
    const ROOT: u8 = 8;
    let space = space.to_ascii_uppercase();
    let (levels, state) = match space.split_at_checked(3) {
        Some(("EL0" | "EL1", state)) => (0b0011, state),
        Some(("EL2", state)) => (0b0100, state),
        Some(("EL3", state)) => (0b1000, state),
        _ if space == "H" => (0b0100, "N"),
        _ => (RawImage::ALL, space.as_str()),
    };
    let states = match state {
        "" | "P" | "ANY" => RawImage::ALL,
        "N" | "NS" | "NP" => NON_SECURE,
        "S" | "SP" => SECURE,
        "R" | "RL" | "RLP" => REALM,
        "RT" | "RTP" | "ROOT" => ROOT,
        _ => return None,
    };
    Some((levels, states))
}
