//! The options of `perf script` that ptframe lacks.

use anyhow::anyhow;
use clap::error::{ContextKind, ErrorKind};

/// Groups of such options, each with the nearest thing that ptframe has.
const UNSUPPORTED: &[(&[&str], Option<&str>)] = &[
    (
        &["-s", "--script", "-g", "--gen-script", "-l", "--list"],
        Some(
            "`ptframe inject --itrace=b -o branches.data`, and then `perf script -i branches.data \
             -s SCRIPT`; or --format jsonl",
        ),
    ),
    (
        &["--switch-on", "--switch-off", "--show-on-off-events"],
        Some("--time"),
    ),
    (
        &["-a", "--all-cpus", "-d", "--debug-mode", "-L", "--Latency"],
        None,
    ),
    (
        &[
            "--addr-range",
            "--addr2line",
            "--demangle-kernel",
            "--list-dlfilters",
            "--per-event-dump",
            "--stitch-lbr",
        ],
        None,
    ),
];

/// A better message than "unexpected argument", if the argument is an option of perf's.
pub fn refusal_of_perf_option(error: &clap::Error) -> Option<anyhow::Error> {
    let is_decode = std::env::args_os()
        .nth(1)
        .is_some_and(|command| command == "decode" || command == "script");
    if !is_decode || error.kind() != ErrorKind::UnknownArgument {
        return None;
    }
    let name = error.get(ContextKind::InvalidArg)?.to_string();
    let (_, nearest) = UNSUPPORTED
        .iter()
        .find(|(names, _)| names.contains(&name.as_str()))?;
    let advice = match nearest {
        Some(nearest) => format!("try {nearest}"),
        None => "run perf itself for it".into(),
    };
    Some(anyhow!("perf's option {name} is not supported; {advice}"))
}
