//! One `[connections.NAME]` table.

use base64::prelude::{BASE64_STANDARD, Engine};
use jsonwebtoken::AlgorithmFamily;
use serde::Deserialize;
use tenon_access::{SecretText, Secrets};
use tenon_base::{Fault, fault};

use crate::hmac::HmacSettings;
use crate::jwt::JwtSettings;
use crate::metadata::GcpSettings;
use crate::oauth::OAuthSettings;
use crate::sigv4::SigV4Settings;

/// How the host authenticates to one service. Its secrets are read at each use.
#[derive(Clone, Deserialize)]
#[serde(try_from = "Scheme")]
pub struct Connection(pub(crate) Scheme);

#[derive(Clone, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case", expecting = "a table with a `type`")]
pub(crate) enum Scheme {
    Oauth2(Box<OAuthSettings>),
    Basic(BasicSettings),
    Jwt(JwtSettings),
    Hmac(HmacSettings),
    AwsSigv4(SigV4Settings),
    GcpMetadata(GcpSettings),
}

impl TryFrom<Scheme> for Connection {
    type Error = String;

    fn try_from(scheme: Scheme) -> Result<Self, String> {
        match &scheme {
            Scheme::Oauth2(settings) => settings.check()?,
            Scheme::Jwt(settings) => settings.check()?,
            Scheme::Hmac(settings) => settings.check()?,
            Scheme::AwsSigv4(settings) => settings.check()?,
            Scheme::Basic(_) | Scheme::GcpMetadata(_) => {}
        }
        let connection = Self(scheme);
        if connection.texts().into_iter().any(SecretText::has_malformed_reference) {
            return Err("a value here looks like the name of a variable, but would be used as it stands; \
                        write {{env.NAME}} or {{var.NAME}}"
                .into());
        }
        Ok(connection)
    }
}

impl Connection {
    /// Reads a tenant's connection. Its secrets must be in the tenant's vault, and no person can sign in to it.
    pub fn of_tenant(written: &serde_json::Value) -> Result<Self, String> {
        let connection =
            Self::deserialize(written).map_err(|cause| format!("the connection is wrong: {cause}"))?;
        let private_key = match &connection.0 {
            Scheme::Oauth2(it) if it.needs_sign_in() => {
                return Err("only the operator can sign in; obtain a refresh token, and use the grant \
                            `refresh_token`"
                    .into());
            }
            Scheme::Oauth2(it) if it.discover.is_some() => {
                return Err("only the operator can use `discover`; give the `token_url`".into());
            }
            Scheme::GcpMetadata(_) | Scheme::AwsSigv4(SigV4Settings { metadata: Some(_), .. }) => {
                return Err(
                    "only the operator can use this machine's cloud identity; give your own keys".into()
                );
            }
            Scheme::Oauth2(it) => it.key.as_ref(),
            Scheme::Jwt(it) => Some(&it.key),
            _ => None,
        };
        let references = connection.texts().into_iter().filter(|text| !text.is_literal());
        if !references
            .chain(connection.shared_secrets())
            .chain(private_key)
            .all(SecretText::is_stored_variable)
        {
            return Err("a secret here is not one variable; store it as one, and write {{var.NAME}}".into());
        }
        Ok(connection)
    }

    /// The address, without its query, that the connection asks for tokens.
    pub fn token_url(&self) -> Option<&str> {
        let Scheme::Oauth2(settings) = &self.0 else { return None };
        Some(&settings.token_url.as_ref()?.url[..url::Position::AfterPath])
    }

    /// Whether the connection signs each request. The other types give a value for `Authorization`.
    pub fn signs_requests(&self) -> bool {
        matches!(self.0, Scheme::Hmac(_) | Scheme::AwsSigv4(_))
    }

    /// Whether the connection has a key with which `host.sign` can sign any data.
    pub fn signs_data(&self) -> bool {
        matches!(self.0, Scheme::Hmac(_) | Scheme::Jwt(_))
    }

    /// Why each of its values that cannot be read now cannot.
    pub fn unset_secrets(&self, secrets: &Secrets) -> Vec<Fault> {
        self.texts().into_iter().filter_map(|text| text.render(secrets).err()).collect()
    }

    /// The secrets that the other side also knows, and so could echo. A private key is never one.
    pub(crate) fn shared_secrets(&self) -> Vec<&SecretText> {
        match &self.0 {
            Scheme::Oauth2(it) => it.client_secret.iter().chain(&it.refresh_token).collect(),
            Scheme::Basic(it) => vec![it.secret_part()],
            Scheme::Jwt(it) => {
                Vec::from_iter((it.algorithm.family() == AlgorithmFamily::Hmac).then_some(&it.key))
            }
            Scheme::Hmac(it) => vec![&it.secret],
            Scheme::AwsSigv4(_) | Scheme::GcpMetadata(_) => self.texts(),
        }
    }

    /// Every value that may hold a reference.
    fn texts(&self) -> Vec<&SecretText> {
        match &self.0 {
            Scheme::Oauth2(it) => {
                [&it.client_id, &it.client_secret, &it.refresh_token, &it.key].into_iter().flatten().collect()
            }
            Scheme::Basic(it) => std::iter::once(&it.username).chain(&it.password).collect(),
            Scheme::Jwt(it) => vec![&it.key],
            Scheme::Hmac(it) => vec![&it.secret],
            Scheme::AwsSigv4(it) => it.texts(),
            Scheme::GcpMetadata(_) => Vec::new(),
        }
    }
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct BasicSettings {
    username: SecretText,
    password: Option<SecretText>,
}

impl BasicSettings {
    /// What follows `Basic ` in the header.
    pub fn encoded(&self, secrets: &Secrets) -> Result<String, Fault> {
        let username = self.username.render(secrets)?;
        if username.contains(':') {
            return Err(fault!(Config, "its `username` holds a colon"; "put what follows it in `password`"));
        }
        let password = self.password.as_ref().map(|password| password.render(secrets)).transpose()?;
        Ok(BASE64_STANDARD.encode(format!("{username}:{}", password.unwrap_or_default())))
    }

    /// APIs that take a key as the user name pair it with no password, or with a dummy such as `X`.
    fn secret_part(&self) -> &SecretText {
        let is_real = |password: &&SecretText| {
            password.is_credential("") || (self.username.is_literal() && !password.is_empty())
        };
        self.password.as_ref().filter(is_real).unwrap_or(&self.username)
    }
}
