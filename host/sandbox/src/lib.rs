//! Tenon's sandbox: components on wasmtime, in a fresh, limited instance for every call.
//!
//! It decides nothing about access. All that a guest asks for goes to the call's
//! [`Host`](tenon_access::Host).

mod bindings;
mod cache;
mod call;
mod checksum;
mod deadline;
mod engine;
mod foreign;
mod semaphore;
mod guest;
mod image;
mod imports;
mod limits;
mod load;
mod manifest;
mod profile;
mod running;
mod share;
mod tasks;
mod ticker;
mod turns;
mod ungranted;
mod wasi;

pub use cache::{cache_folder, cache_root, digest};
pub use checksum::file_checksum;
pub use deadline::with_deadline;
pub use engine::{MAX_CALL_DEPTH, Sandbox, SharedCode};
pub use foreign::{SkippedExport, read_docs};
pub use semaphore::{PermitLimits, FairSemaphore, Load, Permit};
pub use guest::{EntryPoint, Guest};
pub use image::Image;
pub use limits::GuestLimits;
pub use load::{MAX_COMPONENT_BYTES, reports_out_of_memory};
pub use profile::{Capability, GuestKind};
pub use share::{Capacity, TenantShare};
