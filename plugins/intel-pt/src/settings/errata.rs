//! The faults of particular CPUs, as Intel's specification updates list them.

use super::number::parse_number;

/// The errata that the decoder must work around on the traced CPU.
///
/// Three more need no field:
/// - BDM70: a FUP in PSB+ just before a TIP.PGE is wrong on any CPU.
/// - SKL014: address filters tell where a TIP.PGD without an address belongs.
/// - SKL168: time starts afresh at each PSB, which makes up for a dropped CYC.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Errata {
    /// BDM64: the branch just before a transactional abort may have the wrong target.
    pub wrong_target_before_abort: bool,
    /// SKD007: an OVF may replace all but the first byte of a CYC.
    pub overflow_cuts_cyc: bool,
    /// SKD010: the FUP or TIP.PGE after an OVF may be missing.
    pub overflow_drops_fup: bool,
    /// SKD022: a VM entry that ends tracing may put a FUP before its TIP.PGD.
    pub fup_at_vm_entry: bool,
    /// APL11: a TIP.PGD may follow an OVF.
    pub disable_after_overflow: bool,
    /// APL12: a FUP may follow an OVF while tracing is off.
    pub fup_after_overflow: bool,
    /// Goldmont: a FUP may give the address after an indirect branch that has not run.
    pub fup_after_branch: bool,
    /// SKZ84: inside a guest a TMA may be corrupt, and one byte too long.
    pub corrupt_tma: bool,
}

/// The family and model of an Intel CPU.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cpu {
    pub family: u64,
    pub model: u64,
}

impl Cpu {
    /// Parses perf's `GenuineIntel,6,94,3`, or `6/94` with an optional stepping.
    pub fn parse(text: &str) -> Option<Cpu> {
        let fields = text.split([',', '/']).map(str::trim);
        let mut numbers = fields
            .skip_while(|field| field.eq_ignore_ascii_case("GenuineIntel"))
            .map(parse_number);
        Some(Cpu {
            family: numbers.next()??,
            model: numbers.next()??,
        })
    }

    /// The errata of this CPU. An unknown CPU has none.
    pub fn errata(self) -> Errata {
        let is_model = |models: &[u64]| self.family == 6 && models.contains(&self.model);
        let broadwell = is_model(&[0x3d, 0x47, 0x4f, 0x56]);
        let skylake = is_model(&[0x4e, 0x5e, 0x8e, 0x9e, 0xa5, 0xa6]);
        let later_client = is_model(&[0x66, 0x7d, 0x7e, 0x8c, 0x8d, 0xa7, 0xa8]);
        let server = is_model(&[0x55, 0x6a, 0x6c, 0x8f, 0xad, 0xae, 0xcf]) || self.family == 0x13;
        let hybrid = is_model(&[
            0x97, 0x9a, 0xaa, 0xac, 0xb5, 0xb7, 0xba, 0xbd, 0xbf, 0xc5, 0xc6, 0xcc, 0xd5,
        ]) || self.family == 0x12;
        let goldmont = is_model(&[0x5c, 0x5f]);
        let later_atom = is_model(&[0x7a, 0x86, 0x96, 0x9c, 0xaf, 0xb6, 0xdd]);
        Errata {
            wrong_target_before_abort: broadwell,
            overflow_cuts_cyc: skylake,
            overflow_drops_fup: skylake,
            fup_at_vm_entry: skylake || later_client || server || hybrid,
            disable_after_overflow: hybrid || goldmont || later_atom,
            fup_after_overflow: goldmont,
            fup_after_branch: is_model(&[0x5c]),
            corrupt_tma: server,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cpu_is_named_as_perf_or_intel_does() {
        for name in ["GenuineIntel,6,94,3", "6/94", " 6 / 0x5E / 3"] {
            assert_eq!(
                Cpu::parse(name),
                Some(Cpu {
                    family: 6,
                    model: 94
                })
            );
        }
        assert_eq!(Cpu::parse("AuthenticAMD,23,49,0"), None);
    }
}
