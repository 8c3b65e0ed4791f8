//! This process's own memory.

/// glibc otherwise keeps what an import or a burst has freed.
pub fn return_free_memory() {
    #[cfg(target_env = "gnu")]
    #[expect(unsafe_code, reason = "it takes no pointer, and may be called at any time")]
    unsafe {
        libc::malloc_trim(0);
    }
}

/// Left to itself, glibc keeps up to 64 MiB for each thread: it raises the trim and mmap thresholds after a large call,
/// and does not shrink a heap whose last blocks were small. The trim threshold is low because each thread's heap keeps
/// that much free memory, even after `return_free_memory`.
pub fn limit_free_memory() {
    #[cfg(target_env = "gnu")]
    #[expect(unsafe_code, reason = "they take no pointer, and lock the allocator")]
    unsafe {
        libc::mallopt(libc::M_TRIM_THRESHOLD, 256 << 10);
        libc::mallopt(libc::M_MMAP_THRESHOLD, 4 << 20);
        libc::mallopt(libc::M_MXFAST, 0);
    }
}
