//! The names that perf gives to events whose recording does not name them.

use super::attr::{Attr, attr_flag, attr_type};

// Each table is indexed by the number that the event's `config` holds.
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

/// Returns what perf appends to an event's name for these settings: `:u`, `:kppH`, or nothing.
///
/// It depends only on the `EXCLUDE_*` flags and on `precise_ip`.
pub fn modifier_suffix(attr: &Attr) -> String {
    use attr_flag::*;
    let letters_not_excluded = |choices: &[(u64, char)]| -> String {
        choices
            .iter()
            .filter(|(exclusion, _)| !attr.has_flag(*exclusion))
            .map(|(_, letter)| letter)
            .collect()
    };
    let excludes_a_level = attr.has_flag(EXCLUDE_KERNEL | EXCLUDE_USER | EXCLUDE_HV);
    let mut letters = String::new();
    if excludes_a_level {
        letters += &letters_not_excluded(&[
            (EXCLUDE_KERNEL, 'k'),
            (EXCLUDE_USER, 'u'),
            (EXCLUDE_HV, 'h'),
        ]);
    }
    letters += &"p".repeat(attr.precise_ip().into());
    // `H` and `G` are left out where they are what perf assumes: the host alone if there is no
    // other modifier, and else both.
    let assumes_guest_excluded = !excludes_a_level && attr.precise_ip() == 0;
    if attr.has_flag(EXCLUDE_HOST) || attr.has_flag(EXCLUDE_GUEST) != assumes_guest_excluded {
        letters += &letters_not_excluded(&[(EXCLUDE_HOST, 'H'), (EXCLUDE_GUEST, 'G')]);
    }
    if letters.is_empty() {
        letters
    } else {
        format!(":{letters}")
    }
}

impl Attr {
    /// Returns the name that perf derives from the settings, with its modifiers.
    pub fn derived_name(&self) -> String {
        let base = match self.kind {
            attr_type::HARDWARE => look_up(&HARDWARE, self.hardware_event())
                .unwrap_or("unknown-hardware")
                .into(),
            attr_type::SOFTWARE => look_up(&SOFTWARE, self.config)
                .unwrap_or("unknown-software")
                .into(),
            attr_type::HW_CACHE => cache_name(self.config),
            attr_type::RAW => format!("raw 0x{:x}", self.config),
            attr_type::BREAKPOINT => breakpoint_name(self.config1, self.bp_type),
            attr_type::TRACEPOINT => return "unknown tracepoint".into(),
            other => return format!("unknown attr type: {}", other as i32),
        };
        base + &modifier_suffix(self)
    }
}

fn look_up<T: Copy>(table: &[T], index: u64) -> Option<T> {
    table.get(usize::try_from(index).ok()?).copied()
}

/// Names a cache event. Its `config` has a byte each for the cache, the operation and the result.
fn cache_name(config: u64) -> String {
    let [cache, operation, result, ..] = config.to_le_bytes().map(usize::from);
    let Some(cache) = CACHES.get(cache) else {
        return "unknown-ext-hardware-cache-type".into();
    };
    let Some(names) = CACHE_OPERATIONS.get(operation) else {
        return "unknown-ext-hardware-cache-op".into();
    };
    match names.get(result) {
        Some(name) => format!("{cache}-{name}"),
        None => "unknown-ext-hardware-cache-result".into(),
    }
}

fn breakpoint_name(address: u64, accesses: u32) -> String {
    let mut name = format!("mem:0x{address:x}:");
    for (bit, letter) in "rwx".chars().enumerate() {
        if accesses >> bit & 1 != 0 {
            name.push(letter);
        }
    }
    name
}
