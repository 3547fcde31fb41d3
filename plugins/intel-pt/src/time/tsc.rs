//! Turns the payload of a TSC packet into the host's full timestamp counter.

use crate::settings::Settings;
use crate::stream::PsbHeader;

/// A TSC packet lacks this many of the counter's top bits.
const MISSING_BITS: u32 = 8;

/// A function that gives the TSC offset of the guest with a VMCS, if it is known.
pub type GuestOffsetFn<'a> = &'a dyn Fn(u64) -> Option<u64>;

/// The signed distance from `earlier` to `later`, going by the 56 bits that a TSC packet has.
pub fn tsc_distance(earlier: u64, later: u64) -> i64 {
    (later.wrapping_sub(earlier) << MISSING_BITS) as i64 >> MISSING_BITS
}

/// Returns the value that has the 56 `low_bits` of a TSC packet, and is nearest to `reference`. If
/// `reference` is 0 for unknown, the top bits are zero.
pub fn extend_tsc(low_bits: u64, reference: u64) -> u64 {
    let distance = tsc_distance(reference, low_bits);
    if reference != 0
        && let Some(tsc) = reference.checked_add_signed(distance)
    {
        return tsc;
    }
    low_bits & (u64::MAX >> MISSING_BITS)
}

/// The host's TSC at a PSB, if its header has a TSC packet. `reference` is a time near it, or 0. An
/// untimed trace ignores guests' offsets.
pub fn time_of_psb(
    header: &PsbHeader,
    settings: &Settings,
    guest_offset: GuestOffsetFn,
    reference: u64,
) -> Option<u64> {
    let offset = if header.in_guest && settings.is_timed() {
        guest_offset(header.vmcs).unwrap_or(0)
    } else {
        0
    };
    Some(extend_tsc(header.tsc?.wrapping_sub(offset), reference))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tsc_takes_its_top_byte_from_the_nearest_wraparound() {
        assert_eq!(extend_tsc(5, (3 << 56) - 9), (3 << 56) + 5);
        assert_eq!(extend_tsc((1 << 56) - 9, (3 << 56) + 5), (3 << 56) - 9);
        assert_eq!(extend_tsc((1 << 56) - 9, 0), (1 << 56) - 9);
    }
}
