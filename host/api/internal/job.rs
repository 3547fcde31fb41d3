//! One decode for the command, and each output that it can make.

use super::findings::Findings;
use crate::counts::Counts;
use crate::error::{Error, ErrorKind, OfKind};
use crate::trace::Trace;
use crate::view::View;
use ptframe_engine::{Decoding, PluginInput, Settings, Written};
use ptframe_report::{BinaryNames, Query, Reporter, Sum};
use ptframe_sdk::driver::Plugin;
use rustc_hash::{FxHashMap, FxHashSet};
use std::cell::Cell;
use std::io::{self, Write};

/// A view whose plugin is open. Its findings are those of the last decode.
pub struct Job<'a> {
    trace: &'a Trace,
    pub(crate) decoding: &'a Decoding<'a>,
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

/// Lends `work` a reporter that answers from `sum`. `examples` has a recording of each plugin, and
/// the job is that of the first.
pub fn report_sum<T>(
    examples: &[Trace],
    query: &Query,
    sum: Sum,
    work: impl FnOnce(&Job, &mut Reporter) -> T,
) -> crate::error::Result<T> {
    let inputs = examples
        .iter()
        .map(|it| PluginInput::new(&it.recording, &it.inputs.plugin_options));
    let inputs: Vec<PluginInput> = inputs.collect();
    let mut decodings = Vec::new();
    for (trace, input) in examples.iter().zip(&inputs) {
        let plugin = trace.plugin.clone()?;
        let opened = Decoding::open(&trace.recording, input, plugin, Settings::default());
        decodings.push(opened.of_kind(ErrorKind::Plugin)?);
    }
    let job = Job {
        trace: &examples[0],
        decoding: &decodings[0],
        printed_nothing: Cell::new(false),
    };
    let mut reporter = Reporter::of_sum(&decodings, query, sum).map_err(Error::of_report)?;
    Ok(work(&job, &mut reporter))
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

    /// The names that the binaries with these paths have among several recordings.
    pub fn binary_names(
        &self,
        names: &mut BinaryNames,
        paths: FxHashSet<&str>,
    ) -> FxHashMap<String, String> {
        names.of(self.decoding.session(), paths)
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
    #[cfg(feature = "sqlite")]
    pub fn write_sqlite(&self, path: &std::path::Path) -> io::Result<()> {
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
        out: &mut dyn ptframe_inject::Output,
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
