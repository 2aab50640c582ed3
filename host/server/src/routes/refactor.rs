//! Routes for renaming and deleting definitions.

use super::Route;

pub fn table() -> Vec<Route> {
    routes! {}
}
