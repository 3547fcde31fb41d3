//! What the checks ask a plugin to report.

use ptframe_sdk::wants;

/// The [`wants`] bits that ask for every kind of token and event, except the log. The bits that
/// make a plugin decode less, such as `QUICK`, are not among them.
pub const WANTS_EVERYTHING: u32 = wants::TIME
    | wants::CYCLES
    | wants::CLOCK
    | wants::POWER
    | wants::PAYLOADS
    | wants::TRANSACTIONS
    | wants::INTERRUPTS
    | wants::SAMPLES;
