//! `ptframe dump`.

use crate::arguments::{FileArguments, SourceArguments};
use crate::run;
use anyhow::Result;
use ptframe_engine::{Decoding, Settings};
use ptframe_perf_data::text::{self, DumpDetails};
use ptframe_perf_data::{AuxBuffer, AuxtraceInfo, CpuMode, RecordRef, Sample};
use std::collections::HashMap;
use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    source: SourceArguments,
    /// Accepted as in the other commands; a dump uses one thread
    #[arg(short, long, value_name = "N", hide = true)]
    jobs: Option<usize>,
    #[command(flatten)]
    files: FileArguments,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let opened = arguments.source.open(&arguments.files)?;
    let (recording, input) = (&opened.recording, opened.plugin_input());
    let decoding = Decoding::open(recording, &input, opened.plugin, Settings::default())?;
    let buffers = decoding
        .instance()
        .map_or(&[][..], |instance| instance.input().buffers.get_all());
    let mut details = Details {
        decoding: &decoding,
        buffers: (0..)
            .zip(buffers)
            .map(|(index, buffer)| (buffer.bytes.as_ptr(), index))
            .collect(),
        records: recording.records().iter().copied().zip(0..).collect(),
    };
    let mut out = BufWriter::with_capacity(1 << 16, run::unbuffered_output()?);
    match recording.perf_data() {
        Some(data) => text::dump(
            data,
            &arguments.source.path().to_string_lossy(),
            &mut details,
            &mut out,
        )?,
        None => (0..buffers.len() as u32)
            .try_for_each(|index| details.packets(Some(index), &mut out))?,
    }
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}

struct Details<'a> {
    decoding: &'a Decoding<'a>,
    /// The plugin's number for each buffer, by where its bytes are.
    buffers: HashMap<*const u8, u32>,
    /// Each record's place in time.
    records: HashMap<RecordRef, usize>,
}

impl Details<'_> {
    fn packets(&self, buffer: Option<u32>, out: &mut dyn Write) -> io::Result<()> {
        let Some(instance) = self.decoding.instance() else {
            return Ok(());
        };
        let mut written = Ok(());
        let dumped = instance.dump(buffer, &mut |text| {
            if written.is_ok() {
                written = out.write_all(text);
            }
        });
        written.and(dumped.map_err(io::Error::other))
    }
}

impl DumpDetails for Details<'_> {
    fn auxtrace_info(&mut self, _info: &AuxtraceInfo, out: &mut dyn Write) -> io::Result<()> {
        self.packets(None, out)
    }

    fn trace(&mut self, buffer: &AuxBuffer, out: &mut dyn Write) -> io::Result<()> {
        self.buffers
            .get(&buffer.data.as_ptr())
            .map_or(Ok(()), |&index| self.packets(Some(index), out))
    }

    fn sample_place(
        &mut self,
        record: RecordRef,
        sample: &Sample,
    ) -> Option<(Vec<u8>, Option<Vec<u8>>)> {
        let session = self.decoding.session();
        let placement = session.place_recorded(*self.records.get(&record)?, sample);
        let space = placement.space_in(CpuMode::from_misc(sample.misc));
        let image = session.locate(space, sample.ip.unwrap_or(0)).image;
        Some((
            placement.thread.comm.as_bytes().into(),
            image.map(|(_, image)| image.long_name().into()),
        ))
    }
}
