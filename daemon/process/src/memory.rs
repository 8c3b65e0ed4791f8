//! This process's own memory.

/// glibc otherwise keeps what an import or a burst has freed.
pub fn return_free_memory() {
    #[cfg(target_env = "gnu")]
    #[expect(unsafe_code, reason = "it takes no pointer, and may be called at any time")]
    unsafe {
        libc::malloc_trim(0);
    }
}
