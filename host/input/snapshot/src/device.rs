//! The devices of a snapshot: cores, trace sources and memory.

use crate::error::Error;
use crate::folder::Folder;
use crate::ini::Ini;

/// What a device is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Core,
    /// The device writes trace, as an ETM does.
    Source,
    /// Any other device matters only for its memory dumps.
    Other,
}

/// A device, as its ini file describes it.
pub struct Device {
    pub name: String,
    pub class: Class,
    /// The device's `type`, such as `Cortex-A53` or `ETM4.2`.
    pub kind: String,
    pub ini: Ini,
}

impl Device {
    fn new(ini: Ini) -> Result<Device, Error> {
        let class_name = ini.get("device", "class").unwrap_or_default();
        let class = match class_name.to_ascii_lowercase().as_str() {
            "core" => Class::Core,
            "trace_source" => Class::Source,
            _ => Class::Other,
        };
        Ok(Device {
            name: ini.require("device", "name")?.to_owned(),
            class,
            kind: ini.get("device", "type").unwrap_or_default().to_owned(),
            ini,
        })
    }

    /// Whether the device carries messages that software wrote, and no flow of instructions.
    pub fn traces_software(&self) -> bool {
        let kind = self.kind.to_ascii_uppercase();
        kind.starts_with("STM") || kind.starts_with("ITM")
    }

    /// Returns the name and the value of each register.
    pub fn registers(&self) -> impl Iterator<Item = (String, &str)> {
        self.ini
            .entries("regs")
            .map(|(key, value)| (register_name(key), value))
    }
}

/// Turns a key such as `trcconfigr(0x004)` into `TRCCONFIGR`.
fn register_name(key: &str) -> String {
    let (name, _suffix) = key.split_once('(').unwrap_or((key, ""));
    name.trim().to_ascii_uppercase()
}

/// Reads the devices that `snapshot.ini` lists.
///
/// Real snapshots list files that they do not have, so a file that cannot be read only adds a note.
pub fn read_all(
    folder: &Folder,
    index: &Ini,
    notes: &mut Vec<String>,
) -> Result<Vec<Device>, Error> {
    let mut devices = Vec::new();
    for (_, file) in index.entries("device_list") {
        match folder.read_ini(file) {
            Ok(ini) => devices.push(Device::new(ini)?),
            Err(failure @ Error::Read { .. }) => notes.push(format!("skipped a device: {failure}")),
            Err(failure) => return Err(failure),
        }
    }
    Ok(devices)
}

/// Returns the cores, numbered in the order of the device list.
pub fn cores(devices: &[Device]) -> impl Iterator<Item = (u32, &Device)> {
    (0..).zip(devices.iter().filter(|device| device.class == Class::Core))
}
