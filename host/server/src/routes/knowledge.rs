//! Routes for the documents of knowledge bases.

use super::Route;

pub fn table() -> Vec<Route> {
    routes! {}
}
