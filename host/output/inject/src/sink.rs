//! Takes samples and records in the order of their time, and writes them.

use crate::Options;
use crate::recorded::{self, Original};
use ptframe_perf_data::{
    Attr, AuxtraceError, BranchEntry, CpuMode, NewSample, PerfData, SampleBuilder, SampleEncoder,
    Writer, callchain_context, kind,
};
use ptframe_samples::{SYNTHETIC_TYPE, Sample, SampleSink};
use ptframe_session::Session;
use std::io::{self, Seek, Write};

/// perf keeps two rounds in memory to sort them, and warns of a sample that is older than that.
const SAMPLES_IN_A_ROUND: u64 = 100_000;

/// An event of the new recording.
pub(crate) struct Output {
    pub attr: Attr,
    pub encoder: SampleEncoder,
}

pub(crate) struct Sink<'a, W> {
    session: &'a Session,
    input: &'a PerfData,
    options: &'a Options,
    writer: Writer<'a, W>,
    /// Indexed by a sample's event. Those without one are left out.
    outputs: Vec<Option<Output>>,
    builder: SampleBuilder,
    chain: Vec<u64>,
    branches: Vec<BranchEntry>,
    last_recorded: Option<usize>,
    samples: u64,

    /// Whether a reader may still be holding back records, to sort them by their time.
    has_queued_records: bool,
}

impl<'a, W: Write + Seek> Sink<'a, W> {
    pub fn new(
        session: &'a Session,
        input: &'a PerfData,
        writer: Writer<'a, W>,
        outputs: Vec<Option<Output>>,
        options: &'a Options,
    ) -> Self {
        Sink {
            session,
            input,
            options,
            writer,
            outputs,
            builder: SampleBuilder::new(input.byte_order()),
            chain: Vec::new(),
            branches: Vec::new(),
            last_recorded: None,
            samples: 0,

            has_queued_records: false,
        }
    }

    pub fn finish(self) -> io::Result<u64> {
        self.writer.finish().map(|_| self.samples)
    }

    /// A reader takes what has no time at once, so it must first be made to take the mappings that it has queued.
    fn release_queued_records(&mut self) -> io::Result<()> {
        if std::mem::take(&mut self.has_queued_records) {
            self.writer.finish_round()?;
            self.writer.finish_round()?;
        }
        Ok(())
    }

    fn gather_stacks(&mut self, sample: &Sample) {
        self.chain.clear();
        let mut context = 0;
        for address in sample.chain.unwrap_or_default() {
            let own = match address.cpu_mode(self.session) {
                CpuMode::Kernel => callchain_context::KERNEL,
                CpuMode::GuestKernel => callchain_context::GUEST_KERNEL,
                CpuMode::GuestUser => callchain_context::GUEST_USER,
                _ => callchain_context::USER,
            };
            self.chain
                .extend((std::mem::replace(&mut context, own) != own).then_some(own));
            self.chain.push(address.value);
        }
        self.branches.clear();
        self.branches
            .extend(
                sample
                    .branches
                    .unwrap_or_default()
                    .iter()
                    .map(|branch| BranchEntry {
                        from: branch.from.value,
                        to: branch.to.value,
                        flags: branch.flags,
                    }),
            );
    }

    fn write_synthesized(&mut self, sample: &Sample) -> io::Result<()> {
        if sample.time == 0 {
            self.release_queued_records()?;
        }
        let Some(output) = &self.outputs[sample.event] else {
            return Ok(());
        };
        let raw = match sample.details {
            Some(details) if output.attr.kind == SYNTHETIC_TYPE => details.to_raw(),
            _ => Vec::new(),
        };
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
        };
        self.writer.write_sample(&output.encoder, &new)?;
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
        let Some(Output { attr, .. }) = &self.outputs[parsed.origin.attr] else {
            return Ok(());
        };
        let old = &self.input.attrs()[parsed.origin.attr];
        let original = Original {
            attr: old,
            parsed,
            body: &self.input.bytes(record)[8..],
        };
        recorded::rebuild(
            &mut self.builder,
            &original,
            attr,
            &self.chain,
            &self.branches,
        )
        .ok_or_else(|| {
            io::Error::other(format!(
                "a sample of {} is shorter than its fields",
                old.name
            ))
        })?;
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
