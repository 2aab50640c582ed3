//! Routes for tests and evaluations.

use super::Route;

pub fn table() -> Vec<Route> {
    routes! {}
}
