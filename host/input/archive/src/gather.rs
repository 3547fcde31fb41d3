//! Decides which files an archive needs.

use crate::manifest::{self, Inside, Manifest, Number, VERSION};
use crate::store::Store;
use crate::{GUEST_RECORDING, Inputs, Kind, Result};
use ptframe_images::{Role, UsedFile, is_jitdump};
use ptframe_session::{Binary, BinaryKind, MachineId, RawImage, Session};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;
use std::path::Path;

/// Fills the empty `folder`. `content` is the recording's, unless that is a folder: a pipe cannot be read again.
pub fn gather(inputs: &Inputs, content: &[u8], session: &Session, folder: &Path) -> Result<()> {
    let mut store = Store::new(folder);
    let file = Inside(crate::stored_name(inputs.kind).into());
    match inputs.kind {
        Kind::Snapshot => store.copy_folder(&inputs.path, &file, |_| true)?,
        _ => copy_recording(&mut store, &inputs.path, content, &file)?,
    }
    let mut guest_data = None;
    if let Some((guest, open)) = inputs
        .guest_recording
        .as_ref()
        .zip(inputs.session.guest_data.as_ref())
    {
        let file = Inside(GUEST_RECORDING.into());
        copy_recording(&mut store, &guest.path, open.data.file_bytes(), &file)?;
        let tsc_offset = (!open.lacks_offset).then_some(Number(open.tsc_offset));
        let tsc_scale = Some(guest.tsc_scale);
        guest_data = Some(manifest::GuestData {
            file,
            pid: guest.pid,
            tsc_offset,
            tsc_scale,
        });
    }
    let mut kernels = kernels(&mut store, session)?;
    let mut images = images(&mut store, session)?;
    let placements = placements(&mut store, inputs, &mut images);
    let kernel = kernels.remove(&MachineId::Host).unwrap_or_default();
    if kernels.is_empty() && inputs.session.mentions_guest() {
        kernels.insert(MachineId::DEFAULT_GUEST, manifest::Kernel::default());
    }
    let guests = kernels.into_iter().filter_map(|(machine, kernel)| {
        Some(manifest::Guest {
            pid: guest_pid(machine)?,
            kernel,
        })
    });
    let options = inputs
        .plugin_options
        .iter()
        .map(|(key, value)| format!("{key}={value}"))
        .collect();
    let manifest = Manifest {
        version: VERSION,
        recording: manifest::Recording {
            kind: inputs.kind,
            file,
            buffer: inputs.buffer.clone(),
            host_level: inputs.session.host_level,
            guest_code: inputs.session.guest_code,
        },
        plugin: manifest::Plugin {
            name: inputs.plugin_name.clone(),
            options,
        },
        kernel,
        images,
        placements,
        guests: guests.collect(),
        guest_data,
    };
    manifest.write(folder)
}

/// The binaries whose code `original` has and `archived` has not, such as those read from a running kernel.
pub fn left_behind<'a>(original: &'a Session, archived: &Session) -> Vec<&'a Binary> {
    let mut kept: FxHashMap<_, Vec<&Binary>> = FxHashMap::default();
    archived.images().for_each(|binary| {
        kept.entry((binary.machine, binary.name()))
            .or_default()
            .push(binary)
    });
    let is_kept = |binary: &Binary, bytes: &[u8]| {
        let mut copies = kept
            .get(&(binary.machine, binary.name()))
            .into_iter()
            .flatten();
        copies.any(|copy| copy.bytes().is_ok_and(|copy| copy.len() == bytes.len()))
    };
    let code = original
        .images()
        .filter(|binary| binary.kind != BinaryKind::Data);
    code.filter(|binary| binary.bytes().is_ok_and(|bytes| !is_kept(binary, bytes)))
        .collect()
}

fn copy_recording(store: &mut Store, path: &Path, content: &[u8], to: &Inside) -> Result<()> {
    if path.as_os_str() == "-" || !path.is_dir() {
        return store.write(to, content);
    }
    store.copy_folder(path, to, |name| {
        name == "data" || name.starts_with("data.") || name.starts_with("kcore_dir")
    })
}

fn guest_pid(machine: MachineId) -> Option<i32> {
    match machine {
        MachineId::Host => None,
        MachineId::Guest(pid) => Some(pid),
    }
}

fn add(store: &mut Store, name: &str, file: &UsedFile) -> Result<Inside> {
    store.add(name, file.path.as_deref(), file.bytes())
}

fn kernels(store: &mut Store, session: &Session) -> Result<BTreeMap<MachineId, manifest::Kernel>> {
    let mut used: BTreeMap<MachineId, Vec<&UsedFile>> = BTreeMap::new();
    session
        .kernel_files()
        .for_each(|(machine, file)| used.entry(machine).or_default().push(file));
    let mut kernels = BTreeMap::new();
    for (machine, files) in used {
        let find = |role| files.iter().copied().find(|file| file.role == role);
        // A list that adds modules comes first. One that comes later has only vouched for a kcore.
        let modules = files.first().filter(|file| file.role == Role::Modules);
        let kernel = manifest::Kernel {
            vmlinux: find(Role::Vmlinux)
                .map(|file| add(store, "vmlinux", file))
                .transpose()?,
            kallsyms: find(Role::Kallsyms)
                .map(|file| add_kallsyms(store, file, find(Role::Kcore)))
                .transpose()?,
            modules: modules
                .map(|file| add(store, "modules", file))
                .transpose()?,
        };
        kernels.insert(machine, kernel);
    }
    Ok(kernels)
}

/// A kcore is found by lying beside its kallsyms.
fn add_kallsyms(
    store: &mut Store,
    kallsyms: &UsedFile,
    kcore: Option<&UsedFile>,
) -> Result<Inside> {
    let place = add(store, "kallsyms", kallsyms)?;
    if let Some(kcore) = kcore {
        let beside = Inside(
            Path::new(&place.0)
                .with_file_name("kcore")
                .to_string_lossy()
                .into(),
        );
        store.add_at(beside, kcore.path.as_deref(), kcore.bytes())?;
    }
    Ok(place)
}

/// A mapping of data may be of any file, so only those that can give names or code are taken.
fn is_needed(binary: &Binary) -> bool {
    binary.kind != BinaryKind::Data
        || is_jitdump(binary.name())
        || binary.image().layout().is_some()
}

fn images(store: &mut Store, session: &Session) -> Result<Vec<manifest::Image>> {
    let mut binaries: Vec<_> = session
        .images()
        .filter(|binary| binary.kind != BinaryKind::Jit && is_needed(binary))
        .collect();
    // Of several files of one name, a mapping without a build id takes the first.
    binaries.sort_by_key(|binary| binary.image().expected_build_id().is_some());
    let (mut images, mut listed) = (Vec::new(), FxHashSet::default());
    for binary in binaries {
        let (name, files) = (binary.image().long_name(), binary.image().files());
        let Some((code, debug_files)) = files.split_first() else {
            continue;
        };
        if !listed.insert((binary.machine, name, code.path.clone())) {
            continue;
        }
        images.push(manifest::Image {
            name: name.into(),
            guest: guest_pid(binary.machine),
            build_id: code.build_id.map(|id| id.to_string()),
            file: add(store, name, code)?,
            debug_files: debug_files
                .iter()
                .map(|file| add(store, &format!("{name}.debug"), file))
                .collect::<Result<_>>()?,
        });
    }
    Ok(images)
}

fn placements(
    store: &mut Store,
    inputs: &Inputs,
    images: &mut Vec<manifest::Image>,
) -> Vec<manifest::Placement> {
    let mut absent = FxHashMap::default();
    let mut placements = Vec::new();
    for raw in &inputs.session.images {
        // A file that is missing still gives its name to its addresses.
        let list_absent = |store: &mut Store, images: &mut Vec<_>| {
            let earlier = inputs
                .session
                .finder
                .copies
                .iter()
                .find(|copy| copy.path == raw.path);
            let name = earlier.map_or_else(
                || raw.path.to_string_lossy().into(),
                |copy| copy.name.clone(),
            );
            let file = store.new_place(&name);
            images.push(manifest::Image {
                name,
                guest: None,
                build_id: None,
                file: file.clone(),
                debug_files: Vec::new(),
            });
            file
        };
        let file = match store.place_of(&raw.path) {
            Some(place) => place,
            None => absent
                .entry(&raw.path)
                .or_insert_with(|| list_absent(store, images))
                .clone(),
        };
        placements.push(manifest::Placement {
            file,
            address: Number(raw.address),
            offset: (raw.offset != 0).then_some(Number(raw.offset)),
            size: raw.size.map(Number),
            cpu: raw.cpu,
            levels: Some(raw.levels).filter(|&mask| mask != RawImage::ALL),
            security_states: Some(raw.security_states).filter(|&mask| mask != RawImage::ALL),
        });
    }
    placements
}
