//! The cost of each function and of each call path.

use crate::error::{ErrorKind, OfKind, Result};
use crate::losses::Losses;
use crate::trace::Trace;
use crate::view::View;
use ptframe_report::{Pruning, Sort, Weight};
use std::fmt;

/// Where instructions and time went, exactly and without sampling.
pub struct Profile {
    tree: ptframe_report::Profile,
    losses: Losses,
}

/// What running code has cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Cost {
    /// The instructions that were decoded.
    pub instructions: u64,
    /// The time spent in traced code, or 0 if the trace has no times.
    pub nanoseconds: u64,
}

/// A function in a [`Profile`], or in its tree one path to a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ProfileRow<'a> {
    /// The function's name. At the top of the tree it is the name of threads.
    pub name: &'a str,
    /// The binary that the function is in. It is empty for the name of threads.
    pub binary: &'a str,
    /// In the tree, the number of rows on the path above it.
    pub depth: u32,
    /// The cost of its own instructions.
    pub own: Cost,
    /// The same with all that it called. Recursion is counted once.
    pub total: Cost,
    /// How often the trace shows it being called.
    pub calls: u64,
    /// At least once it was found running, and the trace does not show who called it.
    pub is_guessed: bool,
    /// It is inlined code, which has rows only if a [`Query`](crate::Query) asks for them.
    pub is_inlined: bool,
}

impl Trace {
    /// Builds every thread's call stack, and adds up the cost of each call path.
    pub fn profile(&self) -> Result<Profile> {
        self.whole().profile()
    }
}

impl View<'_> {
    /// See [`Trace::profile`].
    pub fn profile(&self) -> Result<Profile> {
        let (tree, losses) = self.decode(ptframe_report::Reporter::WANTS, |decoding| {
            ptframe_report::Profile::of(decoding, &Default::default())
        })?;
        Ok(Profile { tree, losses })
    }
}

/// Every row of a tree.
const UNPRUNED: Pruning = Pruning {
    min_share: 0.0,
    max_depth: u32::MAX,
};

impl Profile {
    pub(crate) fn new(tree: ptframe_report::Profile, losses: Losses) -> Profile {
        Profile { tree, losses }
    }

    /// The cost of everything.
    pub fn total(&self) -> Cost {
        Cost::of(self.tree.total())
    }

    /// A row for each function, the one with the most instructions of its own first.
    pub fn functions(&self) -> impl ExactSizeIterator<Item = ProfileRow<'_>> {
        self.tree
            .by_function(Sort::Own, Weight::Instructions)
            .into_iter()
            .map(ProfileRow::of)
    }

    /// The call tree under each name of threads. Each row is followed by its callees, the one with
    /// the most instructions first.
    pub fn tree(&self) -> impl ExactSizeIterator<Item = ProfileRow<'_>> {
        self.tree
            .tree(UNPRUNED, Weight::Instructions)
            .into_iter()
            .map(ProfileRow::of)
    }

    /// The function `name`, followed by its callers, each of those by theirs, and so on. A row has
    /// the figures of that function, for the calls that came that way.
    ///
    /// # Errors
    /// If the name fits no function, or several.
    pub fn callers(&self, name: &str) -> Result<impl ExactSizeIterator<Item = ProfileRow<'_>>> {
        let rows = self.tree.callers(name, UNPRUNED, Weight::Instructions);
        Ok(rows
            .of_kind(ErrorKind::Query)?
            .into_iter()
            .map(ProfileRow::of))
    }

    /// What the profile lacks.
    pub fn losses(&self) -> &Losses {
        &self.losses
    }
}

impl fmt::Debug for Profile {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter
            .debug_struct("Profile")
            .field("total", &self.total())
            .field("losses", &self.losses)
            .finish_non_exhaustive()
    }
}

impl Cost {
    fn of(cost: ptframe_report::Cost) -> Cost {
        Cost {
            instructions: cost.instructions,
            nanoseconds: cost.nanoseconds,
        }
    }
}

impl<'a> ProfileRow<'a> {
    fn of(row: ptframe_report::Row<'a>) -> ProfileRow<'a> {
        ProfileRow {
            name: &row.function.name,
            binary: &row.function.binary,
            depth: row.depth,
            own: Cost::of(row.own),
            total: Cost::of(row.total),
            calls: row.calls,
            is_guessed: row.guessed,
            is_inlined: row.function.is_inlined,
        }
    }
}
