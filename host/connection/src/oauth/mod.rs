//! The type `oauth2`.
//!
//! A [`Client`] speaks the protocol, and holds no state. The [`TokenStore`] keeps what a client obtains, and
//! lets one caller at a time renew it.

mod client;
mod discovery;
mod loopback;
mod renewal;
mod settings;
mod sign_in;
mod tokens;

pub(crate) use self::client::Client;
pub(crate) use self::renewal::Renewals;
pub(crate) use self::settings::OAuthSettings;
pub use self::sign_in::SignInPrompt;
pub(crate) use self::tokens::{LoadedTokens, TokenStore};
