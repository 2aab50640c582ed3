//! Tenon's compilers: a body goes in and a component comes out. One module a language.

pub mod js;
