//! `/proc/kallsyms` and copies of it, with lines of `ADDRESS TYPE NAME [MODULE]`. `System.map`
//! reads the same.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;
use std::path::Path;

use super::options::Module;
use crate::bytes::Bytes;
use crate::file::LoadedFile;
use crate::missing::Reason;
use crate::opener::Opener;
use crate::paths::short_name;
use crate::symbols::{Binding, Entry, SymbolTable, TableBuilder, end_of_next_page};
use crate::text::{first_word, lines, parse_hex};

const PAGE_SIZE: u64 = 4096;
/// How far code is taken to reach past the last symbol of a module or of generated code. kallsyms
/// has no sizes, and a module's stubs have no names.
const MAX_CODE_AFTER_SYMBOL: u64 = 256 << 10;

/// The symbols of a kernel and its modules.
pub(super) struct Kallsyms {
    pub file: LoadedFile,
    /// Whether the reference symbol is where the recording saw it.
    pub same_boot: bool,
    /// The file's text, in UTF-8.
    text: Bytes,
    /// The symbols in the order of their addresses. Those of the kernel itself have been moved to
    /// where they were in the traced boot.
    symbols: Vec<KernelSymbol>,
}

/// One line. The ranges are positions in the text, which is never longer than a `u32` can count.
struct KernelSymbol {
    address: u64,
    name: Range<u32>,
    /// The module's name in brackets. It is empty for the kernel itself.
    module: Range<u32>,
    binding: Binding,
    is_code: bool,
}

impl Kallsyms {
    /// Reads the file. `reference` is a symbol and the address that it had in the traced boot.
    pub fn read(
        opener: &Opener,
        path: &Path,
        reference: Option<&(String, u64)>,
    ) -> Result<Self, Reason> {
        let bytes = opener.read(path)?;
        let text = ptframe_text::decode(&bytes);
        let reference_name = reference.map(|(name, _)| name.as_str());
        let (mut symbols, reference_in_file) = parse(&text, reference_name);
        if symbols.is_empty() {
            return Err(Reason::unusable(
                "has no lines of the form \"ADDRESS TYPE NAME\"",
            ));
        }
        if symbols.iter().all(|symbol| symbol.address == 0) {
            return Err(Reason::unusable(
                "all its addresses are zero; copy /proc/kallsyms as root, with \
                 kernel.kptr_restrict below 2",
            ));
        }

        let mut shift = 0;
        if let Some((name, traced)) = reference {
            let Some(in_file) = reference_in_file else {
                return Err(Reason::Unusable(format!(
                    "has no symbol {name:?}, by which the recording places the kernel"
                )));
            };
            shift = traced.wrapping_sub(in_file);
            for symbol in &mut symbols {
                // Per-CPU variables count from zero, wherever the kernel is.
                let is_per_cpu = symbol.address < in_file / 2;
                if symbol.module.is_empty() && !is_per_cpu {
                    symbol.address = symbol.address.wrapping_add(shift);
                }
            }
        }
        symbols.sort_by_key(|symbol| symbol.address);

        let text = match text {
            Cow::Borrowed(text) => bytes.slice_of(text.as_bytes()),
            Cow::Owned(text) => Bytes::new(text),
        };
        Ok(Self {
            file: LoadedFile::new(Some(path), bytes),
            same_boot: shift == 0,
            text,
            symbols,
        })
    }

    pub fn address_of(&self, name: &str) -> Option<u64> {
        let mut symbols = self.symbols.iter();
        let symbol = symbols.find(|symbol| self.text_at(&symbol.name) == name.as_bytes())?;
        Some(symbol.address)
    }

    /// The names and addresses of the symbols that a module can link to. Those of modules count
    /// only if the file is from the traced boot.
    pub fn globals(&self) -> impl Iterator<Item = (Box<[u8]>, u64)> {
        let globals = self.symbols.iter().filter(|symbol| {
            let address_is_known = self.same_boot || symbol.module.is_empty();
            symbol.binding != Binding::Local && address_is_known
        });
        globals.map(|symbol| (self.text_at(&symbol.name).into(), symbol.address))
    }

    /// A symbol from which the shift of KASLR follows, and its address.
    pub fn reference(&self) -> Option<(String, u64)> {
        let mut names = ["_text", "_stext"].into_iter();
        names.find_map(|name| Some((name.into(), self.address_of(name)?)))
    }

    /// The addresses of a module's functions, by name. A name that it has twice is left out.
    pub fn functions_of(&self, module: &Module) -> HashMap<&[u8], u64> {
        let owner = short_name(&module.path);
        let first = self
            .symbols
            .partition_point(|symbol| symbol.address < module.start);
        let inside = self.symbols[first..].iter();
        let mut functions = HashMap::new();
        let mut repeated = Vec::new();
        for symbol in inside.take_while(|symbol| symbol.address < module.end) {
            if symbol.is_code && self.text_at(&symbol.module) == owner.as_bytes() {
                let name = self.text_at(&symbol.name);
                if functions.insert(name, symbol.address).is_some() {
                    repeated.push(name);
                }
            }
        }
        for name in repeated {
            functions.remove(name);
        }
        functions
    }

    /// The modules that have code here, and are not among `known`. There are none unless the file
    /// is from the traced boot.
    pub fn other_modules(&self, known: &[Module]) -> Vec<Module> {
        if !self.same_boot {
            return Vec::new();
        }
        let known: HashSet<_> = known
            .iter()
            .map(|module| short_name(&module.path))
            .collect();
        let mut extents: BTreeMap<&[u8], Range<u64>> = BTreeMap::new();
        for (owner, code) in self.code_outside_kernel() {
            extents.entry(owner).or_insert(code.clone()).end = code.end;
        }
        let mut modules = Vec::new();
        for (owner, extent) in extents {
            let path = String::from_utf8_lossy(owner).into_owned();
            let is_generated = path == "[bpf]" || path.starts_with("[__builtin__");
            if !is_generated && !known.contains(&path) {
                modules.push(Module {
                    path,
                    start: extent.start - extent.start % PAGE_SIZE,
                    end: extent.end,
                    build_id: None,
                });
            }
        }
        modules
    }

    /// The owner and the addresses of each function of a module or of generated code, in the order
    /// of their addresses.
    pub fn code_outside_kernel(&self) -> impl Iterator<Item = (&[u8], Range<u64>)> {
        let symbols = self.symbols.iter().enumerate();
        let outside = symbols.filter(|(_, symbol)| symbol.is_code && !symbol.module.is_empty());
        outside.map(|(index, symbol)| {
            let next = self
                .symbols
                .get(index + 1)
                .map_or(u64::MAX, |next| next.address);
            let end = next.min(symbol.address.saturating_add(MAX_CODE_AFTER_SYMBOL));
            (self.text_at(&symbol.module), symbol.address..end)
        })
    }

    /// The addresses from the first symbol of the kernel itself to the end of its last.
    pub fn extent(&self) -> Option<Range<u64>> {
        // Each CPU's entry trampoline is listed too, but is far from the kernel's text.
        let is_in_kernel = |symbol: &KernelSymbol| {
            symbol.module.is_empty()
                && !ptframe_isa::is_entry_trampoline(self.text_at(&symbol.name))
        };
        let first = self.symbols.iter().position(is_in_kernel)?;
        let last = self.symbols.iter().rposition(is_in_kernel)?;
        Some(self.symbols[first].address..self.end_of(last))
    }

    /// The symbols of one image.
    ///
    /// `offset_of` is given each symbol's module (`[ext4]`, or nothing) and address. It returns the
    /// symbol's offset in the image, or `None` to leave it out.
    pub fn table(&self, offset_of: impl Fn(&[u8], u64) -> Option<u64>) -> SymbolTable {
        let mut builder = TableBuilder::new(false);
        for (index, symbol) in self.symbols.iter().enumerate() {
            let Some(start) = offset_of(self.text_at(&symbol.module), symbol.address) else {
                continue;
            };
            let name = builder.copy_name(self.text_at(&symbol.name));
            let mut entry = Entry::new(start, self.end_of(index) - symbol.address, name);
            entry.binding = symbol.binding;
            builder.add(entry);
        }
        builder.normalize();
        builder.finish()
    }

    fn text_at(&self, range: &Range<u32>) -> &[u8] {
        &self.text[range.start as usize..range.end as usize]
    }

    /// A symbol lasts until the next, but not across the gap that follows the kernel or a module.
    fn end_of(&self, index: usize) -> u64 {
        let symbol = &self.symbols[index];
        if let Some(next) = self.symbols.get(index + 1)
            && self.text_at(&next.module) == self.text_at(&symbol.module)
        {
            return next.address;
        }
        end_of_next_page(symbol.address)
    }
}

/// The symbols of code and data, in the file's order, and the address that the file gives to the
/// symbol `reference`, of whatever type that is.
fn parse(text: &str, reference: Option<&str>) -> (Vec<KernelSymbol>, Option<u64>) {
    let position_of = |part: &str| {
        let start = (part.as_ptr().addr() - text.as_ptr().addr()) as u32;
        start..start + part.len() as u32
    };
    let mut symbols = Vec::new();
    let mut reference_address = None;
    for line in lines(text) {
        let (address, rest) = first_word(line);
        let (kind, rest) = first_word(rest);
        let (name, module) = first_word(rest);
        let Some(address) = parse_hex(address) else {
            continue;
        };
        let &[kind] = kind.as_bytes() else {
            continue;
        };
        if name.is_empty() {
            continue;
        }
        if module.is_empty() && reference == Some(name) {
            reference_address.get_or_insert(address);
        }
        let binding = match kind {
            b'T' | b'D' | b'B' => Binding::Global,
            b'W' => Binding::Weak,
            b't' | b'd' | b'b' | b'w' => Binding::Local,
            _ => continue,
        };
        if !ptframe_isa::may_be_mapping_symbol(name) {
            symbols.push(KernelSymbol {
                address,
                name: position_of(name),
                module: position_of(module),
                binding,
                is_code: matches!(kind, b'T' | b't' | b'W' | b'w'),
            });
        }
    }
    (symbols, reference_address)
}
