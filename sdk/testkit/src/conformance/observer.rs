//! How the checks report their progress and their results.

/// The result of one check: a line that says what passed, or one that says what is wrong.
pub type Verdict = Result<String, String>;

/// A receiver of the checks' progress and results.
pub trait Observer {
    /// Is called before the plugin is, with a description of what is tried. If the plugin crashes
    /// or hangs, the last description names the cause.
    fn trying(&mut self, _what: &str) {}
    /// Is called when a check ends, with the check's name and result.
    fn finished(&mut self, check: &str, verdict: Verdict);
    /// Is called in place of `finished` for a check that has nothing to try, with the reason.
    fn not_tried(&mut self, check: &str, reason: &str) {
        self.finished(check, Ok(format!("not tried, because {reason}")));
    }
}
