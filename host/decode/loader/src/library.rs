//! Opens a shared object and takes its table.

use crate::error::Error;
use crate::layout;
use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};
use object::{Architecture, Object, ObjectKind, ObjectSegment, ReadCache};
use ptframe_sdk::abi::{ABI_VERSION, ENTRY_SYMBOL, LAYOUT_SYMBOL, Layout, PluginTable};
use ptframe_sdk::driver::Plugin;
use std::error::Error as _;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

pub struct Loaded {
    pub plugin: Plugin,
    /// `None` for a plugin that is built in.
    pub library: Option<PathBuf>,
    /// It exports abi_stable's description of its types, and that matches the host's.
    pub has_layout: bool,
}

/// Opens the library at a path. It needs no manifest.
pub fn load(path: &Path) -> Result<Loaded, Error> {
    open(path).map_err(|why| Error::Library {
        path: path.into(),
        why,
    })
}

fn open(path: &Path) -> Result<Loaded, String> {
    // An absolute path keeps the system's loader from searching for another file of that name.
    let path = path.canonicalize().map_err(|error| error.to_string())?;
    inspect(&path)?;

    // Lazy binding would end the process at the first missing symbol, in the middle of a decode.
    // SAFETY: loading runs the library's code, which the user has chosen to trust.
    let library =
        unsafe { Library::open(Some(&path), RTLD_NOW | RTLD_LOCAL) }.map_err(|error| {
            let reason = error
                .source()
                .map_or_else(|| error.to_string(), ToString::to_string);
            reason
                .trim_start_matches(&format!("{}: ", path.display()))
                .to_owned()
        })?;
    // Tables, and threads' destructors, point into the library until the process ends.
    let library = Box::leak(Box::new(library));
    // SAFETY: the ABI gives these symbols these types.
    let (entry, layout) = unsafe {
        let entry = library.get::<unsafe extern "C" fn() -> *const PluginTable>(ENTRY_SYMBOL);
        (
            entry,
            library.get::<extern "C" fn() -> Option<&'static Layout>>(LAYOUT_SYMBOL),
        )
    };
    let entry = entry.map_err(|_| {
        format!("it does not export {ENTRY_SYMBOL}, the entry point of ABI {ABI_VERSION}")
    })?;
    let has_layout = layout
        .ok()
        .and_then(|layout| layout())
        .map_or(Ok(false), layout::check)?;
    // SAFETY: a library that exports the symbol promises a table, and it is never unloaded.
    let plugin = unsafe { Plugin::from_table(entry()) }?;
    Ok(Loaded {
        plugin,
        library: Some(path),
        has_layout,
    })
}

/// Finds what the system's loader takes badly: it waits on a FIFO, crashes on a file that is cut short, and says that
/// a library for another machine does not exist.
fn inspect(path: &Path) -> Result<(), String> {
    let size = fs::metadata(path)
        .ok()
        .filter(|about| about.is_file())
        .ok_or("it is not a regular file")?
        .len();
    let data = ReadCache::new(File::open(path).map_err(|error| error.to_string())?);
    let is_elf = object::FileKind::parse(&data).is_ok();
    let cut_short = "it is cut short or damaged";
    let file = object::File::parse(&data).map_err(|_| {
        if is_elf {
            cut_short
        } else {
            "it is not a shared library"
        }
    })?;
    if file.kind() != ObjectKind::Dynamic {
        return Err("it is not a shared library".into());
    }
    if file
        .segments()
        .map(|segment| segment.file_range())
        .any(|(start, length)| start.saturating_add(length) > size)
    {
        return Err(cut_short.into());
    }
    let ours = match std::env::consts::ARCH {
        "x86_64" => Architecture::X86_64,
        "aarch64" => Architecture::Aarch64,
        _ => return Ok(()),
    };
    match file.architecture() {
        theirs if theirs != ours => Err(format!(
            "it is built for {theirs:?}, and this ptframe for {ours:?}"
        )),
        _ => Ok(()),
    }
}
