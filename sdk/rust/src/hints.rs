//! Hints to the CPU and to the compiler, for inner loops.

/// Tells the compiler that this branch is rare. It is `std::hint::cold_path` for Rust before 1.95.
#[cold]
#[inline(always)]
pub fn cold_path() {}

/// Asks the CPU to start loading `list[index]`, which will soon be read. `index` may be out of
/// bounds. It does nothing except on x86-64.
#[inline(always)]
pub fn prefetch<T>(list: &[T], index: usize) {
    let item = list.as_ptr().wrapping_add(index);
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch is only a hint, whatever its address.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(item.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = item;
}
