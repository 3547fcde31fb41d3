//! CPUs whose trace has a known fault.

/// Whether a CPU id in perf's form, `GenuineIntel,6,61,4` or `GenuineIntel-6-3D-4`, is a Broadwell's. Those stop
/// tracing while a virtual machine runs. `None` if the text is no x86 id.
pub fn is_broadwell(id: &str) -> Option<bool> {
    let (separator, radix) = if id.contains(',') {
        (',', 10)
    } else {
        ('-', 16)
    };
    let mut fields = id.split(separator).map(str::trim);
    let (vendor, family) = (fields.next()?, fields.next()?.parse::<u32>().ok()?);
    let model = u32::from_str_radix(fields.next()?, radix).ok()?;
    Some(vendor == "GenuineIntel" && family == 6 && [0x3d, 0x47, 0x4f, 0x56].contains(&model))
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
