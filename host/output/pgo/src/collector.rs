//! Sorts what ran by binary, and sums it.

use crate::addresses::{Addresses, Options, ProfileAddress};
use crate::missing_files;
use crate::profile::{BinaryIdentity, BranchCount, BranchEnds, Format, Profile, add, sum};
use crate::runs::{self, Ending, Run};
use object::{Object, ObjectSection};
use ptframe_session::{Session, SpaceId};
use std::collections::BTreeMap;

/// `llvm-profgen`'s address for all other binaries.
const LLVM_EXTERNAL: u64 = 1;
/// The sections of the procedure linkage table.
const PLT_SECTIONS: [&str; 4] = [".plt", ".plt.got", ".plt.sec", ".iplt"];

/// The profiles of one recording.
pub struct Collected {
    /// A profile for each binary that ran.
    pub profiles: Vec<Profile>,
    /// What the user should know before building with them.
    pub warnings: Vec<String>,
}

/// The counts of one binary, before they are joined and summed.
#[derive(Default)]
struct RawCounts {
    runs: Vec<Run>,
    branches: Vec<(BranchEnds, BranchCount)>,
}

/// Takes runs and branches in any order, and makes the profiles.
pub(crate) struct Collector<'a> {
    format: Format,
    addresses: Addresses<'a>,
    /// By the index of the binary in `addresses`.
    binaries: BTreeMap<usize, RawCounts>,
}

impl<'a> Collector<'a> {
    pub fn new(session: &'a Session, options: Options) -> Self {
        Collector {
            format: options.format,
            addresses: Addresses::new(session, options),
            binaries: BTreeMap::new(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.binaries.is_empty()
    }

    /// Converts an address of the traced program, unless it is in no binary that gets a profile.
    pub fn find(&mut self, space: SpaceId, address: u64) -> Option<ProfileAddress> {
        self.addresses.find(space, address)
    }

    /// Adds a run. `last` and `end` are the distances from `start` to the start and the end of its
    /// last instruction.
    pub fn add_run(
        &mut self,
        start: ProfileAddress,
        last: u64,
        end: u64,
        ending: Ending,
        count: u64,
    ) {
        let counts = self.binaries.entry(start.file).or_default();
        counts.runs.push(Run {
            first: start.address,
            last: start.address.wrapping_add(last),
            end: start.address.wrapping_add(end),
            ending,
            count,
        });
    }

    /// Adds a taken branch. One between two binaries goes into the profiles of both, as far as the
    /// format has a use for it.
    pub fn add_branch(
        &mut self,
        from: Option<ProfileAddress>,
        to: Option<ProfileAddress>,
        count: BranchCount,
    ) {
        let format = self.format;
        let mut add = |file: usize, ends: BranchEnds| {
            let counts = self.binaries.entry(file).or_default();
            counts.branches.push((ends, count));
        };
        if let Some(from) = from
            && let Some(to) = to
            && from.file == to.file
        {
            add(from.file, (Some(from.address), Some(to.address)));
            return;
        }
        if let Some(from) = from {
            match format {
                Format::Bolt => add(from.file, (Some(from.address), None)),
                Format::AutoFdo => add(from.file, (Some(from.address), Some(0))),
                Format::Llvm => {}
            }
        }
        if let Some(to) = to {
            let external = LLVM_EXTERNAL.wrapping_sub(to.base);
            match format {
                Format::Bolt => add(to.file, (None, Some(to.address))),
                Format::AutoFdo => {}
                Format::Llvm => add(to.file, (Some(external), Some(to.address))),
            }
        }
    }

    pub fn finish(self) -> Collected {
        let format = self.format;
        let mut profiles = Vec::new();
        let mut files = Vec::new();
        for (index, counts) in self.binaries {
            let file = &self.addresses.files[index];
            let identity = BinaryIdentity {
                path: file.image.name().into(),
                build_id: file.image.build_id(),
            };
            let mut profile = counts.into_profile(format, identity);
            if format == Format::Bolt
                && let Ok(bytes) = file.image.bytes()
            {
                drop_plt_ranges(&mut profile, bytes);
            }
            profiles.push(profile);
            files.push(file);
        }
        files.sort_by_key(|file| file.image.name());
        Collected {
            profiles,
            warnings: missing_files::warnings(format, &files),
        }
    }
}

/// Removes the ranges in the procedure linkage table. BOLT builds no flow graph for it, and counts
/// every range in it as a mismatch.
fn drop_plt_ranges(profile: &mut Profile, binary: &[u8]) {
    let Ok(file) = object::File::parse(binary) else {
        return;
    };
    for section in file.sections() {
        if section
            .name()
            .is_ok_and(|name| PLT_SECTIONS.contains(&name))
        {
            let is_outside = |at: u64| at.wrapping_sub(section.address()) >= section.size();
            profile.ranges.retain(|&(first, _), _| is_outside(first));
        }
    }
}

impl RawCounts {
    fn into_profile(mut self, format: Format, identity: BinaryIdentity) -> Profile {
        runs::find_hidden_branches(&mut self.runs);
        let mut runs = runs::join(self.runs, Ending::Cut);
        // BOLT learns of a branch that was not taken only from a range across it. simpleperf, whose
        // text AutoFDO reads, ends a range at every branch.
        if format != Format::AutoFdo {
            runs = runs::join(runs, Ending::NotTaken);
        }
        let ranges = runs.iter().map(|run| ((run.first, run.last), run.count));
        Profile {
            ranges: sum(ranges.collect(), add),
            branches: sum(self.branches, BranchCount::add),
            ..Profile::new(format, identity)
        }
    }
}
