//! Links the JS engine.
fn main() {}
