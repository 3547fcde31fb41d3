//! Puts into words what was not decoded, and why. Each message has the thing, the cost and a hint.

mod advice;
mod emptiness;
mod files;
mod losses;
mod outcome;
mod selection;
pub mod words;

pub use files::missing_file;
pub use outcome::{Demand, Outcome, damage, of_description, of_losses, outcome};
