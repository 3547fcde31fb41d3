//! The kinds of trace that perf records, by the type in AUXTRACE_INFO.

/// The type, its name, and ptframe's own plugin for it.
const KNOWN: [(u32, &str, Option<&str>); 6] = [
    (1, "Intel PT", Some("intel-pt")),
    (2, "Intel BTS", Some("intel-bts")),
    (3, "Arm CoreSight ETM", Some("cs-etm")),
    (4, "Arm SPE", None),
    (5, "s390 CPUMSF", None),
    (6, "HiSilicon PTT", None),
];

/// Such as `Arm SPE (AUXTRACE type 4)`.
pub fn trace_type_name(kind: u32) -> String {
    match KNOWN.iter().find(|known| known.0 == kind) {
        Some((_, name, _)) => format!("{name} (AUXTRACE type {kind})"),
        None if kind > 0xffff => format!("AUXTRACE type {kind:#x}"),
        None => format!("AUXTRACE type {kind}"),
    }
}

pub(crate) fn advice_for_type(kind: u32) -> String {
    match KNOWN.iter().find(|known| known.0 == kind).and_then(|known| known.2) {
        Some(plugin) => advice_for_name(plugin),
        None => {
            "ptframe has no decoder of its own for that: install a plugin that has, or give one with --plugin".into()
        }
    }
}

pub(crate) fn advice_for_name(name: &str) -> String {
    match KNOWN.iter().any(|known| known.2 == Some(name)) {
        true => format!("install the package ptframe-plugin-{name}"),
        false => "`ptframe plugins` lists those that there are".into(),
    }
}
