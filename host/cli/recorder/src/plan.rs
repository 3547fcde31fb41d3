//! The outcome of checking a request against a machine.

/// How to record, and what stands in the way.
#[derive(Debug, Default)]
pub struct Plan {
    /// The arguments that follow `perf record`, apart from the output and the command. If there are
    /// problems, they are a best guess.
    pub arguments: Vec<String>,
    /// The reasons why recording cannot work, each with a hint on a second line.
    pub problems: Vec<String>,
    /// The things that will make the recording worse.
    pub warnings: Vec<String>,
}

impl Plan {
    pub(crate) fn add_problem(&mut self, message: impl Into<String>) {
        self.problems.push(message.into());
    }

    pub(crate) fn add_warning(&mut self, message: impl Into<String>) {
        self.warnings.push(message.into());
    }
}
