//! The `intl` import: pure functions for locales, time zones and calendars.

#[cfg(feature = "intl")]
use tenon_intl::IntlError;
use wasmtime::Result;

use super::Fallible;
use crate::bindings::{intl, types};
use crate::instance_state::InstanceState;

#[cfg(not(feature = "intl"))]
const LEFT_OUT: &str =
    "this program was built without Tenon's feature `intl`, so it has no locales or time zones";

#[cfg(not(feature = "intl"))]
impl intl::Host for InstanceState {
    fn query(&mut self, _: String, _: String) -> Fallible<String> {
        Ok(Err(types::Error { kind: "range".to_owned(), message: LEFT_OUT.to_owned() }))
    }

    fn compare(&mut self, _: String, _: String, _: String) -> Result<Option<i32>> {
        Err(wasmtime::Error::msg(LEFT_OUT))
    }

    fn time_zone(&mut self, _: String) -> Result<Option<Vec<u8>>> {
        Err(wasmtime::Error::msg(LEFT_OUT))
    }
}

#[cfg(feature = "intl")]
impl intl::Host for InstanceState {
    fn query(&mut self, name: String, arguments: String) -> Fallible<String> {
        Ok(tenon_intl::query(&name, &arguments).map_err(|error| match error {
            IntlError::Range(message) => types::Error { kind: "range".to_owned(), message },
            IntlError::Type(message) => types::Error { kind: "type".to_owned(), message },
        }))
    }

    fn compare(&mut self, collator: String, left: String, right: String) -> Result<Option<i32>> {
        Ok(tenon_intl::compare(&collator, &left, &right).map(|order| order as i32))
    }

    fn time_zone(&mut self, name: String) -> Result<Option<Vec<u8>>> {
        Ok(tenon_intl::tzif(&name).map(<[u8]>::to_vec))
    }
}
