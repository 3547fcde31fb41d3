//! The start of a perf.data file, which locates its sections.

use super::attr::Attr;
use super::cursor::{ByteOrder, Cursor, Words};
use super::features::feature;
use crate::{Error, Result};

pub const MAGIC: &[u8; 8] = b"PERFILE2";
/// The size of a pipe's header, which has only the magic number and this size.
pub const PIPE_HEADER_SIZE: u64 = 16;
pub const FILE_HEADER_SIZE: u64 = 104;
/// The size of the header from before there were features.
const FEATURELESS_HEADER_SIZE: u64 = 72;
/// The size of a [`Section`] in the file.
pub const SECTION_SIZE: u64 = 16;
/// The number of words in the bitmap that says which features are present.
pub const FEATURE_WORDS: usize = 4;
/// The number of features that the bitmap has room for.
pub const MAX_FEATURES: u64 = 64 * FEATURE_WORDS as u64;

// The offsets of some of the header's fields, for messages.
const HEADER_SIZE_AT: u64 = 8;
const ATTR_SIZE_AT: u64 = 16;
const DATA_OFFSET_AT: u64 = 40;
pub const DATA_SIZE_AT: u64 = 48;

/// A range of bytes in the file.
#[derive(Clone, Copy, Debug, Default)]
pub struct Section {
    pub offset: u64,
    pub size: u64,
}

impl Section {
    pub fn parse(from: &mut Cursor<'_>) -> Result<Self> {
        Ok(Self {
            offset: from.u64()?,
            size: from.u64()?,
        })
    }

    pub fn end(self) -> u64 {
        self.offset.saturating_add(self.size)
    }

    /// Returns a cursor over the section's bytes. Errors call the section `what`.
    pub fn open<'a>(
        self,
        file: &'a [u8],
        order: ByteOrder,
        what: &'static str,
    ) -> Result<Cursor<'a>> {
        let length = file.len() as u64;
        if self.end() > length {
            let reason = format!("the file ends at {length:#x}, before the end of the {what}");
            return Err(Error::malformed(reason, self.offset));
        }
        let bytes = &file[self.offset as usize..self.end() as usize];
        Ok(Cursor::new(bytes, order, what, self.offset))
    }
}

/// The header of a recording in file mode. In pipe mode there are only records, and no sections.
pub struct FileHeader {
    /// The size of an entry in `attrs`: an attribute, and the section that holds its ids.
    attr_size: u64,
    attrs: Section,
    /// The section that holds the records.
    pub data: Section,
    /// The numbers of the features that are present, in the order of their sections.
    pub features: Vec<u32>,
}

/// Tells the byte order from the magic number, or else what the file is instead of a recording.
pub fn byte_order(file: &[u8]) -> Result<ByteOrder> {
    let reason = match file.first_chunk::<8>() {
        Some(MAGIC) => return Ok(ByteOrder::Little),
        Some(b"2ELIFREP") => return Ok(ByteOrder::Big),
        Some(b"PERFFILE" | b"ELIFFREP") => {
            "it has the format of perf before Linux 3.4, which holds no traces"
        }
        // gzip, zstd, xz and bzip2.
        Some(
            [0x1f, 0x8b, ..]
            | [0x28, 0xb5, 0x2f, 0xfd, ..]
            | [0xfd, b'7', b'z', b'X', ..]
            | [b'B', b'Z', b'h', ..],
        ) => "it is a compressed file; unpack it first",
        Some([0x7f, b'E', b'L', b'F', ..]) => "it is an ELF file",
        None if file.is_empty() => "it is empty",
        None => "it is shorter than the 8-byte magic number at offset 0",
        Some(_) => "the magic number at offset 0 is not PERFILE2",
    };
    Err(Error::NotPerfData(reason.into()))
}

impl FileHeader {
    /// Parses the header. Returns `None` for a recording in pipe mode.
    pub fn parse(file: &[u8], order: ByteOrder) -> Result<Option<Self>> {
        let open_header = |size| Section { offset: 0, size }.open(file, order, "file header");
        let mut start = open_header(PIPE_HEADER_SIZE)?;
        let _magic = start.u64()?;
        let size = start.u64()?;
        if size == PIPE_HEADER_SIZE {
            return Ok(None);
        }
        if size < FILE_HEADER_SIZE && size != FEATURELESS_HEADER_SIZE {
            let reason = format!("impossible header size {size}");
            return Err(Error::malformed(reason, HEADER_SIZE_AT));
        }

        let mut header = open_header(size)?;
        let _magic_and_size = header.bytes(PIPE_HEADER_SIZE)?;
        let attr_size = header.u64()?;
        let attrs = Section::parse(&mut header)?;
        let data = Section::parse(&mut header)?;
        let _event_types = Section::parse(&mut header)?;
        if data.offset < size {
            let reason = "the data section overlaps the file header";
            return Err(Error::malformed(reason, DATA_OFFSET_AT));
        }
        let features = if size == FEATURELESS_HEADER_SIZE {
            Vec::new()
        } else {
            feature_numbers(header.words(FEATURE_WORDS as u64)?)
        };
        Ok(Some(Self {
            attr_size,
            attrs,
            data,
            features,
        }))
    }

    /// Reads the table of events, with their ids.
    pub fn attrs(&self, file: &[u8], order: ByteOrder) -> Result<Vec<Attr>> {
        if self.attr_size < Attr::MIN_SIZE as u64 + SECTION_SIZE {
            let reason = format!("impossible attribute size {}", self.attr_size);
            return Err(Error::malformed(reason, ATTR_SIZE_AT));
        }
        let mut table = self.attrs.open(file, order, "attribute table")?;
        let mut attrs = Vec::new();
        let mut id_bytes = 0;
        while !table.rest().is_empty() {
            let mut attr = Attr::parse(table.bytes(self.attr_size - SECTION_SIZE)?, order)?;
            let ids = Section::parse(&mut table)?;
            if ids.size > 0 {
                let list = ids.open(file, order, "list of event ids")?;
                attr.ids = list.rest_as_words().to_vec();
            }
            // Attributes that share one long list would take far more memory than the file's size.
            id_bytes += ids.size;
            if id_bytes > file.len() as u64 {
                return Err(table.error("lists of event ids overlap"));
            }
            attrs.push(attr);
        }
        Ok(attrs)
    }
}

/// Lists the bits that are set in the bitmap of features.
fn feature_numbers(bitmap: Words<'_>) -> Vec<u32> {
    // The bitmap is made of `long`s, so a 32-bit big-endian machine has the halves of each word the
    // other way round. perf always records the host name, and the place of that bit shows this.
    let has_hostname = |word: u64| word >> feature::HOSTNAME & 1 != 0;
    let first = bitmap.get(0).unwrap_or(0);
    let is_swapped =
        bitmap.order == ByteOrder::Big && !has_hostname(first) && has_hostname(first >> 32);
    let mut numbers = Vec::new();
    for (index, word) in (0..).zip(bitmap.iter()) {
        let word = if is_swapped {
            word.rotate_left(32)
        } else {
            word
        };
        let bits = (0..64).filter(|bit| word >> bit & 1 != 0);
        numbers.extend(bits.map(|bit| 64 * index + bit));
    }
    numbers
}
