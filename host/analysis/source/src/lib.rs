//! Turns counts of edges into counts of instructions, branches, loops and source lines.
//!
//! | Module | Job |
//! |---|---|
//! | `executed` | how often each instruction ran, and where each branch went |
//! | `code` | adds the instructions that never ran |
//! | `flow` | a function's blocks and loops, and how often execution passed through some of them |
//! | `lines` | the counts of each line, in a function and in all that is inlined into it |
//! | `files` | the text of source files |

#![deny(missing_docs)]

mod code;
mod executed;
mod files;
mod flow;
mod lines;

pub use code::Code;
pub use executed::{EdgeTally, Executed, ExecutedFunction, Instruction, Taken};
pub use files::{SourceFiles, SourceText};
pub use lines::{BranchCounts, FunctionLines, LineCounts, Located, LoopCounts};
