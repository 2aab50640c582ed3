//! The flows in which a person signs in: in a browser with PKCE (RFC 7636), and by a device code (RFC 8628).

use std::time::Duration;

use oauth2::{
    AuthUrl, AuthorizationCode, CsrfToken, DeviceAuthorizationUrl, PkceCodeChallenge, RedirectUrl,
    StandardDeviceAuthorizationResponse,
};
use serde::Serialize;
use tenon_base::{Fault, fault};
use tokio::time::{sleep, timeout};

use super::client::quoted;
use super::loopback::RedirectListener;
use super::settings::Address;
use super::tokens::OAuthTokens;
use super::transport::Transport;
use super::{Client, Renewals};

const SIGN_IN_TIMEOUT: Duration = Duration::from_secs(15 * 60);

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
            // Tokens that cannot be read must not prevent a new sign-in.
            let stored = renewals.tokens.load(&self.storage_key()?).await.ok().flatten();
            let earlier = stored.as_ref().and_then(|stored| stored.tokens.discovered.as_ref());
            let found = self.discover(Some(&listener.url), earlier).await?;
            let page = found.authorization_url.clone().expect("a sign-in discovers its page");
            Self { discovered: Some(found), ..self.clone() }.in_browser(&page, listener, prompt).await
        };
        let late = |_| fault!(Timeout, "nobody signed in within 15 minutes"; "run the command again");
        let tokens = timeout(SIGN_IN_TIMEOUT, Box::pin(flow)).await.map_err(late)??;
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
    ) -> Result<OAuthTokens, Fault> {
        let redirect_url = RedirectUrl::new(listener.url.clone()).expect("the listener's address is a URL");
        let protocol = self
            .protocol()?
            .set_auth_uri(AuthUrl::from_url(address.url.clone()))
            .set_redirect_uri(redirect_url);
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let request = protocol
            .authorize_url(CsrfToken::new_random)
            .add_scopes(self.scopes())
            .set_pkce_challenge(challenge);
        let (mut link, state) = request.url();
        link.query_pairs_mut().extend_pairs(self.resource());
        prompt(SignInPrompt { url: link.into(), code: None });
        let (code, issuer) = listener.code(state.secret()).await?;
        self.discovered.as_ref().map_or(Ok(()), |found| found.check_issuer(issuer.as_deref()))?;
        let (transport, asked_at) = (Transport::new(self), crate::now());
        let request = protocol.exchange_code(AuthorizationCode::new(code)).set_pkce_verifier(verifier);
        self.tokens(&transport, request.request_async(&transport).await, asked_at)
    }

    async fn by_device_code(
        &self,
        address: &Address,
        prompt: impl FnOnce(SignInPrompt),
    ) -> Result<OAuthTokens, Fault> {
        let protocol = self
            .protocol()?
            .set_device_authorization_url(DeviceAuthorizationUrl::from_url(address.url.clone()));
        let transport = Transport::new(self);
        let result =
            protocol.exchange_device_code().add_scopes(self.scopes()).request_async(&transport).await;
        let device: StandardDeviceAuthorizationResponse =
            transport.explained(result, "device code and page", "device_url")?;
        let page = device.verification_uri().url();
        if !matches!(page.scheme(), "http" | "https") {
            return Err(fault!(Config, "the server's page is not on the web"; "check its `device_url`"));
        }
        prompt(SignInPrompt { url: page.to_string(), code: Some(quoted(device.user_code().secret())) });
        sleep(device.interval()).await;
        let request = protocol.exchange_device_access_token(&device);
        let result = request.request_async(&transport, sleep, Some(SIGN_IN_TIMEOUT)).await;
        self.tokens(&transport, result, crate::now())
    }
}
