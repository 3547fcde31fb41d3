//! Three ways to read a profile: by function, from the root down, and from a function up to its
//! callers.

use super::{Node, Profile, ROOT};
use crate::{Cost, FunctionName, NameError, Weight};
use ptframe_stacks::Target;
use rustc_hash::FxHashMap;
use std::cmp::Reverse;

/// The figure by which functions are listed, the largest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sort {
    Own,
    Total,
    Calls,
}

/// Which rows of a tree to keep.
#[derive(Clone, Copy, Debug)]
pub struct Pruning {
    /// The least total, in percent of the tree's.
    pub min_share: f64,
    /// Levels below the first row, which is a thread's name or the function that was called.
    pub max_depth: u32,
}

/// A function, or in a tree one path to it.
#[derive(Clone, Copy, Debug)]
pub struct Row<'a> {
    pub function: &'a FunctionName,
    pub depth: u32,
    pub own: Cost,
    pub total: Cost,
    pub calls: u64,
    pub guessed: bool,
}

impl<'a> Row<'a> {
    fn empty(function: &'a FunctionName, depth: u32) -> Row<'a> {
        Row {
            function,
            depth,
            own: Cost::default(),
            total: Cost::default(),
            calls: 0,
            guessed: false,
        }
    }
}

impl Pruning {
    fn keeps(&self, cost: Cost, whole: Cost, weight: Weight) -> bool {
        cost.by(weight) as f64 * 100.0 >= self.min_share * whole.by(weight) as f64
    }
}

impl Profile {
    /// A row for each function, in the order of `sort`.
    pub fn by_function(&self, sort: Sort, weight: Weight) -> Vec<Row<'_>> {
        let mut rows: Vec<Row> = self
            .functions
            .iter()
            .map(|function| Row::empty(function, 0))
            .collect();
        // Where the subtree of each function's last outermost call ends. Calls inside it are in its
        // total already.
        let mut counted_until = vec![0; rows.len()];
        for (index, node) in (0..).zip(&self.nodes) {
            let row = &mut rows[node.function as usize];
            let until = &mut counted_until[node.function as usize];
            row.own += node.own;
            row.calls += node.calls;
            row.guessed |= node.guessed;
            if index >= *until {
                row.total += node.total;
                *until = node.end;
            }
        }
        rows.retain(|row| {
            !row.function.binary.is_empty() && (row.calls != 0 || row.total != Cost::default())
        });
        rows.sort_by_key(|row| {
            let first = match sort {
                Sort::Own => row.own.by(weight),
                Sort::Total => row.total.by(weight),
                Sort::Calls => row.calls,
            };
            Reverse((first, row.own.instructions))
        });
        rows
    }

    /// The call tree under each thread name, in preorder with the heaviest first.
    pub fn tree(&self, pruning: Pruning, weight: Weight) -> Vec<Row<'_>> {
        let mut rows = Vec::new();
        let mut pending = vec![ROOT];
        while let Some(index) = pending.pop() {
            let Node {
                function,
                depth,
                own,
                total,
                calls,
                guessed,
                ..
            } = *self.node(index);
            if index != ROOT {
                rows.push(Row {
                    function: self.function(function),
                    depth: depth - 1,
                    own,
                    total,
                    calls,
                    guessed,
                });
            }
            if depth <= pruning.max_depth {
                let first = pending.len();
                pending.extend(
                    self.children(index).filter(|&child| {
                        pruning.keeps(self.node(child).total, self.total(), weight)
                    }),
                );
                pending[first..]
                    .sort_by_key(|&child| (self.node(child).total.by(weight), Reverse(child)));
            }
        }
        rows
    }

    /// The functions called `name`, and under each its callers, theirs, and so on. A row's figures
    /// are those of the named function when reached that way.
    ///
    /// If `main` calls `f` and `f` calls itself, the row `main` has all the cost, and the row `f`
    /// only counts the inner calls. Otherwise their cost would appear twice.
    pub fn callers(
        &self,
        name: &str,
        pruning: Pruning,
        weight: Weight,
    ) -> Result<Vec<Row<'_>>, NameError> {
        let target = self.target(name)?;
        let mut named: Vec<bool> = self.functions.iter().map(|it| target.has(it)).collect();
        for (index, alias) in &self.aliases {
            named[*index as usize] |= target.has(alias);
        }
        let mut calls = Vec::<Call>::new();
        let mut outermost = FxHashMap::<u32, usize>::default();
        for (index, node) in (0..)
            .zip(&self.nodes)
            .filter(|(_, node)| named[node.function as usize])
        {
            let mut call = Call {
                reached: index,
                node: index,
                own: node.own,
                recursive: false,
            };
            match outermost
                .get(&node.function)
                .filter(|&&outer| index < self.node(calls[outer].node).end)
            {
                Some(&outer) => {
                    calls[outer].own += std::mem::take(&mut call.own);
                    call.recursive = true;
                }
                None => {
                    outermost.insert(node.function, calls.len());
                }
            }
            calls.push(call);
        }
        if calls.is_empty() {
            return Err(NameError::Unknown {
                name: name.into(),
                near: Vec::new(),
            });
        }
        let mut rows = Vec::new();
        let mut pending = self.group(calls, 0, weight);
        let whole = pending
            .iter()
            .fold(Cost::default(), |sum, (row, _)| sum + row.total);
        while let Some((row, mut calls)) = pending.pop() {
            // Every direct caller is of interest, however cheap.
            if row.depth > 1 && !pruning.keeps(row.total, whole, weight) {
                continue;
            }
            rows.push(row);
            calls.retain_mut(|call| {
                let callee = self.node(call.reached);
                call.reached = callee.parent;
                // A caller that calls itself is one row, however deep it goes.
                while row.depth != 0
                    && call.reached != ROOT
                    && self.node(call.reached).function == callee.function
                {
                    call.reached = self.node(call.reached).parent;
                }
                call.reached != ROOT
                    && row.depth < pruning.max_depth
                    && (row.depth == 0 || !call.recursive)
            });
            pending.extend(self.group(calls, row.depth + 1, weight));
        }
        Ok(rows)
    }

    /// Whether any function has this name.
    pub(crate) fn has_function(&self, name: &str) -> bool {
        !matches!(self.target(name), Err(NameError::Unknown { .. }))
    }

    fn target(&self, name: &str) -> Result<Target, NameError> {
        let aliases = self.aliases.iter().map(|(_, alias)| alias);
        Target::among(name, self.functions.iter().chain(aliases))
    }

    /// Sums calls by the function that they have reached, the heaviest last.
    fn group(&self, mut calls: Vec<Call>, depth: u32, weight: Weight) -> Vec<(Row<'_>, Vec<Call>)> {
        let function_of = |call: &Call| self.node(call.reached).function;
        calls.sort_by_key(|call| Reverse(function_of(call)));
        let sum = |calls: &[Call]| {
            let mut row = Row::empty(self.function(function_of(&calls[0])), depth);
            for call in calls {
                let node = self.node(call.node);
                row.own += call.own;
                row.total += if call.recursive {
                    Cost::default()
                } else {
                    node.total
                };
                row.calls += node.calls;
                row.guessed |= self.node(call.reached).guessed;
            }
            (row, calls.to_vec())
        };
        let mut groups: Vec<_> = calls
            .chunk_by(|a, b| function_of(a) == function_of(b))
            .map(sum)
            .collect();
        groups.sort_by_key(|(row, _)| (row.total.by(weight), row.calls));
        groups
    }
}

/// A path to the named function, on the way up through its callers.
#[derive(Clone, Copy)]
struct Call {
    node: u32,
    /// `node` or an ancestor.
    reached: u32,
    /// Its own cost, with that of the recursive calls inside it.
    own: Cost,
    recursive: bool,
}
