//! Privilege modes, as the host's levels.

use ptframe_sdk::Text;
use ptframe_sdk::abi::GUEST_LEVELS;
use std::borrow::Cow;

/// The name of each mode, by its number as a level.
pub const LEVELS: &[Text<'static>] = &[
    Text::of("U"),
    Text::of("S"),
    Text::EMPTY,
    Text::of("M"),
    Text::of("VU"),
    Text::of("VS"),
];

/// A privilege mode. Its value is its number as a level.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Privilege {
    User = 0,
    Supervisor = 1,
    Machine = 3,
    VirtualUser = GUEST_LEVELS as isize,
    VirtualSupervisor = GUEST_LEVELS as isize + 1,
}

impl Privilege {
    /// The mode with these PRV and V bits, unless that is reserved.
    pub fn of_bits(prv: u8, is_virtual: bool) -> Option<Privilege> {
        match (prv, is_virtual) {
            (0, false) => Some(Privilege::User),
            (1, false) => Some(Privilege::Supervisor),
            (3, false) => Some(Privilege::Machine),
            (0, true) => Some(Privilege::VirtualUser),
            (1, true) => Some(Privilege::VirtualSupervisor),
            _ => None,
        }
    }

    pub fn name(self) -> Cow<'static, str> {
        LEVELS[self as usize].to_text()
    }

    pub(crate) fn is_virtual(self) -> bool {
        self as u8 >= GUEST_LEVELS
    }

    /// Its level within its own machine.
    pub(crate) fn rank(self) -> u8 {
        self as u8 % GUEST_LEVELS
    }
}
