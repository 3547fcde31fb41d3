//! The parts that a compiler splits off a function because they seldom run, such as `parse.cold`.

use super::table::{Symbol, SymbolTable};
use rustc_hash::FxHashMap;

impl Symbol<'_> {
    /// Whether this is the cold part of a function.
    pub fn is_cold_part(&self) -> bool {
        self.linkage_name().contains(".cold")
    }
}

impl SymbolTable {
    /// The index of the function that each cold part belongs to, by the part's index.
    ///
    /// Static functions of several files may have one name. If each has a cold part, the linker has
    /// kept both in the same order.
    pub fn owners_of_cold_parts(&self) -> FxHashMap<u32, u32> {
        let mut by_name = FxHashMap::<_, Vec<u32>>::default();
        for symbol in self.iter() {
            let indexes = by_name.entry(symbol.linkage_name()).or_default();
            indexes.push(symbol.index);
        }
        let mut owners = FxHashMap::default();
        for (name, parts) in &by_name {
            let Some(functions) = name.split_once(".cold").and_then(|it| by_name.get(it.0)) else {
                continue;
            };
            let first = functions.len().saturating_sub(parts.len());
            let functions = functions[first..].iter().cycle();
            owners.extend(parts.iter().zip(functions));
        }
        owners
    }
}
