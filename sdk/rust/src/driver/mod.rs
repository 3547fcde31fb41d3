//! Calls a plugin's table from safe Rust. ptframe and the test kit use this module. A plugin needs
//! it only in its tests.
//!
//! A [`Plugin`] opens a recording and gives an [`Instance`]. Each decoding thread takes a
//! [`Worker`] from that, and decodes segments into an implementation of [`Services`].

mod declarations;
mod failure;
mod instance;
mod name;
mod plugin;
mod services;

pub use declarations::{ARM_LEVELS, DeclaredKind};
pub use failure::Failure;
pub use instance::{Instance, Worker};
pub use name::{NAME_RULE, is_name};
pub use plugin::Plugin;
pub use services::{KNOWN_EXTENSIONS, Services};
