//! The two things that running code costs.

use serde::Serialize;
use std::ops::{Add, AddAssign, Sub};

/// The part of a [`Cost`] by which a report measures and sorts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Weight {
    /// The number of instructions.
    Instructions,
    /// The time in traced code.
    Time,
}

/// How many instructions some code ran, and how long that took.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cost {
    /// The instructions that were decoded.
    pub instructions: u64,
    /// The time in traced code, or 0 if that is not known.
    pub nanoseconds: u64,
}

impl Cost {
    /// The part that `weight` names.
    pub fn by(self, weight: Weight) -> u64 {
        match weight {
            Weight::Instructions => self.instructions,
            Weight::Time => self.nanoseconds,
        }
    }
}

impl Add for Cost {
    type Output = Cost;

    /// Time saturates, because a damaged trace can hold any time.
    #[inline]
    fn add(self, other: Cost) -> Cost {
        Cost {
            instructions: self.instructions + other.instructions,
            nanoseconds: self.nanoseconds.saturating_add(other.nanoseconds),
        }
    }
}

impl AddAssign for Cost {
    #[inline]
    fn add_assign(&mut self, other: Cost) {
        *self = *self + other;
    }
}

impl Sub for Cost {
    type Output = Cost;

    #[inline]
    fn sub(self, earlier: Cost) -> Cost {
        Cost {
            instructions: self.instructions - earlier.instructions,
            nanoseconds: self.nanoseconds.saturating_sub(earlier.nanoseconds),
        }
    }
}
