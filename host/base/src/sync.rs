//! The helper with which Tenon's crates lock a mutex.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Ignores poisoning, because the guarded data stays valid even if a holder, such as a listener, panics.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
