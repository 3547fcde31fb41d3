//! Finds, loads and checks decoder plugins.
//!
//! Plugins are found by their manifests, so only the library that is chosen is ever opened.

mod built_in;
mod discovery;
mod error;
mod folders;
mod layout;
mod library;
mod loader;
mod manifest;

pub use built_in::BuiltIn;
pub use discovery::{Found, FoundAt, Plugins};
pub use error::Error;
pub use folders::{Folder, FolderKind, user_folder};
pub use library::{Loaded, load as load_library};
pub use loader::Loader;
pub use manifest::Manifest;
