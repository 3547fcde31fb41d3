//! Files that the user or a snapshot places at an address.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::str::FromStr;

use crate::Error;
use crate::machine::MachineId;
use crate::placement::Query;
use crate::spaces::{Content, Mapping, Role, SpaceId, SpaceInfo, Spaces};

/// Part of a file, placed at an address. Where images overlap, the first listed wins.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RawImage {
    pub path: PathBuf,
    /// Where the part starts in the file.
    pub offset: u64,
    /// The rest of the file when absent.
    pub size: Option<u64>,
    pub address: u64,
    /// The only CPU that sees the image.
    pub cpu: Option<u32>,
    /// Bit N is set if code at ELN sees the image.
    pub levels: u8,
    /// Bit N is set if code in security state N sees the image. See [`Query::security`].
    pub security_states: u8,
}

impl RawImage {
    /// Every level, or every security state.
    pub const ALL: u8 = 0xf;

    /// The whole file, for every CPU, level and security state.
    pub fn new(path: impl Into<PathBuf>, address: u64) -> Self {
        let path = path.into();
        Self {
            path,
            offset: 0,
            size: None,
            address,
            cpu: None,
            levels: Self::ALL,
            security_states: Self::ALL,
        }
    }

    fn is_everywhere(&self) -> bool {
        self.cpu.is_none() && self.levels & self.security_states & Self::ALL == Self::ALL
    }

    /// A trace that does not say its level or state sees the images of all.
    fn is_seen_from(&self, view: View) -> bool {
        let allows = |mask: u8, value: Option<u8>| value.is_none_or(|value| mask >> value & 1 == 1);
        let on_cpu = self.cpu.is_none()
            || view.cpu == Cpu::Any
            || self.cpu.map(Cpu::Listed) == Some(view.cpu);
        on_cpu && allows(self.levels, view.level) && allows(self.security_states, view.security)
    }
}

/// Parses `FILE[:OFFSET[:SIZE]]@ADDRESS`. Numbers are decimal, or hexadecimal after `0x`.
impl FromStr for RawImage {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let refuse = |reason: &'static str| Error::RawImage {
            text: text.into(),
            reason,
        };
        let (mut path, address) = text
            .trim()
            .rsplit_once('@')
            .ok_or_else(|| refuse("it has no @ADDRESS"))?;
        let address = number(address)
            .ok_or_else(|| refuse("the address is not a decimal or 0x number of 64 bits"))?;
        // A file's name may hold a colon, so only numbers count as fields.
        let mut fields = Vec::new();
        while let Some((rest, field)) = path.rsplit_once(':').filter(|_| fields.len() < 2) {
            match number(field) {
                Some(value) => fields.insert(0, value),
                None if field.trim().to_ascii_lowercase().starts_with("0x") => {
                    return Err(refuse("the offset or size is not a number of 64 bits"));
                }
                None => break,
            }
            path = rest;
        }
        if path.trim().is_empty() {
            return Err(refuse("it names no file"));
        }
        let (offset, size) = (fields.first().copied().unwrap_or(0), fields.get(1).copied());
        Ok(Self {
            offset,
            size,
            ..Self::new(path.trim_end(), address)
        })
    }
}

fn number(text: &str) -> Option<u64> {
    let text = text.trim().to_ascii_lowercase();
    text.strip_prefix("0x").map_or_else(
        || text.parse().ok(),
        |digits| u64::from_str_radix(digits, 16).ok(),
    )
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Cpu {
    /// The trace does not say.
    Any,
    /// One that some image is for.
    Listed(u32),
    Other,
}

/// All that decides which images a trace sees.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct View {
    cpu: Cpu,
    level: Option<u8>,
    security: Option<u8>,
}

/// A space for each view. Views that see the same images share one, and so share a decoder's caches.
pub(crate) struct RawSpaces {
    views: BTreeMap<View, SpaceId>,
    /// The images without any restriction.
    pub everywhere: SpaceId,
}

impl RawSpaces {
    /// `role` is what a view's space is for.
    pub fn new(images: &[(RawImage, Mapping)], role: Role, spaces: &mut Spaces) -> Self {
        let first_index = spaces.mappings.len();
        spaces
            .mappings
            .extend(images.iter().map(|(_, mapping)| (*mapping, Content::File)));
        let seen = |test: &dyn Fn(&RawImage) -> bool| -> Vec<usize> {
            (0..images.len())
                .filter(|&index| test(&images[index].0))
                .collect()
        };
        let mut create = |role: Role, seen: &[usize]| {
            let id = spaces.create_for(
                role,
                SpaceInfo {
                    machine: MachineId::Host,
                    is_kernel: false,
                    pid: -1,
                },
            );
            let tree = &mut spaces.versions[id.0 as usize].mapped;
            for &index in seen.iter().rev() {
                spaces
                    .forest
                    .insert(tree, images[index].1.range(), (first_index + index) as u32);
            }
            id
        };

        let unrestricted = seen(&RawImage::is_everywhere);
        let everywhere = if unrestricted.is_empty() {
            SpaceId::EMPTY
        } else {
            create(Role::Raw, &unrestricted)
        };
        let listed = images
            .iter()
            .filter_map(|(image, _)| image.cpu.map(Cpu::Listed));
        let values = [None, Some(0), Some(1), Some(2), Some(3)];
        let (mut views, mut by_images) = (BTreeMap::new(), BTreeMap::new());
        for cpu in listed
            .chain([Cpu::Any, Cpu::Other])
            .collect::<BTreeSet<_>>()
        {
            for (level, security) in values
                .into_iter()
                .flat_map(|level| values.map(|security| (level, security)))
            {
                let view = View {
                    cpu,
                    level,
                    security,
                };
                let space = by_images.entry(seen(&|image| image.is_seen_from(view)));
                views.insert(view, *space.or_insert_with_key(|seen| create(role, seen)));
            }
        }
        Self { views, everywhere }
    }

    pub fn space_for(&self, query: &Query) -> SpaceId {
        let find = |cpu| {
            self.views
                .get(&View {
                    cpu,
                    level: query.level,
                    security: query.security,
                })
                .copied()
        };
        find(query.cpu.map_or(Cpu::Any, Cpu::Listed))
            .or_else(|| find(Cpu::Other))
            .unwrap_or(SpaceId::EMPTY)
    }
}
