//! Writes tokens from a decoder's innermost loop.

use ptframe_abi::token;

/// The number of tokens that are collected before they are sent to the host.
pub(crate) const BATCH_TOKENS: usize = 1024;

/// The free part of the current batch of tokens, which [`Host::burst`](crate::Host::burst) lends.
///
/// Its methods do what those of [`Host`](crate::Host) do, but they never call the host. So a loop
/// around them can keep all its state in registers. If a method would have to call the host, it
/// reports nothing and returns `false`. End the burst then, and call the method of `Host` instead.
pub struct Burst<'a> {
    pub(crate) tokens: &'a mut [u32; BATCH_TOKENS],
    /// The number of tokens in the batch so far.
    pub(crate) count: usize,
    /// The current time in ticks, or `None` if this segment has not set it.
    pub(crate) time: Option<u64>,
}

impl Burst<'_> {
    /// Reports that an edge or a path ran. It fails only if the batch is full, and the next burst
    /// then has room again.
    #[inline]
    #[must_use]
    pub fn step(&mut self, step: u32) -> bool {
        let Some(slot) = self.tokens.get_mut(self.count) else {
            return false;
        };
        let next_count = self.count + 1;
        *slot = step;
        self.count = next_count;
        true
    }

    /// Sets the current time, in ticks. It fails if the batch is full, or if a token cannot hold
    /// the change: the time has not been set yet, goes backwards, or advances by 2^30 ticks or
    /// more.
    #[inline]
    #[must_use]
    pub fn time(&mut self, ticks: u64) -> bool {
        let is_done = token_delta(self.time, ticks)
            .is_some_and(|delta| delta == 0 || self.step(token::TIME | delta));
        if is_done {
            self.time = Some(ticks);
        }
        is_done
    }

    /// Reports a timing packet, as [`Host::clock`](crate::Host::clock) does. It fails in the same
    /// cases as [`Burst::time`].
    #[inline]
    #[must_use]
    pub fn clock(&mut self, ticks: u64) -> bool {
        token_delta(self.time, ticks).is_some_and(|delta| self.step(token::CLOCK | delta))
    }

    /// Reports cycles, as [`Host::cycles`](crate::Host::cycles) does. It fails only if the batch is
    /// full.
    #[inline]
    #[must_use]
    pub fn cycles(&mut self, count: u64) -> bool {
        let count = count.min(token::NUMBER.into()) as u32;
        self.step(token::CYCLES | count)
    }
}

/// Returns the ticks from `now` to `ticks`, if a token can hold that number.
#[inline]
fn token_delta(now: Option<u64>, ticks: u64) -> Option<u32> {
    let delta = ticks.checked_sub(now?)?;
    (delta <= token::NUMBER.into()).then_some(delta as u32)
}
