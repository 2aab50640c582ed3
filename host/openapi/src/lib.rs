//! Reads the operations of an OpenAPI 3.0 or 3.1 description, and builds their requests. Nothing here does
//! I/O, so a `$ref` can reach neither a file nor the network.
//!
//! Each operation is read by itself from plain JSON. A typed model of the whole description would refuse the
//! file for one mistake, and published files have many. No crate models both versions either: `openapiv3` refuses
//! 3.1's lists of types, and `oas3` drops 3.0's `nullable` and refuses its `exclusiveMinimum`.

mod body;
mod description;
mod operation;
mod paging;
mod reader;
mod references;
mod request;
mod response;
mod routes;
mod schema;
mod style;
#[cfg(test)]
mod tests;

pub use description::{Description, Listed};
pub use operation::{Operation, Place};
pub use request::FileContents;
