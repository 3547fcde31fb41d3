//! A stretch of time across all streams, and the walk through it in order.

use crate::decoded_segment::{Body, Chunk};
use crate::tournament::Tournament;
use crate::{Event, ThreadContextId};
use ptframe_sdk::abi::token;
use std::slice::Iter;

/// Where and when something happened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct At {
    pub stream: u32,
    pub actor: ThreadContextId,
    /// In ticks. Of a step, it is the time at which its edges end.
    pub time: u64,
    /// The time of the stream's last step or event, which is that of a step's instructions before its first branch.
    pub since: u64,
}

pub trait Visitor {
    /// An edge or a path ran: see [`EdgeTable::step`](crate::EdgeTable::step).
    fn step(&mut self, at: &At, step: u32);

    /// Offers the steps at the start of `tokens`, which all end at one time, and shows what follows them. Returns how
    /// many it has taken in place of [`Visitor::step`].
    #[inline]
    fn steps(&mut self, _at: &At, _tokens: &[u32]) -> usize {
        0
    }

    fn event(&mut self, at: &At, event: &Event);

    /// The record with this index in [`Recording::records`](crate::Recording::records) is due.
    fn record(&mut self, _index: usize) {}

    /// This many more cycles have passed by the end of the stream's next edge.
    fn cycles(&mut self, _at: &At, _count: u64) {}

    /// A timing packet set the hardware's clock to `ticks`.
    fn clock(&mut self, _at: &At, _ticks: u64) {}
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// Everything by its time.
    Time,
    /// Each stream and each thread in its own order, and the rest roughly. It changes stream far less often.
    Thread,
}

pub(crate) struct Lane {
    pub stream: u32,
    /// The time of the stream's last step or event before these chunks.
    pub since: u64,
    /// Each with the key of its end.
    pub chunks: Vec<(u64, Chunk)>,
}

pub struct Window {
    pub(crate) timed: bool,
    /// A thread runs on one stream in the middle of a chunk of its own on another, so only time keeps it in order.
    pub(crate) tangled: bool,
    /// Sorted by stream.
    pub(crate) lanes: Vec<Lane>,
    /// Keys and indexes.
    pub(crate) records: Vec<(u64, usize)>,
}

/// How far a lane has been visited.
struct Cursor<'a> {
    at: At,
    tokens: &'a [u32],
    chunks: &'a [(u64, Chunk)],
}

impl Window {
    /// The streams that have something in it.
    pub fn streams(&self) -> impl Iterator<Item = u32> {
        self.lanes.iter().map(|lane| lane.stream)
    }

    /// The actors that have something in it, some more than once.
    pub fn actors(&self) -> impl Iterator<Item = ThreadContextId> {
        self.lanes
            .iter()
            .flat_map(|lane| &lane.chunks)
            .map(|(_, chunk)| chunk.actor)
    }

    pub fn visit(&self, order: Order, visitor: &mut impl Visitor) {
        let start = |lane: &'_ Lane| At {
            stream: lane.stream,
            actor: ThreadContextId(0),
            time: 0,
            since: lane.since,
        };
        let mut cursors: Vec<Cursor> = self
            .lanes
            .iter()
            .map(|lane| Cursor {
                at: start(lane),
                tokens: &[],
                chunks: &lane.chunks,
            })
            .collect();
        let mut records = self.records.iter();
        let first_record =
            |records: &Iter<(u64, usize)>| records.as_slice().first().map(|&(key, _)| key);
        // Records rank first. Lanes are sorted by stream, so their indexes rank as the streams do.
        let lanes = cursors.iter().map(|cursor| cursor.key(self.timed));
        let mut due = Tournament::new([first_record(&records)].into_iter().chain(lanes));
        let has_rivals = self.lanes.len() + usize::from(!self.records.is_empty()) > 1;
        let interleave = self.timed && (order == Order::Time || self.tangled) && has_rivals;
        let mut winner = due.winner();
        while let Some(rank) = winner {
            let next_key = match cursors.get_mut(rank.wrapping_sub(1)) {
                Some(cursor) => {
                    cursor.advance(interleave, visitor);
                    cursor.key(self.timed)
                }
                None => {
                    records.next().inspect(|&&(_, index)| visitor.record(index));
                    first_record(&records)
                }
            };
            winner = due.replay(rank, next_key);
        }
    }
}

impl Cursor<'_> {
    /// The key of what comes next.
    #[inline]
    fn key(&self, timed: bool) -> Option<u64> {
        match self.tokens {
            [] => self
                .chunks
                .first()
                .map(|(key, chunk)| if timed { chunk.time } else { *key }),
            _ => Some(self.at.time),
        }
    }

    /// Visits the rest of a chunk, or with `stop_at_time` only up to its next move in time.
    #[inline]
    fn advance(&mut self, stop_at_time: bool, visitor: &mut impl Visitor) {
        if let ([], [(_, chunk), rest @ ..]) = (self.tokens, self.chunks) {
            (self.at.actor, self.at.time, self.tokens, self.chunks) =
                (chunk.actor, chunk.time, chunk.tokens(), rest);
            if let Body::Event(event) = &chunk.body {
                visitor.event(&self.at, event);
                self.at.since = self.at.time;
            }
        }
        let (mut at, mut tokens) = (self.at, self.tokens);
        while let [word, ..] = *tokens {
            if word & token::KIND == token::STEP {
                let taken = visitor.steps(&at, tokens);
                if taken == 0 {
                    visitor.step(&at, word);
                }
                (at.since, tokens) = (at.time, &tokens[taken.max(1)..]);
                continue;
            }
            let number = u64::from(word & token::NUMBER);
            tokens = &tokens[1..];
            if word & token::KIND == token::TIME {
                at.time = at.time.saturating_add(number);
                if stop_at_time {
                    break;
                }
            } else if word & token::KIND == token::CYCLES {
                visitor.cycles(&at, number);
            } else {
                visitor.clock(&at, at.time.saturating_add(number));
            }
        }
        (self.at, self.tokens) = (at, tokens);
    }
}
