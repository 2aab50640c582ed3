//! A bound on the work of checking a value.
//!
//! Through `$ref`, a schema of a few lines can have more paths than could ever be tried, and the
//! validator cannot be interrupted. So each reference that it follows burns fuel. It also takes
//! stack, and a thread that runs out of that ends the process.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};

use jsonschema::{Keyword, ValidationError};
use serde_json::{Value, json};

pub(super) const KEYWORD: &str = "x-tenon-fuel";
const BASE_FUEL: usize = 100_000;
/// A quarter of a thread's stack.
const MAX_STACK_BYTES: usize = 512 << 10;
const REFERENCES: [&str; 3] = ["$ref", "$dynamicRef", "$recursiveRef"];
/// The keywords that, like references, apply another schema to the same value.
const COMBINATORS: [&str; 7] = ["allOf", "anyOf", "oneOf", "if", "then", "else", "dependentSchemas"];
const MAX_LINKS: usize = 128;

thread_local! {
    static FUEL: Cell<usize> = const { Cell::new(usize::MAX) };
    /// Where the stack stood when the check began.
    static STACK_BASE: Cell<Option<usize>> = const { Cell::new(None) };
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

/// For `unevaluated…` the validator recurses along references as it is built, where no fuel burns.
pub(super) fn check_links(metered: &Value) -> Result<(), String> {
    let links = count_keys(metered, &REFERENCES) + count_keys(metered, &COMBINATORS);
    if links <= MAX_LINKS || count_keys(metered, &["unevaluatedProperties", "unevaluatedItems"]) == 0 {
        return Ok(());
    }
    Err("it has too many references and combinators for `unevaluatedProperties` or `unevaluatedItems`".into())
}

fn count_keys(schema: &Value, keys: &[&str]) -> usize {
    match schema {
        Value::Array(list) => list.iter().map(|item| count_keys(item, keys)).sum(),
        Value::Object(object) => object
            .iter()
            .map(|(key, member)| usize::from(keys.contains(&key.as_str())) + count_keys(member, keys))
            .sum(),
        _ => 0,
    }
}

/// `None` if `check` follows far more references than a value of this size can need, or too long a
/// chain of them.
pub(super) fn within_bounds<T>(value: &Value, check: impl FnOnce() -> T) -> Option<T> {
    FUEL.set(BASE_FUEL + crate::state::size_of_value(value) / 4);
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

    fn is_valid(&self, _: &'i Value) -> bool {
        let has_stack = STACK_BASE.get().is_none_or(|base| base.abs_diff(stack_position()) < MAX_STACK_BYTES);
        let left = FUEL.get().checked_sub(1).filter(|_| has_stack);
        FUEL.set(left.unwrap_or_else(|| panic::resume_unwind(Box::new(OutOfFuel))));
        true
    }
}
