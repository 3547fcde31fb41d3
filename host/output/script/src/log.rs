//! The decoder's log, `--itrace=d`.

use ptframe_engine::{Decoding, Output};
use ptframe_text::escape;
use std::collections::VecDeque;
use std::io::{self, BufWriter, Write};
use tempfile::NamedTempFile;

/// How much of the log `d+e` shows before an error.
const RECENT_BYTES: usize = 16 << 10;

/// Takes the lines of the decoder's log to a file, or to the output.
pub struct Log {
    /// Without a file, the log goes among the samples.
    file: Option<LogFile>,
    /// With `d+e`, the latest lines, which are written only if an error follows.
    recent: Option<VecDeque<u8>>,
}

/// A temporary file that gets its name when the log is complete.
struct LogFile {
    writer: BufWriter<NamedTempFile>,
    final_name: String,
}

impl LogFile {
    /// The file is named as perf names it: `intel_pt.log` in the working directory.
    fn create(decoding: &Decoding) -> io::Result<LogFile> {
        let plugin = match decoding.plugin() {
            Some(plugin) => plugin.info().name.to_text(),
            None => "trace".into(),
        };
        let stem = plugin.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
        let final_name = stem + ".log";
        let file = NamedTempFile::new_in(".").map_err(|error| {
            io::Error::new(error.kind(), format!("cannot create {final_name}: {error}"))
        })?;
        Ok(LogFile {
            writer: BufWriter::new(file),
            final_name,
        })
    }
}

impl Log {
    pub fn create(decoding: &Decoding, options: ptframe_samples::Log) -> io::Result<Log> {
        let file = if options.to_output {
            None
        } else {
            Some(LogFile::create(decoding)?)
        };
        Ok(Log {
            file,
            recent: options.only_on_error.then(VecDeque::new),
        })
    }

    /// Writes whole lines, or keeps them for the next error.
    pub fn add(&mut self, output: &mut Output, lines: &[u8]) -> io::Result<()> {
        let Some(recent) = &mut self.recent else {
            return self.write(output, lines);
        };
        recent.extend(lines);
        if let Some(excess) = recent.len().checked_sub(RECENT_BYTES) {
            let line_end = recent.iter().skip(excess).position(|&byte| byte == b'\n');
            recent.drain(..excess + line_end.map_or(0, |at| at + 1));
        }
        Ok(())
    }

    /// Writes the lines that were kept for an error.
    pub fn before_error(&mut self, output: &mut Output) -> io::Result<()> {
        let Some(recent) = &mut self.recent else {
            return Ok(());
        };
        let lines = Vec::from(std::mem::take(recent));
        self.write(output, &lines)
    }

    /// Gives the file its name.
    pub fn finish(self) -> io::Result<()> {
        if let Some(file) = self.file {
            file.writer.into_inner()?.persist(file.final_name)?;
        }
        Ok(())
    }

    fn write(&mut self, output: &mut Output, lines: &[u8]) -> io::Result<()> {
        if let Some(file) = &mut self.file {
            return file.writer.write_all(lines);
        }
        for line in lines.split_inclusive(|&byte| byte == b'\n') {
            escape(&mut output.text, line.strip_suffix(b"\n").unwrap_or(line));
            output.text.push(b'\n');
        }
        output.flush_if_full()
    }
}
