//! Scenarios for the decoder, run through the plugin table against a mock host.

mod buffers;
mod errata;
mod events;
mod fast_path;
mod flow;
mod guests;
mod losses;
mod packets;
mod properties;
mod random;
mod support;
mod threads;
mod time;
