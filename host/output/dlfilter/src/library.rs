//! Finds a filter's shared object and takes its functions.

use crate::abi::{FilterEvent, Functions, Start, Stop};
use crate::{Error, callbacks};
use libloading::os::unix::{self, RTLD_LOCAL, RTLD_NOW};
use std::env;
use std::error::Error as _;
use std::path::{Path, PathBuf};

/// Where distributions install perf's helpers. Its filters are in `dlfilters` below.
const PERF_FOLDERS: [&str; 2] = ["/usr/libexec/perf-core", "/usr/lib/perf-core"];

/// Every function is optional.
#[derive(Clone, Copy)]
pub struct Library {
    pub(crate) start: Option<Start>,
    pub(crate) stop: Option<Stop>,
    pub(crate) filter_event_early: Option<FilterEvent>,
    pub(crate) filter_event: Option<FilterEvent>,
}

impl Library {
    pub fn load(name: &Path) -> Result<Library, Error> {
        let unusable = |why: String| Error::Load {
            path: name.into(),
            why,
        };
        // SAFETY: loading runs the library's code, which the user has chosen to trust.
        let library = unsafe { unix::Library::open(Some(&find(name)), RTLD_NOW | RTLD_LOCAL) }
            .map_err(|error| {
                unusable(
                    error
                        .source()
                        .map_or_else(|| error.to_string(), ToString::to_string),
                )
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
        match loaded {
            Library {
                start: None,
                stop: None,
                filter_event_early: None,
                filter_event: None,
            } => Err(unusable(
                "it exports none of start, stop, filter_event and filter_event_early".into(),
            )),
            _ => Ok(loaded),
        }
    }
}

/// A bare name is looked for here, then among perf's filters, and then by the dynamic linker.
fn find(name: &Path) -> PathBuf {
    if name.components().count() > 1 {
        return name.into();
    }
    let of_perf = env::var_os("PERF_EXEC_PATH")
        .map(PathBuf::from)
        .into_iter()
        .chain(PERF_FOLDERS.map(PathBuf::from));
    let folders = [PathBuf::from(".")]
        .into_iter()
        .chain(of_perf.map(|folder| folder.join("dlfilters")));
    folders
        .map(|folder| folder.join(name))
        .find(|path| path.is_file())
        .unwrap_or_else(|| name.into())
}
