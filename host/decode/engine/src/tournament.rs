//! Tells which of several players has the lowest key.
//!
//! Streams take turns at random, and a binary heap would mispredict a branch at each. This has none that depends on keys.

use std::hint::select_unpredictable;

const OUT: u128 = u128::MAX;

/// A tree with the players as leaves, in which each node holds the lower key and number of its two children.
pub(crate) struct Tournament {
    nodes: Vec<u128>,
}

impl Tournament {
    /// A player without a key is out.
    pub fn new(keys: impl Iterator<Item = Option<u64>>) -> Self {
        let leaves: Vec<u128> = keys
            .enumerate()
            .map(|(player, key)| entry(player, key))
            .collect();
        let mut nodes = [vec![OUT; leaves.len()], leaves].concat();
        for node in (1..nodes.len() / 2).rev() {
            nodes[node] = nodes[2 * node].min(nodes[2 * node + 1]);
        }
        Tournament { nodes }
    }

    /// Of equal keys, the lowest number wins.
    pub fn winner(&self) -> Option<usize> {
        self.nodes.get(1).copied().and_then(player_of)
    }

    /// Changes a player's key, and returns the new winner.
    #[inline]
    pub fn replay(&mut self, player: usize, key: Option<u64>) -> Option<usize> {
        let (mut node, mut best) = (self.nodes.len() / 2 + player, entry(player, key));
        while node > 1 {
            self.nodes[node] = best;
            let rival = self.nodes[node ^ 1];
            (node, best) = (node / 2, select_unpredictable(rival < best, rival, best));
        }
        self.nodes[node] = best;
        player_of(best)
    }
}

#[inline]
fn entry(player: usize, key: Option<u64>) -> u128 {
    key.map_or(OUT, |key| u128::from(key) << 64 | player as u128)
}

#[inline]
fn player_of(entry: u128) -> Option<usize> {
    (entry as u64 != OUT as u64).then_some(entry as usize)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn winners_come_by_key_and_then_by_number() {
        for count in 0..12_usize {
            let keys = |player: usize| {
                (0..player as u64 % 4).map(move |turn| u64::MAX - 9 + turn * (player as u64 % 3))
            };
            let mut players: Vec<_> = (0..count).map(|player| keys(player).peekable()).collect();
            let mut tournament =
                Tournament::new(players.iter_mut().map(|keys| keys.peek().copied()));
            let (mut winner, mut order) = (tournament.winner(), Vec::new());
            while let Some(player) = winner {
                order.push((players[player].next().unwrap(), player));
                winner = tournament.replay(player, players[player].peek().copied());
            }
            let mut expected: Vec<_> = (0..count)
                .flat_map(|player| keys(player).map(move |key| (key, player)))
                .collect();
            expected.sort_unstable();
            assert_eq!(order, expected);
        }
    }
}
