//! `jit-PID.dump`, in which a JIT logs the code that it makes (Linux's `jitdump-specification.txt`).
//!
//! The JIT maps the file, so its name is among a recording's mappings.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use crate::bytes::Bytes;
use crate::find::File;
use crate::image::Contents;
use crate::text::{base_name, c_string};
use crate::{Finder, Image, Missing, Reason, Role, UsedFile};

const MAGIC: u32 = 0x4a69_5444;
const HEADER_SIZE: u64 = 40;
const ARCH_TIMESTAMP: u64 = 1;
/// Each record starts with its kind, its size and a time.
const PREFIX_SIZE: u64 = 16;
const CODE_LOAD: u32 = 0;
const CODE_MOVE: u32 = 1;
const DEBUG_INFO: u32 = 2;
/// Where the code is in the files that `perf inject --jit` writes.
const INJECTED_CODE_OFFSET: u64 = 0x80;

pub struct Jitdump {
    /// Times are in the CPU's own clock (the TSC), not in the recording's.
    pub arch_timestamps: bool,
    /// In the file's order. Code that moves has one entry for each place, with the same image.
    pub code: Vec<JitCode>,
    /// Why the file could not be read to its end. What came before is in `code`.
    pub damage: Option<String>,
    pub file: UsedFile,
}

/// From `time` on, the image's first byte is at `address`.
#[derive(Clone, Debug)]
pub struct JitCode {
    pub time: u64,
    /// As the JIT saw it: in a container, this is not the recording's.
    pub pid: u32,
    pub address: u64,
    pub size: u64,
    pub image: Arc<Image>,
}

pub fn is_jitdump(name: &str) -> bool {
    let process = base_name(name)
        .strip_prefix("jit-")
        .and_then(|rest| rest.strip_suffix(".dump"));
    process.is_some_and(|process| process.parse::<u32>().is_ok())
}

impl Finder {
    /// Reads the jitdump file that a mapping names.
    pub fn jitdump(&self, name: &str) -> Result<Jitdump, Missing> {
        let mut tried = Vec::new();
        let open = |path: &Path| read(self, name, &File::open(path)?);
        File::first(self.by_path(name), &mut tried, open).ok_or_else(|| Missing::after(tried))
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
        Some(if self.big_endian {
            u32::from_be_bytes(bytes)
        } else {
            u32::from_le_bytes(bytes)
        })
    }

    fn u64(&self, at: usize) -> Option<u64> {
        let bytes = *self.bytes.get(at..)?.first_chunk()?;
        Some(if self.big_endian {
            u64::from_be_bytes(bytes)
        } else {
            u64::from_le_bytes(bytes)
        })
    }

    fn part(&self, offset: u64, size: u64) -> Option<Self> {
        Some(Self {
            bytes: self.bytes.slice(offset, size)?,
            big_endian: self.big_endian,
        })
    }
}

fn read(finder: &Finder, name: &str, file: &File) -> Result<Jitdump, Reason> {
    let whole = Fields {
        bytes: file.bytes.clone(),
        big_endian: file.bytes.starts_with(&MAGIC.to_be_bytes()),
    };
    if whole.u32(0) != Some(MAGIC) {
        return Err(Reason::Unusable("not a jitdump file".into()));
    }
    let (Some(version), Some(header_size), Some(flags)) =
        (whole.u32(4), whole.u32(8), whole.u64(32))
    else {
        return Err(Reason::Unusable("its header is cut off".into()));
    };
    if version > 1 {
        return Err(Reason::Unusable(format!(
            "has version {version} of the jitdump format; only 1 is known"
        )));
    }
    let used = UsedFile::new(Role::Jitdump, file);
    let folder = &name[..name.len() - base_name(name).len()];
    let mut reader = Reader {
        finder,
        folder,
        file: &used,
        code: Vec::new(),
        by_index: HashMap::new(),
        lines: HashMap::new(),
    };
    let damage = reader
        .read_records(&whole, u64::from(header_size).max(HEADER_SIZE))
        .err();
    Ok(Jitdump {
        arch_timestamps: flags & ARCH_TIMESTAMP != 0,
        code: reader.code,
        damage,
        file: used,
    })
}

struct Reader<'a> {
    finder: &'a Finder,
    folder: &'a str,
    file: &'a UsedFile,
    code: Vec<JitCode>,
    by_index: HashMap<u64, Arc<Image>>,
    /// Tables of lines by the address of their code, whose own record follows them.
    lines: HashMap<u64, Fields>,
}

impl Reader<'_> {
    fn read_records(&mut self, whole: &Fields, mut offset: u64) -> Result<(), String> {
        while offset != whole.bytes.len() as u64 {
            let cut = || format!("the file ends inside the record at offset {offset:#x}");
            let size = u64::from(
                whole
                    .part(offset, PREFIX_SIZE)
                    .and_then(|prefix| prefix.u32(4))
                    .ok_or_else(cut)?,
            );
            // Some JITs grow the file ahead of their writes, which leaves zeros at its end.
            if size == 0 && whole.bytes[offset as usize..].iter().all(|&byte| byte == 0) {
                break;
            }
            let record = whole.part(offset, size).ok_or_else(cut)?;
            self.read_record(record)
                .ok_or_else(|| format!("the record at offset {offset:#x} is too short"))?;
            offset += size;
        }
        Ok(())
    }

    fn read_record(&mut self, record: Fields) -> Option<()> {
        let time = record.u64(8)?;
        match record.u32(0)? {
            CODE_LOAD => {
                let (pid, address, size, index) = (
                    record.u32(16)?,
                    record.u64(32)?,
                    record.u64(40)?,
                    record.u64(48)?,
                );
                let image = self.function(
                    &record,
                    format!("{}jitted-{pid}-{index}.so", self.folder),
                    address,
                    size,
                )?;
                self.by_index.insert(index, image.clone());
                self.code.push(JitCode {
                    time,
                    pid,
                    address,
                    size,
                    image,
                });
            }
            CODE_MOVE => {
                let (pid, address, size, index) = (
                    record.u32(16)?,
                    record.u64(40)?,
                    record.u64(48)?,
                    record.u64(56)?,
                );
                let image = self.by_index.get(&index).cloned();
                self.code.extend(image.map(|image| JitCode {
                    time,
                    pid,
                    address,
                    size,
                    image,
                }));
            }
            DEBUG_INFO => drop(self.lines.insert(record.u64(16)?, record)),
            _ => {}
        }
        Some(())
    }

    /// The image has the name of the file that `perf inject --jit` would write.
    fn function(
        &mut self,
        record: &Fields,
        name: String,
        address: u64,
        size: u64,
    ) -> Option<Arc<Image>> {
        const NAME: usize = 56;
        let length = memchr::memchr(0, record.bytes.get(NAME..)?)?;
        let (symbol, code_start) = (
            record.bytes.slice(NAME as u64, length as u64)?,
            (NAME + length + 1) as u64,
        );
        let spare = (record.bytes.len() as u64 - code_start).checked_sub(size)?;
        // Padding may come before the code or after it. perf takes the code from the end, and JITs follow perf; but
        // zeros at the end where there are none after the name can only be padding.
        let is_zero = |part: &[u8]| part.iter().all(|&byte| byte == 0);
        let rest = &record.bytes[code_start as usize..];
        let padded_after = !is_zero(&rest[..spare as usize]) && is_zero(&rest[size as usize..]);
        let code = record
            .bytes
            .slice(code_start + if padded_after { 0 } else { spare }, size)?;

        let (table, file, demangle) = (
            self.lines.remove(&address),
            self.file.clone(),
            self.finder.options.demangle,
        );
        Some(Arc::new(Image::lazy(self.finder, &name, None, move || {
            let lines = table
                .map(|table| source_lines(&table, address))
                .unwrap_or_default();
            let function =
                Contents::function(code, String::from_utf8_lossy(&symbol).into(), demangle);
            Contents {
                lines,
                sources: vec![file],
                position: INJECTED_CODE_OFFSET,
                ..function
            }
        })))
    }
}

/// Entries of address, line, column and file name; the name `\xff` repeats the one before.
fn source_lines(record: &Fields, code_address: u64) -> Vec<(u64, Arc<str>, u32)> {
    let (mut lines, mut at, mut file) = (Vec::new(), 32, Arc::<str>::from(""));
    for _ in 0..record.u64(24).unwrap_or(0) {
        let (Some(address), Some(line)) = (record.u64(at), record.u32(at + 8)) else {
            break;
        };
        let name = c_string(&record.bytes, at + 16);
        if name != b"\xff" {
            file = String::from_utf8_lossy(name).into();
        }
        lines.extend(
            address
                .checked_sub(code_address)
                .map(|offset| (offset, file.clone(), line)),
        );
        at += 16 + name.len() + 1;
    }
    lines.sort_by_key(|(offset, ..)| *offset);
    lines
}
