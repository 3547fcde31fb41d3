//! Takes samples and records in the order of their time, and writes them.

use crate::events::OutputEvent;
use crate::options::Options;
use ptframe_perf_data::{
    Attr, AuxtraceError, BranchEntry, CpuMode, NewSample, PerfData, RecordedSample, SampleBuilder,
    SampleEncoder, Writer, callchain_context, kind, sample_type,
};
use ptframe_samples::{Branch, Extras, SYNTHETIC_TYPE, Sample, SampleSink};
use ptframe_session::Session;
use std::io::{self, Seek, Write};

/// perf keeps two rounds in memory to sort them, and warns of a sample that is older than that.
const SAMPLES_IN_A_ROUND: u64 = 100_000;
const RECORD_HEADER_BYTES: usize = 8;

/// How the samples of one event are written.
struct SampleFormat {
    attr: Attr,
    encoder: SampleEncoder,
}

/// Writes the records of the new recording.
pub(crate) struct Sink<'a, W> {
    session: &'a Session,
    input: &'a PerfData,
    options: &'a Options,
    writer: Writer<'a, W>,
    /// The format of each event. The samples of an event that has none are left out.
    formats: Vec<Option<SampleFormat>>,
    builder: SampleBuilder,
    /// The call chain of the current sample, as perf.data has it.
    chain: Vec<u64>,
    /// The branch stack of the current sample, as perf.data has it.
    branches: Vec<BranchEntry>,
    /// The index of the recorded sample that was written last.
    last_recorded: Option<usize>,
    /// How many synthesized samples have been written.
    samples: u64,
    /// Whether a reader may still be holding back records, to sort them by their time.
    has_queued_records: bool,
}

impl<'a, W: Write + Seek> Sink<'a, W> {
    /// `writer` must have been made with the same events.
    pub fn new(
        session: &'a Session,
        input: &'a PerfData,
        writer: Writer<'a, W>,
        events: Vec<OutputEvent>,
        options: &'a Options,
    ) -> Self {
        let has_several_events = events.len() > 1;
        let mut formats = Vec::new();
        for (index, event) in events.into_iter().enumerate() {
            let mut attr = event.attr;
            // The writer adds this field too, so that a reader can tell the events apart.
            if has_several_events {
                attr.sample_type |= sample_type::IDENTIFIER;
            }
            formats.push(event.has_samples.then(|| SampleFormat {
                attr,
                encoder: writer.sample_encoder(index),
            }));
        }
        Sink {
            session,
            input,
            options,
            writer,
            formats,
            builder: SampleBuilder::new(input.byte_order()),
            chain: Vec::new(),
            branches: Vec::new(),
            last_recorded: None,
            samples: 0,
            has_queued_records: false,
        }
    }

    /// Completes the file, and returns the number of synthesized samples.
    pub fn finish(self) -> io::Result<u64> {
        self.writer.finish()?;
        Ok(self.samples)
    }

    /// Makes a reader process the records that it has queued, which takes two rounds. It processes
    /// a sample without a time at once, and must know the mappings by then.
    fn release_queued_records(&mut self) -> io::Result<()> {
        if std::mem::take(&mut self.has_queued_records) {
            self.writer.finish_round()?;
            self.writer.finish_round()?;
        }
        Ok(())
    }

    /// Puts the sample's call chain and branch stack into `chain` and `branches`.
    fn gather_stacks(&mut self, sample: &Sample) {
        self.chain.clear();
        let mut last_context = 0;
        for address in sample.chain.unwrap_or_default() {
            let context = match address.cpu_mode(self.session) {
                CpuMode::Kernel => callchain_context::KERNEL,
                CpuMode::GuestKernel => callchain_context::GUEST_KERNEL,
                CpuMode::GuestUser => callchain_context::GUEST_USER,
                _ => callchain_context::USER,
            };
            if context != last_context {
                self.chain.push(context);
                last_context = context;
            }
            self.chain.push(address.value);
        }
        let entry = |branch: &Branch| BranchEntry {
            from: branch.from.value,
            to: branch.to.value,
            flags: branch.flags,
        };
        let branches = sample.branches.unwrap_or_default();
        self.branches.clear();
        self.branches.extend(branches.iter().map(entry));
    }

    fn write_synthesized(&mut self, sample: &Sample) -> io::Result<()> {
        if sample.time == 0 {
            self.release_queued_records()?;
        }
        let Some(format) = &self.formats[sample.event] else {
            return Ok(());
        };
        let raw = match sample.details {
            Some(details) if format.attr.kind == SYNTHETIC_TYPE => details.to_raw(),
            _ => Vec::new(),
        };
        let extra = |field: fn(&Extras) -> u64| sample.extras.map_or(0, field);
        let new = NewSample {
            cpumode: sample.cpu_mode(self.session),
            ip: sample.ip.value,
            pid: sample.thread.pid,
            tid: sample.thread.tid,
            time: sample.time,
            addr: sample.addr.value,
            cpu: u32::try_from(sample.thread.cpu).ok(),
            period: sample.period,
            callchain: &self.chain,
            raw: &raw,
            branch_stack: &self.branches,
            weight: extra(|extras| extras.weight),
            data_source: extra(|extras| extras.data_source),
            physical_address: extra(|extras| extras.physical_address),
        };
        self.writer.write_sample(&format.encoder, &new)?;
        self.samples += 1;
        if self.samples.is_multiple_of(SAMPLES_IN_A_ROUND) {
            self.writer.finish_round()?;
        }
        Ok(())
    }

    fn write_recorded(&mut self, index: usize) -> io::Result<()> {
        // A record with the counters of a group comes once for each member.
        if self.last_recorded.replace(index) == Some(index) {
            return Ok(());
        }
        let record = self.input.records()[index];
        let parsed = self.input.sample(record).map_err(io::Error::other)?;
        let Some(format) = &self.formats[parsed.origin.attr] else {
            return Ok(());
        };
        let recorded = RecordedSample {
            attr: &self.input.attrs()[parsed.origin.attr],
            parsed,
            body: &self.input.bytes(record)[RECORD_HEADER_BYTES..],
        };
        let built = recorded.rewrite(&mut self.builder, &format.attr, &self.chain, &self.branches);
        if built.is_none() {
            let name = &recorded.attr.name;
            let message = format!("a sample of {name} is shorter than its fields");
            return Err(io::Error::other(message));
        }
        self.has_queued_records |= record.time != 0;
        self.writer.write_encoded(self.builder.finish()?)
    }
}

impl<W: Write + Seek> SampleSink for Sink<'_, W> {
    type Stop = io::Error;

    fn sample(&mut self, sample: &Sample) -> io::Result<()> {
        self.gather_stacks(sample);
        match sample.extras.and_then(|extras| extras.record) {
            Some(index) => self.write_recorded(index),
            None => self.write_synthesized(sample),
        }
    }

    fn error(&mut self, error: &AuxtraceError) -> io::Result<()> {
        self.writer.write_auxtrace_error(error)
    }

    fn sideband(&mut self, index: usize) -> io::Result<()> {
        let record = self.input.records()[index];
        match record.kind {
            kind::AUXTRACE | kind::AUXTRACE_INFO | kind::ITRACE_START | kind::AUX_OUTPUT_HW_ID => {
                Ok(())
            }
            // The input's rounds know nothing of the new samples.
            kind::FINISHED_ROUND => Ok(()),
            kind::SWITCH | kind::SWITCH_CPU_WIDE if self.options.strip => Ok(()),
            _ => {
                self.has_queued_records |= record.time != 0;
                self.writer.copy(record)
            }
        }
    }
}
