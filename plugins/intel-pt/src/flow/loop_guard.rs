//! Detects an endless loop of direct branches.

/// Detects a loop of direct branches, which uses no packets and so would be walked for ever.
///
/// It remembers one target, and reports a loop when that target comes again. It keeps each target
/// one jump longer than the one before, so that it catches a loop of any length in the end.
#[derive(Default)]
pub struct LoopGuard {
    jumps: u32,
    remembered_target: u64,
    /// The count of jumps at which a newer target is remembered.
    replace_at: u32,
    /// The number of jumps for which the present target is kept.
    kept_for: u32,
}

impl LoopGuard {
    /// This is perf's limit, which ends a loop that is too long to be detected soon.
    const MAX_JUMPS: u32 = 100_000;
    /// The jump whose target is the first to be remembered.
    const FIRST_REMEMBERED: u32 = 2;

    /// Counts a direct branch to `target`, and returns whether the walk is in a loop.
    #[inline]
    pub fn detects_loop(&mut self, target: u64) -> bool {
        self.jumps += 1;
        let repeats = self.jumps > Self::FIRST_REMEMBERED && target == self.remembered_target;
        if repeats || self.jumps > Self::MAX_JUMPS + 1 {
            return true;
        }
        if self.jumps >= self.replace_at.max(Self::FIRST_REMEMBERED) {
            self.kept_for += 1;
            self.remembered_target = target;
            self.replace_at = self.jumps + self.kept_for;
        }
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_loop_of_any_length_is_noticed_and_a_chain_is_not() {
        let jumps_until_detected = |length: u64| {
            let mut guard = LoopGuard::default();
            (0..1000_u64).position(|jump| guard.detects_loop(jump % length))
        };
        assert_eq!(
            [1, 2, 3, 1000].map(jumps_until_detected),
            [Some(2), Some(4), Some(7), None]
        );
    }
}
