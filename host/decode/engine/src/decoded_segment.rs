//! A decoded segment, kept in the compact form in which the plugin reported it.

use crate::services::{Batch, Sink};
use crate::spill::{SpillReader, SpillWriter};
use crate::{At, ThreadContextId};
use ptframe_sdk::abi::token;
use std::io;

/// An event that owns its data. The fields are those of [`ptframe_sdk::Event`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Event {
    pub kind: u32,
    pub flags: u32,
    pub address: u64,
    pub target: u64,
    pub space: u32,
    pub values: [u64; 3],
    pub data: Box<[u8]>,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Body {
    /// Never starts with a move in time.
    Tokens(Vec<u32>),
    Event(Box<Event>),
}

/// A batch of tokens or one event.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Chunk {
    pub actor: ThreadContextId,
    pub time: u64,
    pub end_time: u64,
    pub body: Body,
}

impl Chunk {
    pub fn tokens(&self) -> &[u32] {
        match &self.body {
            Body::Tokens(tokens) => tokens,
            Body::Event(_) => &[],
        }
    }

    /// The time of its event or its last step. A chunk may end after the move in time that dates the next one's step.
    pub fn last_activity(&self) -> Option<u64> {
        let Body::Tokens(tokens) = &self.body else {
            return Some(self.time);
        };
        let last = tokens
            .iter()
            .rposition(|&word| word & token::KIND == token::STEP)?;
        Some(tokens[last..].iter().fold(self.end_time, |time, &word| {
            time.saturating_sub(ticks_of(word))
        }))
    }

    /// About how much memory it takes.
    fn bytes(&self) -> usize {
        size_of::<Chunk>()
            + match &self.body {
                Body::Tokens(tokens) => 4 * tokens.len(),
                Body::Event(event) => size_of::<Event>() + event.data.len(),
            }
    }

    /// Moves everything that is earlier than `floor` up to it.
    pub fn raise(&mut self, floor: u64) {
        let mut behind = floor.saturating_sub(self.time);
        (self.time, self.end_time) = (self.time.max(floor), self.end_time.max(floor));
        let Body::Tokens(tokens) = &mut self.body else {
            return;
        };
        for word in tokens {
            if behind == 0 {
                break;
            }
            let absorbed = behind.min(u64::from(*word & token::NUMBER));
            match *word & token::KIND {
                token::TIME => (*word, behind) = (*word - absorbed as u32, behind - absorbed),
                token::CLOCK => *word -= absorbed as u32,
                _ => {}
            }
        }
    }

    /// Removes and returns the part up to the time `last`, if that is neither nothing nor all.
    pub fn split_off_until(&mut self, last: u64) -> Option<Chunk> {
        let Body::Tokens(tokens) = &mut self.body else {
            return None;
        };
        if last < self.time || self.end_time <= last {
            return None;
        }
        let (mut end_time, mut time) = (self.time, self.time);
        let later = tokens.iter().position(|&word| {
            end_time = time;
            time = time.saturating_add(ticks_of(word));
            time > last
        })?;
        let moves = tokens[later + 1..]
            .iter()
            .take_while(|&&word| word & token::KIND == token::TIME);
        let (resume, time) = moves.fold((later + 1, time), |(at, time), &word| {
            (at + 1, time.saturating_add(ticks_of(word)))
        });
        let head = Chunk {
            actor: self.actor,
            time: self.time,
            end_time,
            body: Body::Tokens(tokens[..later].to_vec()),
        };
        tokens.drain(..resume);
        self.time = time;
        Some(head)
    }
}

#[inline]
fn ticks_of(word: u32) -> u64 {
    if word & token::KIND == token::TIME {
        (word & token::NUMBER).into()
    } else {
        0
    }
}

/// Several times the tape of a usual segment.
const MOST_BYTES_IN_MEMORY: usize = 16 << 20;

/// A segment's chunks, or as many of the first as may be in memory.
pub(crate) struct DecodedSegment {
    pub chunks: Vec<Chunk>,
    pub rest: Option<SpillReader>,
}

impl DecodedSegment {
    /// The next part of a tape that was too long.
    pub fn resume(mut rest: SpillReader) -> io::Result<DecodedSegment> {
        let (mut chunks, mut bytes) = (Vec::new(), 0);
        while bytes < MOST_BYTES_IN_MEMORY / 4 {
            let Some(chunk) = rest.read()? else {
                return Ok(DecodedSegment { chunks, rest: None });
            };
            bytes += chunk.bytes();
            chunks.push(chunk);
        }
        Ok(DecodedSegment {
            chunks,
            rest: Some(rest),
        })
    }
}

#[derive(Default)]
pub(crate) struct SegmentRecorder {
    chunks: Vec<Chunk>,
    bytes: usize,
    rest: Option<io::Result<SpillWriter>>,
}

impl SegmentRecorder {
    pub fn finish(self) -> io::Result<DecodedSegment> {
        let rest = self
            .rest
            .map(|writer| writer?.into_reader())
            .transpose()
            .map_err(|error| {
                io::Error::other(format!(
                    "cannot keep a long stretch of decoded trace in a temporary file: {error}"
                ))
            })?;
        Ok(DecodedSegment {
            chunks: self.chunks,
            rest,
        })
    }

    fn push(&mut self, chunk: Chunk) {
        if self.bytes < MOST_BYTES_IN_MEMORY {
            self.bytes += chunk.bytes();
            return self.chunks.push(chunk);
        }
        if let Ok(writer) = self.rest.get_or_insert_with(SpillWriter::create)
            && let Err(error) = writer.write(&chunk)
        {
            self.rest = Some(Err(error));
        }
    }
}

impl Sink for SegmentRecorder {
    fn batch(&mut self, batch: &Batch) {
        let Batch {
            at,
            end_time,
            tokens,
            ..
        } = *batch;
        self.push(Chunk {
            actor: at.actor,
            time: at.time,
            end_time,
            body: Body::Tokens(tokens.to_vec()),
        });
    }

    fn event(&mut self, at: At, event: &ptframe_sdk::Event) {
        let ptframe_sdk::Event {
            kind,
            flags,
            address,
            target,
            space,
            values,
            data,
            ..
        } = *event;
        let event = Event {
            kind,
            flags,
            address,
            target,
            space,
            values,
            data: data.get_all().into(),
        };
        self.push(Chunk {
            actor: at.actor,
            time: at.time,
            end_time: at.time,
            body: Body::Event(Box::new(event)),
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use token::TIME;

    fn chunk(time: u64, end_time: u64, tokens: &[u32]) -> Chunk {
        Chunk {
            actor: ThreadContextId(0),
            time,
            end_time,
            body: Body::Tokens(tokens.to_vec()),
        }
    }

    #[test]
    fn raising_holds_time_still_until_it_catches_up() {
        let mut raised = chunk(100, 130, &[1, TIME | 10, 2, TIME | 20, 3]);
        raised.raise(115);
        assert_eq!(raised, chunk(115, 130, &[1, TIME, 2, TIME | 15, 3]));
    }

    #[test]
    fn a_move_in_time_after_the_last_step_is_no_activity() {
        assert_eq!(
            chunk(100, 130, &[1, TIME | 10, 2, TIME | 20, token::CYCLES | 5]).last_activity(),
            Some(110)
        );
        assert_eq!(chunk(100, 100, &[token::CYCLES | 5]).last_activity(), None);
    }

    #[test]
    fn a_long_tape_comes_back_whole_in_bounded_parts() {
        let event = |number| Event {
            kind: 7,
            address: number,
            values: [1, 2, number],
            data: [9; 3].into(),
            ..Event::default()
        };
        let nth = |number: u64| match number % 3 {
            0 => Chunk {
                body: Body::Event(Box::new(event(number))),
                ..chunk(number, number, &[])
            },
            _ => chunk(number, number + 1, &[number as u32; 1024]),
        };
        let mut recorder = SegmentRecorder::default();
        (0..12_000).for_each(|number| recorder.push(nth(number)));
        let (mut next, mut parts, mut seen) = (Some(recorder.finish().unwrap()), 0, 0);
        while let Some(tape) = next {
            assert!(
                tape.chunks.iter().map(Chunk::bytes).sum::<usize>() < MOST_BYTES_IN_MEMORY + 8192
            );
            assert!(
                tape.chunks
                    .iter()
                    .zip(seen..)
                    .all(|(chunk, number)| *chunk == nth(number))
            );
            (parts, seen) = (parts + 1, seen + tape.chunks.len() as u64);
            next = tape.rest.map(|rest| DecodedSegment::resume(rest).unwrap());
        }
        assert!(parts > 2 && seen == 12_000);
    }

    #[test]
    fn a_split_falls_at_the_first_move_past_the_time() {
        let mut rest = chunk(100, 135, &[1, TIME | 10, 2, TIME | 20, TIME | 5, 3]);
        assert_eq!(rest.split_off_until(99), None);
        assert_eq!(
            rest.split_off_until(110),
            Some(chunk(100, 110, &[1, TIME | 10, 2]))
        );
        assert_eq!(rest, chunk(135, 135, &[3]));
    }
}
