//! One decode for the command, and each output that it can make.

use super::findings::Findings;
use crate::counts::Counts;
use crate::trace::Trace;
use crate::view::View;
use ptframe_engine::{Decoding, Written};
use ptframe_report::{Query, Reporter};
use ptframe_sdk::driver::Plugin;
use std::cell::Cell;
use std::io::{self, Seek, Write};
use std::path::Path;

/// A view whose plugin is open. Its findings are those of the last decode.
pub struct Job<'a> {
    trace: &'a Trace,
    decoding: &'a Decoding<'a>,
    printed_nothing: Cell<bool>,
}

/// Lends `work` a job, and then gives its result with what the decode has found.
///
/// `wants` has the bits that the output's crate asks for. `segment_bytes` is for tests.
pub fn run<T>(
    mut view: View,
    wants: u32,
    segment_bytes: Option<u64>,
    work: impl FnOnce(&Job) -> T,
) -> crate::error::Result<(T, Findings)> {
    view.segment_bytes = segment_bytes;
    view.with_decoding(wants, |decoding| {
        let job = Job {
            trace: view.trace,
            decoding,
            printed_nothing: Cell::new(false),
        };
        let result = work(&job);
        let findings = Findings::of(decoding, job.printed_nothing.get());
        decoding.release_memory();
        (result, findings)
    })
}

impl Job<'_> {
    /// The recording.
    pub fn trace(&self) -> &Trace {
        self.trace
    }

    /// How many times the plugin has described an edge, which it does when it learns code.
    pub fn definitions(&self) -> u64 {
        self.decoding.definitions()
    }

    /// Whether the plugin follows execution, and does not only report samples.
    pub fn has_flow(&self) -> bool {
        self.decoding.has_flow()
    }

    /// Whether the plugin has declared kinds of sample.
    pub fn has_sample_kinds(&self) -> bool {
        !self.decoding.sample_kinds().is_empty()
    }

    /// Whether the recording is a folder with a copy of the kernel's code.
    pub fn has_kcore(&self) -> bool {
        self.trace
            .recording
            .perf_data()
            .is_some_and(|data| !data.kcore_dirs().is_empty())
    }

    /// For a recording without trace, the plugin that knows the instructions of its machine.
    pub fn disassembler(&self) -> Option<Plugin> {
        if self.decoding.instance().is_some() {
            return None;
        }
        let arch = self
            .trace
            .recording
            .perf_data()?
            .features()
            .arch
            .as_deref()?;
        let loaded = self
            .trace
            .loader
            .load(ptframe_formats::disassembler_for(arch)?);
        Some(loaded.ok()?.plugin)
    }

    /// Instructions and branches.
    pub fn counts(&self) -> io::Result<Counts> {
        Counts::of(self.decoding)
    }

    /// Writes the lines of `decode`.
    pub fn write_lines(
        &self,
        options: &ptframe_script::Options,
        out: &mut (dyn Write + Send),
    ) -> Result<(), ptframe_script::Error> {
        let written = ptframe_script::write(self.decoding, options, None, out)?;
        self.printed_nothing.set(written == Written::Nothing);
        Ok(())
    }

    /// Writes the lines that a dlfilter keeps to standard output, where the filter prints too.
    pub fn write_filtered_lines(
        &self,
        options: &ptframe_script::Options,
        filter: ptframe_dlfilter::Library,
        arguments: &[&[u8]],
    ) -> Result<(), ptframe_dlfilter::Error> {
        let written = ptframe_dlfilter::write(filter, arguments, self.decoding, options)?;
        self.printed_nothing.set(written == Written::Nothing);
        Ok(())
    }

    /// What answers a query, by function or by line.
    pub fn reporter(&self, query: &Query) -> Reporter<'_> {
        Reporter::new(self.decoding, query)
    }

    /// Fills an empty file with an SQLite database.
    pub fn write_sqlite(&self, path: &Path) -> io::Result<()> {
        ptframe_database::write_sqlite(self.decoding, path)
    }

    /// Writes a script for `psql`.
    pub fn write_postgres(&self, out: &mut (dyn Write + Send)) -> io::Result<()> {
        ptframe_database::write_postgres(self.decoding, out)
    }

    /// Writes a perf.data with samples in place of the trace, and returns their number.
    pub fn inject(
        &self,
        options: &ptframe_inject::Options,
        out: impl Write + Seek + Send,
    ) -> Result<u64, ptframe_inject::Error> {
        ptframe_inject::write(self.decoding, options, out)
    }

    /// A compiler's profile for each binary that ran.
    pub fn compiler_profiles(
        &self,
        options: ptframe_pgo::Options,
    ) -> io::Result<ptframe_pgo::Collected> {
        ptframe_pgo::collect(self.decoding, options)
    }

    /// Why [`Job::compiler_profiles`] has given none.
    pub fn why_no_compiler_profile(&self) -> String {
        ptframe_pgo::why_empty(self.decoding)
    }
}
