//! Which secret the settings send to which address.

use std::collections::BTreeSet;
use std::fmt;

use serde_json::Value;

use crate::redact::{is_literal_secret, without_secrets};
use crate::tables::{items, main_text, members, strings};

/// A credential, the address that gets it, and who may have it sent there.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Flow {
    pub secret: Secret,
    pub address: String,
    /// The guest or the service, as a sentence names it.
    pub holder: String,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Secret {
    Stored(String),
    Environment(String),
    /// A key that is written out in the table with this name.
    Literal(String),
    /// The key that a built-in provider finds by itself.
    ProviderDefault(String),
    /// The credential of a connection, with the secrets that it is made from.
    Connection(String, Vec<Secret>),
    CloudIdentity,
}

impl fmt::Display for Secret {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stored(name) => write!(formatter, "the stored key `{name}`"),
            Self::Environment(name) => write!(formatter, "the environment variable `{name}`"),
            Self::Literal(table) => write!(formatter, "the key that is written under `{table}`"),
            Self::ProviderDefault(provider) => write!(formatter, "your usual key for `{provider}`"),
            Self::CloudIdentity => formatter.write_str("this machine's cloud identity"),
            Self::Connection(name, parts) => {
                write!(formatter, "the credential of the connection `{name}`")?;
                let parts: Vec<_> = parts.iter().map(Self::to_string).collect();
                if parts.is_empty() { Ok(()) } else { write!(formatter, " (from {})", parts.join(" and ")) }
            }
        }
    }
}

/// The flows that only `after` has.
pub fn new_flows(before: &Value, after: &Value) -> Vec<Flow> {
    flows(after).difference(&flows(before)).cloned().collect()
}

/// The secrets that a text names.
pub fn references(text: &str) -> Vec<Secret> {
    let parse = |reference: &str, separator| match reference.trim().split_once(separator)? {
        ("var", name) => Some(Secret::Stored(name.to_owned())),
        ("env", name) => Some(Secret::Environment(name.to_owned())),
        _ => None,
    };
    let inner = text.split("{{").skip(1).filter_map(|rest| parse(rest.split_once("}}")?.0, '.'));
    inner.chain(parse(text, ':')).collect()
}

/// The names of the stored variables that a value names.
pub fn stored_names(value: &Value) -> BTreeSet<String> {
    let secrets = strings(value, &[]).into_iter().flat_map(|(_, text)| references(text));
    secrets.filter_map(|secret| if let Secret::Stored(name) = secret { Some(name) } else { None }).collect()
}

fn flows(settings: &Value) -> BTreeSet<Flow> {
    let mut flows = BTreeSet::new();
    let mut add = |path: &[&str], table: &Value, address: &str, implied: Option<Secret>| {
        let connection = table["auth"].as_str().map(|name| {
            Secret::Connection(
                name.to_owned(),
                secrets_in(&settings["connections"][name], &["connections", name]),
            )
        });
        let secrets = secrets_in(table, path).into_iter().chain(connection).chain(implied);
        let (address, holder) = (without_secrets(address), holder_at(path));
        flows.extend(secrets.map(|secret| Flow { secret, address: address.clone(), holder: holder.clone() }));
    };
    for (name, grant) in members(&settings["grants"]) {
        for entry in items(&grant["http"]).iter().filter(|entry| entry.is_object()) {
            add(&["grants", name, "http"], entry, main_text(entry, "url"), None);
        }
    }
    for (name, provider) in members(&settings["providers"]) {
        let own = provider["base_url"].as_str();
        let api = provider["api"].as_str().unwrap_or(name);
        let vendor = format!("the address of {api}");
        let has_default_key = tenon_model::preset_names().any(|preset| preset == name)
            && own.is_some()
            && ["api_key", "auth"].iter().all(|key| provider.get(key).is_none());
        let implied = has_default_key.then(|| Secret::ProviderDefault(api.to_owned()));
        add(&["providers", name], provider, own.unwrap_or(&vendor), implied);
    }
    for (name, server) in members(&settings["mcp"]).filter(|(_, server)| server.get("url").is_some()) {
        let bare = server["token_env"].as_str().filter(|text| references(text).is_empty());
        add(
            &["mcp", name],
            server,
            main_text(server, "url"),
            bare.map(|it| Secret::Environment(it.to_owned())),
        );
    }
    for (name, api) in members(&settings["apis"]) {
        add(&["apis", name], api, main_text(api, "base_url"), None);
    }
    for (name, connection) in members(&settings["connections"]) {
        for key in ["token_url", "device_url", "discover", "issuer"] {
            if let Some(address) = connection[key].as_str() {
                add(&["connections", name], connection, address, None);
            }
        }
    }
    flows
}

fn holder_at(path: &[&str]) -> String {
    let noun = match path[0] {
        "providers" => "the provider ",
        "mcp" => "the MCP server ",
        "apis" => "the API ",
        "connections" => "the connection ",
        _ => "",
    };
    format!("{noun}`{}`", path[1])
}

fn secrets_in(table: &Value, path: &[&str]) -> Vec<Secret> {
    let secrets = strings(table, path).into_iter().flat_map(|(keys, text)| match keys[..] {
        // A scripted reply is sent nowhere.
        ["providers", _, "replies", ..] => Vec::new(),
        _ if is_literal_secret(&keys, text) => vec![Secret::Literal(path[..2].join("."))],
        _ => references(text),
    });
    let identity = is_cloud_identity(table).then_some(Secret::CloudIdentity);
    secrets.chain(identity).collect::<BTreeSet<_>>().into_iter().collect()
}

pub fn is_cloud_identity(connection: &Value) -> bool {
    connection["type"] == "gcp_metadata" || connection.get("metadata").is_some()
}
