//! Tokens written from a decoder's innermost loop.

use ptframe_abi::token;

pub(crate) const BATCH: usize = 1024;

/// The rest of the current batch, lent by [`Host::burst`](crate::Host::burst).
///
/// Its methods do what those of [`Host`](crate::Host) do, but never call the host, so that a loop around them can keep
/// all its state in registers. Where they would have to, they report nothing and return `false`.
pub struct Burst<'a> {
    pub(crate) tokens: &'a mut [u32; BATCH],
    pub(crate) count: usize,
    pub(crate) time: Option<u64>,
}

impl Burst<'_> {
    /// Fails only if the batch is full. The next burst has room again.
    #[inline]
    #[must_use]
    pub fn step(&mut self, step: u32) -> bool {
        let Some(slot) = self.tokens.get_mut(self.count) else {
            return false;
        };
        (*slot, self.count) = (step, self.count + 1);
        true
    }

    /// Also fails if a token cannot hold the distance from the current time.
    #[inline]
    #[must_use]
    pub fn time(&mut self, ticks: u64) -> bool {
        let is_done = distance(self.time, ticks)
            .is_some_and(|delta| delta == 0 || self.step(token::TIME | delta));
        if is_done {
            self.time = Some(ticks);
        }
        is_done
    }

    /// Fails as [`Burst::time`] does.
    #[inline]
    #[must_use]
    pub fn clock(&mut self, ticks: u64) -> bool {
        distance(self.time, ticks).is_some_and(|delta| self.step(token::CLOCK | delta))
    }

    /// Fails as [`Burst::step`] does.
    #[inline]
    #[must_use]
    pub fn cycles(&mut self, count: u64) -> bool {
        self.step(token::CYCLES | count.min(token::NUMBER.into()) as u32)
    }
}

/// The ticks from `now` to `ticks`, if a token can hold them.
#[inline]
fn distance(now: Option<u64>, ticks: u64) -> Option<u32> {
    let delta = ticks.checked_sub(now?)?;
    (delta <= token::NUMBER.into()).then_some(delta as u32)
}
