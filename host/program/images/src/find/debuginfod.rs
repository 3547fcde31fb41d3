//! The cache that debuginfod clients share, and downloads into it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};

use super::{File, Finder};
use crate::{Attempt, BuildId, Reason};

impl Finder {
    /// `kind` is `executable` or `debuginfo`. `open` checks the file, so a wrong download is never kept.
    pub(crate) fn ask_debuginfod(
        &self,
        build_id: BuildId,
        kind: &str,
        tried: &mut Vec<Attempt>,
        open: impl Fn(&Path) -> Result<File, Reason>,
    ) -> Option<File> {
        let urls = &self.options.debuginfod_urls;
        let cache = self
            .options
            .debuginfod_cache
            .as_ref()
            .filter(|_| self.options.symfs.is_none() || !urls.is_empty())?;
        let spellings = build_id.spellings();
        if let Some(file) = File::first(
            spellings.iter().map(|hex| cache.join(hex).join(kind)),
            tried,
            &open,
        ) {
            return Some(file);
        }
        for (server, hex) in urls
            .iter()
            .flat_map(|server| spellings.iter().map(move |hex| (server, hex)))
        {
            let url = format!("{}/buildid/{hex}/{kind}", server.trim_end_matches('/'));
            match download(&url, &cache.join(hex), kind, &open) {
                Ok(file) => return Some(file),
                Err(reason) => tried.push(Attempt {
                    path: url.into(),
                    reason,
                }),
            }
        }
        None
    }
}

fn download(
    url: &str,
    folder: &Path,
    kind: &str,
    open: impl Fn(&Path) -> Result<File, Reason>,
) -> Result<File, Reason> {
    static DOWNLOADS: AtomicU32 = AtomicU32::new(0);
    fs::create_dir_all(folder)?;
    let partial = folder.join(format!(
        "{kind}.{}-{}",
        std::process::id(),
        DOWNLOADS.fetch_add(1, Ordering::Relaxed)
    ));
    let result = curl(url, &partial)
        .and_then(|()| open(&partial))
        .and_then(|file| {
            let path: PathBuf = folder.join(kind);
            fs::rename(&partial, &path)?;
            Ok(File {
                path: Some(path),
                ..file
            })
        });
    if result.is_err() {
        // Either may not exist, and the folder stays if it holds anything else.
        let _ = fs::remove_file(&partial);
        let _ = fs::remove_dir(folder);
    }
    result
}

fn curl(url: &str, output: &Path) -> Result<(), Reason> {
    const HTTP_ERROR: i32 = 22;
    let result = Command::new("curl")
        .args([
            "--silent",
            "--show-error",
            "--fail",
            "--location",
            "--globoff",
            "--proto",
            "=http,https,file",
        ])
        // A server that stalls is given up.
        .args([
            "--connect-timeout",
            "10",
            "--speed-limit",
            "1000",
            "--speed-time",
            "90",
            "--url",
            url,
            "--output",
        ])
        .arg(output)
        .stdin(Stdio::null())
        .output()
        .map_err(|error| Reason::Unusable(format!("downloading needs curl: {error}")))?;
    let message = String::from_utf8_lossy(&result.stderr);
    match result.status.code() {
        Some(0) => Ok(()),
        Some(HTTP_ERROR) if message.contains("404") => Err(Reason::NotFound),
        _ => Err(Reason::Unusable(
            message.trim().replace(char::is_control, " "),
        )),
    }
}
