//! Sampled counts, from hardware such as Arm's SPE that samples single instructions.

use crate::collector::Collector;
use crate::profile::{BranchCount, Format};
use crate::runs::Ending;
use ptframe_engine::{Decoding, SampleKey};
use ptframe_sdk::branch;
use std::io;

/// The length of the longest instruction of any machine.
const MAX_INSTRUCTION_BYTES: usize = 16;

/// Gives the collector each sampled instruction as a run of its own, and each taken branch.
pub(crate) fn count(
    decoding: &Decoding,
    format: Format,
    collector: &mut Collector,
) -> io::Result<()> {
    for (key, sum) in decoding.count(|part| part.samples)?.into_iter().flatten() {
        let from = collector.find(key.space, key.address);
        let is_branch = key.flags & branch::BRANCH != 0;
        let is_taken = key.flags & branch::TAKEN != 0;
        if let Some(from) = from {
            if format != Format::Bolt {
                collector.add_run(from, 0, 0, Ending::Taken, sum.count);
            } else if is_branch
                && !is_taken
                && let Some(length) = length_of(decoding, &key)
            {
                // BOLT learns of a branch that was not taken only from a range across it.
                collector.add_run(from, length, length, Ending::Taken, sum.count);
            }
        }
        // Between two spaces lies a system call or an interrupt.
        if is_taken && key.target != 0 && key.space == key.target_space {
            let is_mispredicted = key.flags & branch::MISPREDICTED != 0;
            let taken = BranchCount {
                count: sum.count,
                mispredicted: if is_mispredicted { sum.count } else { 0 },
            };
            let to = collector.find(key.target_space, key.target);
            collector.add_branch(from, to, taken);
        }
    }
    Ok(())
}

fn length_of(decoding: &Decoding, key: &SampleKey) -> Option<u64> {
    let mut buffer = [0; MAX_INSTRUCTION_BYTES];
    let available = decoding.session().read(key.space, key.address, &mut buffer);
    Some(
        decoding
            .instance()?
            .instruction_length(key.isa, &buffer[..available])? as u64,
    )
}
