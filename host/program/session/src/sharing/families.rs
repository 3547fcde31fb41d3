//! What the families of spaces are like, which decides the kinds of sharing that pay.

use super::stable;
use crate::ids::SpaceId;
use crate::spaces::{FamilyId, MappingEntry, MappingKind, Space, SpaceKind, Spaces};

/// For fewer spaces than this, learning the code of each costs less than sharing it piece by piece.
const MANY: usize = 4;

/// Facts about all families, each by its number.
pub(super) struct Families {
    /// The stable space of each, if it has more than one member.
    pub stable: Vec<Option<SpaceId>>,
    member_counts: Vec<usize>,
    /// Whether each is a process that has mapped files.
    is_program: Vec<bool>,
    /// Whether the files of all programs get slots in a relocated space.
    pub are_relocated: bool,
    /// How many mappings the recording has made. Later ones belong to shared spaces.
    pub mapping_count: usize,
}

impl Families {
    /// Surveys `spaces`, and adds the stable spaces to them.
    pub fn new(spaces: &mut Spaces, may_relocate: bool) -> Families {
        let mut member_counts = vec![0; spaces.family_count()];
        let mut is_program = vec![false; spaces.family_count()];
        for entry in &spaces.mappings {
            is_program[entry.family.0 as usize] |= entry.kind == MappingKind::File;
        }
        is_program[FamilyId::EMPTY.0 as usize] = false;
        for space in &spaces.versions {
            member_counts[space.family.0 as usize] += 1;
            is_program[space.family.0 as usize] &= is_process(space);
        }
        let mut families = Families {
            stable: stable::create(spaces),
            member_counts,
            is_program,
            are_relocated: false,
            mapping_count: spaces.mappings.len(),
        };
        families.are_relocated = may_relocate && families.gain_by_relocation(spaces);
        families
    }

    /// Whether there are many programs, or many forks or versions of one whose stable space lacks
    /// some of its files.
    fn gain_by_relocation(&self, spaces: &Spaces) -> bool {
        let programs = self.is_program.iter().filter(|&&is_program| is_program);
        let is_learned_often = |entry: &MappingEntry| {
            entry.kind == MappingKind::File
                && self.is_program(entry.family)
                && self.is_large(entry.family)
                && self.is_unstable(spaces, entry)
        };
        programs.count() >= MANY || spaces.mappings.iter().any(is_learned_often)
    }

    pub fn is_program(&self, family: FamilyId) -> bool {
        self.is_program[family.0 as usize]
    }

    pub fn is_large(&self, family: FamilyId) -> bool {
        self.member_counts[family.0 as usize] >= MANY
    }

    /// Whether the members of a mapping's family differ anywhere in its range.
    pub fn is_unstable(&self, spaces: &Spaces, entry: &MappingEntry) -> bool {
        self.stable[entry.family.0 as usize].is_some_and(|stable| {
            let changed = spaces.get(stable).changed;
            let mut changes = spaces.forest.overlaps(changed, entry.mapping.range());
            changes.next().is_some()
        })
    }
}

/// Whether a space is that of a process of the recording, on the host or in a guest.
pub(super) fn is_process(space: &Space) -> bool {
    space.kind == SpaceKind::Recorded && !space.info.is_kernel
}
