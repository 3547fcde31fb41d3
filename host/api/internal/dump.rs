//! Prints records and packets, as `perf report -D` does.

use crate::trace::Trace;
use ptframe_engine::Decoding;
use ptframe_perf_data::text::{self, DumpDetails};
use ptframe_perf_data::{AuxBuffer, AuxtraceInfo, CpuMode, RecordRef, Sample};
use std::collections::HashMap;
use std::io::{self, Write};

/// `name` is what the text calls the recording.
pub fn dump(trace: &Trace, name: &str, out: &mut impl Write) -> anyhow::Result<()> {
    let written = trace.whole().with_decoding(0, |decoding| {
        let buffers = decoding
            .instance()
            .map_or(&[][..], |instance| instance.input().buffers.get_all());
        let mut details = Details {
            decoding,
            buffers: buffers
                .iter()
                .map(|buffer| buffer.bytes.as_ptr())
                .zip(0..)
                .collect(),
            records: trace.recording.records().iter().copied().zip(0..).collect(),
        };
        match trace.recording.perf_data() {
            Some(data) => text::dump(data, name, &mut details, out),
            None => {
                (0..buffers.len() as u32).try_for_each(|index| details.packets(Some(index), out))
            }
        }
    });
    Ok(written??)
}

/// What the plugin and the session add to the dump of a perf.data.
struct Details<'a> {
    decoding: &'a Decoding<'a>,
    /// The plugin's number for each buffer, by where its bytes are.
    buffers: HashMap<*const u8, u32>,
    /// Each record's place in time.
    records: HashMap<RecordRef, usize>,
}

impl Details<'_> {
    /// Writes the packets of a buffer, or for `None` the contents of AUXTRACE_INFO.
    fn packets(&self, buffer: Option<u32>, out: &mut dyn Write) -> io::Result<()> {
        let Some(instance) = self.decoding.instance() else {
            return Ok(());
        };
        // A plugin cannot be stopped, so the first error waits for it to finish.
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
        match self.buffers.get(&buffer.data.as_ptr()) {
            Some(&index) => self.packets(Some(index), out),
            None => Ok(()),
        }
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
        let binary = image.map(|(_, image)| image.long_name().into());
        Some((placement.thread.comm.as_bytes().into(), binary))
    }
}
