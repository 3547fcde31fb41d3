//! Address spaces and their versions.
//!
//! Decoders cache what they read by space and address, so nothing in a space may ever change. A change that replaces
//! code or names therefore starts a new version. One that fills a hole does not: nothing can have run in the hole
//! before, so the mapping may as well have been there for the version's whole life.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::binaries::ImageId;
use crate::history::{History, SidebandPosition};
use crate::machine::MachineId;
use crate::ranges::{Forest, Tree};

/// One version of one address space: a process's user space, or a machine's kernel. Ids are dense.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SpaceId(pub u32);

impl SpaceId {
    /// A space with nothing in it: the user space of a thread that is not known.
    pub const EMPTY: Self = Self(0);
}

/// Whose an address space is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SpaceInfo {
    pub machine: MachineId,
    pub is_kernel: bool,
    /// -1 unless the space is a process's.
    pub pid: i32,
}

/// A range of addresses and the image behind it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mapping {
    pub start: u64,
    /// Exclusive.
    pub end: u64,
    /// Where `start` lies in the image. For memory without a file it is `start` itself.
    pub offset: u64,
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
pub(crate) enum Content {
    File,
    /// Executable memory without a file.
    Anonymous,
    /// A file that is not executable.
    FileData,
    AnonymousData,
    /// JIT code, a BPF program or a kernel trampoline. It shows through anonymous memory that is mapped later.
    Generated,
}

/// Bytes that a TEXT_POKE record puts in place of an image's.
pub(crate) struct Patch {
    pub address: u64,
    pub bytes: Box<[u8]>,
}

/// What a space is for, which decides where else its code may be and why there is none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// A process or a kernel of the recording.
    Recorded,
    /// Images that the user placed by address, and nothing else.
    Raw,
    /// A hypervisor, firmware or another security state, of which a recording says nothing.
    Foreign,
    /// User space in a guest whose processes are not known.
    UnknownGuestProcess,
}

#[derive(Clone, Copy)]
pub(crate) struct Space {
    pub info: SpaceInfo,
    pub role: Role,
    /// Indexes of [`Spaces::mappings`].
    pub mapped: Tree,
    /// Indexes of [`Spaces::mappings`] for generated code, which lies on top of `mapped`.
    pub generated: Tree,
    /// Indexes of [`Spaces::patches`].
    pub patched: Tree,
    /// Mappings before this index are from before the process's last exec. As in perf they stay, for a trace without
    /// time spans the exec, but they count as holes.
    first_live_mapping: u32,
}

/// A change that overlaps more entries than this starts a version without looking at them all.
const OVERLAPS_EXAMINED: usize = 16;

pub(crate) struct Spaces {
    pub versions: Vec<Space>,
    pub forest: Forest<u32>,
    pub mappings: Vec<(Mapping, Content)>,
    pub patches: Vec<Patch>,
    /// A kernel's text before any patch, by the index of the mapping; `None` stands for the kernel's own files.
    pub originals: FxHashMap<(MachineId, Option<u32>), Tree>,
}

impl Default for Spaces {
    fn default() -> Self {
        let mut spaces = Self {
            versions: Vec::new(),
            forest: Forest::default(),
            mappings: Vec::new(),
            patches: Vec::new(),
            originals: FxHashMap::default(),
        };
        spaces.create(SpaceInfo {
            machine: MachineId::Host,
            is_kernel: false,
            pid: -1,
        });
        spaces
    }
}

impl Spaces {
    /// An id from elsewhere gives the empty space.
    pub fn get(&self, id: SpaceId) -> &Space {
        self.versions
            .get(id.0 as usize)
            .unwrap_or(&self.versions[0])
    }

    pub fn create(&mut self, info: SpaceInfo) -> SpaceId {
        self.create_for(Role::Recorded, info)
    }

    pub fn create_for(&mut self, role: Role, info: SpaceInfo) -> SpaceId {
        let empty = Tree::default();
        self.push(Space {
            info,
            role,
            mapped: empty,
            generated: empty,
            patched: empty,
            first_live_mapping: 0,
        })
    }

    pub fn copy(&mut self, original: SpaceId, info: SpaceInfo) -> SpaceId {
        self.forest.share();
        self.push(Space {
            info,
            ..*self.get(original)
        })
    }

    pub fn exec(&mut self, history: &mut History<SpaceId>, now: SidebandPosition) {
        let version = self.version_to_change(history, now, true);
        let space = &mut self.versions[version];
        space.first_live_mapping = self.mappings.len() as u32;
        // It would show through the next program's anonymous memory.
        space.generated = Tree::default();
    }

    pub fn map(
        &mut self,
        history: &mut History<SpaceId>,
        now: SidebandPosition,
        mapping: Mapping,
        content: Content,
    ) {
        let (space, range) = (*self.get(*history.latest()), mapping.range());
        // A JIT that makes its code writable for a while does not lose its names by that.
        if content == Content::AnonymousData && self.has_anonymous_code(&space, &range) {
            return;
        }
        let replaces = |index: u32| {
            index >= space.first_live_mapping && self.replaces(&mapping, content, index)
        };
        let hides_generated = !matches!(content, Content::Anonymous | Content::AnonymousData);
        let new_version = self.any(space.mapped, &range, replaces)
            || hides_generated && self.any(space.generated, &range, replaces)
            || self.any(space.patched, &range, |_| true);

        let index = self.mappings.len() as u32;
        self.mappings.push((mapping, content));
        let version = self.version_to_change(history, now, new_version);
        let space = &mut self.versions[version];
        self.forest.remove(&mut space.patched, range.clone());
        if hides_generated {
            self.forest.remove(&mut space.generated, range.clone());
        }
        let layer = if content == Content::Generated {
            &mut space.generated
        } else {
            &mut space.mapped
        };
        self.forest.insert(layer, range, index);
    }

    /// Whether `new` changes code or names that a decoder may have read from the mapping with this index.
    fn replaces(&self, new: &Mapping, content: Content, index: u32) -> bool {
        let (old, old_content) = self.mappings[index as usize];
        match old_content {
            Content::FileData | Content::AnonymousData => false,
            Content::Anonymous if content == Content::Generated => false,
            // Code that becomes data counts as a hole from then on, so its version must end.
            _ => {
                old_content != content
                    || old.image != new.image
                    || old.offset_of(new.start) != new.offset
            }
        }
    }

    fn has_anonymous_code(&self, space: &Space, range: &Range<u64>) -> bool {
        let mut overlaps = self
            .forest
            .overlaps(space.mapped, range.clone())
            .take(OVERLAPS_EXAMINED);
        overlaps.any(|(_, index)| {
            index >= space.first_live_mapping
                && self.mappings[index as usize].1 == Content::Anonymous
        })
    }

    /// Takes away the generated code at `address`, and the patches to it.
    pub fn unmap_generated(
        &mut self,
        history: &mut History<SpaceId>,
        now: SidebandPosition,
        address: u64,
    ) {
        if let (range, Some(_)) = self
            .forest
            .find(self.get(*history.latest()).generated, address)
        {
            let version = self.version_to_change(history, now, true);
            let space = &mut self.versions[version];
            self.forest.remove(&mut space.generated, range.clone());
            self.forest.remove(&mut space.patched, range);
        }
    }

    /// Replaces `old` with `new` at `address`. The first bytes that were replaced at an address are those of all
    /// earlier versions, whatever the image says: a kernel patches itself at boot, and kcore may be copied later.
    pub fn patch(
        &mut self,
        history: &mut History<SpaceId>,
        now: SidebandPosition,
        address: u64,
        old: &[u8],
        new: &[u8],
    ) {
        let space = *self.get(*history.latest());
        if !old.is_empty() {
            let key = (space.info.machine, self.find(&space, address).1);
            let mut originals = self.originals.get(&key).copied().unwrap_or_default();
            let (range, index) = self.add_patch(address, old);
            let holes: Vec<_> = self
                .forest
                .cover(originals, range)
                .filter(|(_, patch)| patch.is_none())
                .collect();
            holes
                .into_iter()
                .for_each(|(hole, _)| self.forest.insert(&mut originals, hole, index));
            self.originals.insert(key, originals);
        }
        if !new.is_empty() {
            let (range, index) = self.add_patch(address, new);
            let new_version = !old.is_empty() || self.any(space.patched, &range, |_| true);
            let version = self.version_to_change(history, now, new_version);
            self.forest
                .insert(&mut self.versions[version].patched, range, index);
        }
    }

    /// The index of the mapping at `address`, and how far around it the answer is the same.
    pub fn find(&self, space: &Space, address: u64) -> (Range<u64>, Option<u32>) {
        let (outer, generated) = self.forest.find(space.generated, address);
        if generated.is_some() {
            return (outer, generated);
        }
        let (extent, mapped) = self.forest.find(space.mapped, address);
        (intersection(&outer, &extent), mapped)
    }

    fn add_patch(&mut self, address: u64, bytes: &[u8]) -> (Range<u64>, u32) {
        self.patches.push(Patch {
            address,
            bytes: bytes.into(),
        });
        (
            address..address.saturating_add(bytes.len() as u64),
            (self.patches.len() - 1) as u32,
        )
    }

    /// Whether an entry in `range` may pass `test`.
    fn any(&self, tree: Tree, range: &Range<u64>, test: impl Fn(u32) -> bool) -> bool {
        let mut overlaps = self.forest.overlaps(tree, range.clone()).enumerate();
        overlaps.any(|(count, (_, index))| count >= OVERLAPS_EXAMINED || test(index))
    }

    fn version_to_change(
        &mut self,
        history: &mut History<SpaceId>,
        now: SidebandPosition,
        new_version: bool,
    ) -> usize {
        if new_version {
            let latest = *history.latest();
            history.set(now, self.copy(latest, self.get(latest).info));
        }
        history.latest().0 as usize
    }

    fn push(&mut self, space: Space) -> SpaceId {
        self.versions.push(space);
        SpaceId((self.versions.len() - 1) as u32)
    }
}

pub(crate) fn intersection(one: &Range<u64>, other: &Range<u64>) -> Range<u64> {
    one.start.max(other.start)..one.end.min(other.end)
}
