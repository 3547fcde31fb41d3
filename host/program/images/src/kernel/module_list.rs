//! `/proc/modules` and copies of it, with lines of `NAME SIZE USES USERS STATE ADDRESS`.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::path::Path;

use super::options::Module;
use crate::file::LoadedFile;
use crate::missing::Reason;
use crate::opener::Opener;
use crate::paths::short_name;
use crate::text::{first_word, lines, parse_hex, strip_hex_prefix};

/// A distribution ships about 7,000 modules, and a machine loads a few hundred.
const MAX_MODULES: usize = 10_000;

/// The modules that a kernel had loaded.
pub(super) struct ModuleList {
    pub file: LoadedFile,
    /// The modules, from the highest address down. A module's size counts its data too, which newer
    /// kernels place apart from the code, so it may run into the next module.
    pub modules: Vec<Module>,
}

impl ModuleList {
    pub fn read(opener: &Opener, path: &Path) -> Result<Self, Reason> {
        let bytes = opener.read(path)?;
        let modules = parse(&ptframe_text::decode(&bytes))?;
        let file = LoadedFile::new(Some(path), bytes);
        Ok(Self { file, modules })
    }

    /// The first of `recorded` that this list does not have at the same address.
    pub fn first_moved<'a>(&self, recorded: &'a [Module]) -> Option<&'a Module> {
        let starts: HashMap<&str, u64> = self
            .modules
            .iter()
            .map(|module| (&*module.path, module.start))
            .collect();
        recorded
            .iter()
            .find(|module| starts.get(&*short_name(&module.path)) != Some(&module.start))
    }
}

fn parse(text: &str) -> Result<Vec<Module>, Reason> {
    let mut modules: Vec<Module> = lines(text)
        .filter_map(parse_line)
        .take(MAX_MODULES + 1)
        .collect();
    if modules.is_empty() && lines(text).next().is_some() {
        return Err(Reason::unusable(
            "has no lines in the form of /proc/modules",
        ));
    }
    if !modules.is_empty() && modules.iter().all(|module| module.start == 0) {
        return Err(Reason::unusable(
            "all its addresses are zero; copy /proc/modules as root, with \
             kernel.kptr_restrict below 2",
        ));
    }
    if modules.len() > MAX_MODULES {
        return Err(Reason::Unusable(format!(
            "lists more than {MAX_MODULES} modules"
        )));
    }
    modules.sort_by_key(|module| Reverse(module.start));
    Ok(modules)
}

fn parse_line(line: &str) -> Option<Module> {
    let (name, rest) = first_word(line);
    let (size, _) = first_word(rest);
    let size: u64 = size.parse().ok()?;
    // Taint flags such as `(OE)` may follow the address.
    let mut words = rest.split_ascii_whitespace();
    let address = words.rfind(|word| strip_hex_prefix(word).is_some())?;
    let start = parse_hex(address)?;
    Some(Module {
        path: format!("[{name}]"),
        start,
        end: start.saturating_add(size),
        build_id: None,
    })
}
