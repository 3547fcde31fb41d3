//! Sorts what ran by binary, under the addresses that a format gives to a binary's code.

use crate::profile::{BranchEnds, add, sum};
use crate::runs::{self, Ending, Run};
use crate::{BinaryIdentity, BranchCount, Collected, Format, Options, Profile};
use object::{Object, ObjectSection};
use ptframe_session::{Binary, BinaryKind, ImageId, Location, Session, SpaceId};
use std::collections::BTreeMap;

/// `llvm-profgen`'s address for all other binaries.
const LLVM_EXTERNAL: u64 = 1;

/// An address in a binary that gets a profile.
#[derive(Clone, Copy)]
pub(crate) struct ProfileAddress {
    pub image: ImageId,
    /// As the format has it.
    pub address: u64,
    /// What the format took off the binary's own address.
    base: u64,
}

#[derive(Default)]
struct Counted {
    runs: Vec<Run>,
    branches: Vec<(BranchEnds, BranchCount)>,
}

pub(crate) struct Collector<'a> {
    session: &'a Session,
    format: Format,
    from_first_segment: bool,
    /// Addresses come nearly sorted, so the last mapping is mostly the next one's too.
    last: Option<(SpaceId, Location<'a>)>,
    binaries: BTreeMap<ImageId, Counted>,
}

/// Code that no compiler will build again, such as a JIT's, gets no profile.
pub(crate) fn gets_profile(binary: &Binary) -> bool {
    matches!(
        binary.kind,
        BinaryKind::File | BinaryKind::Kernel | BinaryKind::Module | BinaryKind::Raw
    )
}

impl<'a> Collector<'a> {
    pub fn new(
        session: &'a Session,
        Options {
            format,
            from_first_segment,
        }: Options,
    ) -> Self {
        Collector {
            session,
            format,
            from_first_segment,
            last: None,
            binaries: BTreeMap::new(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.binaries.is_empty()
    }

    pub fn find(&mut self, space: SpaceId, address: u64) -> Option<ProfileAddress> {
        self.last
            .take_if(|(known, location)| *known != space || !location.span.contains(&address));
        let (_, near) = self
            .last
            .get_or_insert_with(|| (space, self.session.locate(space, address)));
        let binary = self
            .session
            .image(near.image?.0)
            .filter(|binary| gets_profile(binary))?;
        let offset_of = |address: u64| near.offset.wrapping_add(address.wrapping_sub(near.address));
        let (offset, layout) = (offset_of(address), binary.image().layout());
        let own_address = || {
            layout
                .and_then(|layout| layout.address_of(offset))
                .unwrap_or(offset)
        };
        let (address, base) = match self.format {
            Format::Bolt => (own_address(), 0),
            Format::AutoFdo if self.from_first_segment => {
                (own_address(), layout.map_or(0, |layout| layout.base()))
            }
            Format::AutoFdo => (offset, 0),
            // The page of the first executable segment is where the mapping starts, so the file is not needed.
            Format::Llvm => (
                own_address(),
                layout
                    .and_then(|layout| layout.code_base())
                    .unwrap_or(offset_of(near.mapping_start)),
            ),
        };
        Some(ProfileAddress {
            image: binary.id,
            address: address.wrapping_sub(base),
            base,
        })
    }

    /// `last` and `end` count from the run's start.
    pub fn add_run(
        &mut self,
        start: ProfileAddress,
        last: u64,
        end: u64,
        ending: Ending,
        count: u64,
    ) {
        let [last, end] = [last, end].map(|distance| start.address.wrapping_add(distance));
        self.binaries
            .entry(start.image)
            .or_default()
            .runs
            .push(Run {
                first: start.address,
                last,
                end,
                ending,
                count,
            });
    }

    /// A branch between binaries is in the profiles of both, as far as the format has a use for it.
    pub fn add_branch(
        &mut self,
        from: Option<ProfileAddress>,
        to: Option<ProfileAddress>,
        taken: BranchCount,
    ) {
        let mut add = |place: ProfileAddress, ends| {
            self.binaries
                .entry(place.image)
                .or_default()
                .branches
                .push((ends, taken))
        };
        if let Some((from, to)) = from.zip(to).filter(|(from, to)| from.image == to.image) {
            return add(from, (Some(from.address), Some(to.address)));
        }
        match (self.format, from) {
            (Format::Bolt, Some(from)) => add(from, (Some(from.address), None)),
            (Format::AutoFdo, Some(from)) => add(from, (Some(from.address), Some(0))),
            _ => {}
        }
        match (self.format, to) {
            (Format::Bolt, Some(to)) => add(to, (None, Some(to.address))),
            (Format::Llvm, Some(to)) => add(
                to,
                (Some(LLVM_EXTERNAL.wrapping_sub(to.base)), Some(to.address)),
            ),
            _ => {}
        }
    }

    pub fn finish(self) -> Collected {
        let (mut profiles, mut absent) = (Vec::new(), Vec::new());
        for (id, counted) in self.binaries {
            let Some(binary) = self.session.image(id) else {
                continue;
            };
            let origin = BinaryIdentity {
                path: binary.name().into(),
                build_id: binary.image().build_id(),
            };
            let mut profile = counted.into_profile(self.format, origin);
            match binary.bytes() {
                Ok(bytes) if self.format == Format::Bolt => drop_stubs(&mut profile, bytes),
                Err(_) if self.format == Format::Bolt && binary.kind == BinaryKind::File => {
                    absent.push(binary.name())
                }
                _ => {}
            }
            profiles.push(profile);
        }
        let warning = absent.first().map(|first| {
            let others = if absent.len() > 1 { format!(" and {} more", absent.len() - 1) } else { String::new() };
            format!(
                "binaries that were not found have file offsets in their profiles: {first}{others}\n  \
                 BOLT needs addresses, which differ if a binary is not position-independent or was linked by lld: pass --symfs"
            )
        });
        Collected {
            profiles,
            warnings: warning.into_iter().collect(),
        }
    }
}

/// BOLT builds no flow graph for the procedure linkage table, and counts every range in it as a mismatch.
fn drop_stubs(profile: &mut Profile, binary: &[u8]) {
    let Ok(file) = object::File::parse(binary) else {
        return;
    };
    let is_stubs = |name: &str| [".plt", ".plt.got", ".plt.sec", ".iplt"].contains(&name);
    for section in file
        .sections()
        .filter(|section| section.name().is_ok_and(is_stubs))
    {
        profile
            .ranges
            .retain(|&(first, _), _| first.wrapping_sub(section.address()) >= section.size());
    }
}

impl Counted {
    fn into_profile(mut self, format: Format, origin: BinaryIdentity) -> Profile {
        runs::find_hidden_branches(&mut self.runs);
        let mut runs = runs::join(self.runs, Ending::Cut);
        // BOLT learns of a branch that was not taken only from a range across it. simpleperf ends a range at every branch.
        if format != Format::AutoFdo {
            runs = runs::join(runs, Ending::NotTaken);
        }
        let ranges = runs
            .into_iter()
            .map(|run| ((run.first, run.last), run.count));
        Profile {
            ranges: sum(ranges.collect(), add),
            branches: sum(self.branches, BranchCount::add),
            ..Profile::new(format, origin)
        }
    }
}
