//! Keeping glibc from holding on to the memory that a long-lived process has freed.

use std::num::NonZeroUsize;
use std::thread;
use std::time::Duration;

/// One heap for each worker and one more, where the default is eight for each. The store's cache is
/// filled by whichever thread is at hand, and so would in time leave holes in them all.
///
/// glibc heeds this only until threads begin to allocate.
pub fn limit_heaps() {
    let heaps = thread::available_parallelism().map_or(1, NonZeroUsize::get) + 1;
    #[allow(unsafe_code, reason = "it takes two numbers, and no other thread runs yet")]
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, heaps as libc::c_int)
    };
}

/// Free pages in the midst of a heap are kept, so a server would stay as large as its busiest moment.
pub fn return_free_pages() {
    loop {
        thread::sleep(Duration::from_secs(10));
        #[allow(unsafe_code, reason = "it takes the allocator's locks, and touches nothing that is in use")]
        unsafe {
            libc::malloc_trim(0)
        };
    }
}
