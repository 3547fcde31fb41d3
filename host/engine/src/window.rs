//! A stretch of time across all streams, and the walk through it in order.

use crate::merge::Position;
use crate::tape::{Body, Chunk};
use crate::{ActorId, Event};
use ptframe_sdk::abi::token;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

/// Where and when something happened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct At {
    pub stream: u32,
    pub actor: ActorId,
    /// In ticks. Of a step, it is the time at which its edges end.
    pub time: u64,
    /// The time of the stream's last step or event, which is that of a step's instructions before its first branch.
    pub since: u64,
}

pub trait Visitor {
    /// An edge or a path ran: see [`Catalog::step`](crate::Catalog::step).
    fn step(&mut self, at: &At, step: u32);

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
    /// When the stream's last chunk before these ended.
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
    pub fn actors(&self) -> impl Iterator<Item = ActorId> {
        self.lanes.iter().flat_map(|lane| &lane.chunks).map(|(_, chunk)| chunk.actor)
    }

    pub fn visit(&self, order: Order, visitor: &mut impl Visitor) {
        let start = |lane: &'_ Lane| At { stream: lane.stream, actor: ActorId(0), time: 0, since: lane.since };
        let mut cursors: Vec<Cursor> =
            self.lanes.iter().map(|lane| Cursor { at: start(lane), tokens: &[], chunks: &lane.chunks }).collect();
        let mut records = self.records.iter();
        // Lanes are sorted by stream, so their indexes rank as the streams do.
        let lanes = (0..).zip(&cursors).filter_map(|(lane, cursor)| Some((cursor.key(self.timed)?, Some(lane))));
        let mut due: BinaryHeap<Reverse<Position>> =
            lanes.chain(self.records.first().map(|&(key, _)| (key, None))).map(Reverse).collect();
        let interleave = self.timed && (order == Order::Time || self.tangled) && due.len() > 1;
        while let Some(mut first) = due.peek_mut() {
            let next_key = match first.0.1 {
                Some(lane) => {
                    let cursor = &mut cursors[lane as usize];
                    cursor.advance(interleave, visitor);
                    cursor.key(self.timed)
                }
                None => {
                    records.next().inspect(|&&(_, index)| visitor.record(index));
                    records.as_slice().first().map(|&(key, _)| key)
                }
            };
            match next_key {
                Some(key) => first.0.0 = key,
                None => drop(PeekMut::pop(first)),
            }
        }
    }
}

impl Cursor<'_> {
    /// The key of what comes next.
    #[inline]
    fn key(&self, timed: bool) -> Option<u64> {
        match self.tokens {
            [] => self.chunks.first().map(|(key, chunk)| if timed { chunk.time } else { *key }),
            _ => Some(self.at.time),
        }
    }

    /// Visits the rest of a chunk, or with `stop_at_time` only up to its next move in time.
    #[inline]
    fn advance(&mut self, stop_at_time: bool, visitor: &mut impl Visitor) {
        if let ([], [(_, chunk), rest @ ..]) = (self.tokens, self.chunks) {
            (self.at.actor, self.at.time, self.tokens, self.chunks) = (chunk.actor, chunk.time, chunk.tokens(), rest);
            if let Body::Event(event) = &chunk.body {
                visitor.event(&self.at, event);
                self.at.since = self.at.time;
            }
        }
        let (mut at, mut tokens) = (self.at, self.tokens.iter());
        for &word in tokens.by_ref() {
            let number = u64::from(word & token::NUMBER);
            match word & token::KIND {
                token::STEP => {
                    visitor.step(&at, word);
                    at.since = at.time;
                }
                token::CYCLES => visitor.cycles(&at, number),
                token::CLOCK => visitor.clock(&at, at.time.saturating_add(number)),
                _ => {
                    at.time = at.time.saturating_add(number);
                    if stop_at_time {
                        break;
                    }
                }
            }
        }
        (self.at, self.tokens) = (at, tokens.as_slice());
    }
}
