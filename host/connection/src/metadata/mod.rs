//! The identity that a cloud gives to this machine, from its metadata service.
//!
//! Only `tenon.toml` can ask for one. The credentials belong to this machine, so they are kept in memory and never
//! in the store, which other machines may share.

mod cache;
mod source;

pub(crate) use self::cache::{CloudIdentity, Identities};
pub(crate) use self::source::{AwsMetadata, GcpSettings, MetadataService};
