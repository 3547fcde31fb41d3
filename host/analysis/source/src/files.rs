//! The text of source files, and a note on what is missing for a view of the source.

use crate::executed::ExecutedFunction;
use ptframe_images::{Image, SourceLine};
use ptframe_session::{BinaryKind, Session};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

/// The note names this many binaries or files, and counts the others.
const MAX_NAMED: usize = 3;

/// A source file that was found.
pub struct SourceText {
    /// Where it is on this machine, unless it is embedded in this program.
    pub path: Option<PathBuf>,
    /// Its lines.
    pub lines: Vec<String>,
    /// Whether it was saved after the build.
    pub has_changed: bool,
}

impl SourceText {
    /// The line with this number, counted from 1.
    pub fn line(&self, number: u32) -> Option<&str> {
        Some(self.lines.get(number.checked_sub(1)? as usize)?)
    }
}

/// A name and a build id, because two builds may have different files of one name.
type FileKey = (Arc<str>, Option<String>);

/// Reads each source file once, and remembers what an output had to do without.
#[derive(Default)]
pub struct SourceFiles {
    files: BTreeMap<FileKey, Option<Arc<SourceText>>>,
    changed: BTreeSet<Arc<str>>,
    with_split_dwarf: BTreeSet<String>,
    /// Whether the output has left out the files that were not found.
    pub leaves_out_missing: bool,
    /// For each binary, the instructions that ran in its functions without lines.
    without_lines: BTreeMap<String, u64>,
}

impl SourceFiles {
    /// The file that an image's DWARF calls `name`.
    pub fn get(&mut self, image: Option<&Image>, name: &Arc<str>) -> Option<Arc<SourceText>> {
        let image = image?;
        let read = || {
            let file = image.source(name)?;
            // Only the original has a time that means anything.
            let is_original = file.path.as_deref() == Some(Path::new(&**name));
            let built = image.path().and_then(modified);
            let saved = modified(Path::new(&**name));
            let has_changed = is_original && built.is_some() && saved > built;
            if has_changed {
                self.changed.insert(name.clone());
            }
            Some(Arc::new(SourceText {
                lines: file.lines(),
                path: file.path,
                has_changed,
            }))
        };
        let key = (name.clone(), image.build_id().map(|id| id.to_string()));
        self.files.entry(key).or_insert_with(read).clone()
    }

    /// The text of a line, if its file is found.
    pub fn line(&mut self, image: Option<&Image>, line: &SourceLine) -> Option<String> {
        Some(self.get(image, &line.file)?.line(line.line)?.into())
    }

    /// Notes a function that has run and that an output shows, if it has no lines. Stubs never have any.
    pub fn note_if_without_lines(&mut self, function: &ExecutedFunction) {
        let name = function.name();
        let has_line = |image: &Image| {
            let mut instructions = function.instructions.iter();
            instructions.any(|it| image.position(it.offset).line.is_some())
        };
        let is_exempt = name.name.ends_with("@plt") || function.instructions.is_empty();
        if !is_exempt && !function.image.as_deref().is_some_and(has_line) {
            let binary = self.without_lines.entry(name.short_binary().into());
            *binary.or_default() += function.cost().instructions;
        }
    }

    /// Notes the binaries in which inlined calls were looked for, and that have no DWARF.
    pub fn note_binaries_without_dwarf(&mut self, session: &Session) {
        for binary in session.images_outside_kernels() {
            if binary.kind == BinaryKind::File && binary.image().was_found_without_lines() {
                let name = binary.name().rsplit('/').next().unwrap_or_default();
                self.without_lines.entry(name.into()).or_default();
            }
        }
    }

    /// Notes the binaries whose inlined calls were looked for, and are in `.dwo` files.
    pub fn note_split_dwarf(&mut self, session: &Session) {
        for binary in session.images_outside_kernels() {
            if binary.image().has_met_split_dwarf() {
                self.with_split_dwarf.insert(binary.name().into());
            }
        }
    }

    /// What was missing, and what the user can do, if anything was.
    pub fn note(&self) -> Option<String> {
        let mut lines = Vec::new();
        let mut binaries = Vec::from_iter(&self.without_lines);
        binaries.sort_by_key(|&(_, instructions)| std::cmp::Reverse(instructions));
        if !binaries.is_empty() {
            lines.push(format!(
                "some code in {} has no source lines; build with -g, or install its debug file",
                first_few(binaries.iter().map(|(name, _)| name.as_str()).collect())
            ));
        }
        if !self.with_split_dwarf.is_empty() {
            lines.push(format!(
                "inlined calls in {} are not shown; build without -gsplit-dwarf",
                first_few(self.with_split_dwarf.iter().map(|name| &**name).collect())
            ));
        }
        let missing = self.files.iter().filter(|(_, text)| text.is_none());
        let mut missing: Vec<&str> = missing.map(|((name, _), _)| &**name).collect();
        missing.dedup();
        if !missing.is_empty() {
            let mut line = format!(
                "no source was found for {}; pass --source-map OLD=NEW or --debuginfod",
                first_few(missing)
            );
            if self.leaves_out_missing {
                line += ", or --all-files to list them without";
            }
            lines.push(line);
        }
        if !self.changed.is_empty() {
            lines.push(format!(
                "{} changed after the build, so lines may have moved",
                first_few(self.changed.iter().map(|name| &**name).collect())
            ));
        }
        (!lines.is_empty()).then(|| lines.join("\n  "))
    }
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().ok()?.modified().ok()
}

fn first_few(names: Vec<&str>) -> String {
    let named = names[..names.len().min(MAX_NAMED)].join(", ");
    let named = named.replace(char::is_control, "?");
    match names.len().saturating_sub(MAX_NAMED) {
        0 => named,
        others => format!("{named} and {others} more"),
    }
}
