//! What the checks ask a plugin to report.

use ptframe_sdk::wants;

/// Asks for every kind of report, and for no short cut.
pub const WANTS_EVERYTHING: u32 = wants::TIME
    | wants::CYCLES
    | wants::CLOCK
    | wants::POWER
    | wants::PAYLOADS
    | wants::TRANSACTIONS
    | wants::INTERRUPTS
    | wants::SAMPLES;
