//! The cache that debuginfod clients share, and downloads into it.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::finder::Finder;
use crate::build_id::BuildId;
use crate::file::{LoadedFile, open_first};
use crate::missing::{Attempt, Reason};

/// All but the slash and what RFC 3986 calls unreserved.
const ESCAPED_IN_URLS: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');
/// The most bytes of a source's path that are in the name of its cached copy.
const MAX_CACHED_NAME: usize = 120;

/// Numbers the files of downloads in progress. It is global because all finders of a process write
/// to the same cache, and their names must not collide.
static NEXT_DOWNLOAD: AtomicU32 = AtomicU32::new(0);

impl Finder {
    /// Looks in the debuginfod cache, and then asks the servers. `kind` is `executable` or
    /// `debuginfo`. `open` checks the file, so a wrong download is never kept.
    pub(crate) fn ask_debuginfod(
        &self,
        build_id: BuildId,
        kind: &str,
        tried: &mut Vec<Attempt>,
        open: impl Fn(&Path) -> Result<LoadedFile, Reason>,
    ) -> Option<LoadedFile> {
        self.ask_cache_and_servers(build_id, kind, kind, tried, open)
    }

    /// The same for a source file. Servers know only those with absolute names.
    pub(super) fn ask_debuginfod_for_source(
        &self,
        build_id: BuildId,
        name: &str,
        tried: &mut Vec<Attempt>,
        open: impl Fn(&Path) -> Result<LoadedFile, Reason>,
    ) -> Option<LoadedFile> {
        if !name.starts_with('/') {
            return None;
        }
        let route = format!("source{}", utf8_percent_encode(name, ESCAPED_IN_URLS));
        // A long name is cut to what a file system allows, and its checksum keeps it apart.
        let tail = ptframe_text::tail(name, MAX_CACHED_NAME);
        let checksum = crc32fast::hash(name.as_bytes());
        let file_name = format!("source-{checksum:08x}-{}", tail.replace('/', "#"));
        self.ask_cache_and_servers(build_id, &route, &file_name, tried, open)
    }

    /// `route` ends the URL, and `file_name` is the name in the cache.
    fn ask_cache_and_servers(
        &self,
        build_id: BuildId,
        route: &str,
        file_name: &str,
        tried: &mut Vec<Attempt>,
        open: impl Fn(&Path) -> Result<LoadedFile, Reason>,
    ) -> Option<LoadedFile> {
        let servers = &self.options.debuginfod_urls;
        // `symfs` hides this machine's caches, unless the user asks for downloads.
        if self.options.symfs.is_some() && servers.is_empty() {
            return None;
        }
        let cache = self.options.debuginfod_cache.as_ref()?;
        let spellings = build_id.spellings();
        let cached = spellings.iter().map(|hex| cache.join(hex).join(file_name));
        if let Some(file) = open_first(cached, tried, &open) {
            return Some(file);
        }
        for server in servers {
            for hex in &spellings {
                let url = format!("{}/buildid/{hex}/{route}", server.trim_end_matches('/'));
                match download(&url, &cache.join(hex), file_name, &open) {
                    Ok(file) => return Some(file),
                    Err(reason) => tried.push(Attempt {
                        path: url.into(),
                        reason,
                    }),
                }
            }
        }
        None
    }
}

/// Downloads to a temporary name in `folder`, and renames the file to `name` if `open` accepts it.
fn download(
    url: &str,
    folder: &Path,
    name: &str,
    open: impl Fn(&Path) -> Result<LoadedFile, Reason>,
) -> Result<LoadedFile, Reason> {
    fs::create_dir_all(folder)?;
    let number = NEXT_DOWNLOAD.fetch_add(1, Ordering::Relaxed);
    let partial = folder.join(format!("{name}.{}-{number}", std::process::id()));
    let fetch = || {
        curl(url, &partial)?;
        let mut file = open(&partial)?;
        let path = folder.join(name);
        fs::rename(&partial, &path)?;
        file.path = Some(path);
        Ok(file)
    };
    let result = fetch();
    if result.is_err() {
        // Either may not exist, and the folder stays if it holds anything else.
        let _ = fs::remove_file(&partial);
        let _ = fs::remove_dir(folder);
    }
    result
}

fn curl(url: &str, output: &Path) -> Result<(), Reason> {
    /// curl's exit status for a response of 400 or above.
    const HTTP_ERROR: i32 = 22;
    let result = Command::new("curl")
        .args(["--silent", "--show-error", "--fail"])
        .args(["--location", "--globoff"])
        .args(["--proto", "=http,https,file"])
        // These give up on a server that stalls.
        .args(["--connect-timeout", "10"])
        .args(["--speed-limit", "1000"])
        .args(["--speed-time", "90"])
        .args(["--url", url])
        .arg("--output")
        .arg(output)
        .stdin(Stdio::null())
        .output()
        .map_err(|error| Reason::Unusable(format!("downloading needs curl: {error}")))?;
    let message = String::from_utf8_lossy(&result.stderr);
    match result.status.code() {
        Some(0) => Ok(()),
        Some(HTTP_ERROR) if message.contains("404") => Err(Reason::NotFound),
        _ => {
            let one_line = message.trim().replace(char::is_control, " ");
            Err(Reason::Unusable(one_line))
        }
    }
}
