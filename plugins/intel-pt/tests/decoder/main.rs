//! Scenarios for the decoder, run through the plugin table against a mock host.

mod buffers;
mod errata;
mod events;
mod flow;
mod guests;
mod losses;
mod packets;
mod properties;
mod support;
mod threads;
mod time;
