//! What every decoding command does around its own work.

use crate::arguments::DecodingArguments;
use crate::diagnosis;
use crate::progress::Progress;
use anyhow::Result;
use ptframe_engine::{Decoding, Settings};
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::process::ExitCode;

/// What a command needs from the decoder, and whether it prints while it decodes.
#[derive(Clone, Copy, Default)]
pub struct Needs {
    /// Bits from `ptframe_sdk::wants`.
    pub wants: u32,
    pub streams_to_output: bool,
    /// Recorded branch stacks serve it in place of trace.
    pub uses_branch_stacks: bool,
}

/// Opens the recording, runs `work` on it, and then says what was not decoded.
pub fn decode<T>(
    arguments: &DecodingArguments,
    needs: Needs,
    work: impl FnOnce(&Decoding) -> Result<T>,
) -> Result<(T, Outcome)> {
    let opened = arguments.source.open_quietly(&arguments.files)?;
    let (recording, input) = (&opened.recording, opened.plugin_input());
    let progress = Progress::new(needs.streams_to_output);
    let settings = Settings {
        jobs: arguments.jobs(),
        wants: needs.wants,
        filter: arguments.filter.resolve(recording)?,
        segment_bytes: arguments.segment_bytes,
        progress: &|bytes, total| progress.advance(bytes, total),
    };
    let decoding = Decoding::open(recording, &input, opened.plugin, settings)
        .inspect_err(|_| opened.tell_damage())?;
    match work(&decoding) {
        Ok(result) => {
            let outcome = diagnosis::outcome(&decoding, needs, arguments.strict);
            decoding.close();
            Ok((result, outcome))
        }
        Err(error) if error.chain().any(|cause| cause.is::<io::Error>()) => Err(error),
        // What was lost is often why the command has nothing to give.
        Err(error) => {
            diagnosis::losses_so_far(&decoding)
                .iter()
                .for_each(|warning| crate::tell("warning", warning));
            Err(error)
        }
    }
}

/// How a decode went. It is told last, so that it is not lost above the output.
#[must_use]
pub struct Outcome {
    pub warnings: Vec<String>,
    pub failed: bool,
}

impl Outcome {
    pub fn tell(self) -> ExitCode {
        self.warnings
            .iter()
            .for_each(|warning| crate::tell("warning", warning));
        ExitCode::from(u8::from(self.failed))
    }
}

/// Standard output without its buffer of lines, which would search and copy every byte.
pub fn standard_output() -> io::Result<File> {
    io::stdout().as_fd().try_clone_to_owned().map(File::from)
}

/// [`standard_output`], for a command that streams its result there.
pub fn unbuffered_output() -> io::Result<File> {
    // A larger pipe lets its reader work while the next text is made. This fails harmlessly on anything else.
    #[cfg(target_os = "linux")]
    // SAFETY: the call takes no pointer.
    unsafe {
        libc::fcntl(libc::STDOUT_FILENO, libc::F_SETPIPE_SZ, 1 << 20);
    }
    standard_output()
}
