//! Answers at the source line, which are made from counts.

mod annotation;
mod listing;
mod table;

pub use annotation::{AnnotatedFunction, AnnotatedInstruction, Annotation, AnnotationOptions};
pub(crate) use listing::merge_targets;
pub use listing::{AnnotatedLine, Branch, BranchTarget, Listing, Loop};
pub use table::{By, SourceRow, SourceTable};

use crate::{FunctionName, NameError};
use ptframe_source::{Executed, ExecutedFunction, FunctionLines, Located};
use ptframe_stacks::Target;
use std::collections::BTreeSet;

/// What `name` means among the functions that ran, or else among the others of their binaries, which
/// are then added.
pub(crate) fn find_function(
    executed: &mut Executed,
    name: &str,
    inline: bool,
) -> Result<Target, NameError> {
    match find_among(executed, name, inline) {
        Err(NameError::Unknown { .. }) if !executed.is_sampled => {
            executed.add_functions_that_never_ran();
            find_among(executed, name, true)
        }
        found => found,
    }
}

/// Inlined functions count with `inline`, and also if no real function fits.
fn find_among(executed: &Executed, name: &str, inline: bool) -> Result<Target, NameError> {
    let real = executed.functions().flat_map(|function| &function.names);
    let mut inlined = BTreeSet::new();
    if inline {
        inlined.extend(executed.functions().flat_map(inlined_into));
    }
    match Target::among(name, real.chain(&inlined)) {
        Err(NameError::Unknown { .. }) if !inline => find_among(executed, name, true),
        found => found,
    }
}

/// The inlined functions that have run in a real one.
fn inlined_into(function: &ExecutedFunction) -> BTreeSet<FunctionName> {
    let located = ran(function);
    let calls = located.positions.iter().flat_map(|it| it.inlined_calls());
    let names: BTreeSet<&str> = calls.map(|call| &*call.function.name).collect();
    let named = |name| FunctionName::new(name, &function.name().binary, true);
    names.into_iter().map(named).collect()
}

/// The instructions of a function that have run.
fn ran(function: &ExecutedFunction) -> Located<'_> {
    Located::new(function, function.instructions.clone())
}

/// The lines that have run in a function, and in all that is inlined into it.
pub(crate) fn lines_of(function: &ExecutedFunction) -> Vec<FunctionLines> {
    ran(function).lines(None)
}

/// The functions that ran, in an order that is the same for every decode.
pub(crate) fn by_name(executed: &Executed) -> Vec<&ExecutedFunction> {
    let mut functions = Vec::from_iter(executed.functions());
    functions.sort_by_key(|function| (function.name(), function.start()));
    functions
}
