//! Address spaces and their versions.
//!
//! Decoders cache what they read by space and address, so nothing in a space may ever change. A
//! change that replaces code or names therefore starts a new version. One that fills a hole does
//! not: nothing can have run in the hole before, so the mapping may as well have been there for the
//! version's whole life.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::history::{History, SidebandPosition};
use crate::ids::{ImageId, MachineId, SpaceId, UNKNOWN_ID};
use crate::ranges::{Forest, Tree, intersection};

/// A change that overlaps more entries than this starts a version without looking at them all.
const MAX_OVERLAPS_EXAMINED: usize = 16;

/// Whose an address space is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SpaceInfo {
    /// The machine that has the space.
    pub machine: MachineId,
    /// Whether it is the machine's kernel.
    pub is_kernel: bool,
    /// The process that has the space, or -1 if it is no process's.
    pub pid: i32,
}

impl SpaceInfo {
    pub(crate) fn of_kernel(machine: MachineId) -> Self {
        Self {
            machine,
            is_kernel: true,
            pid: UNKNOWN_ID,
        }
    }

    pub(crate) fn of_process(machine: MachineId, pid: i32) -> Self {
        Self {
            machine,
            is_kernel: false,
            pid,
        }
    }

    /// The owner of a space that is neither a kernel's nor a known process's.
    pub(crate) fn without_process(machine: MachineId) -> Self {
        Self::of_process(machine, UNKNOWN_ID)
    }
}

/// A range of addresses and the image behind it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mapping {
    /// The address of the first byte.
    pub start: u64,
    /// The address after the last byte.
    pub end: u64,
    /// Where `start` lies in the image. For memory without a file it is `start` itself.
    pub offset: u64,
    /// The image that is mapped.
    pub image: ImageId,
}

impl Mapping {
    pub(crate) fn range(&self) -> Range<u64> {
        self.start..self.end
    }

    pub(crate) fn offset_of(&self, address: u64) -> u64 {
        self.offset.wrapping_add(address.wrapping_sub(self.start))
    }

    pub(crate) fn address_of(&self, offset: u64) -> u64 {
        self.start.wrapping_add(offset.wrapping_sub(self.offset))
    }

    pub(crate) fn cut_to(&self, range: Range<u64>) -> Self {
        Self {
            start: range.start,
            end: range.end,
            offset: self.offset_of(range.start),
            image: self.image,
        }
    }
}

/// What a mapping holds, which decides what it hides and whether replacing it needs a new version.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum MappingKind {
    /// A file's code.
    File,
    /// Executable memory without a file.
    Anonymous,
    /// A file that is not executable.
    FileData,
    /// Memory without a file that is not executable.
    AnonymousData,
    /// JIT code, a BPF program or a kernel trampoline. It shows through anonymous memory that is
    /// mapped later.
    Generated,
}

/// Bytes that a TEXT_POKE record puts in place of an image's.
pub(crate) struct Patch {
    address: u64,
    bytes: Box<[u8]>,
}

impl Patch {
    /// The bytes at `addresses`, which must be inside the patch.
    pub fn bytes_in(&self, addresses: &Range<u64>) -> &[u8] {
        let start = (addresses.start - self.address) as usize;
        let end = (addresses.end - self.address) as usize;
        &self.bytes[start..end]
    }
}

/// What a space is for, which decides where else its code may be and why there is none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SpaceKind {
    /// A process or a kernel of the recording.
    Recorded,
    /// Images that the user placed by address, and nothing else.
    Raw,
    /// A hypervisor, firmware or another security state, of which a recording says nothing.
    Foreign,
    /// User space in a guest whose processes are not known.
    UnknownGuestProcess,
}

/// The number of a *family*: the spaces that descend from one exec, by forks and new versions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FamilyId(pub u32);

impl FamilyId {
    /// That of [`SpaceId::EMPTY`]. It also has the mappings that no process has made.
    pub const EMPTY: FamilyId = FamilyId(0);
}

/// A mapping, whole, as a record has made it.
#[derive(Clone, Copy)]
pub(crate) struct MappingEntry {
    pub mapping: Mapping,
    pub kind: MappingKind,
    /// The space in which it was made, and the family of that.
    pub space: SpaceId,
    pub family: FamilyId,
    /// How many spaces there were then. All but the one that got the mapping lack it.
    pub spaces_before: u32,
}

/// One version of one address space.
#[derive(Clone, Copy)]
pub(crate) struct Space {
    pub info: SpaceInfo,
    pub kind: SpaceKind,
    pub family: FamilyId,
    /// The ordinary mappings, as indexes into [`Spaces::mappings`].
    pub mapped: Tree,
    /// The mappings of generated code, which lie on top of `mapped`.
    pub generated: Tree,
    /// The patches, as indexes into [`Spaces::patches`].
    pub patched: Tree,
    /// In a family's stable space, the ranges in which members differ. They have no code there.
    pub changed: Tree,
    /// Whether it is a shared space, in which missing code is no fault of the recording.
    pub is_shared: bool,
    /// Mappings before this index are from before the process's last exec. As in perf they stay,
    /// because a trace without time spans the exec, but they count as holes.
    pub first_live_mapping: u32,
}

impl Space {
    fn empty(kind: SpaceKind, info: SpaceInfo, family: FamilyId) -> Space {
        Space {
            info,
            kind,
            family,
            mapped: Tree::default(),
            generated: Tree::default(),
            patched: Tree::default(),
            changed: Tree::default(),
            is_shared: false,
            first_live_mapping: 0,
        }
    }

    /// Whether the mapping with this index was made after the process's last exec.
    pub fn is_live(&self, index: u32) -> bool {
        index >= self.first_live_mapping
    }
}

/// All versions of all address spaces.
///
/// A method that changes a space takes the `history` of its versions. It changes the latest
/// version, or else adds a new one that holds from `now` on.
pub(crate) struct Spaces {
    /// The versions by their [`SpaceId`].
    pub versions: Vec<Space>,
    /// The shared spaces, by their ids without the top bit.
    shared: Vec<Space>,
    family_count: u32,
    /// The ranges in which a member of a family has replaced, removed or patched code.
    pub changes: Vec<(FamilyId, Range<u64>)>,
    pub forest: Forest<u32>,
    pub mappings: Vec<MappingEntry>,
    pub patches: Vec<Patch>,
    /// A kernel's text before any patch, as indexes into `patches`. The key has the index of the
    /// patched mapping, or `None` for the kernel's own files.
    pub original_text: FxHashMap<(MachineId, Option<u32>), Tree>,
}

impl Default for Spaces {
    /// There is only [`SpaceId::EMPTY`].
    fn default() -> Self {
        let mut spaces = Self {
            versions: Vec::new(),
            shared: Vec::new(),
            family_count: 0,
            changes: Vec::new(),
            forest: Forest::default(),
            mappings: Vec::new(),
            patches: Vec::new(),
            original_text: FxHashMap::default(),
        };
        spaces.create(SpaceInfo::without_process(MachineId::Host));
        spaces
    }
}

impl Spaces {
    /// The version with this id. An id that is out of range gives the empty space.
    pub fn get(&self, id: SpaceId) -> &Space {
        self.try_get(id).unwrap_or(&self.versions[0])
    }

    pub fn try_get(&self, id: SpaceId) -> Option<&Space> {
        if id.is_shared() {
            self.shared.get((id.0 & !SpaceId::SHARED) as usize)
        } else {
            self.versions.get(id.0 as usize)
        }
    }

    pub fn family_count(&self) -> usize {
        self.family_count as usize
    }

    /// The mapping with this index, whole.
    pub fn mapping(&self, index: u32) -> Mapping {
        self.mappings[index as usize].mapping
    }

    /// The range around `address` for which the answer is the same, and the index of the mapping
    /// there.
    pub fn find(&self, space: &Space, address: u64) -> (Range<u64>, Option<u32>) {
        let (outer, generated) = self.forest.find(space.generated, address);
        if generated.is_some() {
            return (outer, generated);
        }
        let (extent, mapped) = self.forest.find(space.mapped, address);
        (intersection(&outer, &extent), mapped)
    }

    /// Creates an empty space for a process or a kernel of the recording.
    pub fn create(&mut self, info: SpaceInfo) -> SpaceId {
        self.create_of_kind(SpaceKind::Recorded, info)
    }

    pub fn create_of_kind(&mut self, kind: SpaceKind, info: SpaceInfo) -> SpaceId {
        let family = self.new_family();
        self.push(Space::empty(kind, info, family))
    }

    /// Creates a shared space with these mappings of code.
    pub fn create_shared(&mut self, info: SpaceInfo, mappings: &[Mapping]) -> SpaceId {
        let mut space = Space::empty(SpaceKind::Recorded, info, FamilyId::EMPTY);
        for &mapping in mappings {
            let index = self.add_mapping(mapping, MappingKind::File, SpaceId::EMPTY);
            self.forest
                .insert(&mut space.mapped, mapping.range(), index);
        }
        self.add_shared(space)
    }

    pub fn add_shared(&mut self, space: Space) -> SpaceId {
        self.shared.push(Space {
            is_shared: true,
            ..space
        });
        SpaceId((self.shared.len() - 1) as u32 | SpaceId::SHARED)
    }

    /// Like [`Self::copy`], but the copy starts a family of its own.
    pub fn copy_apart(&mut self, original: SpaceId, info: SpaceInfo) -> SpaceId {
        let copy = self.copy(original, info);
        self.versions[copy.0 as usize].family = self.new_family();
        copy
    }

    fn new_family(&mut self) -> FamilyId {
        self.family_count += 1;
        FamilyId(self.family_count - 1)
    }

    /// Creates a space with the mappings of `original`, in O(1).
    pub fn copy(&mut self, original: SpaceId, info: SpaceInfo) -> SpaceId {
        self.forest.share();
        self.push(Space {
            info,
            ..*self.get(original)
        })
    }

    /// Stores a mapping that `space` is about to get, and returns its index. One that no process
    /// makes counts as made in the empty space.
    pub fn add_mapping(&mut self, mapping: Mapping, kind: MappingKind, space: SpaceId) -> u32 {
        self.mappings.push(MappingEntry {
            mapping,
            kind,
            space,
            family: self.get(space).family,
            spaces_before: self.versions.len() as u32,
        });
        (self.mappings.len() - 1) as u32
    }

    /// Starts the version that follows an exec.
    pub fn exec(&mut self, history: &mut History<SpaceId>, now: SidebandPosition) {
        self.start_version(history, now);
        let family = self.new_family();
        let space = &mut self.versions[latest_index(history)];
        space.family = family;
        space.first_live_mapping = self.mappings.len() as u32;
        // Generated code would show through the next program's anonymous memory.
        space.generated = Tree::default();
    }

    /// Puts `mapping` over whatever is at its addresses.
    pub fn map(
        &mut self,
        history: &mut History<SpaceId>,
        now: SidebandPosition,
        mapping: Mapping,
        kind: MappingKind,
    ) {
        let space = *self.get(*history.latest());
        let range = mapping.range();
        // A JIT that makes its code writable for a while does not lose its names by that.
        if kind == MappingKind::AnonymousData && self.has_anonymous_code(&space, &range) {
            return;
        }
        let replaces = |index: u32| space.is_live(index) && self.replaces(&mapping, kind, index);
        let hides_generated = !matches!(kind, MappingKind::Anonymous | MappingKind::AnonymousData);
        if self.may_overlap(space.mapped, &range, replaces)
            || (hides_generated && self.may_overlap(space.generated, &range, replaces))
            || self.may_overlap(space.patched, &range, |_| true)
        {
            self.start_version(history, now);
            self.changes.push((space.family, range.clone()));
        }

        let index = self.add_mapping(mapping, kind, *history.latest());
        let space = &mut self.versions[latest_index(history)];
        self.forest.remove(&mut space.patched, range.clone());
        if hides_generated {
            self.forest.remove(&mut space.generated, range.clone());
        }
        let layer = if kind == MappingKind::Generated {
            &mut space.generated
        } else {
            &mut space.mapped
        };
        self.forest.insert(layer, range, index);
    }

    /// Takes away the generated code at `address`, and the patches to it.
    pub fn unmap_generated(
        &mut self,
        history: &mut History<SpaceId>,
        now: SidebandPosition,
        address: u64,
    ) {
        let generated = self.get(*history.latest()).generated;
        let (range, Some(_)) = self.forest.find(generated, address) else {
            return;
        };
        self.start_version(history, now);
        let space = &mut self.versions[latest_index(history)];
        self.changes.push((space.family, range.clone()));
        self.forest.remove(&mut space.generated, range.clone());
        self.forest.remove(&mut space.patched, range);
    }

    /// Replaces the bytes `old` at `address` with `new`.
    pub fn patch(
        &mut self,
        history: &mut History<SpaceId>,
        now: SidebandPosition,
        address: u64,
        old: &[u8],
        new: &[u8],
    ) {
        let space = *self.get(*history.latest());
        let length = old.len().max(new.len()) as u64;
        let changed = address..address.saturating_add(length);
        self.changes.push((space.family, changed));
        if !old.is_empty() {
            self.learn_original_text(&space, address, old);
        }
        if new.is_empty() {
            return;
        }
        let (range, index) = self.add_patch(address, new);
        if !old.is_empty() || self.may_overlap(space.patched, &range, |_| true) {
            self.start_version(history, now);
        }
        let space = &mut self.versions[latest_index(history)];
        self.forest.insert(&mut space.patched, range, index);
    }

    /// The first bytes that a patch replaces at an address are those of all earlier versions,
    /// whatever the image says: a kernel patches itself at boot, and kcore may be copied later.
    fn learn_original_text(&mut self, space: &Space, address: u64, old: &[u8]) {
        let (_, mapping) = self.find(space, address);
        let (range, index) = self.add_patch(address, old);
        let key = (space.info.machine, mapping);
        let original = self.original_text.entry(key).or_default();
        let pieces: Vec<_> = self.forest.cover(*original, range).collect();
        for (piece, known) in pieces {
            if known.is_none() {
                self.forest.insert(original, piece, index);
            }
        }
    }

    /// Stores a patch, and returns its addresses and its index.
    fn add_patch(&mut self, address: u64, bytes: &[u8]) -> (Range<u64>, u32) {
        let index = self.patches.len() as u32;
        self.patches.push(Patch {
            address,
            bytes: bytes.into(),
        });
        (address..address.saturating_add(bytes.len() as u64), index)
    }

    /// Whether `new` changes code or names that a decoder may have read from the mapping with this
    /// index.
    fn replaces(&self, new: &Mapping, new_kind: MappingKind, index: u32) -> bool {
        let old = self.mappings[index as usize].mapping;
        let old_kind = self.mappings[index as usize].kind;
        match old_kind {
            MappingKind::FileData | MappingKind::AnonymousData => false,
            MappingKind::Anonymous if new_kind == MappingKind::Generated => false,
            // Code that becomes data counts as a hole from then on, so its version must end.
            _ => {
                old_kind != new_kind
                    || old.image != new.image
                    || old.offset_of(new.start) != new.offset
            }
        }
    }

    fn has_anonymous_code(&self, space: &Space, range: &Range<u64>) -> bool {
        let overlaps = self.forest.overlaps(space.mapped, range.clone());
        overlaps.take(MAX_OVERLAPS_EXAMINED).any(|(_, index)| {
            let kind = self.mappings[index as usize].kind;
            space.is_live(index) && kind == MappingKind::Anonymous
        })
    }

    /// Whether `range` overlaps an entry that passes `test`, or too many entries to tell.
    fn may_overlap(&self, tree: Tree, range: &Range<u64>, test: impl Fn(u32) -> bool) -> bool {
        let mut overlaps = self.forest.overlaps(tree, range.clone()).enumerate();
        overlaps.any(|(count, (_, index))| count >= MAX_OVERLAPS_EXAMINED || test(index))
    }

    /// Makes a copy of the latest version, which holds from `now` on.
    fn start_version(&mut self, history: &mut History<SpaceId>, now: SidebandPosition) {
        let latest = *history.latest();
        let copy = self.copy(latest, self.get(latest).info);
        history.set(now, copy);
    }

    fn push(&mut self, space: Space) -> SpaceId {
        self.versions.push(space);
        SpaceId((self.versions.len() - 1) as u32)
    }
}

/// The index of the latest version in [`Spaces::versions`].
fn latest_index(history: &History<SpaceId>) -> usize {
    history.latest().0 as usize
}
