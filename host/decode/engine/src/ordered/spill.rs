//! The end of a decoded segment that is too long for memory, in an unlinked temporary file.
//!
//! A stream without sync points is one segment however long it is, and a worker cannot pause in
//! the middle of one.

use super::chunk::{Body, Chunk};
use crate::event::Event;
use crate::thread_context::ThreadContextId;
use ptframe_sdk::Sample;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};

/// Marks an event, in place of a count of tokens.
const EVENT: u64 = u64::MAX;
/// The same for samples, whose count follows.
const SAMPLES: u64 = u64::MAX - 1;

pub(super) struct SpillWriter(BufWriter<File>);

pub(super) struct SpillReader(BufReader<File>);

impl SpillWriter {
    pub fn create() -> io::Result<Self> {
        Ok(SpillWriter(BufWriter::new(tempfile::tempfile()?)))
    }

    pub fn write(&mut self, chunk: &Chunk) -> io::Result<()> {
        self.words([chunk.thread.0.into(), chunk.time, chunk.end_time])?;
        match &chunk.body {
            Body::Tokens(tokens) => {
                self.words([tokens.len() as u64])?;
                tokens
                    .iter()
                    .try_for_each(|word| self.0.write_all(&word.to_ne_bytes()))
            }
            Body::Samples(samples) => {
                self.words([SAMPLES, samples.len() as u64])?;
                samples.iter().try_for_each(|sample| self.sample(sample))
            }
            Body::Event(event) => {
                self.words([
                    EVENT,
                    event.kind.into(),
                    event.flags.into(),
                    event.space.into(),
                ])?;
                self.words([event.address, event.target, event.data.len() as u64])?;
                self.words(event.values)?;
                self.0.write_all(&event.data)
            }
        }
    }

    fn sample(&mut self, sample: &Sample) -> io::Result<()> {
        self.words([
            sample.time,
            sample.address,
            sample.target,
            sample.data_address,
        ])?;
        self.words([sample.physical_address, sample.data_source, sample.weight])?;
        self.words(sample.values)?;
        self.words(
            [
                sample.kinds,
                sample.flags,
                sample.space,
                sample.target_space,
                sample.data_space,
            ]
            .map(u64::from),
        )?;
        self.words([sample.level, sample.isa].map(u64::from))
    }

    pub fn into_reader(self) -> io::Result<SpillReader> {
        let mut file = self.0.into_inner()?;
        file.rewind()?;
        Ok(SpillReader(BufReader::new(file)))
    }

    fn words<const N: usize>(&mut self, words: [u64; N]) -> io::Result<()> {
        self.0.write_all(words.map(u64::to_ne_bytes).as_flattened())
    }
}

impl SpillReader {
    /// The next chunk, or `None` at the end.
    pub fn read(&mut self) -> io::Result<Option<Chunk>> {
        if self.0.fill_buf()?.is_empty() {
            return Ok(None);
        }
        let [thread, time, end_time, token_count] = self.words()?;
        let body = if token_count == EVENT {
            Body::Event(Box::new(self.event()?))
        } else if token_count == SAMPLES {
            let [count] = self.words()?;
            Body::Samples(
                (0..count)
                    .map(|_| self.sample())
                    .collect::<io::Result<_>>()?,
            )
        } else {
            let bytes = self.bytes(4 * token_count)?;
            let (words, _) = bytes.as_chunks();
            Body::Tokens(words.iter().copied().map(u32::from_ne_bytes).collect())
        };
        Ok(Some(Chunk {
            thread: ThreadContextId(thread as u32),
            time,
            end_time,
            body,
        }))
    }

    fn sample(&mut self) -> io::Result<Sample> {
        let [time, address, target, data_address] = self.words()?;
        let [physical_address, data_source, weight] = self.words()?;
        let values = self.words()?;
        let [kinds, flags, space, target_space, data_space] = self.words()?.map(|word| word as u32);
        let [level, isa] = self.words()?.map(|word| word as u8);
        Ok(Sample {
            time,
            address,
            target,
            data_address,
            physical_address,
            data_source,
            weight,
            values,
            kinds,
            flags,
            space,
            target_space,
            data_space,
            level,
            isa,
            reserved: Default::default(),
        })
    }

    fn event(&mut self) -> io::Result<Event> {
        let [kind, flags, space, address, target, length] = self.words()?;
        let values = self.words()?;
        Ok(Event {
            kind: kind as u32,
            flags: flags as u32,
            address,
            target,
            space: space as u32,
            values,
            data: self.bytes(length)?.into(),
        })
    }

    fn words<const N: usize>(&mut self) -> io::Result<[u64; N]> {
        let mut words = [[0; 8]; N];
        self.0.read_exact(words.as_flattened_mut())?;
        Ok(words.map(u64::from_ne_bytes))
    }

    fn bytes(&mut self, count: u64) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; count as usize];
        self.0.read_exact(&mut bytes)?;
        Ok(bytes)
    }
}
