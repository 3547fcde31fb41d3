//! The unit in which decoded trace is kept and merged.

use crate::event::Event;
use crate::thread_context::ThreadContextId;
use ptframe_sdk::Sample;
use ptframe_sdk::abi::token;

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Body {
    /// Never starts with a move in time.
    Tokens(Vec<u32>),
    Event(Box<Event>),
    /// Never empty, and in the order of their times.
    Samples(Vec<Sample>),
}

/// One thread's batch of tokens or samples, or one event. Its times are in ticks.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Chunk {
    pub thread: ThreadContextId,
    pub time: u64,
    pub end_time: u64,
    pub body: Body,
}

impl Chunk {
    pub fn tokens(&self) -> &[u32] {
        match &self.body {
            Body::Tokens(tokens) => tokens,
            Body::Event(_) | Body::Samples(_) => &[],
        }
    }

    pub fn samples(&self) -> &[Sample] {
        match &self.body {
            Body::Samples(samples) => samples,
            Body::Tokens(_) | Body::Event(_) => &[],
        }
    }

    pub fn of_samples(thread: ThreadContextId, samples: Vec<Sample>) -> Chunk {
        Chunk {
            thread,
            time: samples.first().map_or(0, |sample| sample.time),
            end_time: samples.last().map_or(0, |sample| sample.time),
            body: Body::Samples(samples),
        }
    }

    /// The time of its event, or its last step or sample. That can be before its end, if it also
    /// holds the move in time that dates the next chunk's first step.
    pub fn last_activity(&self) -> Option<u64> {
        let Body::Tokens(tokens) = &self.body else {
            return Some(self.end_time);
        };
        let last = tokens
            .iter()
            .rposition(|&word| word & token::KIND == token::STEP)?;
        let later_ticks = tokens[last..].iter().map(|&word| ticks_of(word));
        Some(later_ticks.fold(self.end_time, u64::saturating_sub))
    }

    /// About how much memory it takes.
    pub fn bytes(&self) -> usize {
        let body = match &self.body {
            Body::Tokens(tokens) => size_of_val(&tokens[..]),
            Body::Samples(samples) => size_of_val(&samples[..]),
            Body::Event(event) => size_of::<Event>() + event.data.len(),
        };
        size_of::<Chunk>() + body
    }

    /// Moves everything that is earlier than `floor` up to it.
    pub fn raise_to(&mut self, floor: u64) {
        let mut behind = floor.saturating_sub(self.time);
        self.time = self.time.max(floor);
        self.end_time = self.end_time.max(floor);
        let tokens = match &mut self.body {
            Body::Tokens(tokens) => tokens,
            Body::Samples(samples) => {
                let earlier = samples.iter_mut().take_while(|sample| sample.time < floor);
                return earlier.for_each(|sample| sample.time = floor);
            }
            Body::Event(_) => return,
        };
        for word in tokens {
            if behind == 0 {
                break;
            }
            let absorbed = behind.min(u64::from(*word & token::NUMBER));
            match *word & token::KIND {
                token::TIME => {
                    *word -= absorbed as u32;
                    behind -= absorbed;
                }
                token::CLOCK => *word -= absorbed as u32,
                _ => {}
            }
        }
    }

    /// Removes and returns the part up to the time `last`, if that is neither nothing nor all.
    pub fn split_off_until(&mut self, last: u64) -> Option<Chunk> {
        if last < self.time || self.end_time <= last {
            return None;
        }
        let tokens = match &mut self.body {
            Body::Tokens(tokens) => tokens,
            Body::Samples(samples) => {
                let count = samples.partition_point(|sample| sample.time <= last);
                self.time = samples.get(count)?.time;
                return Some(Chunk::of_samples(
                    self.thread,
                    samples.drain(..count).collect(),
                ));
            }
            Body::Event(_) => return None,
        };
        let mut head_length = 0;
        let mut head_end = self.time;
        loop {
            let time = head_end.saturating_add(ticks_of(*tokens.get(head_length)?));
            if time > last {
                break;
            }
            head_end = time;
            head_length += 1;
        }
        let head = Chunk {
            thread: self.thread,
            time: self.time,
            end_time: head_end,
            body: Body::Tokens(tokens[..head_length].to_vec()),
        };
        // The rest must not start with a move in time.
        let is_move = |word: &&u32| **word & token::KIND == token::TIME;
        let rest_start = head_length + tokens[head_length..].iter().take_while(is_move).count();
        let moves = tokens[head_length..rest_start]
            .iter()
            .map(|&word| ticks_of(word));
        self.time = moves.fold(head_end, u64::saturating_add);
        tokens.drain(..rest_start);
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

#[cfg(test)]
impl Chunk {
    pub fn of_tokens(time: u64, end_time: u64, tokens: &[u32]) -> Chunk {
        Chunk {
            thread: ThreadContextId(0),
            time,
            end_time,
            body: Body::Tokens(tokens.to_vec()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use token::{CYCLES, TIME};

    #[test]
    fn raising_holds_time_still_until_it_catches_up() {
        let mut raised = Chunk::of_tokens(100, 130, &[1, TIME | 10, 2, TIME | 20, 3]);
        raised.raise_to(115);
        assert_eq!(
            raised,
            Chunk::of_tokens(115, 130, &[1, TIME, 2, TIME | 15, 3])
        );
    }

    #[test]
    fn a_move_in_time_after_the_last_step_is_no_activity() {
        let chunk = Chunk::of_tokens(100, 130, &[1, TIME | 10, 2, TIME | 20, CYCLES | 5]);
        assert_eq!(chunk.last_activity(), Some(110));
        assert_eq!(
            Chunk::of_tokens(100, 100, &[CYCLES | 5]).last_activity(),
            None
        );
    }

    #[test]
    fn a_split_falls_at_the_first_move_past_the_time() {
        let mut rest = Chunk::of_tokens(100, 135, &[1, TIME | 10, 2, TIME | 20, TIME | 5, 3]);
        assert_eq!(rest.split_off_until(99), None);
        assert_eq!(
            rest.split_off_until(110),
            Some(Chunk::of_tokens(100, 110, &[1, TIME | 10, 2]))
        );
        assert_eq!(rest, Chunk::of_tokens(135, 135, &[3]));
    }
}
