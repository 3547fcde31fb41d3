//! Output files and folders that appear whole or not at all.
//!
//! Output is written in a temporary folder on the file system of OUT, the path that the user gave,
//! and `commit` renames it. Until then OUT is untouched. The temporary folder is removed when its
//! owner is dropped, or when a signal ends the program.
//!
//! An input is never replaced. Most inputs are only found during the decode, so `commit` checks
//! once more.

mod file;
mod folder;
mod paths;
mod scratch;

pub use file::StagedFile;
pub use folder::StagedFolder;
pub use paths::cannot_write;
pub use scratch::remove_temporary_folders;
