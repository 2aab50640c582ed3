//! Tenon's WebAssembly sandbox.
