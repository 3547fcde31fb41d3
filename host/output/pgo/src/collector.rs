//! Sorts what ran by binary, under the addresses that a format gives to a binary's code.

use crate::profile::{BinaryIdentity, BranchCount, BranchEnds, Format, Profile, add, sum};
use crate::runs::{self, Ending, Run};
use object::{Object, ObjectSection};
use ptframe_session::{Binary, BinaryKind, ImageId, Location, Session, SpaceId};
use std::collections::BTreeMap;

/// `llvm-profgen`'s address for all other binaries.
const LLVM_EXTERNAL: u64 = 1;
/// The sections of the procedure linkage table.
const PLT_SECTIONS: [&str; 4] = [".plt", ".plt.got", ".plt.sec", ".iplt"];

/// Which profiles to make.
#[derive(Clone, Copy)]
pub struct Options {
    /// The tool that will read them.
    pub format: Format,
    /// Counts AutoFDO's addresses from the first loadable segment, as its older versions do, and
    /// not from the start of the file.
    pub from_first_segment: bool,
}

/// The profiles of one recording.
pub struct Collected {
    /// A profile for each binary that ran.
    pub profiles: Vec<Profile>,
    /// What the user should know before building with them.
    pub warnings: Vec<String>,
}

/// An address in a binary that gets a profile.
#[derive(Clone, Copy)]
pub(crate) struct ProfileAddress {
    pub image: ImageId,
    /// The number that the profile's text has.
    pub address: u64,
    /// What the format has subtracted from the address in the ELF file.
    base: u64,
}

/// The counts of one binary, before they are joined and summed.
#[derive(Default)]
struct RawCounts {
    runs: Vec<Run>,
    branches: Vec<(BranchEnds, BranchCount)>,
}

/// Takes runs and branches in any order, and makes the profiles.
pub(crate) struct Collector<'a> {
    session: &'a Session,
    options: Options,
    /// The last location that was looked up. Addresses come nearly sorted, so its mapping is mostly
    /// the next one's too.
    last: Option<(SpaceId, Location<'a>)>,
    binaries: BTreeMap<ImageId, RawCounts>,
}

/// Whether a binary gets a profile. Code that no compiler will build again, such as a JIT's, does
/// not.
pub(crate) fn gets_profile(binary: &Binary) -> bool {
    matches!(
        binary.kind,
        BinaryKind::File | BinaryKind::Kernel | BinaryKind::Module | BinaryKind::Raw
    )
}

impl<'a> Collector<'a> {
    pub fn new(session: &'a Session, options: Options) -> Self {
        Collector {
            session,
            options,
            last: None,
            binaries: BTreeMap::new(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.binaries.is_empty()
    }

    /// Converts an address of the traced program, unless it is in no binary that gets a profile.
    pub fn find(&mut self, space: SpaceId, address: u64) -> Option<ProfileAddress> {
        self.last
            .take_if(|(known, location)| *known != space || !location.span.contains(&address));
        let (_, near) = self
            .last
            .get_or_insert_with(|| (space, self.session.locate(space, address)));
        let (image, _) = near.image?;
        let binary = self.session.image(image)?;
        if !gets_profile(binary) {
            return None;
        }
        let offset_of = |address: u64| near.offset.wrapping_add(address.wrapping_sub(near.address));
        let offset = offset_of(address);
        let layout = binary.image().layout();
        let elf_address = || {
            let in_segment = layout.and_then(|layout| layout.address_of(offset));
            in_segment.unwrap_or(offset)
        };
        let (address, base) = match self.options.format {
            Format::Bolt => (elf_address(), 0),
            Format::AutoFdo if self.options.from_first_segment => {
                (elf_address(), layout.map_or(0, |layout| layout.base()))
            }
            Format::AutoFdo => (offset, 0),
            Format::Llvm => {
                // The base is the page of the first executable segment. The mapping starts there
                // too, so the file is not needed.
                let base = layout.and_then(|layout| layout.code_base());
                (elf_address(), base.unwrap_or(offset_of(near.mapping_start)))
            }
        };
        Some(ProfileAddress {
            image: binary.id,
            address: address.wrapping_sub(base),
            base,
        })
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
        let counts = self.binaries.entry(start.image).or_default();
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
        let format = self.options.format;
        let mut add = |image: ImageId, ends: BranchEnds| {
            let counts = self.binaries.entry(image).or_default();
            counts.branches.push((ends, count));
        };
        if let Some(from) = from
            && let Some(to) = to
            && from.image == to.image
        {
            add(from.image, (Some(from.address), Some(to.address)));
            return;
        }
        if let Some(from) = from {
            match format {
                Format::Bolt => add(from.image, (Some(from.address), None)),
                Format::AutoFdo => add(from.image, (Some(from.address), Some(0))),
                Format::Llvm => {}
            }
        }
        if let Some(to) = to {
            let external = LLVM_EXTERNAL.wrapping_sub(to.base);
            match format {
                Format::Bolt => add(to.image, (None, Some(to.address))),
                Format::AutoFdo => {}
                Format::Llvm => add(to.image, (Some(external), Some(to.address))),
            }
        }
    }

    pub fn finish(self) -> Collected {
        let format = self.options.format;
        let mut profiles = Vec::new();
        let mut not_found = Vec::new();
        for (id, counts) in self.binaries {
            let Some(binary) = self.session.image(id) else {
                continue;
            };
            let identity = BinaryIdentity {
                path: binary.name().into(),
                build_id: binary.image().build_id(),
            };
            let mut profile = counts.into_profile(format, identity);
            match binary.bytes() {
                Ok(bytes) if format == Format::Bolt => drop_plt_ranges(&mut profile, bytes),
                Err(_) if format == Format::Bolt && binary.kind == BinaryKind::File => {
                    not_found.push(binary.name());
                }
                _ => {}
            }
            profiles.push(profile);
        }
        Collected {
            profiles,
            warnings: Vec::from_iter(file_offsets_warning(&not_found)),
        }
    }
}

fn file_offsets_warning(not_found: &[&str]) -> Option<String> {
    let (first, rest) = not_found.split_first()?;
    let others = match rest.len() {
        0 => String::new(),
        count => format!(" and {count} more"),
    };
    Some(format!(
        "binaries that were not found have file offsets in their profiles: {first}{others}\n  \
         BOLT needs addresses, which differ if a binary is not position-independent or was linked \
         by lld: pass --symfs"
    ))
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
