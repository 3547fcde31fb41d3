//! A span of time across all streams, and the walk through it.

use super::chunk::{Body, Chunk};
use super::consumer::{At, Consumer, Order};
use super::tournament::Tournament;
use crate::decoding::Decoding;
use crate::event::Event;
use crate::gap::{Gap, GapSource};
use crate::table::EdgeTable;
use crate::thread_context::ThreadContextId;
use ptframe_sdk::abi::token;
use ptframe_sdk::{Description, Sample, event};

/// A chunk with the sort key of its end.
pub(super) struct KeyedChunk {
    pub end_key: u64,
    pub chunk: Chunk,
}

/// A record's index with its sort key.
#[derive(Clone, Copy)]
pub(super) struct KeyedRecord {
    pub key: u64,
    pub index: usize,
}

/// One stream's part of a window.
pub(super) struct Lane {
    pub stream: u32,
    /// The time of the stream's last step or event before these chunks.
    pub since: u64,
    pub chunks: Vec<KeyedChunk>,
}

/// What the merge has put in a window.
pub(super) struct Contents {
    /// Sorted by stream.
    pub lanes: Vec<Lane>,
    pub records: Vec<KeyedRecord>,
    /// Whole chunks would put something out of its thread's order, so even [`Order::Thread`] must
    /// go by time.
    pub needs_time_order: bool,
}

/// The trace of all streams, and the records, for one span of time.
pub struct Window<'w> {
    pub(super) decoding: &'w Decoding<'w>,
    pub(super) table: &'w EdgeTable,
    pub(super) contents: &'w Contents,
}

impl<'w> Window<'w> {
    /// What the window's numbers stand for. A later window's table has the same entries, and more.
    pub fn table(&self) -> &'w EdgeTable {
        self.table
    }

    /// Hands everything to `consumer`, until that stops.
    pub fn walk<C: Consumer>(&self, order: Order, consumer: &mut C) -> Result<(), C::Stop> {
        let Contents {
            lanes,
            records,
            needs_time_order,
        } = self.contents;
        let is_timed = self.decoding.timing().orders_streams;
        let source_count = lanes.len() + usize::from(!records.is_empty());
        let interleaves =
            is_timed && source_count > 1 && (order == Order::Time || *needs_time_order);
        let mut cursors: Vec<Cursor> = lanes.iter().map(Cursor::new).collect();
        let mut records = &records[..];

        // The records are player 0, and the lanes follow by stream. That settles ties.
        let record_key = |records: &[KeyedRecord]| records.first().map(|record| record.key);
        let lane_keys = cursors.iter().map(|cursor| cursor.key(is_timed));
        let mut tournament = Tournament::new([record_key(records)].into_iter().chain(lane_keys));
        let mut winner = tournament.winner();
        while let Some(player) = winner {
            let next_key = match cursors.get_mut(player.wrapping_sub(1)) {
                Some(cursor) => {
                    self.advance(cursor, interleaves, consumer)?;
                    cursor.key(is_timed)
                }
                None => {
                    self.deliver_record(records[0].index, consumer)?;
                    records = &records[1..];
                    record_key(records)
                }
            };
            winner = tournament.replay(player, next_key);
        }
        Ok(())
    }

    /// Delivers the rest of a chunk, or with `stop_at_time` only up to its next move in time.
    #[inline]
    fn advance<C: Consumer>(
        &self,
        cursor: &mut Cursor,
        stop_at_time: bool,
        consumer: &mut C,
    ) -> Result<(), C::Stop> {
        if cursor.tokens.is_empty() {
            if cursor.samples.is_empty() {
                self.start_chunk(cursor, consumer)?;
            }
            if !cursor.samples.is_empty() {
                return self.advance_in_samples(cursor, stop_at_time, consumer);
            }
        }
        let selects_by_time = self.decoding.selects_by_time();
        let mut at = cursor.at;
        let mut tokens = cursor.tokens;
        while let [word, ..] = *tokens {
            if word & token::KIND == token::STEP {
                let mut taken = consumer.steps(&at, tokens)?;
                if taken == 0 {
                    consumer.step(&at, word)?;
                    taken = 1;
                }
                at.pass();
                tokens = &tokens[taken..];
                continue;
            }
            let number = u64::from(word & token::NUMBER);
            tokens = &tokens[1..];
            if word & token::KIND == token::TIME {
                at.time = at.time.saturating_add(number);
                if selects_by_time {
                    at = self.select_times(at);
                }
                if stop_at_time {
                    break;
                }
            } else if word & token::KIND == token::CYCLES {
                consumer.cycles(&at, number);
            } else {
                consumer.clock(&at, at.time.saturating_add(number));
            }
        }
        cursor.at = at;
        cursor.tokens = tokens;
        Ok(())
    }

    /// Delivers the rest of a chunk's samples, or with `only_one` the next.
    #[inline(never)]
    fn advance_in_samples<C: Consumer>(
        &self,
        cursor: &mut Cursor,
        only_one: bool,
        consumer: &mut C,
    ) -> Result<(), C::Stop> {
        let (due, rest) = cursor
            .samples
            .split_at(if only_one { 1 } else { cursor.samples.len() });
        cursor.samples = rest;
        let selects_by_time = self.decoding.selects_by_time();
        for sample in due {
            cursor.at.time = sample.time;
            if selects_by_time {
                cursor.at = self.select_times(cursor.at);
            }
            consumer.sample(&cursor.at, sample)?;
            cursor.at.pass();
        }
        Ok(())
    }

    fn start_chunk<C: Consumer>(
        &self,
        cursor: &mut Cursor,
        consumer: &mut C,
    ) -> Result<(), C::Stop> {
        let [KeyedChunk { chunk, .. }, rest @ ..] = cursor.chunks else {
            return Ok(());
        };
        cursor.chunks = rest;
        cursor.tokens = chunk.tokens();
        cursor.samples = chunk.samples();
        cursor.at = self.select_times(At {
            thread: chunk.thread,
            thread_is_selected: self.table.selects_thread(chunk.thread),
            time: chunk.time,
            ..cursor.at
        });
        if let Body::Event(event) = &chunk.body {
            if matches!(event.kind, event::ERROR | event::GAP) {
                consumer.gap(&self.gap_of(&cursor.at, event))?;
            } else {
                consumer.event(&cursor.at, event)?;
            }
            cursor.at.pass();
        }
        Ok(())
    }

    fn select_times(&self, at: At) -> At {
        let since = if at.since == 0 { at.time } else { at.since };
        At {
            time_is_selected: self.decoding.selects_ticks(at.time),
            since_is_selected: self.decoding.selects_ticks(since),
            ..at
        }
    }

    fn gap_of<'e>(&self, at: &At, error: &'e Event) -> Gap<'e> {
        let thread = self.table.thread(at.thread).clone();
        let source = if error.kind == event::GAP {
            GapSource::Repeat
        } else {
            GapSource::Decoder
        };
        Gap {
            address: error.address,
            ticks: at.time,
            time: self.decoding.timing().sample_time(at.time),
            message: &error.data,
            thread_is_selected: at.thread_is_selected,
            time_is_selected: at.time_is_selected,
            ..Gap::new(source, error.values[0], thread)
        }
    }

    fn deliver_record<C: Consumer>(&self, index: usize, consumer: &mut C) -> Result<(), C::Stop> {
        let is_marked = |gap: &Gap| {
            matches!(gap.source, GapSource::FullBuffer)
                && self.decoding.description().flags & Description::MARKS_FULL_BUFFERS != 0
        };
        match self.decoding.recorded_gap(index) {
            Some(gap) if is_marked(&gap) => consumer.gap_record(&gap),
            Some(gap) => consumer.gap(&gap),
            None => consumer.record(index),
        }
    }
}

/// How far a lane has been walked.
struct Cursor<'a> {
    at: At,
    /// What is left of the current chunk.
    tokens: &'a [u32],
    samples: &'a [Sample],
    /// The chunks after it.
    chunks: &'a [KeyedChunk],
}

impl<'a> Cursor<'a> {
    fn new(lane: &'a Lane) -> Self {
        // The first chunk sets the thread and the time.
        let at = At {
            stream: lane.stream,
            thread: ThreadContextId(0),
            time: 0,
            since: lane.since,
            thread_is_selected: true,
            time_is_selected: true,
            since_is_selected: true,
        };
        Cursor {
            at,
            tokens: &[],
            samples: &[],
            chunks: &lane.chunks,
        }
    }

    /// The sort key of what comes next.
    #[inline]
    fn key(&self, is_timed: bool) -> Option<u64> {
        if !self.tokens.is_empty() {
            return Some(self.at.time);
        }
        if let Some(sample) = self.samples.first() {
            return Some(sample.time);
        }
        let next = self.chunks.first()?;
        Some(if is_timed {
            next.chunk.time
        } else {
            next.end_key
        })
    }
}
