//! The one pass that the host makes over every token that a plugin reports.

use ptframe_sdk::abi::token;

/// What the host must know of a batch of tokens before it uses them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Scan {
    /// The time that they add.
    pub ticks: u64,
    /// One more than their highest step.
    pub step_limit: u32,
}

#[multiversion::multiversion(targets("x86_64+avx2"))]
pub(super) fn scan_tokens(tokens: &[u32]) -> Scan {
    scan_with_any_vectors(tokens)
}

/// It has no branches, so that the compiler vectorises it.
#[inline(always)]
fn scan_with_any_vectors(tokens: &[u32]) -> Scan {
    // A batch is short, so the sums of the ticks' halves stay within 32-bit lanes.
    let mut low_sum = 0u32;
    let mut high_sum = 0u32;
    let mut highest_step = -1i32;
    for &word in tokens {
        let kind = word & token::KIND;
        let ticks = if kind == token::TIME {
            word & token::NUMBER
        } else {
            0
        };
        low_sum = low_sum.wrapping_add(ticks & 0xffff);
        high_sum = high_sum.wrapping_add(ticks >> 16);
        let step = if kind == token::STEP { word as i32 } else { -1 };
        highest_step = highest_step.max(step);
    }
    Scan {
        ticks: u64::from(low_sum) + (u64::from(high_sum) << 16),
        step_limit: (highest_step + 1) as u32,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn vectors_find_what_a_scalar_loop_does() {
        let words: Vec<u32> = (1..=1024_u32)
            .map(|index| index.wrapping_mul(0x9e37_79b9))
            .collect();
        for tokens in (0..=words.len()).map(|length| &words[..length]) {
            let numbers = |kind| {
                let of_kind = tokens
                    .iter()
                    .filter(move |&word| word & token::KIND == kind);
                of_kind.map(move |word| word - kind)
            };
            let expected = Scan {
                ticks: numbers(token::TIME).map(u64::from).sum(),
                step_limit: numbers(token::STEP).max().map_or(0, |step| step + 1),
            };
            assert_eq!(scan_tokens(tokens), expected);
            assert_eq!(scan_with_any_vectors(tokens), expected);
        }
    }
}
