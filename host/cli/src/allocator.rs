//! Keeping glibc from holding on to the memory that a long-lived process has freed.

use std::num::NonZeroUsize;
use std::thread;
use std::time::Duration;

/// Limits glibc to one heap for each worker and one more. With the default of eight for each, the store's
/// cache, which any thread fills, would in time fragment them all.
///
/// glibc heeds this only until threads begin to allocate.
pub fn limit_heaps() {
    let heaps = thread::available_parallelism().map_or(1, NonZeroUsize::get) + 1;
    #[allow(unsafe_code, reason = "it takes two numbers, and no other thread runs yet")]
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, heaps as libc::c_int)
    };
}

/// Returns free pages to the system. Otherwise a server would stay as large as it was at its busiest.
pub fn return_free_pages() {
    loop {
        thread::sleep(Duration::from_secs(10));
        #[allow(unsafe_code, reason = "it takes the allocator's locks, and touches nothing that is in use")]
        unsafe {
            libc::malloc_trim(0)
        };
    }
}
