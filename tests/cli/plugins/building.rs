//! Builds plugins outside the workspace, with `cc` and with cargo.

use crate::support::{Run, c_compiler, ptframe};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use tempfile::TempDir;

pub fn in_checkout(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// A temporary folder in which the command runs.
pub struct Bench(TempDir);

impl Bench {
    pub fn new() -> Bench {
        Bench(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().canonicalize().unwrap().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
    }

    /// `line` holds words separated by spaces.
    pub fn command(&self, line: &str) -> Command {
        let mut command = ptframe();
        command.current_dir(&self.0).args(line.split_whitespace());
        command
    }

    pub fn run(&self, line: &str) -> Run {
        Run::of(&mut self.command(line))
    }

    /// Builds a C file of the checkout, against the header in the folder `include`.
    pub fn compile(&self, library: &str, source: &str, include: &str, flags: &[&str]) {
        fs::create_dir_all(self.path(library).parent().unwrap()).unwrap();
        let mut command = c_compiler();
        command
            .args(["-std=c11", "-Wall", "-Werror", "-shared", "-fPIC"])
            .args(flags)
            .arg("-I");
        Run::of(
            command
                .arg(in_checkout(include))
                .arg(in_checkout(source))
                .arg("-o")
                .arg(self.path(library)),
        )
        .success();
    }

    pub fn compile_faulty(&self, library: &str, flags: &[&str]) {
        self.compile(
            library,
            "tests/cli/plugins/sources/faulty.c",
            "sdk/abi/include",
            flags,
        );
    }
}

/// An empty folder for a Rust project. It has the same path in every run, so that cargo's cache
/// does not grow.
pub fn project_folder(name: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"))
        .join("projects")
        .join(name);
    _ = fs::remove_dir_all(&folder);
    fs::create_dir_all(&folder).unwrap();
    folder
}

/// Copies a folder of text files, each through `edit`.
pub fn copy_sources(from: &Path, to: &Path, edit: &dyn Fn(String) -> String) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        match &*name {
            "target" | "sample" => {}
            _ if entry.path().is_dir() => copy_sources(&entry.path(), &to.join(name), edit),
            _ => fs::write(
                to.join(name.trim_end_matches(".frozen")),
                edit(fs::read_to_string(entry.path()).unwrap()),
            )
            .unwrap(),
        }
    }
}

fn target_folder() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("cargo")
}

/// Runs cargo in a project, on the workspace's versions of other crates, which are downloaded
/// already.
pub fn cargo(project: &Path, arguments: &[&str]) -> String {
    fs::copy(in_checkout("Cargo.lock"), project.join("Cargo.lock")).unwrap();
    let mut command = Command::new(env!("CARGO"));
    command
        .current_dir(project)
        .args(["--offline", "--quiet"])
        .args(arguments)
        .env("CARGO_TARGET_DIR", target_folder());
    let run = Run::of(command.envs([
        ("CARGO_PROFILE_DEV_DEBUG", "false"),
        ("CARGO_INCREMENTAL", "0"),
    ]));
    assert!(!run.errors.contains("warning"), "{}", run.errors);
    assert_eq!(run.status, Some(0), "{}{}", run.output, run.errors);
    run.output
}

/// Builds a project whose library is `lib{name}.so`, and copies that to the bench as `plugin.so`.
pub fn build(project: &Path, name: &str, bench: &Bench) {
    cargo(project, &["build"]);
    let machine = std::env::var("CARGO_BUILD_TARGET").unwrap_or_default();
    fs::copy(
        target_folder()
            .join(machine)
            .join(format!("debug/lib{name}.so")),
        bench.path("plugin.so"),
    )
    .unwrap();
}

/// Lines with single spaces between their words.
pub fn lines(text: &str) -> Vec<String> {
    text.lines()
        .map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "))
        .collect()
}

/// Checks that `text` is one line, which holds `expected`.
#[track_caller]
pub fn assert_one_line(text: &str, expected: &str) {
    assert!(
        text.lines().count() == 1 && text.contains(expected),
        "expected one line with {expected:?}, got:\n{text}"
    );
}
