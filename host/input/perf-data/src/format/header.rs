//! The start of a perf.data file, which locates its sections.

use super::attr::Attr;
use super::cursor::{ByteOrder, Cursor};
use crate::{Error, Result};

pub const MAGIC: &[u8; 8] = b"PERFILE2";
pub const PIPE_HEADER_SIZE: u64 = 16;
pub const FILE_HEADER_SIZE: u64 = 104;
/// The header from before there were features.
const FEATURELESS_HEADER_SIZE: u64 = 72;
pub const SECTION_SIZE: u64 = 16;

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

    pub fn open<'a>(
        self,
        file: &'a [u8],
        order: ByteOrder,
        what: &'static str,
    ) -> Result<Cursor<'a>> {
        if self.end() > file.len() as u64 {
            let reason = format!(
                "the file ends at {:#x}, before the end of the {what}",
                file.len()
            );
            return Err(Error::malformed(reason, self.offset));
        }
        Ok(Cursor::new(
            &file[self.offset as usize..self.end() as usize],
            order,
            what,
            self.offset,
        ))
    }
}

/// A pipe has only records after its magic and size; a file has these sections.
pub struct FileHeader {
    attr_size: u64,
    attrs: Section,
    pub data: Section,
    /// The numbers of the features that are present, in the order of their sections.
    pub features: Vec<u32>,
}

pub fn byte_order(file: &[u8]) -> Result<ByteOrder> {
    let reason = match file.first_chunk::<8>() {
        Some(MAGIC) => return Ok(ByteOrder::Little),
        Some(b"2ELIFREP") => return Ok(ByteOrder::Big),
        Some(b"PERFFILE" | b"ELIFFREP") => {
            "it has the format of perf before Linux 3.4, which holds no traces"
        }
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
    /// `None` in pipe mode.
    pub fn parse(file: &[u8], order: ByteOrder) -> Result<Option<Self>> {
        let size = Section {
            offset: 0,
            size: PIPE_HEADER_SIZE,
        }
        .open(file, order, "file header")?
        .take_last(8)?
        .u64()?;
        if size == PIPE_HEADER_SIZE {
            return Ok(None);
        }
        if size < FILE_HEADER_SIZE && size != FEATURELESS_HEADER_SIZE {
            return Err(Error::malformed(
                format!("impossible header size {size}"),
                8,
            ));
        }
        let mut header = Section { offset: 0, size }.open(file, order, "file header")?;
        header.bytes(PIPE_HEADER_SIZE)?;
        let (attr_size, attrs, data) = (
            header.u64()?,
            Section::parse(&mut header)?,
            Section::parse(&mut header)?,
        );
        let _event_types = Section::parse(&mut header)?;
        if data.offset < size {
            return Err(Error::malformed(
                "the data section overlaps the file header",
                40,
            ));
        }
        let bitmap = header.words(if size < FILE_HEADER_SIZE { 0 } else { 4 })?;
        let mut bitmap = bitmap.to_vec();
        // The bitmap is made of `long`s. perf always records the host name, which shows when those had 32 bits.
        let has_hostname = |word: u64| word >> super::features::feature::HOSTNAME & 1 != 0;
        if order == ByteOrder::Big
            && bitmap
                .first()
                .is_some_and(|&word| !has_hostname(word) && has_hostname(word >> 32))
        {
            bitmap
                .iter_mut()
                .for_each(|word| *word = word.rotate_left(32));
        }
        let features = (0..bitmap.len() as u32 * 64)
            .filter(|bit| bitmap[*bit as usize / 64] >> (bit % 64) & 1 != 0);
        Ok(Some(Self {
            attr_size,
            attrs,
            data,
            features: features.collect(),
        }))
    }

    pub fn attrs(&self, file: &[u8], order: ByteOrder) -> Result<Vec<Attr>> {
        if self.attr_size < Attr::MIN_SIZE as u64 + SECTION_SIZE {
            return Err(Error::malformed(
                format!("impossible attribute size {}", self.attr_size),
                16,
            ));
        }
        let mut table = self.attrs.open(file, order, "attribute table")?;
        let (mut attrs, mut id_bytes) = (Vec::new(), 0);
        while !table.rest().is_empty() {
            let mut attr = Attr::parse(table.bytes(self.attr_size - SECTION_SIZE)?, order)?;
            let ids = Section::parse(&mut table)?;
            if ids.size > 0 {
                attr.ids = ids
                    .open(file, order, "list of event ids")?
                    .rest_as_words()
                    .to_vec();
            }
            // Many attributes that share one long list would take far more memory than the file's size.
            id_bytes += ids.size;
            if id_bytes > file.len() as u64 {
                return Err(table.error("lists of event ids overlap"));
            }
            attrs.push(attr);
        }
        Ok(attrs)
    }
}
