//! A bound on the work of checking a value.
//!
//! Through `$ref`, a schema of a few lines can have more paths than could ever be tried, and the
//! validator cannot be interrupted. So fuel is burnt ahead of it: at the start, and at each
//! reference that it follows. That also takes stack, and a thread that runs out of it ends the process.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;

use jsonschema::{Keyword, ValidationError};
use serde_json::Value;

use super::survey::Survey;

const BASE_FUEL: usize = 2_000_000;
const FUEL_A_BYTE: usize = 4;
const MAX_FUEL: usize = 200_000_000;
const FUEL_A_REFERENCE: usize = 16;
/// A quarter of a thread's stack.
const MAX_STACK_BYTES: usize = 512 << 10;

thread_local! {
    static FUEL: Cell<usize> = const { Cell::new(usize::MAX) };
    /// Where the stack stood when the check began.
    static STACK_BASE: Cell<Option<usize>> = const { Cell::new(None) };
}

pub(super) struct Burner {
    pub survey: Arc<Survey>,
    /// The reference that it stands before.
    pub reference: Option<String>,
}

struct OutOfFuel;

/// Far more than a value of this size should need.
pub(super) fn allowance(value_bytes: usize) -> usize {
    (BASE_FUEL + FUEL_A_BYTE * value_bytes).min(MAX_FUEL)
}

/// Ends the check that is under way if it has less left.
pub(super) fn burn(units: usize) {
    FUEL.set(FUEL.get().checked_sub(units).unwrap_or_else(|| give_up()));
}

fn give_up() -> ! {
    panic::resume_unwind(Box::new(OutOfFuel))
}

/// `None` if `check` burns more than `fuel`, or follows too long a chain of references.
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

impl<'i> Keyword<'i> for Burner {
    fn validate(&self, instance: &'i Value) -> Result<(), ValidationError<'i>> {
        self.is_valid(instance);
        Ok(())
    }

    fn is_valid(&self, instance: &'i Value) -> bool {
        let Some(base) = STACK_BASE.get() else { return true };
        if base.abs_diff(stack_position()) >= MAX_STACK_BYTES {
            give_up();
        }
        burn(FUEL_A_REFERENCE + self.reference.as_ref().map_or(0, String::len) / 64);
        self.survey.burn_for_reference(self.reference.as_deref(), instance);
        true
    }
}
