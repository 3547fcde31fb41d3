//! `ptframe merge`.

use crate::profile_files::{read_profile, write_folder, write_profile};
use crate::staging::{StagedFile, StagedFolder, cannot_write};
use anyhow::{Context, Result, ensure};
use ptframe_pgo::{Format, Profile};
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Arguments {
    /// Folders that `ptframe export` wrote, whose files are summed by name; or files that are all
    /// of one binary
    #[arg(value_name = "PROFILE", required_unless_present = "input")]
    paths: Vec<PathBuf>,
    /// The same as PROFILE
    #[arg(short, long, value_name = "PROFILE")]
    input: Vec<PathBuf>,
    /// A folder if it is one already or any PROFILE is, and otherwise a file or - for standard
    /// output
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// The format that the profiles must have [default: that of the first]
    #[arg(long, value_name = "bolt|autofdo|llvm")]
    format: Option<Format>,
}

/// Sums the profiles into one file, or by name into a folder.
pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let inputs: Vec<&Path> = arguments
        .paths
        .iter()
        .chain(&arguments.input)
        .map(PathBuf::as_path)
        .collect();
    let out = arguments.output.as_path();
    let names_a_folder = out.is_dir() || out.as_os_str().as_encoded_bytes().ends_with(b"/");
    if names_a_folder || inputs.iter().any(|input| input.is_dir()) {
        let staged = StagedFolder::create(out, &inputs)?;
        let mut files = Vec::new();
        for input in inputs {
            files.extend(files_of(input).with_context(|| input.display().to_string())?);
        }
        let name_of = |path: &Path| {
            path.file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned()
        };
        write_folder(staged, out, &sum(&files, arguments.format, name_of)?)?;
    } else {
        let mut staged = StagedFile::create(out, &inputs)?;
        for profile in sum(&inputs, arguments.format, |_| String::new())?.values() {
            write_profile(staged.file(), profile).with_context(|| cannot_write(out))?;
        }
        staged.commit()?;
    }
    Ok(ExitCode::SUCCESS)
}

/// Returns the profiles that a file or a folder stands for. Hidden files are left out: they are a
/// file manager's or an editor's, and no profile has such a name.
fn files_of(input: &Path) -> Result<Vec<PathBuf>> {
    if !input.is_dir() {
        return Ok(vec![input.into()]);
    }
    let mut files = Vec::new();
    for entry in input.read_dir()? {
        let entry = entry?;
        let name = entry.file_name();
        let path = entry.path();
        if !name.as_encoded_bytes().starts_with(b".") {
            ensure!(
                path.is_file(),
                "{} is not a regular file, so not a profile",
                name.display()
            );
            files.push(path);
        }
    }
    ensure!(!files.is_empty(), "the folder holds no profile");
    files.sort();
    Ok(files)
}

/// Sums the files to which `name_of` gives the same name. All must have one format.
fn sum(
    files: &[impl AsRef<Path>],
    mut format: Option<Format>,
    name_of: impl Fn(&Path) -> String,
) -> Result<BTreeMap<String, Profile>> {
    let mut sums = BTreeMap::new();
    for path in files.iter().map(AsRef::as_ref) {
        crate::inputs::note([path]);
        let profile = read_profile(path).with_context(|| path.display().to_string())?;
        let wanted = *format.get_or_insert(profile.format);
        ensure!(
            profile.format == wanted,
            "{} has the format {}, not {wanted}",
            path.display(),
            profile.format
        );
        match sums.entry(name_of(path)) {
            Entry::Vacant(entry) => _ = entry.insert(profile),
            Entry::Occupied(mut sum) => {
                check_same_build(sum.get(), &profile, path)?;
                sum.get_mut().add(profile);
            }
        }
    }
    Ok(sums)
}

/// Fails if `profile`, which was read from `path`, is known to be of another build than `sum`.
fn check_same_build(sum: &Profile, profile: &Profile, path: &Path) -> Result<()> {
    if let Some(known) = sum.origin.build_id
        && let Some(id) = profile.origin.build_id
    {
        ensure!(
            known == id,
            "{} is of build {id}, and cannot be added to a profile of build {known}",
            path.display()
        );
    }
    Ok(())
}
