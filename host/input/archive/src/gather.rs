//! Decides which files an archive needs.

use crate::error::Result;
use crate::manifest::{self, FIRST_VERSION, InnerPath, Manifest, Number, VERSION};
use crate::names::{GUEST_RECORDING, is_part_of_perf_folder, recording_name};
use crate::store::Store;
use ptframe_images::{Role, UsedFile, is_jitdump};
use ptframe_inputs::{Inputs, Kind};
use ptframe_session::{Binary, BinaryKind, MachineId, RawImage, Session};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;
use std::path::Path;

/// Writes an archive into the empty `folder`.
///
/// `content` is the bytes of the recording, because a pipe cannot be read again. It is not used if
/// the recording is a folder.
pub fn gather(
    inputs: &Inputs,
    content: &[u8],
    session: &Session,
    with_sources: bool,
    folder: &Path,
) -> Result<()> {
    let mut store = Store::new(folder);
    let file = InnerPath(recording_name(inputs.kind).into());
    match inputs.kind {
        Kind::Snapshot => store.copy_folder(&inputs.path, &file, |_| true)?,
        _ => copy_recording(&mut store, &inputs.path, content, &file)?,
    }
    let guest_data = guest_data(&mut store, inputs)?;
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
    let sources = if with_sources {
        sources(&mut store, session)?
    } else {
        Vec::new()
    };
    let manifest = Manifest {
        version: if sources.is_empty() {
            FIRST_VERSION
        } else {
            VERSION
        },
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
        sources,
    };
    manifest.write(folder)
}

/// Returns the binaries whose code `original` has and `archived` has not, such as those that were
/// read from a running kernel.
pub fn left_behind<'a>(original: &'a Session, archived: &Session) -> Vec<&'a Binary> {
    let mut copies: FxHashMap<_, Vec<&Binary>> = FxHashMap::default();
    for copy in archived.images() {
        let key = (copy.machine, copy.name());
        copies.entry(key).or_default().push(copy);
    }
    let mut left_behind = Vec::new();
    for binary in original.images() {
        if binary.kind == BinaryKind::Data {
            continue;
        }
        let Ok(bytes) = binary.bytes() else {
            continue;
        };
        let has_same_size = |copy: &&Binary| copy.bytes().is_ok_and(|it| it.len() == bytes.len());
        let namesakes = copies.get(&(binary.machine, binary.name()));
        if !namesakes.is_some_and(|namesakes| namesakes.iter().any(has_same_size)) {
            left_behind.push(binary);
        }
    }
    left_behind
}

/// Stores the recording of `--guest-data`, if there is one.
fn guest_data(store: &mut Store, inputs: &Inputs) -> Result<Option<manifest::GuestData>> {
    let (Some(guest), Some(opened)) = (&inputs.guest_recording, &inputs.session.guest_data) else {
        return Ok(None);
    };
    let file = InnerPath(GUEST_RECORDING.into());
    copy_recording(store, &guest.path, opened.data.file_bytes(), &file)?;
    Ok(Some(manifest::GuestData {
        file,
        pid: guest.pid,
        tsc_offset: (!opened.lacks_offset).then_some(Number(opened.tsc_offset)),
        tsc_scale: Some(guest.tsc_scale),
    }))
}

/// Stores a recording that is a file, a pipe or one of perf's folders.
fn copy_recording(store: &mut Store, path: &Path, content: &[u8], to: &InnerPath) -> Result<()> {
    if path.as_os_str() == "-" || !path.is_dir() {
        return store.write(to, content);
    }
    store.copy_folder(path, to, is_part_of_perf_folder)
}

fn guest_pid(machine: MachineId) -> Option<i32> {
    match machine {
        MachineId::Host => None,
        MachineId::Guest(pid) => Some(pid),
    }
}

fn add(store: &mut Store, name: &str, file: &UsedFile) -> Result<InnerPath> {
    store.add(name, file.path.as_deref(), file.bytes())
}

/// Stores the files of each kernel that has any.
fn kernels(store: &mut Store, session: &Session) -> Result<BTreeMap<MachineId, manifest::Kernel>> {
    let mut used: BTreeMap<MachineId, Vec<&UsedFile>> = BTreeMap::new();
    for (machine, file) in session.kernel_files() {
        used.entry(machine).or_default().push(file);
    }
    let mut kernels = BTreeMap::new();
    for (machine, files) in used {
        let find = |role| files.iter().copied().find(|file| file.role == role);
        let mut kernel = manifest::Kernel::default();
        if let Some(file) = find(Role::Vmlinux) {
            kernel.vmlinux = Some(add(store, "vmlinux", file)?);
        }
        if let Some(file) = find(Role::Kallsyms) {
            kernel.kallsyms = Some(add_kallsyms(store, file, find(Role::Kcore))?);
        }
        // A list of modules that has added mappings is the first file. One that comes later was
        // only used to check a kcore.
        if let Some(file) = files.first()
            && file.role == Role::Modules
        {
            kernel.modules = Some(add(store, "modules", file)?);
        }
        kernels.insert(machine, kernel);
    }
    Ok(kernels)
}

/// Stores kallsyms, and the kcore beside it, which is where a decode looks for one.
fn add_kallsyms(
    store: &mut Store,
    kallsyms: &UsedFile,
    kcore: Option<&UsedFile>,
) -> Result<InnerPath> {
    let place = add(store, "kallsyms", kallsyms)?;
    if let Some(kcore) = kcore {
        let beside = Path::new(&place.0).with_file_name("kcore");
        let beside = InnerPath(beside.to_string_lossy().into());
        store.add_at(beside, kcore.path.as_deref(), kcore.bytes())?;
    }
    Ok(place)
}

/// Whether a file can give names or code. One that is mapped as data may be any file at all.
fn is_needed(binary: &Binary) -> bool {
    binary.kind != BinaryKind::Data
        || is_jitdump(binary.name())
        || binary.image().layout().is_some()
}

/// Stores the binaries that were found, with their debug files.
fn images(store: &mut Store, session: &Session) -> Result<Vec<manifest::Image>> {
    let mut binaries: Vec<_> = session
        .images()
        .filter(|binary| binary.kind != BinaryKind::Jit && is_needed(binary))
        .collect();
    // Of several files of one name, a mapping without a build id takes the first.
    binaries.sort_by_key(|binary| binary.image().expected_build_id().is_some());
    let mut images = Vec::new();
    let mut listed = FxHashSet::default();
    for binary in binaries {
        let name = binary.image().long_name();
        let files = binary.image().files();
        let Some((code, debug_files)) = files.split_first() else {
            continue;
        };
        let inode = binary.image().traced_inode();
        if !listed.insert((binary.machine, name, code.path.clone(), inode)) {
            continue;
        }
        images.push(manifest::Image {
            name: name.into(),
            guest: guest_pid(binary.machine),
            build_id: code.build_id.map(|id| id.to_string()),
            inode: inode.map(Number),
            file: add(store, name, code)?,
            debug_files: debug_files
                .iter()
                .map(|file| add(store, &format!("{name}.debug"), file))
                .collect::<Result<_>>()?,
        });
    }
    Ok(images)
}

/// Stores the source files that the binaries name, as far as they are found.
fn sources(store: &mut Store, session: &Session) -> Result<Vec<manifest::Source>> {
    let mut sources = Vec::new();
    let mut tried = FxHashSet::default();
    for binary in session.images().filter(|binary| is_needed(binary)) {
        for name in binary.image().source_names() {
            if tried.insert(name.clone())
                && let Some(source) = binary.image().source(&name)
            {
                sources.push(manifest::Source {
                    file: store.add(&name, source.path.as_deref(), &source.bytes)?,
                    name: name.to_string(),
                });
            }
        }
    }
    Ok(sources)
}

/// Lists the code that `--image` or a snapshot places. Missing files are added to `images`.
fn placements(
    store: &mut Store,
    inputs: &Inputs,
    images: &mut Vec<manifest::Image>,
) -> Vec<manifest::Placement> {
    let mut absent = FxHashMap::default();
    let mut placements = Vec::new();
    for raw in &inputs.session.images {
        let file = match store.place_of(&raw.path) {
            Some(place) => place,
            None => absent
                .entry(&raw.path)
                .or_insert_with(|| list_absent(store, inputs, &raw.path, images))
                .clone(),
        };
        placements.push(manifest::Placement {
            file,
            address: Some(Number(raw.address)),
            offset: (raw.offset != 0).then_some(Number(raw.offset)),
            size: raw.size.map(Number),
            cpu: raw.cpu,
            levels: unless_all(raw.levels),
            security_states: unless_all(raw.security_states),
        });
    }
    placements
}

/// Leaves out of the manifest a mask that has its default.
fn unless_all(mask: u8) -> Option<u8> {
    (mask != RawImage::ALL).then_some(mask)
}

/// Lists a placed file that is missing, as it still gives its name to its addresses. Returns the
/// place where it would be.
fn list_absent(
    store: &mut Store,
    inputs: &Inputs,
    path: &Path,
    images: &mut Vec<manifest::Image>,
) -> InnerPath {
    // If the input is an archive too, that knows the original name.
    let copies = &inputs.session.finder.copies;
    let name = match copies.iter().find(|copy| copy.path == path) {
        Some(copy) => copy.name.clone(),
        None => path.to_string_lossy().into(),
    };
    let file = store.new_place(&name);
    images.push(manifest::Image {
        name,
        guest: None,
        build_id: None,
        inode: None,
        file: file.clone(),
        debug_files: Vec::new(),
    });
    file
}
