//! The parser's state, and the small readers that all parts of the grammar use.

use super::limits::{MAX_DEPTH, MAX_PRODUCTIONS};
use super::tree::Tree;

/// What [`Parser::peek`] gives past the end of the name.
pub(super) const END: u8 = 0;

/// The two ways in which compilers mangle `A<T>::member` after `sr`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ScopeMangling {
    /// Qualifiers follow, up to an `E`, as the ABI has it.
    Standard,
    /// One type follows.
    OldGcc,
}

/// A recursive-descent parser. A method that reads a production of the ABI's grammar is named after
/// it, and returns `None` if the input does not match.
pub(super) struct Parser<'a> {
    /// The input that has not been read.
    pub rest: &'a str,
    /// What `S_`, `S0_` and so on refer to.
    pub substitutions: Vec<Tree<'a>>,
    pub scope_mangling: ScopeMangling,
    /// Whether this is the type of `operator T`, where template arguments may be the operator's.
    pub in_conversion: bool,
    /// The name that a constructor would have here.
    pub class_name: &'a str,
    /// How many calls of [`Self::nested`] are running.
    pub depth: u32,
    /// How many calls of [`Self::nested`] there have been.
    productions: u32,
}

impl<'a> Parser<'a> {
    pub fn new(input: &'a str, scope_mangling: ScopeMangling) -> Self {
        Self {
            rest: input,
            substitutions: Vec::new(),
            scope_mangling,
            in_conversion: false,
            class_name: "",
            depth: 0,
            productions: 0,
        }
    }

    /// The byte that comes `ahead` bytes after the next one, or [`END`].
    pub fn peek(&self, ahead: usize) -> u8 {
        self.rest.as_bytes().get(ahead).copied().unwrap_or(END)
    }

    /// Skips `prefix` if it comes next, and says whether it did.
    pub fn eat(&mut self, prefix: &str) -> bool {
        let Some(rest) = self.rest.strip_prefix(prefix) else {
            return false;
        };
        self.rest = rest;
        true
    }

    /// Skips `prefix`, and fails if something else comes next.
    pub fn expect(&mut self, prefix: &str) -> Option<()> {
        self.eat(prefix).then_some(())
    }

    pub fn take(&mut self, length: usize) -> Option<&'a str> {
        let (taken, rest) = self.rest.split_at_checked(length)?;
        self.rest = rest;
        Some(taken)
    }

    pub fn take_while(&mut self, accepts: impl Fn(u8) -> bool) -> &'a str {
        let length = self.rest.bytes().take_while(|&byte| accepts(byte)).count();
        self.take(length).unwrap_or_default()
    }

    pub fn digits(&mut self) -> &'a str {
        self.take_while(|byte| byte.is_ascii_digit())
    }

    /// Reads an index: `_` is zero, `0_` is one, and so on.
    pub fn index(&mut self, radix: u32) -> Option<usize> {
        let digits =
            self.take_while(|byte| char::from(byte).is_digit(radix) && !byte.is_ascii_lowercase());
        self.expect("_")?;
        if digits.is_empty() {
            return Some(0);
        }
        let number = u32::from_str_radix(digits, radix).ok()?;
        Some(number as usize + 1)
    }

    /// Runs `read` within the limits on depth and work. Every cycle in the grammar passes through
    /// here.
    pub fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        self.depth += 1;
        self.productions += 1;
        let result = if self.depth > MAX_DEPTH || self.productions > MAX_PRODUCTIONS {
            None
        } else {
            read(self)
        };
        self.depth -= 1;
        result
    }

    /// Reads items until `end` comes, and skips that too.
    pub fn until(
        &mut self,
        end: &str,
        read: fn(&mut Self) -> Option<Tree<'a>>,
    ) -> Option<Vec<Tree<'a>>> {
        let mut items = Vec::new();
        while !self.eat(end) {
            items.push(read(self)?);
        }
        Some(items)
    }

    /// Makes `tree` the next substitution, and returns it.
    pub fn add_substitution(&mut self, tree: Tree<'a>) -> Tree<'a> {
        self.substitutions.push(tree.clone());
        tree
    }
}
