//! The tree of call paths while it grows.
//!
//! A trace that starts in the middle of a stack learns its callers only as it returns to them. What
//! runs on such a stack therefore hangs from a *placeholder* of its own. If a trace starts in `lex`
//! and returns to `parse`, the path `app;?;lex` becomes `app;?;parse;lex`: the placeholder has
//! turned into `parse`, under a new one. A placeholder that is left at the end stands for nothing.

use ptframe_stacks::FunctionId;
use rustc_hash::FxHashMap;

/// A function, the name of a thread, or a placeholder.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Label(u32);

impl Label {
    const COMM: u32 = 1 << 31;
    const PLACEHOLDER: Label = Label(u32::MAX);

    #[inline]
    pub fn of_function(function: FunctionId) -> Label {
        Label(function.0)
    }

    pub fn of_comm(index: u32) -> Label {
        Label(Label::COMM | index)
    }

    /// The function, or else the index of the thread's name.
    pub fn function(self) -> Result<FunctionId, u32> {
        if self.0 & Label::COMM == 0 {
            Ok(FunctionId(self.0))
        } else {
            Err(self.0 & !Label::COMM)
        }
    }
}

/// What has run with one path on top of the stack.
#[derive(Clone, Copy, Debug, Default)]
pub struct Counts {
    pub instructions: u64,
    pub ticks: u64,
    pub calls: u64,
    pub guessed: bool,
}

/// A node of the tree. It fills one cache line.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Path {
    label: Label,
    parent: u32,
    /// Most paths have few children, and find them here without hashing.
    first_children: [(Label, u32); 3],
    counts: Counts,
}

/// The tree. A path is known by its index.
pub struct Paths {
    paths: Vec<Path>,
    other_children: FxHashMap<(u32, Label), u32>,
}

impl Paths {
    pub const ROOT: u32 = 0;

    pub fn new() -> Paths {
        let mut paths = Paths {
            paths: Vec::new(),
            other_children: FxHashMap::default(),
        };
        paths.placeholder(Paths::ROOT);
        paths
    }

    pub fn len(&self) -> usize {
        self.paths.len()
    }

    #[inline]
    pub fn parent(&self, path: u32) -> u32 {
        self.paths[path as usize].parent
    }

    pub fn counts(&self, path: u32) -> &Counts {
        &self.paths[path as usize].counts
    }

    #[inline]
    pub fn counts_mut(&mut self, path: u32) -> &mut Counts {
        &mut self.paths[path as usize].counts
    }

    #[inline]
    pub fn child(&mut self, parent: u32, label: Label) -> u32 {
        match self.paths[parent as usize]
            .first_children
            .iter()
            .find(|child| child.0 == label)
        {
            Some(&(_, child)) => child,
            None => self.other_child(parent, label),
        }
    }

    #[inline(never)]
    fn other_child(&mut self, parent: u32, label: Label) -> u32 {
        self.other_children
            .get(&(parent, label))
            .copied()
            .unwrap_or_else(|| {
                let child = self.placeholder(parent);
                self.attach(child, parent, label);
                child
            })
    }

    fn attach(&mut self, child: u32, parent: u32, label: Label) {
        self.paths[child as usize].label = label;
        self.paths[child as usize].parent = parent;
        match self.paths[parent as usize]
            .first_children
            .iter_mut()
            .find(|slot| slot.0 == Label::PLACEHOLDER)
        {
            Some(slot) => *slot = (label, child),
            None => {
                self.other_children.insert((parent, label), child);
            }
        }
    }

    pub fn placeholder(&mut self, parent: u32) -> u32 {
        let first_children = [(Label::PLACEHOLDER, 0); 3];
        self.paths.push(Path {
            label: Label::PLACEHOLDER,
            parent,
            first_children,
            counts: Counts::default(),
        });
        self.paths.len() as u32 - 1
    }

    /// Makes a placeholder the caller of all under it, and gives the new placeholder that it hangs
    /// from.
    pub fn reveal(&mut self, placeholder: u32, caller: Label) -> u32 {
        let outer = self.placeholder(self.parent(placeholder));
        self.attach(placeholder, outer, caller);
        outer
    }

    /// The same frames under another thread name.
    pub fn moved(&mut self, mut path: u32, comm: u32) -> u32 {
        let mut frames = Vec::new();
        while path != Paths::ROOT && self.paths[path as usize].label.function().is_ok() {
            frames.push(self.paths[path as usize]);
            path = self.parent(path);
        }
        frames.iter().rev().fold(comm, |parent, frame| {
            let child = self.child(parent, frame.label);
            self.counts_mut(child).guessed |= frame.counts.guessed;
            child
        })
    }

    /// Merges what hangs from placeholders, other than those in `open`, and gives each path's new
    /// number.
    pub fn compact(&mut self, open: impl Iterator<Item = u32>) -> Vec<u32> {
        const UNSEEN: u32 = u32::MAX;
        let old = std::mem::replace(self, Paths::new()).paths;
        let mut numbers = vec![UNSEEN; old.len()];
        let mut is_open = vec![false; old.len()];
        numbers[Paths::ROOT as usize] = Paths::ROOT;
        for placeholder in open {
            is_open[placeholder as usize] = true;
        }
        // A revealed caller is newer than its callees, so a parent may have to be done early.
        let mut unseen = Vec::new();
        for mut index in 0..old.len() {
            while numbers[index] == UNSEEN {
                unseen.push(index);
                index = old[index].parent as usize;
            }
            while let Some(index) = unseen.pop() {
                let Path {
                    label,
                    parent,
                    counts,
                    ..
                } = old[index];
                let parent = numbers[parent as usize];
                numbers[index] = match label {
                    Label::PLACEHOLDER if is_open[index] => self.placeholder(parent),
                    Label::PLACEHOLDER => parent,
                    _ => self.child(parent, label),
                };
                let sum = self.counts_mut(numbers[index]);
                sum.instructions += counts.instructions;
                sum.ticks = sum.ticks.saturating_add(counts.ticks);
                sum.calls += counts.calls;
                sum.guessed |= counts.guessed;
            }
        }
        numbers
    }

    /// An index of the finished tree, in which placeholders stand for nothing.
    pub fn children(&self) -> Children<'_> {
        let mut children = Children {
            paths: self,
            first: vec![0; self.len()],
            next: vec![0; self.len()],
        };
        for (index, path) in (0..)
            .zip(&self.paths)
            .filter(|(_, path)| path.label != Label::PLACEHOLDER)
        {
            let parent = &self.paths[path.parent as usize];
            let parent = if parent.label == Label::PLACEHOLDER {
                parent.parent
            } else {
                path.parent
            };
            children.next[index as usize] =
                std::mem::replace(&mut children.first[parent as usize], index);
        }
        children
    }
}

/// Linked lists that end with the root's number.
pub struct Children<'a> {
    paths: &'a Paths,
    first: Vec<u32>,
    next: Vec<u32>,
}

impl Children<'_> {
    pub fn for_each(&self, parent: u32, mut visit: impl FnMut(u32, Label)) {
        let mut child = self.first[parent as usize];
        while child != Paths::ROOT {
            visit(child, self.paths.paths[child as usize].label);
            child = self.next[child as usize];
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn compacting_merges_closed_placeholders_and_keeps_open_ones() {
        let mut paths = Paths::new();
        let [inner, outer] = [1, 2].map(|id| Label::of_function(FunctionId(id)));
        let comm = paths.child(Paths::ROOT, Label::of_comm(0));
        let mut fragment = || {
            let placeholder = paths.placeholder(comm);
            let leaf = paths.child(placeholder, inner);
            paths.counts_mut(leaf).instructions = 5;
            (leaf, paths.reveal(placeholder, outer))
        };
        let [(first, _), (second, _), (third, open)] = [fragment(), fragment(), fragment()];
        let numbers = paths.compact([open].into_iter());
        let [first, second, third] = [first, second, third].map(|old| numbers[old as usize]);
        assert_eq!((first, paths.len()), (second, 7));
        assert_eq!(
            [first, third].map(|leaf| paths.counts(leaf).instructions),
            [10, 5]
        );
        assert_eq!(paths.parent(paths.parent(first)), numbers[comm as usize]);
    }
}
