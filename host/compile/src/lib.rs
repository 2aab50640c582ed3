//! Compiles the bodies of Tenon's tools and nodes into components.
