//! Calls a plugin's table from safe Rust. ptframe and the test kit use this; a plugin does not.

mod failure;
mod instance;
mod name;
mod plugin;
mod services;

pub use failure::Failure;
pub use instance::{Instance, Worker};
pub use name::{NAME_RULE, is_name};
pub use plugin::Plugin;
pub use services::Services;
