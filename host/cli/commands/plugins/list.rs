//! `ptframe plugins list`. It opens no library.

use super::say;
use anyhow::Result;
use ptframe_formats::trace_type_name;
use ptframe_loader::{Found, FoundAt, Loader, Manifest, Plugins};
use std::process::ExitCode;

pub fn run() -> Result<ExitCode> {
    let loader = Loader::default();
    let plugins = loader.installed();
    let mut names: Vec<&str> = plugins.found.iter().map(|found| &*found.name).collect();
    names.sort();
    names.dedup();
    for name in &names {
        let mut namesakes = plugins.found.iter().filter(|found| found.name == *name);
        let Some(first) = namesakes.next() else {
            continue;
        };
        match &first.manifest {
            Ok(manifest) => describe(plugins, first, manifest)?,
            Err(_) => {
                say(&format!("{name}: not usable")).and_then(|()| field("from", &origin(first)))?
            }
        }
        for shadowed in namesakes {
            let version = shadowed
                .manifest
                .as_ref()
                .map_or("(not usable)", |manifest| &manifest.version);
            field(
                "shadows",
                &format!("{name} {version}, {}", origin(shadowed)),
            )?;
        }
        say("")?;
    }
    if names.is_empty() {
        say(
            "There is no plugin. Install ptframe-plugin-intel-pt, ptframe-plugin-intel-bts or ptframe-plugin-cs-etm.",
        )?;
    }
    for folder in &plugins.folders {
        say(&format!(
            "Looked in {} ({})",
            folder.path.display(),
            folder.kind
        ))?;
    }
    plugins
        .warnings()
        .iter()
        .for_each(|warning| crate::messages::tell("warning", warning));
    Ok(ExitCode::SUCCESS)
}

fn describe(plugins: &Plugins, found: &Found, manifest: &Manifest) -> std::io::Result<()> {
    let Manifest {
        name,
        version,
        summary,
        library,
        ..
    } = manifest;
    say(&format!(
        "{name} {version}{}{summary}",
        if summary.is_empty() { "" } else { ": " }
    ))?;
    field("from", &origin(found))?;
    if let FoundAt::File(..) = found.origin {
        field(
            "library",
            &format!(
                "{}{}",
                library.display(),
                if library.is_file() { "" } else { " (missing)" }
            ),
        )?;
    }
    for &kind in &manifest.auxtrace_types {
        let winner = plugins.for_type(kind).filter(|winner| winner.name != *name);
        let unless = winner
            .map(|winner| format!(", only with --plugin, because {} comes first", winner.name));
        field(
            "decodes",
            &format!("{}{}", trace_type_name(kind), unless.unwrap_or_default()),
        )?;
    }
    manifest
        .options
        .iter()
        .try_for_each(|(key, help)| field("option", &format!("{key}: {help}")))
}

fn field(label: &str, text: &str) -> std::io::Result<()> {
    say(&format!("  {label:8} {text}"))
}

fn origin(found: &Found) -> String {
    match &found.origin {
        FoundAt::BuiltIn(_) => "built in".into(),
        FoundAt::File(path, None) => path.display().to_string(),
        FoundAt::File(path, Some(kind)) => format!("{} ({kind})", path.display()),
    }
}
