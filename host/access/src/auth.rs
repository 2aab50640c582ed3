//! What the egress path asks of connections. The crate `tenon-connection` answers.

use std::pin::Pin;
use std::sync::Arc;

use reqwest::Request;
use reqwest::header::{AUTHORIZATION, HeaderValue};
use tenon_base::{Fault, fault};

use crate::Masker;

/// The eventual answer of an [`Authenticator`].
pub type AuthFuture<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

/// The connections that an `auth` or a `sign` can name.
pub trait Authenticator: Send + Sync {
    /// The credential for a request that is about to leave. If a server has answered `rejected` with 401, this is
    /// a new credential where one can be had.
    fn credential<'a>(
        &'a self,
        name: &'a str,
        rejected: Option<&'a Credential>,
    ) -> AuthFuture<'a, Result<Credential, Fault>>;

    /// A masker for the secrets that the connection has now. No token is obtained for it.
    fn masker<'a>(&'a self, name: &'a str) -> AuthFuture<'a, Masker>;

    /// Takes note that a server needs these scopes, which spaces separate. Returns what the operator should do.
    fn step_up<'a>(&'a self, name: &'a str, scopes: &'a str) -> AuthFuture<'a, Result<String, Fault>>;

    /// Signs any data with the connection's key.
    fn sign(&self, name: &str, data: &[u8]) -> Result<Vec<u8>, Fault>;
}

/// What a connection adds to a request.
#[derive(Clone)]
pub struct Credential {
    /// How the request shows who sent it.
    pub proof: Proof,
    /// Masks the connection's tokens and keys.
    pub masker: Masker,
}

/// How a request shows who sent it.
#[derive(Clone)]
pub enum Proof {
    /// The value of the `Authorization` header.
    Authorization(String),
    /// A signature of the request.
    Signature(Arc<dyn RequestSigner>),
}

/// A key that signs requests.
pub trait RequestSigner: Send + Sync {
    /// Adds a signature to a request that is otherwise complete.
    fn sign(&self, request: &mut Request) -> Result<(), Fault>;
}

impl Credential {
    /// The value of the `Authorization` header, unless that depends on the request.
    pub fn authorization(&self) -> Option<&str> {
        match &self.proof {
            Proof::Authorization(value) => Some(value),
            Proof::Signature(_) => None,
        }
    }

    pub(crate) fn apply(&self, request: &mut Request) -> Result<(), Fault> {
        match &self.proof {
            Proof::Signature(signer) => signer.sign(request),
            Proof::Authorization(value) => {
                let mut value = HeaderValue::from_str(value)
                    .map_err(|_| fault!(Config, "a connection's token holds a control character"))?;
                value.set_sensitive(true);
                request.headers_mut().insert(AUTHORIZATION, value);
                Ok(())
            }
        }
    }
}
