//! `jit-PID.dump`, in which a JIT logs the code that it makes (Linux's
//! `jitdump-specification.txt`).
//!
//! The JIT maps the file, so its name is among a recording's mappings.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use crate::bytes::Bytes;
use crate::contents::{Contents, LineStart};
use crate::file::{LoadedFile, open_first};
use crate::find::Finder;
use crate::image::Image;
use crate::missing::{Missing, Reason};
use crate::paths::base_name;
use crate::text::c_string;
use crate::used_file::{Role, UsedFile};

const MAGIC: u32 = 0x4a69_5444;
const FLAG_ARCH_TIMESTAMP: u64 = 1;
/// Where the code is in the files that `perf inject --jit` writes.
const INJECTED_CODE_OFFSET: u64 = 0x80;

/// The offsets of the fields of the file's header.
mod header {
    pub const MAGIC: usize = 0;
    pub const VERSION: usize = 4;
    pub const TOTAL_SIZE: usize = 8;
    pub const FLAGS: usize = 32;
    pub const MIN_SIZE: u64 = 40;
}

/// The offsets of the fields that every record starts with.
mod prefix {
    pub const ID: usize = 0;
    pub const TOTAL_SIZE: usize = 4;
    pub const TIMESTAMP: usize = 8;
    pub const SIZE: u64 = 16;
}

/// The record of a new function. Its name and its code follow the fields.
mod code_load {
    pub const ID: u32 = 0;
    pub const PID: usize = 16;
    pub const CODE_ADDR: usize = 32;
    pub const CODE_SIZE: usize = 40;
    pub const CODE_INDEX: usize = 48;
    pub const NAME: usize = 56;
}

/// The record of a function that has moved.
mod code_move {
    pub const ID: u32 = 1;
    pub const PID: usize = 16;
    pub const NEW_CODE_ADDR: usize = 40;
    pub const CODE_SIZE: usize = 48;
    pub const CODE_INDEX: usize = 56;
}

/// The record of a function's source lines. The `ENTRY_` offsets are from the start of an entry.
mod debug_info {
    pub const ID: u32 = 2;
    pub const CODE_ADDR: usize = 16;
    pub const NR_ENTRY: usize = 24;
    pub const ENTRIES: usize = 32;
    pub const ENTRY_LINE: usize = 8;
    pub const ENTRY_NAME: usize = 16;
    /// An entry with this name is in the same file as the one before.
    pub const SAME_NAME: &[u8] = b"\xff";
}

/// The code that a jitdump file holds.
pub struct Jitdump {
    /// Whether times are in the CPU's own clock (the TSC), and not in the recording's.
    pub arch_timestamps: bool,
    /// The functions, in the file's order. One that moves has an entry for each place, with the
    /// same image.
    pub code: Vec<JitCode>,
    /// Why the file could not be read to its end. What came before is in `code`.
    pub damage: Option<String>,
    /// The file itself.
    pub file: UsedFile,
}

/// A function that a JIT has put at an address.
#[derive(Clone, Debug)]
pub struct JitCode {
    /// The time from which the function is there.
    pub time: u64,
    /// The process id as the JIT saw it. In a container, this is not the recording's.
    pub pid: u32,
    /// The address of the image's first byte.
    pub address: u64,
    /// The size of the code, in bytes.
    pub size: u64,
    /// The code, with its name and source lines.
    pub image: Arc<Image>,
}

/// Whether a mapping's name is that of a jitdump file.
pub fn is_jitdump(name: &str) -> bool {
    let pid = base_name(name)
        .strip_prefix("jit-")
        .and_then(|rest| rest.strip_suffix(".dump"));
    pid.is_some_and(|pid| pid.parse::<u32>().is_ok())
}

impl Finder {
    /// Reads the jitdump file that a mapping names.
    pub fn jitdump(&self, name: &str) -> Result<Jitdump, Missing> {
        let mut tried = Vec::new();
        let open = |path: &Path| read(self, name, &LoadedFile::open(&self.opener, path)?);
        open_first(self.paths_by_name(name), &mut tried, open).ok_or_else(|| Missing::after(tried))
    }
}

/// Part of the file, in the byte order of the machine that wrote it.
#[derive(Clone)]
struct Fields {
    bytes: Bytes,
    big_endian: bool,
}

impl Fields {
    fn u32(&self, at: usize) -> Option<u32> {
        let bytes = *self.bytes.get(at..)?.first_chunk()?;
        if self.big_endian {
            Some(u32::from_be_bytes(bytes))
        } else {
            Some(u32::from_le_bytes(bytes))
        }
    }

    fn u64(&self, at: usize) -> Option<u64> {
        let bytes = *self.bytes.get(at..)?.first_chunk()?;
        if self.big_endian {
            Some(u64::from_be_bytes(bytes))
        } else {
            Some(u64::from_le_bytes(bytes))
        }
    }

    fn slice(&self, offset: u64, size: u64) -> Option<Self> {
        Some(Self {
            bytes: self.bytes.slice(offset, size)?,
            big_endian: self.big_endian,
        })
    }
}

fn read(finder: &Finder, name: &str, file: &LoadedFile) -> Result<Jitdump, Reason> {
    let whole = Fields {
        bytes: file.bytes.clone(),
        big_endian: file.bytes.starts_with(&MAGIC.to_be_bytes()),
    };
    if whole.u32(header::MAGIC) != Some(MAGIC) {
        return Err(Reason::unusable("not a jitdump file"));
    }
    let cut_off = || Reason::unusable("its header is cut off");
    let version = whole.u32(header::VERSION).ok_or_else(cut_off)?;
    let header_size = whole.u32(header::TOTAL_SIZE).ok_or_else(cut_off)?;
    let flags = whole.u64(header::FLAGS).ok_or_else(cut_off)?;
    if version > 1 {
        return Err(Reason::Unusable(format!(
            "has version {version} of the jitdump format; only 1 is known"
        )));
    }
    let used_file = UsedFile::new(Role::Jitdump, file);
    let mut reader = RecordReader {
        finder,
        folder: &name[..name.len() - base_name(name).len()],
        file: &used_file,
        code: Vec::new(),
        by_index: HashMap::new(),
        line_tables: HashMap::new(),
    };
    let first_record = u64::from(header_size).max(header::MIN_SIZE);
    let damage = reader.read_records(&whole, first_record).err();
    Ok(Jitdump {
        arch_timestamps: flags & FLAG_ARCH_TIMESTAMP != 0,
        code: reader.code,
        damage,
        file: used_file,
    })
}

/// Collects the functions of a file, record by record.
struct RecordReader<'a> {
    finder: &'a Finder,
    /// The folder of the file on the traced machine, with its final slash.
    folder: &'a str,
    file: &'a UsedFile,
    code: Vec<JitCode>,
    /// The functions by their `code_index`, by which a move refers to one.
    by_index: HashMap<u64, Arc<Image>>,
    /// The records of source lines, by the address of their code, whose own record follows them.
    line_tables: HashMap<u64, Fields>,
}

impl RecordReader<'_> {
    /// Reads from `offset` to the end of the file, or up to the damage that the error describes.
    fn read_records(&mut self, whole: &Fields, mut offset: u64) -> Result<(), String> {
        while offset != whole.bytes.len() as u64 {
            let cut_off = || format!("the file ends inside the record at offset {offset:#x}");
            let start = whole.slice(offset, prefix::SIZE).ok_or_else(cut_off)?;
            let size = u64::from(start.u32(prefix::TOTAL_SIZE).ok_or_else(cut_off)?);
            // Some JITs grow the file ahead of their writes, which leaves zeros at its end.
            if size == 0 && is_all_zero(&whole.bytes[offset as usize..]) {
                break;
            }
            let record = whole.slice(offset, size).ok_or_else(cut_off)?;
            self.read_record(record)
                .ok_or_else(|| format!("the record at offset {offset:#x} is too short"))?;
            offset += size;
        }
        Ok(())
    }

    /// Returns `None` if the record is too short.
    fn read_record(&mut self, record: Fields) -> Option<()> {
        let time = record.u64(prefix::TIMESTAMP)?;
        match record.u32(prefix::ID)? {
            code_load::ID => self.read_load(&record, time)?,
            code_move::ID => self.read_move(&record, time)?,
            debug_info::ID => {
                let address = record.u64(debug_info::CODE_ADDR)?;
                self.line_tables.insert(address, record);
            }
            _ => {}
        }
        Some(())
    }

    fn read_load(&mut self, record: &Fields, time: u64) -> Option<()> {
        let pid = record.u32(code_load::PID)?;
        let address = record.u64(code_load::CODE_ADDR)?;
        let size = record.u64(code_load::CODE_SIZE)?;
        let index = record.u64(code_load::CODE_INDEX)?;
        let (symbol, code) = name_and_code(&record.bytes, size)?;

        let line_table = self.line_tables.remove(&address);
        let file = self.file.clone();
        let demangle = self.finder.options.demangle;
        let open = move || {
            let symbol = String::from_utf8_lossy(&symbol).into();
            let mut contents = Contents::function(code, symbol, demangle);
            if let Some(table) = line_table {
                contents.lines = source_lines(&table, address);
            }
            contents.used_files = vec![file];
            contents.file_offset = INJECTED_CODE_OFFSET;
            contents
        };
        // The image has the name of the file that `perf inject --jit` would write.
        let name = format!("{}jitted-{pid}-{index}.so", self.folder);
        let image = Arc::new(Image::lazy(self.finder, &name, None, open));
        self.by_index.insert(index, image.clone());
        self.code.push(JitCode {
            time,
            pid,
            address,
            size,
            image,
        });
        Some(())
    }

    fn read_move(&mut self, record: &Fields, time: u64) -> Option<()> {
        let pid = record.u32(code_move::PID)?;
        let address = record.u64(code_move::NEW_CODE_ADDR)?;
        let size = record.u64(code_move::CODE_SIZE)?;
        let index = record.u64(code_move::CODE_INDEX)?;
        if let Some(image) = self.by_index.get(&index).cloned() {
            self.code.push(JitCode {
                time,
                pid,
                address,
                size,
                image,
            });
        }
        Some(())
    }
}

/// The name in a load record, and its `size` bytes of code.
fn name_and_code(record: &Bytes, size: u64) -> Option<(Bytes, Bytes)> {
    let name_length = memchr::memchr(0, record.get(code_load::NAME..)?)?;
    let name = record.slice(code_load::NAME as u64, name_length as u64)?;
    let after_name = code_load::NAME + name_length + 1;
    let rest = &record[after_name..];
    let padding = (rest.len() as u64).checked_sub(size)?;
    // Padding may come before the code or after it. perf takes the code from the end, and JITs
    // follow perf; but zeros at the end where there are none after the name can only be padding.
    let is_padded_after =
        !is_all_zero(&rest[..padding as usize]) && is_all_zero(&rest[size as usize..]);
    let padding_before = if is_padded_after { 0 } else { padding };
    let code = record.slice(after_name as u64 + padding_before, size)?;
    Some((name, code))
}

fn is_all_zero(bytes: &[u8]) -> bool {
    bytes.iter().all(|&byte| byte == 0)
}

/// Reads a record of source lines. Each entry has an address, a line, a column and a file name.
fn source_lines(record: &Fields, code_address: u64) -> Vec<LineStart> {
    let mut lines = Vec::new();
    let mut entry = debug_info::ENTRIES;
    let mut file = Arc::<str>::from("");
    for _ in 0..record.u64(debug_info::NR_ENTRY).unwrap_or(0) {
        let Some(address) = record.u64(entry) else {
            break;
        };
        let Some(line) = record.u32(entry + debug_info::ENTRY_LINE) else {
            break;
        };
        let name = c_string(&record.bytes, entry + debug_info::ENTRY_NAME);
        if name != debug_info::SAME_NAME {
            file = String::from_utf8_lossy(name).into();
        }
        if let Some(offset) = address.checked_sub(code_address) {
            let file = file.clone();
            lines.push(LineStart { offset, file, line });
        }
        entry += debug_info::ENTRY_NAME + name.len() + 1;
    }
    lines.sort_by_key(|start| start.offset);
    lines
}
