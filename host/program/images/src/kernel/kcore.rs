//! kcore: the kernel's memory as an ELF core file. perf's copy holds only the code.

use std::io::Read;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::kallsyms::Kallsyms;
use super::{KernelMap, KernelOptions, Module, disjoint, modules};
use crate::bytes::{Bytes, open_regular};
use crate::find::File;
use crate::image::Contents;
use crate::{Finder, Image, Missing, Reason, Role, Segment, UsedFile};

/// The most that is copied out of the running kernel for one mapping. Kernels have 10 to 50 MiB of code.
const PIECE_LIMIT: u64 = 256 << 20;

pub(super) struct Kcore {
    path: PathBuf,
    /// `None` for the running kernel's, which spans the whole address space and cannot be mapped.
    pub copy: Option<File>,
    /// The smaller come first: on arm64, the text is also inside the segment of vmalloc.
    segments: Vec<Segment>,
    pub kallsyms: Arc<Kallsyms>,
    pub module_list: Option<File>,
}

impl Kcore {
    /// Opens the `kcore` in `folder`, if it shows the kernel and its modules where the recording saw them.
    pub fn open(
        folder: &Path,
        kallsyms: Arc<Kallsyms>,
        recorded: &[Module],
    ) -> Result<Self, Reason> {
        let path = folder.join("kcore");
        let is_live = folder == Path::new("/proc");
        let file = if is_live {
            File::new(Some(&path), head_of(&path)?)
        } else {
            File::open(&path)?
        };
        let elf = file
            .elf
            .as_ref()
            .ok_or_else(|| Reason::Unusable("not an ELF file".into()))?;
        let mut segments = elf.layout.segments.clone();
        segments.retain(|segment| segment.executable && segment.file_size != 0);
        segments.sort_by_key(|segment| segment.file_size);
        if segments.is_empty() {
            return Err(Reason::Unusable("has no executable segment".into()));
        }
        if !kallsyms.same_boot {
            return Err(Reason::Unusable(
                "is from another boot: the kernel is at another address".into(),
            ));
        }
        let module_list = modules::read_list(&folder.join("modules")).ok();
        if let Some((_, listed)) = &module_list
            && let Some(moved) = modules::first_moved(recorded, listed)
        {
            return Err(Reason::Unusable(format!(
                "does not have the module {:?} where it was traced",
                moved.path
            )));
        }
        let (copy, module_list) = (
            (!is_live).then_some(file),
            module_list.map(|(file, _)| file),
        );
        Ok(Self {
            path,
            copy,
            segments,
            kallsyms,
            module_list,
        })
    }

    /// As in perf, modules are part of the kernel's image here, and have its name.
    pub fn maps(
        &self,
        finder: &Finder,
        options: &KernelOptions,
        modules: &[Module],
    ) -> Vec<KernelMap> {
        let long_name = Some(finder.shown_name(&self.path));
        let Some(file) = &self.copy else {
            let text = self
                .kallsyms
                .address_of("_stext")
                .zip(self.kallsyms.address_of("_etext"));
            let text = text
                .map(|(start, end)| start..end)
                .or(options.extent.clone());
            let pieces = text
                .into_iter()
                .chain(modules.iter().map(|module| module.start..module.end));
            return pieces
                .filter_map(|piece| self.piece(finder, &options.name, piece))
                .collect();
        };
        let (kallsyms, segments) = (self.kallsyms.clone(), self.segments.clone());
        let sources = vec![UsedFile::new(Role::Kcore, file)];
        let contents = Contents {
            long_name,
            sources,
            ..Contents::of(Ok(file.clone()))
        }
        .with_symbols(move || kallsyms.table(|_, address| offset_of(&segments, address)));
        let image = Arc::new(Image::ready(finder, &options.name, contents));
        disjoint(self.segments.iter().map(|segment| KernelMap {
            start: segment.address,
            end: segment.address.saturating_add(segment.file_size),
            offset: segment.offset,
            image: image.clone(),
        }))
    }

    /// An image that copies `addresses` out of the file when it is first used.
    fn piece(&self, finder: &Finder, name: &str, addresses: Range<u64>) -> Option<KernelMap> {
        let Range { start, end } = addresses;
        let size = end.checked_sub(start).filter(|&size| size <= PIECE_LIMIT)?;
        let position = offset_of(&self.segments, start)?;
        let (path, kallsyms) = (self.path.clone(), self.kallsyms.clone());
        let image = Image::lazy(finder, name, None, move || {
            let read = || {
                let mut code = vec![0; size as usize];
                open_regular(&path)?.read_exact_at(&mut code, position)?;
                Ok(File {
                    path: None,
                    bytes: Bytes::new(code),
                    elf: None,
                })
            };
            let code = read().map_err(|reason| Missing::at(&path, reason));
            Contents {
                long_name: Some(path.to_string_lossy().into()),
                position,
                ..Contents::of(code)
            }
            .with_symbols(move || {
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

fn offset_of(segments: &[Segment], address: u64) -> Option<u64> {
    let segment = segments
        .iter()
        .find(|segment| address.wrapping_sub(segment.address) < segment.file_size)?;
    Some(
        segment
            .offset
            .wrapping_add(address.wrapping_sub(segment.address)),
    )
}

/// Enough for a thousand program headers.
fn head_of(path: &Path) -> Result<Bytes, Reason> {
    let mut head = Vec::new();
    open_regular(path)?.take(1 << 16).read_to_end(&mut head)?;
    Ok(Bytes::new(head))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn running_kernel_is_copied_in_pieces() {
        let folder = tempfile::tempdir().unwrap();
        let (path, names) = (folder.path().join("kcore"), folder.path().join("kallsyms"));
        std::fs::write(&path, b"....TEXT..MOD").unwrap();
        std::fs::write(
            &names,
            "1000 T _stext\n1002 T second\n1004 T _etext\n1006 t inside\t[fs]\n",
        )
        .unwrap();
        let kcore = Kcore {
            path,
            copy: None,
            segments: vec![Segment {
                address: 0x1000,
                offset: 4,
                file_size: 9,
                memory_size: 9,
                alignment: 1,
                executable: true,
            }],
            kallsyms: Arc::new(Kallsyms::read(&names, None).unwrap()),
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
