//! The type `oauth2`.
//!
//! A [`Client`] speaks the protocol through the `oauth2` crate, and holds no state. The [`TokenStore`] keeps what
//! a client obtains, and [`Renewals`] lets one caller at a time renew it.

mod back_off;
mod client;
mod discovery;
mod loopback;
mod reach;
mod registration;
mod renewal;
mod settings;
mod sign_in;
mod step_up;
mod tokens;
mod transport;

pub(crate) use self::client::Client;
pub(crate) use self::renewal::Renewals;
pub(crate) use self::settings::{Address, OAuthSettings};
pub use self::sign_in::SignInPrompt;
pub(crate) use self::tokens::{LoadedTokens, TokenStore};
