//! CPUs whose trace has a known fault.

const BROADWELL_FAMILY: u32 = 6;
const BROADWELL_MODELS: [u32; 4] = [0x3d, 0x47, 0x4f, 0x56];

/// Whether a CPU is a Broadwell, which stops tracing while a virtual machine runs.
///
/// `id` has one of perf's two forms: `GenuineIntel,6,61,4`, or `GenuineIntel-6-3D-4` with the model
/// in hexadecimal. The result is `None` if it is not the id of an x86 CPU.
pub fn is_broadwell(id: &str) -> Option<bool> {
    let is_decimal = id.contains(',');
    let separator = if is_decimal { ',' } else { '-' };
    let model_radix = if is_decimal { 10 } else { 16 };
    let mut fields = id.split(separator).map(str::trim);
    let vendor = fields.next()?;
    let family: u32 = fields.next()?.parse().ok()?;
    let model = u32::from_str_radix(fields.next()?, model_radix).ok()?;
    Some(
        vendor == "GenuineIntel" && family == BROADWELL_FAMILY && BROADWELL_MODELS.contains(&model),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_of_perfs_forms_are_read() {
        assert_eq!(is_broadwell("GenuineIntel,6,79,1"), Some(true));
        assert_eq!(is_broadwell("GenuineIntel-6-3D-4"), Some(true));
        assert_eq!(is_broadwell("GenuineIntel,6,78,3"), Some(false));
        assert_eq!(is_broadwell("AuthenticAMD,6,61,0"), Some(false));
        assert_eq!(is_broadwell("0x00000000410fd083"), None);
    }
}
