//! `--format ranges`: a line for each straight run, `STREAM START END INSTRUCTIONS LEVEL`.

use crate::digits::{decimal, hex};
use crate::print::Print;
use ptframe_engine::LevelNames;
use ptframe_samples::Run;

/// Prints runs, and nothing else.
pub struct Printer<'a>(pub &'a LevelNames);

impl Print for Printer<'_> {
    #[inline]
    fn run(&mut self, text: &mut Vec<u8>, run: &Run) {
        for number in [run.thread.source.into(), run.start, run.end] {
            hex(text, number, 0);
            text.push(b' ');
        }
        decimal(text, run.instructions);
        text.push(b' ');
        text.extend_from_slice(self.0.text(run.level).as_bytes());
        text.push(b'\n');
    }
}
