//! The options that several commands share.

mod files;
mod filter;
mod guest_clock;
mod opened;
mod source;

pub use files::FileArguments;
pub use filter::FilterArguments;
pub use opened::Opened;
pub use source::SourceArguments;

use std::num::NonZeroUsize;

/// Above any machine's cores. More threads would only use memory.
const MOST_JOBS: usize = 1024;

#[derive(clap::Args, Clone)]
pub struct DecodingArguments {
    #[command(flatten)]
    pub source: SourceArguments,
    /// Decode on N threads [default: all cores]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Exit with status 1 if any of the recording was lost or not decoded
    #[arg(long)]
    pub strict: bool,
    /// Split streams at the first sync point after every BYTES. The output is the same for any size
    #[arg(long, value_name = "BYTES", hide = true)]
    pub segment_bytes: Option<u64>,
    #[command(flatten)]
    pub filter: FilterArguments,
    #[command(flatten)]
    pub files: FileArguments,
}

impl DecodingArguments {
    /// The same arguments once for each recording that they name. Only commands that call this take several.
    pub fn each(&self) -> Vec<DecodingArguments> {
        self.source
            .each()
            .into_iter()
            .map(|source| DecodingArguments {
                source,
                ..self.clone()
            })
            .collect()
    }

    pub fn jobs(&self) -> usize {
        self.jobs
            .or_else(|| std::thread::available_parallelism().ok())
            .map_or(1, usize::from)
            .min(MOST_JOBS)
    }
}
