//! A progress bar on standard error, when that is a terminal.

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use std::io::{self, IsTerminal};

const TEMPLATE: &str = "decoding {wide_bar} {percent:>3}% of {total_bytes}, {eta} left";
const DRAWS_PER_SECOND: u8 = 10;

/// The bar. It is erased when it is dropped.
pub struct Progress(ProgressBar);

impl Progress {
    /// `streams_to_output` says that text is printed while decoding. On the same terminal a bar
    /// would garble it.
    pub fn new(streams_to_output: bool) -> Progress {
        let is_shown =
            io::stderr().is_terminal() && !(streams_to_output && io::stdout().is_terminal());
        let target = if is_shown {
            ProgressDrawTarget::stderr_with_hz(DRAWS_PER_SECOND)
        } else {
            ProgressDrawTarget::hidden()
        };
        let style =
            ProgressStyle::with_template(TEMPLATE).unwrap_or_else(|_| ProgressStyle::default_bar());
        Progress(ProgressBar::with_draw_target(None, target).with_style(style))
    }

    /// Adds `bytes` to the part of `total` that has been decoded.
    pub fn advance(&self, bytes: u64, total: u64) {
        if !self.0.is_hidden() {
            // Some reports decode the trace several times.
            if self.0.position() >= total {
                self.0.reset();
            }
            self.0.set_length(total);
            self.0.inc(bytes);
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}
