//! Where an instruction is in the source.

use std::sync::Arc;

use crate::paths::base_name;

/// A line of a source file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SourceLine {
    /// The whole path.
    pub file: Arc<str>,
    /// The number of the line, or zero for code that belongs to none.
    pub line: u32,
}

/// Writes `name.c:12`, as perf does. The alternate form (`{:#}`) has the whole path.
impl std::fmt::Display for SourceLine {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let file = if formatter.alternate() {
            &self.file
        } else {
            base_name(&self.file)
        };
        write!(formatter, "{file}:{}", self.line)
    }
}

/// An instruction's line, and the code that the compiler made it for.
#[derive(Clone, Debug, Default)]
pub struct Position {
    /// Its line in the innermost function. It is never line 0.
    pub line: Option<SourceLine>,
    /// That function's scope.
    pub scope: Option<Arc<Scope>>,
}

/// The code of a real function, or of one inlined call. Scopes lie within each other.
#[derive(Debug)]
pub struct Scope {
    /// Its number among the scopes of its image.
    pub id: u32,
    /// The function that it is the code of.
    pub function: Arc<Declaration>,
    /// The scope that it was inlined into. A real function has none.
    pub parent: Option<Arc<Scope>>,
    /// The line of the call in that scope.
    pub call: Option<SourceLine>,
    /// The number of scopes around it.
    pub depth: u32,
}

/// A function of the source.
#[derive(Debug, Default)]
pub struct Declaration {
    /// Its name, fully demangled.
    pub name: String,
    /// Its mangled name, if it has one.
    pub linkage_name: Option<String>,
    /// Where its definition starts.
    pub line: Option<SourceLine>,
}

impl Scope {
    /// This scope, and then those around it.
    pub fn outwards(self: &Arc<Scope>) -> impl Iterator<Item = &Arc<Scope>> {
        std::iter::successors(Some(self), |scope| scope.parent.as_ref())
    }

    /// Whether a call in this scope only leads to the rest of its own function. GCC splits a
    /// function to inline its first test, and has the call of the rest on the function's first line.
    pub(super) fn has_as_part(&self, callee: &Declaration, call: Option<&SourceLine>) -> bool {
        self.function.name == callee.name && call.is_some() && call == callee.line.as_ref()
    }

    /// Whether `inner` is this scope or lies within it.
    pub fn contains(&self, inner: &Arc<Scope>) -> bool {
        inner.outwards().any(|scope| scope.id == self.id)
    }
}

impl Position {
    /// The inlined calls that the instruction is in, the outermost first.
    pub fn inlined_calls(&self) -> Vec<&Arc<Scope>> {
        let scopes = self.scope.iter().flat_map(Scope::outwards);
        let mut calls: Vec<_> = scopes.filter(|scope| scope.depth != 0).collect();
        calls.reverse();
        calls
    }

    /// Its line in the scope at `depth`. That is the line of a call, unless the scope is the
    /// innermost.
    pub fn line_at(&self, depth: u32) -> Option<&SourceLine> {
        let mut scopes = self.scope.iter().flat_map(Scope::outwards);
        match scopes.find(|scope| scope.depth == depth + 1) {
            Some(callee) => callee.call.as_ref(),
            None => self.line.as_ref(),
        }
    }
}
