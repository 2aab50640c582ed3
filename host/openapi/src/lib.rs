//! Reads the operations of an OpenAPI 3.0 or 3.1 description, and builds their requests. Nothing here does
//! I/O, so a `$ref` can reach neither a file nor the network.
//!
//! Each operation is read by itself from plain JSON. A typed model of the whole description would refuse the
//! file for one mistake, and published files have many.

mod body;
mod description;
mod operation;
mod reader;
mod references;
mod request;
mod routes;
mod schema;
mod style;
#[cfg(test)]
mod tests;

pub use description::{Description, Listed};
pub use operation::{Operation, Place};
pub use request::FileContents;
