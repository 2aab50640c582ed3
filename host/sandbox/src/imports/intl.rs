//! The `intl` import: pure functions for locales, time zones and calendars.

use tenon_intl::IntlError;
use wasmtime::Result;

use super::Fallible;
use crate::bindings::{intl, types};
use crate::instance_state::InstanceState;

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
