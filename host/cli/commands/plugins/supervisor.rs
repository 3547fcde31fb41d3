//! Runs `ptframe plugins check` in a child process, so that a crash or a hang is a result too.
//!
//! The child prints a line before each thing that it tries. If it dies or falls silent, the last
//! such line tells where.

use super::print::say;
use crate::messages::UNUSABLE;
use anyhow::{Context, Result};
use std::io::{self, BufRead, BufReader};
use std::process::{ChildStdout, Command, ExitCode, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

/// The start of each line with which the child says what it is about to do.
pub const TRYING: &str = "trying  ";
/// The last thing that the child tries. A plugin that calls `exit(0)` before it has not passed.
pub const DONE: &str = "exiting";

/// Runs this same command line with `--in-process`, and allows `timeout` seconds between lines.
pub fn supervise(timeout: u32) -> Result<ExitCode> {
    let mut words: Vec<_> = std::env::args_os().skip(1).collect();
    let end_of_options = words.iter().position(|word| word == "--");
    words.insert(end_of_options.unwrap_or(words.len()), "--in-process".into());
    let mut child = Command::new(std::env::current_exe()?)
        .args(words)
        .stdout(Stdio::piped())
        .spawn()?;
    let lines = lines_of(child.stdout.take().context("the checks have no output")?);
    let mut trying = String::new();
    let hung = loop {
        let line = match lines.recv_timeout(Duration::from_secs(timeout.into())) {
            Ok(line) => line,
            Err(end) => break end == RecvTimeoutError::Timeout,
        };
        match line.strip_prefix(TRYING) {
            Some(what) => trying = what.into(),
            // The status still matters to someone who has stopped reading.
            None => _ = say(&line),
        }
    };
    if hung {
        child.kill()?;
    }
    let status = child.wait()?;
    let fault = match status.code() {
        _ if hung => format!("the plugin did not finish in {timeout} s (see --timeout)"),
        Some(code) if code != 0 && code <= UNUSABLE.into() => {
            return Ok(ExitCode::from(code as u8));
        }
        Some(0) if trying == DONE => return Ok(ExitCode::SUCCESS),
        _ => format!("the plugin ended the process ({status})"),
    };
    _ = say(&format!("FAILED  {trying}: {fault}"));
    Ok(ExitCode::FAILURE)
}

/// Reads the child's output on another thread, so that the wait for a line can time out.
fn lines_of(output: ChildStdout) -> Receiver<String> {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        let lines = BufReader::new(output).split(b'\n');
        for line in lines.map_while(io::Result::ok) {
            if sender.send(String::from_utf8_lossy(&line).into()).is_err() {
                break;
            }
        }
    });
    receiver
}
