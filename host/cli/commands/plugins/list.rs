//! `ptframe plugins list`. It opens no library.

use super::print::say;
use crate::messages::warn;
use anyhow::Result;
use ptframe_formats::trace_type_name;
use ptframe_loader::{Found, FoundAt, Loader, Manifest, Plugins};
use std::io;
use std::process::ExitCode;

/// Prints each plugin, and then the folders that were searched.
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
                say(&format!("{name}: not usable"))?;
                field("from", &origin(first))?;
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
            "There is no plugin. Install ptframe-plugin-intel-pt, or the like for intel-bts, \
             cs-etm, arm-spe, riscv-ntrace or riscv-etrace.",
        )?;
    }
    for folder in &plugins.folders {
        say(&format!(
            "Looked in {} ({})",
            folder.path.display(),
            folder.kind
        ))?;
    }
    for warning in plugins.warnings() {
        warn(&warning);
    }
    Ok(ExitCode::SUCCESS)
}

fn describe(plugins: &Plugins, found: &Found, manifest: &Manifest) -> io::Result<()> {
    let Manifest {
        name,
        version,
        summary,
        library,
        ..
    } = manifest;
    if summary.is_empty() {
        say(&format!("{name} {version}"))?;
    } else {
        say(&format!("{name} {version}: {summary}"))?;
    }
    field("from", &origin(found))?;
    if let FoundAt::File(..) = found.origin {
        let remark = if library.is_file() { "" } else { " (missing)" };
        field("library", &format!("{}{remark}", library.display()))?;
    }
    for &kind in &manifest.auxtrace_types {
        let mut text = trace_type_name(kind).to_string();
        if let Some(first) = plugins.for_type(kind)
            && first.name != *name
        {
            text += &format!(", only with --plugin, because {} comes first", first.name);
        }
        field("decodes", &text)?;
    }
    for (key, help) in &manifest.options {
        field("option", &format!("{key}: {help}"))?;
    }
    Ok(())
}

fn field(label: &str, text: &str) -> io::Result<()> {
    say(&format!("  {label:8} {text}"))
}

fn origin(found: &Found) -> String {
    match &found.origin {
        FoundAt::BuiltIn(_) => "built in".into(),
        FoundAt::File(path, None) => path.display().to_string(),
        FoundAt::File(path, Some(kind)) => format!("{} ({kind})", path.display()),
    }
}
