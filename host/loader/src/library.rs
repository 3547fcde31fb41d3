//! Opens a shared object and takes its table.

use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};
use ptframe_sdk::abi::{ENTRY_SYMBOL, PluginTable};
use ptframe_sdk::driver::Plugin;
use std::error::Error;
use std::path::Path;

pub fn load(path: &Path) -> Result<Plugin, String> {
    let path = path.canonicalize().map_err(|error| error.to_string())?;
    // Lazy binding would end the process at the first missing symbol, in the middle of a decode.
    // SAFETY: loading runs the library's code, which the user has chosen to trust.
    let library = unsafe { Library::open(Some(&path), RTLD_NOW | RTLD_LOCAL) }
        .map_err(|error| error.source().map_or_else(|| error.to_string(), ToString::to_string))?;
    // Tables, and threads' destructors, point into the library until the process ends.
    let library = Box::leak(Box::new(library));
    // SAFETY: the ABI gives this symbol this type.
    let entry = unsafe { library.get::<unsafe extern "C" fn() -> *const PluginTable>(ENTRY_SYMBOL) }
        .map_err(|_| format!("it does not export {ENTRY_SYMBOL}"))?;
    // SAFETY: a library that exports the symbol promises a table, and it is never unloaded.
    unsafe { Plugin::from_table(entry()) }
}
