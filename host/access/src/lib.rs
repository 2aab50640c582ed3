//! Tenon's grants, secrets and the one egress path.
//!
//! A definition asks with [`Needs`], the operator allows with a [`Grant`], and [`Egress`] sends
//! what the grant allows. It adds credentials from [`Secrets`] on the way out and masks them on
//! the way back, so neither a guest nor the journal holds one.

mod address;
mod auth;
mod canned;
mod capability;
mod effect;
mod egress;
mod files;
mod grant;
mod hmac;
mod mask;
mod message;
mod needs;
mod request;
mod secrets;
mod shorthand;
mod trace_parent;
mod vault;

pub use auth::{AuthFuture, Authenticator, Credential, Proof, RequestSigner};
pub use canned::{CannedHttp, CannedReply};
pub use capability::*;
pub use effect::{DeadlineFuture, EffectFuture, EffectResult, Halt, Host, LogLevel, Reply};
pub use egress::{
    Egress, HttpStream, RatePermit, SendError, explain_tls_failure, is_on_loopback, trusted_client,
    trusted_http1_client,
};
pub use files::{
    FileAction, FileContent, FileError, FileInfo, FileKind, FileRequest, GuestFileSystem, GuestPath,
};
pub use grant::ceiling::{Ceiling, TenantGrant};
pub use grant::rate::Rate;
pub use hmac::{BinaryEncoding, HmacAlgorithm};
pub use mask::Masker;
pub use message::{HttpRequest, HttpResponse};
pub use needs::{NeedItem, NeedsUpdate, UnmetNeed};
pub use request::settable_header;
pub use secrets::{SecretText, Secrets};
pub use trace_parent::TraceParent;
pub use vault::{DeclaredVariables, Variable, VariableKind, Vault, key_folder};
