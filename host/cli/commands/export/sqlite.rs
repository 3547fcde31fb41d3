//! `--format sqlite`. SQLite opens its file by name, and seeks in it.

use super::Arguments;
use crate::run::{self, Needs};
use crate::staging::StagedFile;
use anyhow::Result;
use std::process::ExitCode;

/// Writes the database.
pub fn export(arguments: &Arguments) -> Result<ExitCode> {
    let staged =
        StagedFile::create_seekable(&arguments.output, &[arguments.decoding.source.path()])?
            .with_side_files(ptframe_database::SQLITE_SIDE_FILES);
    let needs = Needs::of(ptframe_database::wants());
    let ((), outcome) = run::decode(&arguments.decoding, needs, |job| {
        staged.check_against(job.trace())?;
        job.write_sqlite(&staged.path()).map_err(|error| {
            if ptframe_database::is_from_sqlite(&error) {
                anyhow::Error::new(error).context(staged.cannot_write())
            } else {
                error.into()
            }
        })
    })?;
    run::finish(staged, outcome, &arguments.output)
}
