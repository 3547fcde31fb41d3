//! The files of a traced process that still runs on this machine, in a container or a chroot.
//!
//! A recording has each path as the process saw it. `/proc/PID/root` shows the same view.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::finder::Finder;
use crate::paths::join_under;
use crate::text::lines;

impl Finder {
    /// Whether the recording was made on this machine, and its files may be used.
    pub(super) fn is_on_traced_machine(&self) -> bool {
        let compare_hostnames = || {
            let own = self.opener.read(Path::new("/proc/sys/kernel/hostname"));
            let own = own.unwrap_or_default();
            self.options.hostname.as_deref() == Some(ptframe_text::decode(&own).trim())
        };
        self.is_local()
            && !self.is_for_guest()
            && self.options.hostname.is_some()
            && *self.has_traced_hostname.get_or_init(compare_hostnames)
    }

    /// The file that the process sees at `name`, if that is not the one that this process sees.
    pub(super) fn in_container(&self, name: &str) -> Option<PathBuf> {
        if !name.starts_with('/') || !self.is_on_traced_machine() {
            return None;
        }
        let outside = self.exact(name);
        let root = PathBuf::from(format!("/proc/{}/root", self.pid?));
        let inside = join_under(&root, &outside);
        let identity = |path: &Path| fs::metadata(path).ok().map(|file| (file.dev(), file.ino()));
        (Some(identity(&inside)?) != identity(&outside)).then_some(inside)
    }

    /// The process's perf map, if it has a PID namespace, and so names the file by another pid.
    pub(crate) fn perf_map_in_pid_namespace(&self) -> Option<PathBuf> {
        if !self.is_on_traced_machine() {
            return None;
        }
        let pid = self.pid?;
        let status = format!("/proc/{pid}/status");
        let status = self.opener.read(status.as_ref()).ok()?;
        let status = ptframe_text::decode(&status);
        // The line has the pid in each namespace, from the outermost in.
        let pids = lines(&status).find_map(|line| line.strip_prefix("NSpid:"))?;
        let own_pid: i32 = pids.split_whitespace().skip(1).last()?.parse().ok()?;
        Some(format!("/proc/{pid}/root/tmp/perf-{own_pid}.map").into())
    }
}
