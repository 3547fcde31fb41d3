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

type EntryPoint = unsafe extern "C" fn() -> *const PluginTable;
type GetLayout = extern "C" fn() -> Option<&'static Layout>;

/// A plugin that is ready to be used.
pub struct Loaded {
    /// Its table of functions.
    pub plugin: Plugin,
    /// The path of its library, or `None` for a plugin that is built in.
    pub library: Option<PathBuf>,
    /// Whether it exports abi_stable's description of its types, and that matches the host's.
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
    // An absolute path keeps the dynamic linker from searching for another file of that name.
    let path = path.canonicalize().map_err(|error| error.to_string())?;
    check_file(&path)?;
    // Tables, and threads' destructors, point into the library until the process ends.
    let library = Box::leak(Box::new(dlopen(&path)?));

    // SAFETY: the ABI gives this symbol this type.
    let entry = unsafe { library.get::<EntryPoint>(ENTRY_SYMBOL) }.map_err(|_| {
        format!("it does not export {ENTRY_SYMBOL}, the entry point of ABI {ABI_VERSION}")
    })?;
    let mut has_layout = false;
    // SAFETY: the ABI gives this symbol this type.
    if let Ok(get_layout) = unsafe { library.get::<GetLayout>(LAYOUT_SYMBOL) }
        && let Some(layout) = get_layout()
    {
        has_layout = layout::check(layout)?;
    }
    // SAFETY: a library that exports the symbol promises a table, and it is never unloaded.
    let plugin = unsafe { Plugin::from_table(entry()) }?;
    Ok(Loaded {
        plugin,
        library: Some(path),
        has_layout,
    })
}

/// Has the dynamic linker load the library. The error is its reason, without the path.
fn dlopen(path: &Path) -> Result<Library, String> {
    // Lazy binding would end the process at the first missing symbol, in the middle of a decode.
    // SAFETY: loading runs the library's code, which the user has chosen to trust.
    let opened = unsafe { Library::open(Some(path), RTLD_NOW | RTLD_LOCAL) };
    opened.map_err(|error| {
        let reason = match error.source() {
            Some(source) => source.to_string(),
            None => error.to_string(),
        };
        let prefix = format!("{}: ", path.display());
        reason.trim_start_matches(&prefix).to_owned()
    })
}

/// Refuses the files that the dynamic linker handles badly. It waits on a FIFO, crashes on a file
/// that is cut short, and says that a library for another machine does not exist.
fn check_file(path: &Path) -> Result<(), String> {
    const CUT_SHORT: &str = "it is cut short or damaged";
    const NOT_A_LIBRARY: &str = "it is not a shared library";
    let size = match fs::metadata(path) {
        Ok(metadata) if metadata.is_file() => metadata.len(),
        _ => return Err("it is not a regular file".into()),
    };
    let data = ReadCache::new(File::open(path).map_err(|error| error.to_string())?);
    object::FileKind::parse(&data).map_err(|_| NOT_A_LIBRARY)?;
    let file = object::File::parse(&data).map_err(|_| CUT_SHORT)?;
    if file.kind() != ObjectKind::Dynamic {
        return Err(NOT_A_LIBRARY.into());
    }
    for segment in file.segments() {
        let (start, length) = segment.file_range();
        if start.saturating_add(length) > size {
            return Err(CUT_SHORT.into());
        }
    }
    let ours = match std::env::consts::ARCH {
        "x86_64" => Architecture::X86_64,
        "aarch64" => Architecture::Aarch64,
        _ => return Ok(()),
    };
    let theirs = file.architecture();
    if theirs != ours {
        return Err(format!(
            "it is built for {theirs:?}, and this ptframe for {ours:?}"
        ));
    }
    Ok(())
}
