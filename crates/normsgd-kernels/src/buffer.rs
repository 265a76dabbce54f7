//! Large buffers that are quick to touch for the first time.

/// A vector of zeros. On Linux a large one asks for huge pages: with small pages, the page faults
/// cost more than a pass over the data.
pub fn zeros<T: bytemuck::Zeroable>(len: usize) -> Vec<T> {
    let values: Vec<T> = bytemuck::zeroed_vec(len);
    #[cfg(target_os = "linux")]
    {
        const HUGE_PAGE: usize = 2 << 20;
        let start = values.as_ptr().cast::<u8>();
        let skip = start.align_offset(HUGE_PAGE);
        let bytes = size_of_val(&values[..]).saturating_sub(skip) / HUGE_PAGE * HUGE_PAGE;
        if bytes > 0 {
            // SAFETY: the range lies inside the vector, and this advice changes none of its bytes.
            unsafe { libc::madvise(start.add(skip).cast_mut().cast(), bytes, libc::MADV_HUGEPAGE) };
        }
    }
    values
}

/// [`zeros`] for sums. Linux would map a page that is read first to a shared one, and then stop
/// every core to replace it; so each page is written first.
pub fn sums<T: bytemuck::Zeroable>(len: usize) -> Vec<T> {
    let mut values = zeros::<T>(len);
    values
        .iter_mut()
        .step_by((4096 / size_of::<T>()).max(1))
        .for_each(|value| *value = std::hint::black_box(T::zeroed()));
    values
}
