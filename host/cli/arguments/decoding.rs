//! The options of every command that decodes.

use super::files::FileArguments;
use super::selection::SelectionArguments;
use super::source::SourceArguments;
use std::num::NonZeroUsize;
use std::path::PathBuf;

#[derive(clap::Args, Clone)]
pub struct DecodingArguments {
    #[command(flatten)]
    pub source: SourceArguments,
    /// Decode on N threads [default: all cores]
    #[arg(short, long, value_name = "N")]
    pub jobs: Option<NonZeroUsize>,
    /// Exit with status 1 if any of the recording was lost or not decoded
    #[arg(long)]
    pub strict: bool,
    /// First say which decoder is used, and where each binary is found
    #[arg(short, long, action = clap::ArgAction::Count)]
    pub verbose: u8,
    /// Split streams at the first sync point after every BYTES. The output is the same for any size
    #[arg(long, value_name = "BYTES", hide = true)]
    pub segment_bytes: Option<u64>,
    #[command(flatten)]
    pub selection: SelectionArguments,
    #[command(flatten)]
    pub files: FileArguments,
}

impl DecodingArguments {
    /// The same arguments for other recordings.
    pub fn with_paths(&self, paths: Vec<PathBuf>) -> DecodingArguments {
        DecodingArguments {
            source: self.source.with_paths(paths),
            ..self.clone()
        }
    }

    /// The same arguments once for each recording that they name. Only commands that call this take
    /// several.
    pub fn each(&self) -> Vec<DecodingArguments> {
        let rest = self.with_paths(Vec::new());
        let with_source = |source| DecodingArguments {
            source,
            ..rest.clone()
        };
        self.source.each().into_iter().map(with_source).collect()
    }
}
