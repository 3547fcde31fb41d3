//! The loops in a control-flow graph.

use super::Flow;
use std::collections::BTreeMap;

/// A block that execution has come back to, with all that lies on the way round.
pub struct Loop {
    pub header: usize,
    /// The blocks that lead back to the header.
    pub latches: Vec<usize>,
    /// How often they did.
    pub repeats: u64,
    /// All its blocks, in no order.
    pub body: Vec<usize>,
}

impl Flow {
    /// The loops that have gone round at least once.
    pub fn loops(&self) -> Vec<Loop> {
        let mut loops = BTreeMap::<usize, Loop>::new();
        let mut entrances = vec![Vec::new(); self.blocks.len()];
        for (from, block) in self.blocks.iter().enumerate() {
            for exit in &block.exits {
                entrances[exit.to].push(from);
                if exit.to <= from {
                    let found = loops.entry(exit.to).or_insert_with(|| Loop {
                        header: exit.to,
                        latches: Vec::new(),
                        repeats: 0,
                        body: Vec::new(),
                    });
                    found.latches.push(from);
                    found.repeats += exit.count;
                }
            }
        }
        // The header of the last loop that each block was found in.
        let mut found_in = vec![usize::MAX; self.blocks.len()];
        for (&header, found) in &mut loops {
            found_in[header] = header;
            found.body.push(header);
            let mut pending = found.latches.clone();
            while let Some(block) = pending.pop() {
                if block > header && found_in[block] != header {
                    found_in[block] = header;
                    found.body.push(block);
                    pending.extend(&entrances[block]);
                }
            }
        }
        loops.into_values().collect()
    }
}
