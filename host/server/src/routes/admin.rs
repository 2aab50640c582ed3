//! Routes for the operator's changes to the settings.

use super::Route;

pub fn table() -> Vec<Route> {
    routes! {}
}
