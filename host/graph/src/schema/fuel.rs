//! A bound on the work of checking a value.
//!
//! Through `$ref`, a schema of a few lines can have more paths than could ever be tried, and the
//! validator cannot be interrupted. So each reference that it follows burns fuel.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};

use jsonschema::{Keyword, ValidationError};
use serde_json::{Value, json};

pub(super) const KEYWORD: &str = "x-tenon-fuel";
const BASE_FUEL: usize = 100_000;
const REFERENCES: [&str; 3] = ["$ref", "$dynamicRef", "$recursiveRef"];

thread_local! {
    static FUEL: Cell<usize> = const { Cell::new(usize::MAX) };
}

pub(super) struct Burner;

struct OutOfFuel;

/// Puts [`KEYWORD`] before each reference, and returns whether there was any.
pub(super) fn meter(schema: &mut Value) -> bool {
    let object = match schema {
        Value::Array(list) => return list.iter_mut().map(meter).filter(|has_any| *has_any).count() > 0,
        Value::Object(object) => object,
        _ => return false,
    };
    let has_nested = object.values_mut().map(meter).filter(|has_any| *has_any).count() > 0;
    let keys: Vec<_> =
        REFERENCES.into_iter().filter(|key| object.get(*key).is_some_and(Value::is_string)).collect();
    for key in &keys {
        let reference = object.shift_remove(*key);
        let all = object.entry("allOf").or_insert_with(|| json!([]));
        all.as_array_mut()
            .into_iter()
            .for_each(|all| all.extend([json!({ KEYWORD: true }), json!({ *key: reference })]));
    }
    has_nested || !keys.is_empty()
}

/// `None` if `check` follows far more references than a value of this size can need.
pub(super) fn within_bounds<T>(value: &Value, check: impl FnOnce() -> T) -> Option<T> {
    FUEL.set(BASE_FUEL + crate::state::size_of_value(value) / 4);
    let checked = panic::catch_unwind(AssertUnwindSafe(check));
    FUEL.set(usize::MAX);
    checked
        .map_err(|payload| {
            payload.downcast::<OutOfFuel>().unwrap_or_else(|other| panic::resume_unwind(other))
        })
        .ok()
}

impl<'i> Keyword<'i> for Burner {
    fn validate(&self, instance: &'i Value) -> Result<(), ValidationError<'i>> {
        self.is_valid(instance);
        Ok(())
    }

    fn is_valid(&self, _: &'i Value) -> bool {
        FUEL.set(FUEL.get().checked_sub(1).unwrap_or_else(|| panic::resume_unwind(Box::new(OutOfFuel))));
        true
    }
}
