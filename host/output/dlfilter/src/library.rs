//! Finds a filter's shared object and takes its functions.

use crate::abi::{FilterEvent, Functions, Start, Stop};
use crate::callbacks;
use crate::error::Error;
use libloading::os::unix::{self, RTLD_LOCAL, RTLD_NOW};
use std::env;
use std::error::Error as _;
use std::path::{Path, PathBuf};

/// The folders in which distributions install perf's helpers. Filters are in `dlfilters` below.
const PERF_FOLDERS: [&str; 2] = ["/usr/libexec/perf-core", "/usr/lib/perf-core"];

/// The functions of a loaded filter, each of which is optional.
#[derive(Clone, Copy)]
pub struct Library {
    pub(crate) start: Option<Start>,
    pub(crate) stop: Option<Stop>,
    pub(crate) filter_event_early: Option<FilterEvent>,
    pub(crate) filter_event: Option<FilterEvent>,
}

impl Library {
    /// Loads the filter that `--dlfilter` names. It stays loaded until the process ends.
    pub fn load(name: &Path) -> Result<Library, Error> {
        let unusable = |why: String| Error::Load {
            path: name.into(),
            why,
        };
        // SAFETY: loading runs the library's code, which the user has chosen to trust.
        let opened = unsafe { unix::Library::open(Some(&find(name)), RTLD_NOW | RTLD_LOCAL) };
        let library = opened.map_err(|error| match error.source() {
            Some(cause) => unusable(cause.to_string()),
            None => unusable(error.to_string()),
        })?;
        // The filter may have left functions to run at exit.
        let library = Box::leak(Box::new(library));
        // SAFETY: the ABI gives these symbols these types, and the library is never unloaded.
        let loaded = unsafe {
            if let Ok(table) = library.get::<*mut Functions>("perf_dlfilter_fns") {
                table.write(callbacks::FUNCTIONS);
            }
            Library {
                start: library.get("start").ok().map(|symbol| *symbol),
                stop: library.get("stop").ok().map(|symbol| *symbol),
                filter_event_early: library.get("filter_event_early").ok().map(|symbol| *symbol),
                filter_event: library.get("filter_event").ok().map(|symbol| *symbol),
            }
        };
        if !loaded.has_any_function() {
            let why = "it exports none of start, stop, filter_event and filter_event_early";
            return Err(unusable(why.into()));
        }
        Ok(loaded)
    }

    fn has_any_function(&self) -> bool {
        self.start.is_some()
            || self.stop.is_some()
            || self.filter_event_early.is_some()
            || self.filter_event.is_some()
    }
}

/// Looks for a bare name in the working directory and then among perf's filters. If it is in
/// neither, the dynamic linker will look for it.
fn find(name: &Path) -> PathBuf {
    if name.components().count() > 1 {
        return name.into();
    }
    let mut folders = vec![PathBuf::from(".")];
    if let Some(folder) = env::var_os("PERF_EXEC_PATH") {
        folders.push(Path::new(&folder).join("dlfilters"));
    }
    folders.extend(PERF_FOLDERS.map(|folder| Path::new(folder).join("dlfilters")));
    let mut paths = folders.iter().map(|folder| folder.join(name));
    paths
        .find(|path| path.is_file())
        .unwrap_or_else(|| name.into())
}
