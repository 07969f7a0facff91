//! Hints to the processor and the system about memory. Neither changes a result.
#![allow(unsafe_code, reason = "the hints have no safe form")]

/// Asks for the cache line at `address`, which need not be valid.
#[inline(always)]
pub(crate) fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, and every x86-64 processor has it.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// Asks Linux for huge pages, which makes the first touch of a large table several times cheaper.
pub(crate) fn advise_huge_pages<V>(values: &mut [V]) {
    const HUGE_PAGE: usize = 2 << 20;
    let (start, bytes) = (values.as_mut_ptr().cast::<u8>(), size_of_val(values));
    let skipped = start.align_offset(HUGE_PAGE);
    let advised = bytes.saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
    if advised > 0 {
        // SAFETY: the range lies inside `values`, and this advice leaves its content as it is.
        #[cfg(target_os = "linux")]
        unsafe {
            libc::madvise(start.add(skipped).cast(), advised, libc::MADV_HUGEPAGE);
        }
    }
}
