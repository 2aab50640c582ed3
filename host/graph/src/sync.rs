//! The one way in which Tenon's crates take a mutex.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Ignores poison: what these locks guard stays whole even if a holder, such as a listener, panics.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
