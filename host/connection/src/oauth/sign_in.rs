//! The flows in which a person signs in: in a browser with PKCE (RFC 7636), and by a device code (RFC 8628).

use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde::Serialize;
use tenon_base::{Fault, fault};
use tokio::time::{sleep, timeout};
use url::Url;

use super::client::quoted;
use super::loopback::RedirectListener;
use super::settings::Address;
use super::tokens::{Tokens, seconds};
use super::{Client, Renewals};
use crate::{random_text, sha256};

const SIGN_IN_TIMEOUT: Duration = Duration::from_secs(15 * 60);
/// The usual time between polls, and what `slow_down` adds to it.
const POLL_SECONDS: u32 = 5;

/// What a person must do to sign in.
#[derive(Clone, Debug, Serialize)]
pub struct SignInPrompt {
    /// The page to open.
    pub url: String,
    /// The code to enter there, on any device. Without one, the page must be opened on this machine.
    pub code: Option<String>,
}

impl Client {
    /// Signs a person in, and stores the tokens in place of any earlier ones.
    pub async fn sign_in(&self, renewals: &Renewals, prompt: impl FnOnce(SignInPrompt)) -> Result<(), Fault> {
        renewals.tokens.check_key()?;
        let flow = async {
            if let Some(address) = &self.settings.device_url {
                return self.by_device_code(address, prompt).await;
            }
            let listener = RedirectListener::bind(self.settings.redirect_url.as_ref()).await?;
            if let Some(address) = &self.settings.authorization_url {
                return self.in_browser(address, listener, prompt).await;
            }
            let found = self.discover(self.settings.authority(), &listener.url).await?;
            let client = Self { discovered: Some(found.clone()), ..self.clone() };
            client.in_browser(&found.authorization_url, listener, prompt).await
        };
        let late = |_| fault!(Timeout, "nobody signed in within 15 minutes"; "run the command again");
        let tokens = timeout(SIGN_IN_TIMEOUT, flow).await.map_err(late)??;
        if tokens.refresh_token.is_none() && tokens.expires_at.is_some() {
            tracing::warn!(
                "the server gave no refresh token, so this sign-in will expire; ask for one, often with the \
                 scope `offline_access`"
            );
        }
        renewals.replace(self, &tokens).await
    }

    async fn in_browser(
        &self,
        address: &Address,
        listener: RedirectListener,
        prompt: impl FnOnce(SignInPrompt),
    ) -> Result<Tokens, Fault> {
        let (state, verifier, mut link) = (random_text()?, random_text()?, address.url.clone());
        link.query_pairs_mut()
            .append_pair("response_type", "code")
            .extend_pairs(self.identity()?.0.map(|id| ("client_id", id)))
            .extend_pairs(self.resource())
            .append_pair("redirect_uri", &listener.url)
            .extend_pairs(self.scope().map(|scope| ("scope", scope)))
            .append_pair("state", &state)
            .append_pair("code_challenge", &BASE64_URL_SAFE_NO_PAD.encode(sha256(verifier.as_bytes())))
            .append_pair("code_challenge_method", "S256");
        prompt(SignInPrompt { url: link.into(), code: None });
        let (code, issuer) = listener.code(&state).await?;
        self.discovered.as_ref().map_or(Ok(()), |found| found.check_issuer(issuer.as_deref()))?;
        let form = vec![
            ("grant_type", "authorization_code".to_owned()),
            ("code", code),
            ("redirect_uri", listener.url),
            ("code_verifier", verifier),
        ];
        self.request_tokens(form).await.map_err(|refusal| refusal.fault)
    }

    async fn by_device_code(
        &self,
        address: &Address,
        prompt: impl FnOnce(SignInPrompt),
    ) -> Result<Tokens, Fault> {
        let form = Vec::from_iter(self.scope().map(|scope| ("scope", scope)));
        let answer = self.post(address, form).await.map_err(|refusal| refusal.fault)?;
        let text = |key: &str| answer[key].as_str();
        // Google has its own name for the page.
        let page =
            text("verification_uri").or(text("verification_url")).and_then(|page| Url::parse(page).ok());
        let page = page.filter(|page| matches!(page.scheme(), "http" | "https"));
        let (Some(device_code), Some(user_code), Some(page)) = (text("device_code"), text("user_code"), page)
        else {
            return Err(
                fault!(Config, "the server's answer has no device code and page"; "check its `device_url`"),
            );
        };
        prompt(SignInPrompt { url: page.into(), code: Some(quoted(user_code)) });
        let form = vec![
            ("grant_type", "urn:ietf:params:oauth:grant-type:device_code".to_owned()),
            ("device_code", device_code.to_owned()),
        ];
        let mut interval = seconds(&answer["interval"]).unwrap_or(POLL_SECONDS).max(1);
        loop {
            sleep(Duration::from_secs(interval.into())).await;
            match self.request_tokens(form.clone()).await {
                Err(refusal) if refusal.code == "authorization_pending" => {}
                Err(refusal) if refusal.code == "slow_down" => {
                    interval = interval.saturating_add(POLL_SECONDS)
                }
                result => return result.map_err(|refusal| refusal.fault),
            }
        }
    }
}
