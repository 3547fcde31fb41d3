//! Files that the user or a snapshot places at an address.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use ptframe_images::Finder;

use crate::error::Error;

/// Part of a file, placed at an address. Where images overlap, the first listed wins.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RawImage {
    /// The file on this machine.
    pub path: PathBuf,
    /// Where the part starts in the file.
    pub offset: u64,
    /// The size of the part. Without it, the part is the rest of the file.
    pub size: Option<u64>,
    /// The address of the part's first byte.
    pub address: u64,
    /// The only CPU that sees the image. Without it, all do.
    pub cpu: Option<u32>,
    /// A mask in which bit N is set if code at ELN sees the image.
    pub levels: u8,
    /// A mask in which bit N is set if code in security state N sees the image. See
    /// [`crate::Query::security`].
    pub security_states: u8,
}

impl RawImage {
    /// The mask of every level, or of every security state.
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

    /// The loadable segments of an ELF file, each at the address that it is linked at. Those with
    /// code come first.
    pub fn of_segments(path: &Path) -> Result<Vec<Self>, Error> {
        let refuse = |reason: String| Error::NoSegments {
            path: path.into(),
            reason,
        };
        let image = Finder::new(Default::default()).raw_image(path);
        let image = image.map_err(|missing| refuse(missing.reason.to_string()))?;
        let Some(layout) = image.layout() else {
            return Err(refuse("it is not an ELF file".into()));
        };
        let mut segments = layout.segments.clone();
        segments.retain(|segment| segment.file_size != 0);
        segments.sort_by_key(|segment| !segment.executable);
        if segments.is_empty() {
            return Err(refuse("it has no loadable segments".into()));
        }
        let images = segments.iter().map(|segment| Self {
            offset: segment.offset,
            size: Some(segment.file_size),
            ..Self::new(path, segment.address)
        });
        Ok(images.collect())
    }

    /// Whether every CPU, level and security state sees the image.
    pub(crate) fn is_unrestricted(&self) -> bool {
        let has_all = |mask: u8| mask & Self::ALL == Self::ALL;
        self.cpu.is_none() && has_all(self.levels) && has_all(self.security_states)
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
        let address = parse_number(address)
            .ok_or_else(|| refuse("the address is not a decimal or 0x number of 64 bits"))?;
        // A file's name may hold a colon, so only numbers count as fields.
        let mut fields = Vec::new();
        while fields.len() < 2
            && let Some((rest, field)) = path.rsplit_once(':')
        {
            match parse_number(field) {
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
        Ok(Self {
            offset: fields.first().copied().unwrap_or(0),
            size: fields.get(1).copied(),
            ..Self::new(path.trim_end(), address)
        })
    }
}

fn parse_number(text: &str) -> Option<u64> {
    let text = text.trim().to_ascii_lowercase();
    match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => text.parse().ok(),
    }
}
