//! Tenon's sandbox: components on wasmtime, in a fresh, limited instance for every call.
//!
//! The sandbox decides nothing about access. Every request of a guest goes to the call's
//! [`Host`](tenon_access::Host).

mod bindings;
mod cache;
mod capability;
mod capacity;
mod checksum;
mod deadline;
mod deny_all;
mod engine;
mod foreign;
mod future_set;
mod guest;
mod image;
mod imports;
mod instance_state;
mod limits;
mod load;
mod manifest;
mod semaphore;
mod tasks;
mod ticker;
mod time_slices;
mod wasi;

pub use cache::{cache_folder, cache_root, snapshot_key};
pub use capability::GuestKind;
pub use capacity::{Capacity, TenantShare};
pub use checksum::file_checksum;
pub use deadline::with_deadline;
pub use engine::{MAX_CALL_DEPTH, Sandbox, SharedCode};
pub use foreign::{SkippedExport, read_docs};
pub use guest::{BuildStep, EntryPoint, Guest};
pub use image::Image;
pub use limits::GuestLimits;
pub use load::{MAX_COMPONENT_BYTES, PLUGIN_WIT, embed_plugin_world, reports_out_of_memory};
pub use semaphore::{FairSemaphore, Load, Permit, PermitLimits};
pub use time_slices::PROCESSORS;
