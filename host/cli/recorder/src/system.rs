//! What `/sys` and `/proc` say about this machine and this process.

use std::fs;
use std::path::{Path, PathBuf};

/// The folder that has an entry for each PMU.
pub(crate) const PMUS: &str = "sys/bus/event_source/devices";
/// The kernel's default for `perf_event_paranoid`.
pub(crate) const DEFAULT_PARANOID_LEVEL: i64 = 2;
/// The highest `perf_event_paranoid` at which any user may trace the kernel.
pub(crate) const MAX_PARANOID_FOR_KERNEL: i64 = 1;
const MIN_PAGE_KIB: u64 = 4;
const MAX_PAGE_KIB: u64 = 256;

/// A Linux capability, named after its `CAP_*` constant. The value is its bit in `CapEff`.
#[derive(Clone, Copy)]
pub(crate) enum Capability {
    DacOverride = 1,
    DacReadSearch = 2,
    IpcLock = 14,
    SysRawIo = 17,
    SysAdmin = 21,
    Syslog = 34,
    Perfmon = 38,
}

/// A machine, as its `/sys` and `/proc` describe it.
pub struct System {
    /// The folder that the paths given to the methods are relative to.
    root: PathBuf,
    /// The capabilities that perf gets from its own file, as a mask.
    perf_capabilities: u64,
}

impl System {
    /// Describes the machine whose `sys` and `proc` are in the folder `root`.
    pub fn new(root: &Path) -> System {
        System {
            root: root.into(),
            perf_capabilities: 0,
        }
    }

    /// Takes into account the capabilities that are set on the perf program, as the kernel's
    /// admin-guide/perf-security advises for users who are not root.
    pub fn with_perf(mut self, program: &Path) -> System {
        self.perf_capabilities = crate::file_capabilities::of(program);
        self
    }

    pub(crate) fn exists(&self, path: &str) -> bool {
        self.root.join(path).exists()
    }

    /// Returns the text of a file, without the white space around it.
    pub(crate) fn text(&self, path: &str) -> Option<String> {
        let bytes = fs::read(self.root.join(path)).ok()?;
        Some(ptframe_text::decode(&bytes).trim().into())
    }

    /// Reads a file that holds a decimal number.
    pub(crate) fn number(&self, path: &str) -> Option<i64> {
        self.text(path)?.parse().ok()
    }

    /// Reads a file that holds a hexadecimal number, with or without `0x`.
    pub(crate) fn hexadecimal(&self, path: &str) -> Option<u64> {
        u64::from_str_radix(self.text(path)?.trim_start_matches("0x"), 16).ok()
    }

    /// Returns the sorted names of a folder's entries, or none if it cannot be read.
    pub(crate) fn names_in(&self, path: &str) -> Vec<String> {
        let Ok(entries) = fs::read_dir(self.root.join(path)) else {
            return Vec::new();
        };
        let mut names: Vec<String> = entries
            .flatten()
            .map(|entry| entry.file_name().to_string_lossy().into())
            .collect();
        names.sort();
        names
    }

    /// Returns the value in a file's first line of the form `KEY: VALUE` that has this key.
    fn field(&self, path: &str, key: &str) -> Option<String> {
        let text = self.text(path)?;
        let mut fields = text.lines().filter_map(|line| line.split_once(':'));
        let (_, value) = fields.find(|(name, _)| name.trim() == key)?;
        Some(value.trim().into())
    }

    /// Returns a field of the first CPU in `/proc/cpuinfo`.
    pub(crate) fn cpu_info(&self, key: &str) -> Option<String> {
        self.field("proc/cpuinfo", key)
    }

    pub(crate) fn has_cpu_flag(&self, flag: &str) -> bool {
        let flags = self.cpu_info("flags").unwrap_or_default();
        flags.split_whitespace().any(|name| name == flag)
    }

    pub(crate) fn is_broadwell(&self) -> bool {
        let id =
            ["vendor_id", "cpu family", "model"].map(|key| self.cpu_info(key).unwrap_or_default());
        ptframe_formats::is_broadwell(&id.join(",")) == Some(true)
    }

    /// Returns the number of CPUs that are online, which is at least 1.
    pub(crate) fn online_cpus(&self) -> u64 {
        let list = self
            .text("sys/devices/system/cpu/online")
            .unwrap_or_default();
        list.split(',').filter_map(range_length).sum::<u64>().max(1)
    }

    /// Returns the number of threads that a process has, which is at least 1.
    pub(crate) fn thread_count(&self, pid: u32) -> u64 {
        self.names_in(&format!("proc/{pid}/task")).len().max(1) as u64
    }

    /// Whether perf will have a capability over the whole machine.
    pub(crate) fn has_capability(&self, capability: Capability) -> bool {
        // Capabilities in a container's own user namespace give no right over the kernel's
        // counters. The initial namespace is the one that maps all 2^32 - 1 user ids.
        let uid_map = self.text("proc/self/uid_map");
        if uid_map.is_some_and(|map| !map.ends_with("4294967295")) {
            return false;
        }
        let mut mask = self.status_mask("CapEff").unwrap_or(0);
        // A file grants nothing under no_new_privs, nor outside the bounding set (capabilities(7)).
        if self.status_mask("NoNewPrivs") != Some(1) {
            mask |= self.perf_capabilities & self.status_mask("CapBnd").unwrap_or(u64::MAX);
        }
        mask >> capability as u32 & 1 != 0
    }

    fn status_mask(&self, key: &str) -> Option<u64> {
        u64::from_str_radix(&self.field("proc/self/status", key)?, 16).ok()
    }

    /// Whether perf may open a file that only root may read.
    pub(crate) fn may_read_roots_files(&self) -> bool {
        let ids = self.field("proc/self/status", "Uid").unwrap_or_default();
        let effective_id = ids.split_whitespace().nth(1);
        effective_id == Some("0")
            || self.has_capability(Capability::DacOverride)
            || self.has_capability(Capability::DacReadSearch)
    }

    /// Whether KVM keeps the CPUs in VMX operation even while no guest runs, which is the default
    /// from Linux 6.12 on.
    pub(crate) fn kvm_holds_vmx(&self) -> bool {
        let at_load = self.text("sys/module/kvm/parameters/enable_virt_at_load");
        self.exists("sys/module/kvm_intel") && matches!(at_load.as_deref(), Some("Y" | "1"))
    }

    /// Returns `kernel.perf_event_paranoid`. The higher it is, the less an ordinary user may do.
    pub(crate) fn paranoid_level(&self) -> Option<i64> {
        self.number("proc/sys/kernel/perf_event_paranoid")
    }

    /// Whether this process may do what any user may up to this `perf_event_paranoid`.
    pub(crate) fn may_trace_at(&self, max_level: i64) -> bool {
        self.has_capability(Capability::Perfmon)
            || self.has_capability(Capability::SysAdmin)
            || self.paranoid_level().unwrap_or(DEFAULT_PARANOID_LEVEL) <= max_level
    }

    /// Returns `ulimit -l` in KiB, or `None` if there is no limit. An unknown limit is taken as 0.
    pub(crate) fn lock_limit(&self) -> Option<u64> {
        let limits = self.text("proc/self/limits").unwrap_or_default();
        let soft_limit = limits.lines().find_map(|line| {
            let columns = line.strip_prefix("Max locked memory")?;
            columns.split_whitespace().next()
        });
        let Some(soft_limit) = soft_limit else {
            return Some(0);
        };
        // The only value that is not a number is `unlimited`.
        let bytes: u64 = soft_limit.parse().ok()?;
        Some(bytes / 1024)
    }

    /// Returns the size of a page in KiB.
    pub(crate) fn page_size(&self) -> u64 {
        if let Some(text) = self.field("proc/self/smaps", "KernelPageSize")
            && let Some(number) = text.strip_suffix(" kB")
            && let Ok(size @ MIN_PAGE_KIB..=MAX_PAGE_KIB) = number.parse()
        {
            return size;
        }
        MIN_PAGE_KIB
    }

    /// Whether a KVM guest is running. Each one holds a reference to KVM's module.
    pub(crate) fn runs_guest(&self) -> bool {
        self.number("sys/module/kvm_intel/refcnt")
            .is_some_and(|users| users > 0)
    }
}

/// Returns the number of CPUs in an item of a list, such as `4-7` or `2`.
fn range_length(range: &str) -> Option<u64> {
    let (first, last) = range.split_once('-').unwrap_or((range, range));
    let first: u32 = first.parse().ok()?;
    let last: u32 = last.parse().ok()?;
    Some(u64::from(last.checked_sub(first)?) + 1)
}
