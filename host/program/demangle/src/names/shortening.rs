//! Shortens long names by leaving out what is in their brackets, the innermost first.
//!
//! Names that would then look alike keep the brackets in which they differ:
//!
//! ```text
//! void sort<vector<pair<int, long>>, Less>(Range)     void sort<vector<pair<int, long>>, …>(…)
//! void sort<vector<pair<int, char>>, Less>(Range)     void sort<vector<pair<int, char>>, …>(…)
//! ```

use super::brackets;
use std::collections::BTreeMap;
use std::ops::Range;

/// Brackets within more than this many others are left out first.
const MAX_DEPTH: usize = 3;
/// The way to a difference is followed through at most this many brackets.
const MAX_NESTING: usize = 32;

/// A form of each name that has at most `width` characters, if leaving out brackets can do that.
/// Different names stay different.
pub fn shorten(names: &[&str], width: usize) -> Vec<String> {
    let mut short: Vec<String> = names.iter().map(|name| fitted(name, width)).collect();
    let mut alike = BTreeMap::<String, Vec<usize>>::new();
    for (index, text) in short.iter().enumerate() {
        alike.entry(text.clone()).or_default().push(index);
    }
    for indexes in alike.into_values() {
        let mut distinct: Vec<&str> = indexes.iter().map(|&index| names[index]).collect();
        distinct.sort_unstable();
        distinct.dedup();
        if distinct.len() == 1 {
            continue;
        }
        let told_apart = tell_apart(&distinct);
        for index in indexes {
            let rank = distinct.partition_point(|name| *name < names[index]);
            short[index].clone_from(&told_apart[rank]);
        }
    }
    short
}

fn fitted(name: &str, width: usize) -> String {
    let mut text = name.to_owned();
    for depth in (0..=MAX_DEPTH).rev() {
        if text.chars().count() <= width {
            break;
        }
        text = Elision::of(name, depth, &[]);
    }
    if text.chars().count() > width {
        text = without_modules_of_impls(&text);
    }
    text
}

/// Makes Rust's `<a::Type as b::Trait>::f` into `<Type as Trait>::f`. Those brackets are part of the
/// path, so they cannot be emptied.
fn without_modules_of_impls(name: &str) -> String {
    let mut text = String::new();
    let mut done = 0;
    for pair in brackets::outermost(name) {
        if name[pair.clone()].starts_with('<') {
            text += &name[done..=pair.start];
            let words = name[brackets::inside(&pair)].split(' ');
            let words = words.map(|word| word.rsplit("::").next().unwrap_or(word));
            text += &words.collect::<Vec<_>>().join(" ");
            done = pair.end - 1;
        }
    }
    text + &name[done..]
}

/// Gives each of some sorted names the places at which it parts from the others.
fn tell_apart(names: &[&str]) -> Vec<String> {
    let shared: Vec<usize> = names
        .windows(2)
        .map(|pair| {
            let bytes = pair[0].bytes().zip(pair[1].bytes());
            bytes.take_while(|(one, other)| one == other).count()
        })
        .collect();
    let mut texts = Vec::new();
    for (index, name) in names.iter().enumerate() {
        let neighbours = index.saturating_sub(1)..shared.len().min(index + 1);
        texts.push(Elision::of(name, 0, &shared[neighbours]));
    }
    let mut uses = BTreeMap::<String, usize>::new();
    for text in &texts {
        *uses.entry(text.clone()).or_default() += 1;
    }
    for (text, name) in texts.iter_mut().zip(names) {
        if uses[text] > 1 {
            *text = (*name).into();
        }
    }
    texts
}

/// A name while it is copied with some of its brackets emptied.
struct Elision<'a> {
    name: &'a str,
    /// How many levels of brackets are kept in any case.
    depth: usize,
    /// The positions that must stay visible.
    kept: &'a [usize],
    text: String,
}

impl Elision<'_> {
    fn of(name: &str, depth: usize, kept: &[usize]) -> String {
        let mut elision = Elision {
            name,
            depth,
            kept,
            text: String::new(),
        };
        elision.copy(0..name.len(), 0);
        elision.text
    }

    /// Copies a part of the name that lies within `level` brackets.
    fn copy(&mut self, part: Range<usize>, level: usize) {
        let mut done = part.start;
        for pair in brackets::outermost(&self.name[part.clone()]) {
            let inside = brackets::inside(&(part.start + pair.start..part.start + pair.end));
            self.text += &self.name[done..inside.start];
            done = inside.end;
            let before = self.name[..inside.start - 1].chars().next_back();
            // These are names themselves: `{lambda()#1}`, `(anonymous namespace)`, `<A as B>`.
            let is_identifier = level == 0 && matches!(before, None | Some(':' | ' '));
            if is_identifier || level < self.depth {
                self.copy(inside, level + 1);
            } else if level < MAX_NESTING && self.keeps(&inside) {
                self.copy_kept_items(inside, level + 1);
            } else if !inside.is_empty() {
                self.text.push('…');
            }
        }
        self.text += &self.name[done..part.end];
    }

    /// Copies those items of a list that hold a kept position.
    fn copy_kept_items(&mut self, list: Range<usize>, level: usize) {
        let commas = brackets::outside(&self.name[list.clone()])
            .filter(|&(_, character)| character == ',')
            .map(|(at, _)| list.start + at);
        let ends: Vec<usize> = commas.chain([list.end]).collect();
        let mut start = list.start;
        let mut is_eliding = false;
        for end in ends {
            let is_first = start == list.start;
            if self.keeps(&(start..end)) {
                self.text += if is_first { "" } else { "," };
                self.copy(start..end, level);
                is_eliding = false;
            } else if !is_eliding {
                self.text += if is_first { "…" } else { ", …" };
                is_eliding = true;
            }
            start = end + 1;
        }
    }

    fn keeps(&self, part: &Range<usize>) -> bool {
        let with_end = part.start..=part.end;
        self.kept.iter().any(|at| with_end.contains(at))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_innermost_brackets_go_first() {
        let name = "std::map<int, std::pair<long, long> >::find(int const&) const";
        let short = |width| shorten(&[name], width).remove(0);
        assert_eq!(short(80), name);
        assert_eq!(
            short(60),
            "std::map<int, std::pair<…> >::find(int const&) const"
        );
        assert_eq!(short(10), "std::map<…>::find(…) const");
        let rust = "range::<impl iter::Iterator for ops::Range<A>>::next";
        assert_eq!(
            shorten(&[rust], 10),
            ["range::<impl Iterator for Range<…>>::next"]
        );
    }

    #[test]
    fn names_keep_what_tells_them_apart() {
        let names = [
            "void sort<Less, vec<pair<int, long> >, Swap>(Range)",
            "void sort<Less, vec<pair<int, char> >, Swap>(Range)",
            "(anonymous namespace)::run(Range)",
            "void sort<Less, vec<pair<int, char> >, Swap>(Range)",
        ];
        assert_eq!(
            shorten(&names, 20),
            [
                "void sort<…, vec<pair<…, long> >, …>(…)",
                "void sort<…, vec<pair<…, char> >, …>(…)",
                "(anonymous namespace)::run(…)",
                "void sort<…, vec<pair<…, char> >, …>(…)",
            ]
        );
    }

    #[test]
    fn unbalanced_and_deep_brackets_stay_distinct() {
        let deep = |leaf: &str| format!("f{}{leaf}{}", "<a".repeat(999), ">".repeat(999));
        let names = [&deep("é"), &deep("è"), "operator<<(a", "a>>)é"];
        let short = shorten(&names, 4);
        assert_eq!(short, names);
    }
}
