//! What `/sys` and `/proc` say about this machine and this process.

use std::fs;
use std::path::{Path, PathBuf};

pub(crate) const PMUS: &str = "sys/bus/event_source/devices";

/// Bit numbers in `CapEff`.
#[derive(Clone, Copy)]
pub(crate) enum Capability {
    LockMemory = 14,
    RawIo = 17,
    Administer = 21,
    Syslog = 34,
    Monitor = 38,
}

pub struct System {
    root: PathBuf,
}

impl System {
    /// `root` holds `sys` and `proc`.
    pub fn new(root: &Path) -> System {
        System { root: root.into() }
    }

    pub(crate) fn has(&self, path: &str) -> bool {
        self.root.join(path).exists()
    }

    pub(crate) fn text(&self, path: &str) -> Option<String> {
        let bytes = fs::read(self.root.join(path)).ok()?;
        Some(ptframe_text::decode(&bytes).trim().into())
    }

    pub(crate) fn number(&self, path: &str) -> Option<i64> {
        self.text(path)?.parse().ok()
    }

    pub(crate) fn hexadecimal(&self, path: &str) -> Option<u64> {
        u64::from_str_radix(self.text(path)?.trim_start_matches("0x"), 16).ok()
    }

    /// Sorted.
    pub(crate) fn names_in(&self, path: &str) -> Vec<String> {
        let entries = fs::read_dir(self.root.join(path))
            .into_iter()
            .flatten()
            .flatten();
        let mut names: Vec<String> = entries
            .map(|entry| entry.file_name().to_string_lossy().into())
            .collect();
        names.sort();
        names
    }

    /// The value in the first line `KEY: VALUE` of a file.
    pub(crate) fn field(&self, path: &str, key: &str) -> Option<String> {
        let text = self.text(path)?;
        let mut fields = text.lines().filter_map(|line| line.split_once(':'));
        fields
            .find(|(name, _)| name.trim() == key)
            .map(|(_, value)| value.trim().into())
    }

    pub(crate) fn cpu_has(&self, flag: &str) -> bool {
        self.field("proc/cpuinfo", "flags")
            .is_some_and(|flags| flags.split_whitespace().any(|name| name == flag))
    }

    pub(crate) fn is_broadwell(&self) -> bool {
        let id = ["vendor_id", "cpu family", "model"]
            .map(|key| self.field("proc/cpuinfo", key).unwrap_or_default());
        crate::is_broadwell(&id.join(",")) == Some(true)
    }

    pub(crate) fn online_cpus(&self) -> u64 {
        let count = |range: &str| {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            Some(u64::from(last.parse::<u32>().ok()?.checked_sub(first.parse().ok()?)?) + 1)
        };
        let list = self
            .text("sys/devices/system/cpu/online")
            .unwrap_or_default();
        list.split(',').filter_map(count).sum::<u64>().max(1)
    }

    pub(crate) fn may(&self, capability: Capability) -> bool {
        let mask = self
            .field("proc/self/status", "CapEff")
            .and_then(|mask| u64::from_str_radix(&mask, 16).ok());
        // Capabilities in a container's own user namespace give no right over the kernel's counters.
        let is_first_namespace = self
            .text("proc/self/uid_map")
            .is_none_or(|map| map.ends_with("4294967295"));
        is_first_namespace && mask.is_some_and(|mask| mask >> capability as u32 & 1 != 0)
    }

    pub(crate) fn paranoia(&self) -> Option<i64> {
        self.number("proc/sys/kernel/perf_event_paranoid")
    }

    /// Whether this process may do what the kernel allows everyone up to this `perf_event_paranoid`.
    pub(crate) fn allows(&self, paranoia: i64) -> bool {
        self.may(Capability::Monitor)
            || self.may(Capability::Administer)
            || self.paranoia().unwrap_or(2) <= paranoia
    }

    /// `ulimit -l` in KiB, or `None` if there is no limit.
    pub(crate) fn lock_limit(&self) -> Option<u64> {
        let limits = self.text("proc/self/limits").unwrap_or_default();
        let soft = limits.lines().find_map(|line| {
            line.strip_prefix("Max locked memory")?
                .split_whitespace()
                .next()
        });
        soft.map_or(Some(0), |bytes| {
            bytes.parse::<u64>().ok().map(|bytes| bytes >> 10)
        })
    }

    /// In KiB.
    pub(crate) fn page_size(&self) -> u64 {
        let size = self.field("proc/self/smaps", "KernelPageSize");
        size.and_then(|size| size.strip_suffix(" kB")?.parse().ok())
            .filter(|size| (4..=256).contains(size))
            .unwrap_or(4)
    }

    /// Each running KVM guest holds its module.
    pub(crate) fn runs_guest(&self) -> bool {
        self.number("sys/module/kvm_intel/refcnt")
            .is_some_and(|users| users > 0)
    }
}
