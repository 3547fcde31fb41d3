//! Lays out the new file: the header, the ids, the events, the records and the features.

use std::io::{self, Seek, SeekFrom, Write};

use rustc_hash::FxHashMap;

use super::encoder::Encoder;
use super::sample_encoder::{NewSample, SampleEncoder};
use super::{events, features, records};
use crate::format::header::{FEATURE_WORDS, FILE_HEADER_SIZE, MAGIC, SECTION_SIZE, Section};
use crate::{Attr, AuxtraceError, PerfData, kind};

const BUFFER_SIZE: usize = 1 << 18;

/// A perf.data that is being written, in file mode and in the input's byte order.
///
/// The header is written last, by [`Writer::finish`].
pub struct Writer<'a, W> {
    out: W,
    pub(super) input: &'a PerfData,
    /// The events of the new recording.
    pub(super) attrs: Vec<Attr>,
    pub(super) attr_by_id: FxHashMap<u64, usize>,
    /// For each of the input's events, its index in `attrs` if it was kept.
    pub(super) kept_attrs: Vec<Option<usize>>,
    /// The bytes that have not yet gone to `out`.
    pub(super) buffer: Vec<u8>,
    /// The number of bytes that have gone to `out`.
    written: u64,
    attrs_offset: u64,
    data_offset: u64,
    /// The location of each record that carries trace, or `None` if the output has no trace.
    pub(super) trace_index: Option<Vec<Section>>,
}

impl<'a, W: Write + Seek> Writer<'a, W> {
    /// Starts a recording in `out`, which must be empty.
    ///
    /// `attrs` holds clones of the input's events that are to be kept, and new events, whose `raw`
    /// is empty. Events without ids or names are given them, and all get the settings that perf
    /// needs to tell them apart.
    pub fn new(out: W, input: &'a PerfData, mut attrs: Vec<Attr>) -> io::Result<Self> {
        if attrs.is_empty() {
            let message = "a recording needs at least one event";
            return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
        }
        let find_clone = |original: &Attr| {
            attrs
                .iter()
                .position(|attr| attr.raw == original.raw && attr.ids == original.ids)
        };
        let kept_attrs = input.attrs().iter().map(find_clone).collect();
        events::make_compatible(&mut attrs, input.attrs());

        // The header's place is left blank. The lists of ids follow, and then the table of events.
        let mut buffer = vec![0; FILE_HEADER_SIZE as usize];
        let mut encoder = Encoder::new(&mut buffer, input.byte_order());
        let mut attr_by_id = FxHashMap::default();
        for (index, attr) in attrs.iter().enumerate() {
            encoder.words(&attr.ids);
            attr_by_id.extend(attr.ids.iter().map(|&id| (id, index)));
        }
        let attrs_offset = encoder.out.len() as u64;
        let attr_size = events::attr_size(&attrs);
        let mut ids_offset = FILE_HEADER_SIZE;
        for attr in &attrs {
            let ids_size = attr.ids.len() as u64 * 8;
            encoder.attr(attr, attr_size).section(ids_offset, ids_size);
            ids_offset += ids_size;
        }
        Ok(Self {
            out,
            input,
            attrs,
            attr_by_id,
            kept_attrs,
            written: 0,
            attrs_offset,
            data_offset: buffer.len() as u64,
            buffer,
            trace_index: None,
        })
    }

    /// Returns the encoder for an event. `attr` is its index in the list given to [`Writer::new`].
    pub fn sample_encoder(&self, attr: usize) -> SampleEncoder {
        SampleEncoder::new(self.attrs[attr].clone(), self.input.byte_order())
    }

    /// Writes a new sample of the encoder's event.
    pub fn write_sample(
        &mut self,
        encoder: &SampleEncoder,
        sample: &NewSample<'_>,
    ) -> io::Result<()> {
        encoder.encode(&mut self.buffer, sample)?;
        self.flush_if_full()
    }

    /// Writes a decoder's error as an AUXTRACE_ERROR record.
    pub fn write_auxtrace_error(&mut self, error: &AuxtraceError<'_>) -> io::Result<()> {
        records::auxtrace_error(&mut self.encoder(), error)?;
        self.flush_if_full()
    }

    /// Writes whole records that a [`SampleEncoder`] or a [`crate::SampleBuilder`] made.
    pub fn write_encoded(&mut self, records: &[u8]) -> io::Result<()> {
        if records.len() < BUFFER_SIZE {
            self.buffer.extend_from_slice(records);
            return self.flush_if_full();
        }
        self.flush()?;
        self.written += records.len() as u64;
        self.out.write_all(records)
    }

    /// Writes a FINISHED_ROUND record.
    ///
    /// It promises that no later record is older than those before the previous call, so that perf
    /// can stop holding those back to sort them.
    pub fn finish_round(&mut self) -> io::Result<()> {
        self.encoder().record(kind::FINISHED_ROUND, 0, |_| ())
    }

    /// Writes the features and the header, and returns the output, flushed.
    pub fn finish(mut self) -> io::Result<W> {
        // A data size of 0 would mark the file as unfinished.
        self.finish_round()?;
        let data_end = self.position();
        let feature_bitmap = self.write_features()?;

        let attrs_offset = self.attrs_offset;
        let data_offset = self.data_offset;
        let attr_size = events::attr_size(&self.attrs) as u64;
        let mut header = self.encoder();
        header.u64(u64::from_le_bytes(*MAGIC));
        header.u64(FILE_HEADER_SIZE);
        header.u64(attr_size + SECTION_SIZE);
        header.section(attrs_offset, data_offset - attrs_offset);
        header.section(data_offset, data_end - data_offset);
        // The section of event types is obsolete.
        header.section(0, 0);
        header.words(&feature_bitmap);
        self.out.seek(SeekFrom::Start(0))?;
        self.flush()?;
        self.out.flush()?;
        Ok(self.out)
    }

    /// Writes the table of features and their sections, and returns the bitmap for the header.
    fn write_features(&mut self) -> io::Result<[u64; FEATURE_WORDS]> {
        let trace_index = self.trace_index.as_deref();
        let sections = features::sections(self.input, &self.attrs, &self.kept_attrs, trace_index)?;
        let mut offset = self.position() + sections.len() as u64 * SECTION_SIZE;
        let mut bitmap = [0; FEATURE_WORDS];
        for (&number, section) in &sections {
            bitmap[number as usize / 64] |= 1 << (number % 64);
            self.encoder().section(offset, section.len() as u64);
            offset += section.len() as u64;
        }
        self.buffer.extend(sections.values().flatten());
        self.flush()?;
        Ok(bitmap)
    }

    pub(super) fn encoder(&mut self) -> Encoder<'_> {
        Encoder::new(&mut self.buffer, self.input.byte_order())
    }

    /// Returns the offset in the file of the next byte.
    pub(super) fn position(&self) -> u64 {
        self.written + self.buffer.len() as u64
    }

    pub(super) fn flush_if_full(&mut self) -> io::Result<()> {
        if self.buffer.len() >= BUFFER_SIZE {
            self.flush()?;
        }
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.write_all(&self.buffer)?;
        self.written += self.buffer.len() as u64;
        self.buffer.clear();
        Ok(())
    }
}
