//! Chooses who Tenon is at a discovered authorization server: the operator's client, the client that a metadata
//! document describes, or a newly registered one (RFC 7591).

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tenon_base::{Fault, fault};

use super::Client;
use super::client::quoted;
use super::discovery::{ServerMetadata, json_request};
use super::settings::ClientAuth;

const REMEDY: &str = "register a client with the service, and set `client_id`, `issuer` and `redirect_url`";
const PUBLIC: &str = "none";
const BASIC: &str = "client_secret_basic";
const POST: &str = "client_secret_post";

/// The JSON of this type is a stored format.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Registration {
    pub client_id: String,
    /// The secret that the server issued. One that the operator gave stays in the settings.
    pub client_secret: Option<String>,
    pub client_auth: ClientAuth,
}

impl Client {
    /// Only a sign-in has a `redirect_url`, and without one the settings have a `client_id`.
    pub(super) async fn registration(
        &self,
        issuer: &ServerMetadata,
        redirect_url: Option<&str>,
    ) -> Result<Registration, Fault> {
        let first_offered = |methods: &[&'static str]| {
            let is_offered = |it: &&&str| issuer.lists("token_endpoint_auth_methods_supported", it);
            *methods.iter().find(is_offered).unwrap_or(&methods[0])
        };
        let described = self.settings.client_metadata_url.as_ref().map(|address| address.written.clone());
        let described = described.filter(|_| issuer.json["client_id_metadata_document_supported"] == true);
        if let Some(client_id) = self.render(&self.settings.client_id)?.or(described) {
            let client_auth = placed(first_offered(&[BASIC, POST]));
            return Ok(Registration { client_id, client_secret: None, client_auth });
        }
        if issuer.json["registration_endpoint"].is_null() {
            return Err(fault!(Config, "the authorization server registers no clients"; "{REMEDY}"));
        }
        let (endpoint, asked) =
            (self.endpoint(issuer, "registration_endpoint")?, first_offered(&[PUBLIC, BASIC, POST]));
        let client = json!({
            "client_name": "Tenon",
            "application_type": "native",
            "redirect_uris": [redirect_url],
            "grant_types": ["authorization_code", "refresh_token"],
            "response_types": ["code"],
            "token_endpoint_auth_method": asked,
        });
        let response = self.send(&endpoint.url, json_request(Some(client), "application/json")).await?;
        let answer: Value = serde_json::from_slice(&response.body).unwrap_or_default();
        let text = |key: &str| answer[key].as_str().filter(|text| (1..=4096).contains(&text.len()));
        let client_id = text("client_id").ok_or_else(|| {
            let said = quoted(&format!("{} {}", response.status, text("error").unwrap_or_default()));
            fault!(Config, "the authorization server did not register Tenon ({said})"; "{REMEDY}")
        })?;
        let method = text("token_endpoint_auth_method");
        Ok(Registration {
            client_id: client_id.to_owned(),
            client_secret: text("client_secret").filter(|_| method != Some(PUBLIC)).map(str::to_owned),
            client_auth: placed(method.unwrap_or(asked)),
        })
    }
}

fn placed(method: &str) -> ClientAuth {
    if method == POST { ClientAuth::Post } else { ClientAuth::Basic }
}
