//! Plugins that the host has never heard of: how they are found, loaded, contained and checked.

pub mod building;
mod checks;
mod discovery;
mod examples;
mod faults;
mod frozen;
