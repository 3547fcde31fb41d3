//! A tournament tree, which tells which of several players has the lowest key.
//!
//! Streams take turns at random, and a binary heap would mispredict a branch at each turn. This
//! has no branch that depends on keys.

use std::hint::select_unpredictable;

/// The entry of a player without a key.
const OUT: u128 = u128::MAX;

/// A tree with the players as leaves, in which each node holds the lower entry of its two children.
/// Node 1 is the root, and the children of node `n` are `2n` and `2n + 1`.
pub(super) struct Tournament {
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

    /// Of players with equal keys, the one with the lowest number wins.
    pub fn winner(&self) -> Option<usize> {
        player_of(*self.nodes.get(1)?)
    }

    /// Changes a player's key, and returns the new winner.
    #[inline]
    pub fn replay(&mut self, player: usize, key: Option<u64>) -> Option<usize> {
        let mut node = self.nodes.len() / 2 + player;
        let mut best = entry(player, key);
        while node > 1 {
            self.nodes[node] = best;
            let sibling = self.nodes[node ^ 1];
            best = select_unpredictable(sibling < best, sibling, best);
            node /= 2;
        }
        self.nodes[node] = best;
        player_of(best)
    }
}

/// A key above a player's number, so that one comparison orders by both.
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

    fn keys(player: usize) -> impl Iterator<Item = u64> {
        (0..player as u64 % 4).map(move |turn| u64::MAX - 9 + turn * (player as u64 % 3))
    }

    #[test]
    fn winners_come_by_key_and_then_by_number() {
        for count in 0..12_usize {
            let mut players: Vec<_> = (0..count).map(|player| keys(player).peekable()).collect();
            let mut tournament =
                Tournament::new(players.iter_mut().map(|keys| keys.peek().copied()));
            let mut order = Vec::new();
            let mut winner = tournament.winner();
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
