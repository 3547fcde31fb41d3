//! Runs the command and makes recordings for it.

use ptframe_fixtures::{Format, Isa, Program};
use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use tempfile::TempDir;

/// The command, cut off from this user's caches and plugins.
pub fn ptframe() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_ptframe"));
    command.env_clear().stdin(Stdio::null());
    command
}

#[derive(Debug)]
pub struct Run {
    pub status: Option<i32>,
    pub output: String,
    pub errors: String,
}

impl Run {
    pub fn of(command: &mut Command) -> Run {
        let result = command.output().unwrap();
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Run {
            status: result.status.code(),
            output: text(&result.stdout),
            errors: text(&result.stderr),
        }
    }

    /// The output of a run that must succeed.
    #[track_caller]
    pub fn success(self) -> String {
        assert_eq!(self.status, Some(0), "{}", self.errors);
        self.output
    }

    /// The message of a run that must refuse its input.
    #[track_caller]
    pub fn refusal(self) -> String {
        assert_eq!(self.status, Some(2), "{}", self.errors);
        self.errors
    }
}

pub fn run<S: AsRef<OsStr>>(arguments: impl IntoIterator<Item = S>) -> Run {
    Run::of(ptframe().args(arguments))
}

/// A recording and its binaries in a temporary folder.
pub struct Case {
    pub folder: TempDir,
    pub recording: PathBuf,
    pub symfs: PathBuf,
}

impl Case {
    /// A real run of one of the fixtures' programs.
    pub fn of_program(name: &str, isa: Isa, format: Format) -> Case {
        let folder = TempDir::new().unwrap();
        let written = Program::load(name, isa).write(format, folder.path());
        Case {
            recording: written.recording,
            symfs: written.symfs,
            folder,
        }
    }

    /// A hand-made recording, and the files that it names.
    pub fn of_bytes(recording: &[u8], files: &[(&str, &[u8])]) -> Case {
        let folder = TempDir::new().unwrap();
        let case = Case {
            recording: folder.path().join("perf.data"),
            symfs: folder.path().join("root"),
            folder,
        };
        std::fs::write(&case.recording, recording).unwrap();
        std::fs::create_dir(&case.symfs).unwrap();
        for (name, bytes) in files {
            let path = case.symfs.join(name.trim_start_matches('/'));
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, bytes).unwrap();
        }
        case
    }

    /// `line` is a command and its options, separated by spaces. It runs in the case's folder.
    pub fn command(&self, line: &str) -> Command {
        let mut command = ptframe();
        command
            .current_dir(&self.folder)
            .args(line.split_whitespace());
        command
            .arg("-i")
            .arg(&self.recording)
            .arg("--symfs")
            .arg(&self.symfs);
        command
    }

    pub fn run(&self, line: &str) -> Run {
        Run::of(&mut self.command(line))
    }

    #[track_caller]
    pub fn output(&self, line: &str) -> String {
        self.run(line).success()
    }

    /// The output's lines, with single spaces between their words.
    #[track_caller]
    pub fn lines(&self, line: &str) -> Vec<String> {
        self.output(line)
            .lines()
            .map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "))
            .collect()
    }
}

/// The compiler for the machine that the tests are built for.
pub fn c_compiler() -> Command {
    Command::new(std::env::var_os("CC").unwrap_or("cc".into()))
}
