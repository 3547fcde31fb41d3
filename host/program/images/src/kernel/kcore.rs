//! kcore, the kernel's memory as an ELF core file. perf's copy holds only the code.

use std::collections::HashSet;
use std::io::Read;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ptframe_isa::Machine;

use super::kallsyms::Kallsyms;
use super::map::{KernelMap, without_overlaps};
use super::module_list::ModuleList;
use super::options::{KernelOptions, Module};
use crate::bytes::Bytes;
use crate::contents::Contents;
use crate::elf::Segment;
use crate::file::LoadedFile;
use crate::find::Finder;
use crate::image::Image;
use crate::missing::{Missing, Reason};
use crate::opener::Opener;
use crate::paths::short_name;
use crate::used_file::{Role, UsedFile};

/// The most that is copied out of the running kernel for one mapping. Kernels have 10 to 50 MiB of
/// code.
const MAX_LIVE_MAP_SIZE: u64 = 256 << 20;
/// How much of the running kernel's file is read for its headers. It is enough for a thousand
/// program headers.
const LIVE_HEADERS_SIZE: u64 = 1 << 16;

/// The smallest unit in which a kernel maps memory.
const PAGE_SIZE: usize = 4096;

/// The running kernel's `/proc/kcore` or a copy of it, with the files that go with it.
pub(super) struct Kcore {
    path: PathBuf,
    /// The file, if it is a copy. The running kernel's spans the whole address space, and cannot be
    /// mapped.
    pub copy: Option<LoadedFile>,
    /// The executable segments. The smaller come first, because on arm64 the text is also inside
    /// the segment of vmalloc.
    segments: Vec<Segment>,
    pub machine: Machine,
    pub kallsyms: Arc<Kallsyms>,
    pub module_list: Option<LoadedFile>,
}

impl Kcore {
    /// Opens the `kcore` in `folder`, if it shows the kernel and its modules where the recording
    /// saw them.
    pub fn open(
        opener: &Opener,
        folder: &Path,
        kallsyms: Arc<Kallsyms>,
        recorded: &[Module],
    ) -> Result<Self, Reason> {
        let path = folder.join("kcore");
        let is_live = folder == Path::new("/proc");
        let file = if is_live {
            LoadedFile::new(Some(&path), read_headers(opener, &path)?)
        } else {
            LoadedFile::open(opener, &path)?
        };
        let Some(elf) = &file.elf else {
            return Err(Reason::unusable("not an ELF file"));
        };
        let machine = elf.layout.machine;
        let mut segments = elf.layout.segments.clone();
        segments.retain(|segment| segment.executable && segment.file_size != 0);
        segments.sort_by_key(|segment| segment.file_size);
        if segments.is_empty() {
            return Err(Reason::unusable("has no executable segment"));
        }
        if !kallsyms.same_boot {
            return Err(Reason::unusable(
                "is from another boot: the kernel is at another address",
            ));
        }
        let module_list = ModuleList::read(opener, &folder.join("modules")).ok();
        if let Some(list) = &module_list
            && let Some(moved) = list.first_moved(recorded)
        {
            return Err(Reason::Unusable(format!(
                "does not have the module {:?} where it was traced",
                moved.path
            )));
        }
        if !is_live {
            file.warn_if_truncated(opener);
        }
        Ok(Self {
            path,
            machine,
            copy: if is_live { None } else { Some(file) },
            segments,
            kallsyms,
            module_list: module_list.map(|list| list.file),
        })
    }

    /// The mappings of the kernel and its modules. As in perf, they all have the kernel's name.
    pub fn maps(
        &self,
        finder: &Finder,
        options: &KernelOptions,
        modules: &[Module],
    ) -> Vec<KernelMap> {
        match &self.copy {
            Some(file) => self.maps_of_copy(finder, &options.name, file),
            None => self.live_maps(finder, options, modules),
        }
    }

    /// A mapping for each part of a segment that holds anything, all of one image.
    fn maps_of_copy(&self, finder: &Finder, name: &str, file: &LoadedFile) -> Vec<KernelMap> {
        let mut contents = Contents::new(Ok(file.clone()));
        contents.long_name = Some(finder.shown_name(&self.path));
        contents.used_files = vec![UsedFile::new(Role::Kcore, file)];
        let kallsyms = self.kallsyms.clone();
        let segments = self.segments.clone();
        let contents = contents
            .with_symbols(move || kallsyms.table(|_, address| offset_of(&segments, address)));
        let image = Arc::new(Image::ready(finder, name, contents));
        let kernel = self.kallsyms.extent().unwrap_or(0..u64::MAX);
        let mut parts = Vec::new();
        // Segments do not overlap in a sound file, and this bounds the work if they do.
        let mut budget = file.bytes.len() as u64;
        for segment in &self.segments {
            let end = segment.address.saturating_add(segment.file_size);
            let is_kernel = segment.address < kernel.end && kernel.start < end;
            if !is_kernel
                && let Some(bytes) = file.bytes.slice(segment.offset, segment.file_size)
                && let Some(rest) = budget.checked_sub(segment.file_size)
            {
                budget = rest;
                parts.extend(without_zero_pages(segment, &bytes));
            } else {
                parts.push(*segment);
            }
        }
        without_overlaps(parts.iter().map(|segment| KernelMap {
            start: segment.address,
            end: segment.address.saturating_add(segment.file_size),
            offset: segment.offset,
            image: image.clone(),
        }))
    }

    /// Mappings for the running kernel's text, its modules, and all other code that has a name. The
    /// segments themselves span gigabytes, which are mostly empty.
    fn live_maps(
        &self,
        finder: &Finder,
        options: &KernelOptions,
        modules: &[Module],
    ) -> Vec<KernelMap> {
        let mut ranges = Vec::new();
        if let Some(start) = self.kallsyms.address_of("_stext")
            && let Some(end) = self.kallsyms.address_of("_etext")
        {
            ranges.push(start..end);
        } else if let Some(extent) = &options.extent {
            ranges.push(extent.clone());
        }
        if let Some(alias) = self.machine.architecture().entry_alias()
            && let Some(start) = self.kallsyms.address_of(alias.start)
            && let Some(end) = self.kallsyms.address_of(alias.end)
        {
            ranges.push(start..end);
        }
        ranges.extend(modules.iter().map(|module| module.start..module.end));
        ranges.extend(self.named_code_apart_from(modules));
        ranges
            .into_iter()
            .filter_map(|addresses| self.live_map(finder, &options.name, addresses))
            .collect()
    }

    /// The addresses of BPF programs, trampolines, and the modules that are not among `modules`.
    fn named_code_apart_from(&self, modules: &[Module]) -> Vec<Range<u64>> {
        let known: HashSet<_> = modules
            .iter()
            .map(|module| short_name(&module.path))
            .collect();
        let mut ranges: Vec<Range<u64>> = Vec::new();
        for (owner, code) in self.kallsyms.code_outside_kernel() {
            if known.contains(&*String::from_utf8_lossy(owner)) {
                continue;
            }
            match ranges.last_mut() {
                Some(last) if last.end == code.start => last.end = code.end,
                _ => ranges.push(code),
            }
        }
        ranges
    }

    /// A mapping whose image copies `addresses` out of the file when it is first used.
    fn live_map(&self, finder: &Finder, name: &str, addresses: Range<u64>) -> Option<KernelMap> {
        let Range { start, end } = addresses;
        let segment = segment_at(&self.segments, start)?;
        let end = end.min(segment.address.saturating_add(segment.file_size));
        let size = end.checked_sub(start)?;
        if size > MAX_LIVE_MAP_SIZE {
            return None;
        }
        let file_offset = segment.offset_of(start);
        let path = self.path.clone();
        let kallsyms = self.kallsyms.clone();
        let opener = finder.opener.clone();
        let image = Image::lazy(finder, name, None, move || {
            let code = read_code(&opener, &path, file_offset, size);
            let holes = code.as_ref().map(|code| zero_pages(start, &code.bytes));
            let holes = holes.unwrap_or_default();
            let mut contents = Contents::new(code.map_err(|reason| Missing::at(&path, reason)));
            contents.holes = holes;
            contents.long_name = Some(path.to_string_lossy().into());
            contents.file_offset = file_offset;
            contents.with_symbols(move || {
                kallsyms.table(|_, address| address.checked_sub(start).filter(|&at| at < size))
            })
        });
        Some(KernelMap {
            start,
            end,
            offset: 0,
            image: Arc::new(image),
        })
    }
}

/// The first segment that holds `address`.
fn segment_at(segments: &[Segment], address: u64) -> Option<&Segment> {
    let holds = |segment: &&Segment| address.wrapping_sub(segment.address) < segment.file_size;
    segments.iter().find(holds)
}

/// The file offset of `address`, in the first segment that holds it.
fn offset_of(segments: &[Segment], address: u64) -> Option<u64> {
    Some(segment_at(segments, address)?.offset_of(address))
}

/// The runs of whole pages of zeros in the memory at `address`, as offsets into `bytes`.
///
/// kcore reads as zeros where nothing is mapped (`read_kcore_iter` in `fs/proc/kcore.c`). A module
/// that is loaded after the copy was made runs in just such a place.
fn zero_pages(address: u64, bytes: &[u8]) -> Vec<Range<u64>> {
    let first_page = address.wrapping_neg() as usize % PAGE_SIZE;
    let (pages, _) = bytes.get(first_page..).unwrap_or_default().as_chunks();
    let mut runs: Vec<Range<u64>> = Vec::new();
    for (index, page) in pages.iter().enumerate() {
        if *page != [0; PAGE_SIZE] {
            continue;
        }
        let start = (first_page + index * PAGE_SIZE) as u64;
        let end = start + PAGE_SIZE as u64;
        match runs.last_mut() {
            Some(last) if last.end == start => last.end = end,
            _ => runs.push(start..end),
        }
    }
    runs
}

/// The parts of a segment that are left around its [`zero_pages`]. `bytes` is its content.
fn without_zero_pages(segment: &Segment, bytes: &[u8]) -> Vec<Segment> {
    let mut holes = zero_pages(segment.address, bytes);
    holes.push(segment.file_size..segment.file_size);
    let mut parts = Vec::new();
    let mut start = 0;
    for hole in holes {
        parts.push(Segment {
            address: segment.address.saturating_add(start),
            offset: segment.offset + start,
            file_size: hole.start - start,
            ..*segment
        });
        start = hole.end;
    }
    parts
}

fn read_headers(opener: &Opener, path: &Path) -> Result<Bytes, Reason> {
    let file = opener.open(path)?;
    let mut headers = Vec::new();
    file.take(LIVE_HEADERS_SIZE).read_to_end(&mut headers)?;
    Ok(Bytes::new(headers))
}

fn read_code(opener: &Opener, path: &Path, offset: u64, size: u64) -> Result<LoadedFile, Reason> {
    let mut code = vec![0; size as usize];
    opener.open(path)?.read_exact_at(&mut code, offset)?;
    Ok(LoadedFile::from_code(Bytes::new(code)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn running_kernel_is_copied_in_pieces() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("kcore");
        let names = folder.path().join("kallsyms");
        std::fs::write(&path, b"....TEXT..MOD").unwrap();
        std::fs::write(
            &names,
            "1000 T _stext\n1002 T second\n1004 T _etext\n1006 t inside\t[fs]\n",
        )
        .unwrap();
        let kcore = Kcore {
            path,
            copy: None,
            machine: Machine::X86_64,
            segments: vec![Segment {
                address: 0x1000,
                offset: 4,
                file_size: 9,
                memory_size: 9,
                alignment: 1,
                executable: true,
            }],
            kallsyms: Arc::new(Kallsyms::read(&Opener::default(), &names, None).unwrap()),
            module_list: None,
        };
        let module = Module {
            path: "[fs]".into(),
            start: 0x1006,
            end: 0x1009,
            build_id: None,
        };
        let maps = kcore.maps(
            &Finder::new(Default::default()),
            &KernelOptions::default(),
            &[module],
        );
        assert_eq!(maps[0].image.bytes().unwrap(), b"TEXT");
        assert_eq!(maps[0].image.symbol(3).unwrap().name(), "second");
        assert_eq!(maps[1].image.bytes().unwrap(), b"MOD");
        assert_eq!(maps[1].image.symbol(0).unwrap().name(), "inside");
        assert_eq!(maps[1].image.file_offset(1), 11);
    }
}
