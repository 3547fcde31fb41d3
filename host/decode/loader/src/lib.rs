//! Finds, loads and checks decoder plugins.
//!
//! Plugins are found by their manifests, so only the library that is chosen is ever opened.
//!
//! - `loader` is the way in: it loads a plugin by name, by path or by type of trace.
//! - `discovery` lists the plugins: each `manifest` in the `folders`, and those `built_in`.
//! - `library` opens a shared object, and `layout` checks its types.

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
