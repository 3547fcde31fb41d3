//! How the checks report their progress and their results.

/// What a check saw, or what is wrong.
pub type Verdict = Result<String, String>;

/// Follows the checks as they run.
pub trait Observer {
    /// The plugin is about to be called. If it crashes or hangs, this was the cause.
    fn trying(&mut self, _what: &str) {}
    fn finished(&mut self, check: &str, verdict: Verdict);
}
