//! Damaged names, made by seeded changes to good ones. Demangling them must end without a panic.

use ptframe_demangle::demangle;

/// xorshift64.
struct Random(u64);

impl Random {
    fn below(&mut self, limit: usize) -> usize {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 7;
        self.0 ^= self.0 << 17;
        (self.0 % limit as u64) as usize
    }

    fn damage(&mut self, original: &[u8]) -> Vec<u8> {
        let mut bytes = original.to_vec();
        for _ in 0..=self.below(6) {
            let at = self.below(bytes.len());
            let end = bytes.len().min(at + 1 + self.below(8));
            match self.below(12) {
                0 => bytes.truncate(at + 1),
                1..=3 => bytes[at..end].fill(0xff),
                4 => bytes[at..end].fill(0),
                5..=7 => bytes[at] = original[self.below(original.len())],
                _ => bytes[at] ^= 1 << self.below(8),
            }
        }
        bytes
    }
}

/// `MUTATION_ROUNDS=100` makes the test a hundred times as long.
fn rounds(usual: usize) -> usize {
    usual * std::env::var("MUTATION_ROUNDS").map_or(1, |factor| factor.parse().unwrap())
}

#[test]
fn mangled_names() {
    let mut names: Vec<&str> = crate::cpp_names()
        .iter()
        .map(|[mangled, _]| *mangled)
        .collect();
    names.extend([
        "_ZN9_$LT$a..b17h0123456789abcdeaE",
        "camlA__$2b",
        "La/B;c([ILd;)V",
        "_RNvNtCs1234_7mycrate3foo3bar",
    ]);
    let mut random = Random(4);
    let mut understood = 0;
    for name in names.iter().cycle().take(rounds(30_000)) {
        let damaged = random.damage(name.as_bytes());
        if demangle(&String::from_utf8_lossy(&damaged)).is_some() {
            understood += 1;
        }
    }
    assert!(understood > 0);
}
