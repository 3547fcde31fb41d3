//! The names that perf gives to events whose recording does not name them.

use super::attr::{Attr, attr_flag, attr_type};

const HARDWARE: [&str; 10] = [
    "cycles",
    "instructions",
    "cache-references",
    "cache-misses",
    "branches",
    "branch-misses",
    "bus-cycles",
    "stalled-cycles-frontend",
    "stalled-cycles-backend",
    "ref-cycles",
];
const SOFTWARE: [&str; 10] = [
    "cpu-clock",
    "task-clock",
    "page-faults",
    "context-switches",
    "cpu-migrations",
    "minor-faults",
    "major-faults",
    "alignment-faults",
    "emulation-faults",
    "dummy",
];
const CACHES: [&str; 7] = [
    "L1-dcache",
    "L1-icache",
    "LLC",
    "dTLB",
    "iTLB",
    "branch",
    "node",
];
const CACHE_OPERATIONS: [[&str; 2]; 3] = [
    ["loads", "load-misses"],
    ["stores", "store-misses"],
    ["prefetches", "prefetch-misses"],
];

/// What perf appends to an event's name for these settings: `:u`, `:kppH`, or nothing.
///
/// It depends on the `EXCLUDE_*` flags and on `precise_ip` alone.
pub fn modifier_suffix(attr: &Attr) -> String {
    use attr_flag::*;
    let included = |choices: &[(u64, char)]| -> String {
        choices
            .iter()
            .filter(|(excluded, _)| !attr.has_flag(*excluded))
            .map(|(_, letter)| letter)
            .collect()
    };
    let names_levels = attr.has_flag(EXCLUDE_KERNEL | EXCLUDE_USER | EXCLUDE_HV);
    let mut letters = String::new();
    if names_levels {
        letters += &included(&[
            (EXCLUDE_KERNEL, 'k'),
            (EXCLUDE_USER, 'u'),
            (EXCLUDE_HV, 'h'),
        ]);
    }
    letters += &"p".repeat(attr.precise_ip().into());
    let has_modifiers = names_levels || attr.precise_ip() > 0;
    if attr.has_flag(EXCLUDE_HOST) || attr.has_flag(EXCLUDE_GUEST) == has_modifiers {
        letters += &included(&[(EXCLUDE_HOST, 'H'), (EXCLUDE_GUEST, 'G')]);
    }
    if letters.is_empty() {
        letters
    } else {
        format!(":{letters}")
    }
}

impl Attr {
    /// The name that perf derives from the settings, with its modifiers.
    pub fn derived_name(&self) -> String {
        let base = match self.kind {
            // On hybrid machines the upper half of `config` names the PMU.
            attr_type::HARDWARE => pick(&HARDWARE, self.config & 0xffff_ffff)
                .unwrap_or("unknown-hardware")
                .into(),
            attr_type::SOFTWARE => pick(&SOFTWARE, self.config)
                .unwrap_or("unknown-software")
                .into(),
            attr_type::HW_CACHE => cache_name(self.config),
            attr_type::RAW => format!("raw 0x{:x}", self.config),
            attr_type::BREAKPOINT => {
                let access = "rwx"
                    .chars()
                    .enumerate()
                    .filter(|(bit, _)| self.bp_type >> bit & 1 != 0);
                format!(
                    "mem:0x{:x}:{}",
                    self.config1,
                    access.map(|(_, letter)| letter).collect::<String>()
                )
            }
            attr_type::TRACEPOINT => return "unknown tracepoint".into(),
            other => return format!("unknown attr type: {}", other as i32),
        };
        base + &modifier_suffix(self)
    }
}

fn pick<T: Copy>(table: &[T], index: u64) -> Option<T> {
    table.get(usize::try_from(index).ok()?).copied()
}

fn cache_name(config: u64) -> String {
    let Some(cache) = pick(&CACHES, config & 0xff) else {
        return "unknown-ext-hardware-cache-type".into();
    };
    let Some(names) = pick(&CACHE_OPERATIONS, config >> 8 & 0xff) else {
        return "unknown-ext-hardware-cache-op".into();
    };
    match pick(&names, config >> 16 & 0xff) {
        Some(operation) => format!("{cache}-{operation}"),
        None => "unknown-ext-hardware-cache-result".into(),
    }
}
