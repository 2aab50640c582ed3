//! Limits the work of validating a value.
//!
//! Through `$ref`, a schema of a few lines can have exponentially many paths, and the validator cannot be
//! interrupted. So fuel is burnt in advance: at the start, and before each reference is followed. Stack depth
//! is checked at each reference too, because a stack overflow ends the process.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;

use jsonschema::{Keyword, ValidationError};
use serde_json::Value;

use super::analysis::SchemaAnalysis;

const BASE_FUEL: usize = 2_000_000;
const FUEL_PER_BYTE: usize = 4;
const MAX_FUEL: usize = 200_000_000;
const FUEL_PER_REFERENCE: usize = 16;
/// A quarter of a thread's stack.
const MAX_STACK_BYTES: usize = 512 << 10;

thread_local! {
    static FUEL: Cell<usize> = const { Cell::new(usize::MAX) };
    /// The stack position at which validation began.
    static STACK_BASE: Cell<Option<usize>> = const { Cell::new(None) };
}

pub(super) struct FuelKeyword {
    pub analysis: Arc<SchemaAnalysis>,
    /// The reference that the validator follows next.
    pub reference: Option<String>,
}

struct OutOfFuel;

/// The fuel for a value of this size, which is far more than an honest schema needs.
pub(super) fn allowance(value_bytes: usize) -> usize {
    (BASE_FUEL + FUEL_PER_BYTE * value_bytes).min(MAX_FUEL)
}

/// Uses up fuel, and aborts the validation in progress if too little is left.
pub(super) fn burn(units: usize) {
    FUEL.set(FUEL.get().checked_sub(units).unwrap_or_else(|| abort()));
}

fn abort() -> ! {
    panic::resume_unwind(Box::new(OutOfFuel))
}

/// Runs `check`. Returns `None` if it burns more than `fuel` or follows too long a chain of references.
pub(super) fn within_bounds<T>(fuel: usize, check: impl FnOnce() -> T) -> Option<T> {
    FUEL.set(fuel);
    STACK_BASE.set(Some(stack_position()));
    let checked = panic::catch_unwind(AssertUnwindSafe(check));
    FUEL.set(usize::MAX);
    STACK_BASE.set(None);
    checked
        .map_err(|payload| {
            payload.downcast::<OutOfFuel>().unwrap_or_else(|other| panic::resume_unwind(other))
        })
        .ok()
}

fn stack_position() -> usize {
    let local = 0_u8;
    std::ptr::from_ref(std::hint::black_box(&local)).addr()
}

impl<'i> Keyword<'i> for FuelKeyword {
    fn validate(&self, instance: &'i Value) -> Result<(), ValidationError<'i>> {
        self.is_valid(instance);
        Ok(())
    }

    fn is_valid(&self, instance: &'i Value) -> bool {
        let Some(base) = STACK_BASE.get() else { return true };
        if base.abs_diff(stack_position()) >= MAX_STACK_BYTES {
            abort();
        }
        burn(FUEL_PER_REFERENCE + self.reference.as_ref().map_or(0, String::len) / 64);
        self.analysis.burn_for_reference(self.reference.as_deref(), instance);
        true
    }
}
