//! The one pass that the host makes over every token that a plugin reports.

use ptframe_sdk::abi::token;

/// The ticks that a batch adds, and one more than its highest step.
#[multiversion::multiversion(targets("x86_64+avx2"))]
pub(crate) fn scan_tokens(tokens: &[u32]) -> (u64, u32) {
    scan_with_any_vectors(tokens)
}

/// It has no branches, so that the compiler vectorises it.
#[inline(always)]
fn scan_with_any_vectors(tokens: &[u32]) -> (u64, u32) {
    // Sums of halves stay within the 32-bit lanes, as a batch is short.
    let (mut low, mut high, mut highest_step) = (0u32, 0u32, -1i32);
    for &word in tokens {
        let ticks = if word & token::KIND == token::TIME {
            word & token::NUMBER
        } else {
            0
        };
        (low, high) = (
            low.wrapping_add(ticks & 0xffff),
            high.wrapping_add(ticks >> 16),
        );
        highest_step = highest_step.max(if word & token::KIND == token::STEP {
            word as i32
        } else {
            -1
        });
    }
    (
        u64::from(low) + (u64::from(high) << 16),
        (highest_step + 1) as u32,
    )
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
                tokens
                    .iter()
                    .filter(move |&word| word & token::KIND == kind)
                    .map(move |word| word - kind)
            };
            let ticks = numbers(token::TIME).map(u64::from).sum();
            let expected = (ticks, numbers(token::STEP).max().map_or(0, |step| step + 1));
            assert_eq!(
                (scan_tokens(tokens), scan_with_any_vectors(tokens)),
                (expected, expected)
            );
        }
    }
}
