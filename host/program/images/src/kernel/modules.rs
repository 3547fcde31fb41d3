//! Kernel modules: their list, and their files. A module's image starts at its `.text`.

use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::KernelMap;
use super::kallsyms::Kallsyms;
use super::linking::{Exports, link};
use crate::bytes::Bytes;
use crate::elf::Elf;
use crate::elf::symbols::{add_table, offset_by_section};
use crate::find::File;
use crate::image::Contents;
use crate::symbols::Builder;
use crate::text::{base_name, decode, first_word, hex, lines};
use crate::{BuildId, Finder, Image, Missing, Reason, Role, SymbolTable, UsedFile, compression};

const COMPRESSIONS: [&str; 3] = [".xz", ".zst", ".gz"];
/// A distribution ships about 7,000 modules, and a machine loads a few hundred.
const LIST_LIMIT: usize = 10_000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Module {
    /// `/lib/modules/…/ext4.ko.xz`, or `[ext4]` if the recorder did not find the file.
    pub path: String,
    pub start: u64,
    pub end: u64,
    pub build_id: Option<BuildId>,
}

fn without_compression(path: &str) -> &str {
    COMPRESSIONS
        .iter()
        .find_map(|suffix| path.strip_suffix(suffix))
        .unwrap_or(path)
}

/// `[snd_pcm]` for `…/snd-pcm.ko.xz`, as kallsyms has it.
pub(crate) fn short_name(path: &str) -> String {
    match without_compression(base_name(path)).strip_suffix(".ko") {
        Some(name) => format!("[{}]", name.replace('-', "_")),
        None => base_name(path).into(),
    }
}

/// Reads lines of `NAME SIZE USES USERS STATE ADDRESS`.
pub(super) fn read_list(path: &Path) -> Result<(File, Vec<Module>), Reason> {
    let bytes = Bytes::read(path)?;
    let text = decode(&bytes);
    let module = |line| {
        let (name, rest) = first_word(line);
        let size: u64 = std::str::from_utf8(first_word(rest).0).ok()?.parse().ok()?;
        let start = hex(rest
            .rsplit(u8::is_ascii_whitespace)
            .find(|word| matches!(word, [b'0', b'x' | b'X', ..]))?)?;
        let path = format!("[{}]", String::from_utf8_lossy(name));
        Some(Module {
            path,
            start,
            end: start.saturating_add(size),
            build_id: None,
        })
    };
    let mut modules: Vec<Module> = lines(&text)
        .filter_map(module)
        .take(LIST_LIMIT + 1)
        .collect();
    let complaint = match modules.len() {
        0 if lines(&text).next().is_some() => "has no lines in the form of /proc/modules".into(),
        1.. if modules.iter().all(|module| module.start == 0) => {
            "all its addresses are zero; copy /proc/modules as root, with kernel.kptr_restrict below 2".into()
        }
        count if count > LIST_LIMIT => format!("lists more than {LIST_LIMIT} modules"),
        _ => {
            // The size counts data too, which newer kernels place apart from the code.
            modules.sort_by_key(|module| std::cmp::Reverse(module.start));
            return Ok((File::new(Some(path), bytes), modules));
        }
    };
    Err(Reason::Unusable(complaint))
}

/// The first of `recorded` that `listed` does not have at the same address.
pub(super) fn first_moved<'a>(recorded: &'a [Module], listed: &[Module]) -> Option<&'a Module> {
    let starts: HashMap<&str, u64> = listed
        .iter()
        .map(|module| (&*module.path, module.start))
        .collect();
    recorded
        .iter()
        .find(|module| starts.get(&*short_name(&module.path)) != Some(&module.start))
}

pub(super) fn maps(
    finder: &Finder,
    modules: &[Module],
    kallsyms: Option<&Arc<Kallsyms>>,
    exports: &Exports,
) -> Vec<KernelMap> {
    // Where one module's size runs into the next, the next wins.
    let mut modules = modules.to_vec();
    modules.sort_by_key(|module| std::cmp::Reverse(module.start));
    let map = |module: Module| {
        let Module {
            start,
            end,
            build_id,
            ..
        } = module;
        // perf shows the path if it met the module in the table of build ids.
        let name = if build_id.is_some() {
            module.path.clone()
        } else {
            short_name(&module.path)
        };
        let (searcher, kallsyms, exports) = (finder.clone(), kallsyms.cloned(), exports.clone());
        let image = Image::lazy(finder, &name, build_id, move || {
            open(&searcher, module, kallsyms, &exports)
        });
        KernelMap {
            start,
            end,
            offset: 0,
            image: Arc::new(image),
        }
    };
    modules.into_iter().map(map).collect()
}

fn open(
    finder: &Finder,
    module: Module,
    kallsyms: Option<Arc<Kallsyms>>,
    exports: &Exports,
) -> Contents {
    let mut tried = Vec::new();
    let found = File::first(places(finder, &module), &mut tried, |path| {
        let file = File::new(Some(path), compression::unpack(Bytes::map(path)?)?);
        let file = file.with_build_id(module.build_id)?.with_code()?;
        let code = file.elf.as_deref().and_then(code_range);
        let bytes = file
            .elf
            .as_ref()
            .zip(code.as_ref())
            .and_then(|(elf, code)| link(elf, code, module.start, exports));
        let (code, bytes) = code
            .zip(bytes)
            .ok_or_else(|| Reason::Unusable("not a kernel module with code".into()))?;
        Ok((file, code, bytes))
    });
    let mut contents = Contents {
        long_name: Some(module.path.clone()),
        ..Contents::of(Err(Missing::after(tried)))
    };
    if let Some((file, code, bytes)) = found {
        contents.sources.push(UsedFile::new(Role::Binary, &file));
        contents.position = code.start;
        contents.code = Ok(File {
            bytes,
            ..file.clone()
        });
        if let Some(elf) = file.elf.filter(|elf| elf.symtab().is_some()) {
            return contents.with_symbols(move || symbols(&elf, code));
        }
    }
    contents.with_symbols(move || {
        let name = short_name(&module.path);
        let place = |of: &[u8], address: u64| {
            address
                .checked_sub(module.start)
                .filter(|_| of == name.as_bytes())
        };
        kallsyms
            .map(|kallsyms| kallsyms.table(place))
            .unwrap_or_default()
    })
}

fn places(finder: &Finder, module: &Module) -> Vec<PathBuf> {
    let mut paths: Vec<_> = finder
        .copies(&module.path)
        .map(|copy| copy.path.clone())
        .collect();
    paths.extend(finder.cached(module.build_id, "elf"));
    let named = if module.path.starts_with('[') {
        installed_path(finder, &module.path)
    } else {
        Some(module.path.clone())
    };
    let named = named.unwrap_or_else(|| format!("{}.ko", module.path.trim_matches(['[', ']'])));
    let mut candidates = finder.by_path(&named);
    // The copy at hand may be packed otherwise than the traced machine's.
    let others = COMPRESSIONS
        .iter()
        .chain(&[""])
        .map(|suffix| format!("{}{suffix}", without_compression(&named)));
    candidates.extend(
        others
            .flat_map(|name| finder.by_path(&name))
            .filter(|path| path.exists()),
    );
    paths.extend(
        candidates
            .into_iter()
            .filter(|path| path.as_path() != Path::new(base_name(&named))),
    );
    paths
}

/// Looks a module up in the index that `depmod` writes: lines of `PATH: DEPENDENCIES`.
fn installed_path(finder: &Finder, name: &str) -> Option<String> {
    let release = match &finder.guest_root {
        Some(_) => {
            let text = Bytes::read(&finder.rooted("/proc/version")).ok()?;
            ptframe_text::decode(&text)
                .split_whitespace()
                .nth(2)?
                .to_owned()
        }
        None => finder.options.kernel_release.clone()?,
    };
    let folder = format!("/lib/modules/{release}");
    let index = Bytes::read(&finder.rooted(&format!("{folder}/modules.dep"))).ok()?;
    let index = decode(&index);
    let mut paths =
        lines(&index).filter_map(|line| std::str::from_utf8(line).ok()?.split(':').next());
    paths
        .find(|path| short_name(path) == name)
        .map(|path| format!("{folder}/{path}"))
}

/// The file offsets of `.text` and of the code that follows it in the file just as the loader lays it out in memory.
fn code_range(elf: &Elf) -> Option<Range<u64>> {
    let text = elf.section(".text")?;
    let mut range = text.offset..text.offset.checked_add(text.size)?;
    let later = elf
        .sections
        .iter()
        .skip_while(|section| !std::ptr::eq(*section, text))
        .skip(1);
    for section in later.filter(|section| section.is_code()) {
        let placed =
            (range.end - range.start).checked_next_multiple_of(section.alignment.max(1))?;
        let is_apart = [b".init", b".exit"]
            .iter()
            .any(|prefix| elf.name_of(section).starts_with(*prefix));
        if is_apart || section.offset.checked_sub(range.start) != Some(placed) {
            break;
        }
        range.end = section.offset.checked_add(section.size)?;
    }
    Some(range)
}

fn symbols(elf: &Elf, code: Range<u64>) -> SymbolTable {
    let mut builder = Builder::new(false);
    if let Some(table) = elf.symtab() {
        add_table(&mut builder, elf, elf, table, |symbol, _, section| {
            let offset = offset_by_section(elf, symbol, section);
            (section.is_code() && code.contains(&offset)).then(|| offset - code.start)
        });
    }
    builder.settle();
    builder.finish()
}
