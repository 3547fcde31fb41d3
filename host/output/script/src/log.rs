//! The decoder's log, `--itrace=d`.

use ptframe_engine::{Decoding, Output};
use ptframe_text::escape;
use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use tempfile::NamedTempFile;

/// How much of the log `d+e` shows before an error.
const RECENT_BYTES: usize = 16 << 10;

pub struct Log {
    /// With its final name. Without it, the log goes among the samples.
    file: Option<(BufWriter<NamedTempFile<File>>, String)>,
    recent: Option<VecDeque<u8>>,
}

impl Log {
    /// The file is named as perf names it: `intel_pt.log` in the working directory.
    pub fn create(decoding: &Decoding, options: ptframe_samples::Log) -> io::Result<Log> {
        let plugin = decoding
            .plugin()
            .map_or("trace".into(), |plugin| plugin.info().name.to_text());
        let name = plugin.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_") + ".log";
        let named = |error: io::Error| {
            io::Error::new(error.kind(), format!("cannot create {name}: {error}"))
        };
        let file = (!options.to_output)
            .then(|| NamedTempFile::new_in(".").map_err(named))
            .transpose()?;
        Ok(Log {
            file: file.map(|file| (BufWriter::new(file), name)),
            recent: options.only_on_error.then(VecDeque::new),
        })
    }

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

    pub fn before_error(&mut self, output: &mut Output) -> io::Result<()> {
        match self.recent.as_mut().map(std::mem::take) {
            Some(recent) => self.write(output, &Vec::from(recent)),
            None => Ok(()),
        }
    }

    pub fn finish(self) -> io::Result<()> {
        let Some((file, name)) = self.file else {
            return Ok(());
        };
        file.into_inner()?.persist(name)?;
        Ok(())
    }

    fn write(&mut self, output: &mut Output, lines: &[u8]) -> io::Result<()> {
        let Some((file, _)) = &mut self.file else {
            for line in lines.split_inclusive(|&byte| byte == b'\n') {
                escape(&mut output.text, line.strip_suffix(b"\n").unwrap_or(line));
                output.text.push(b'\n');
            }
            return output.flush_if_full();
        };
        file.write_all(lines)
    }
}
