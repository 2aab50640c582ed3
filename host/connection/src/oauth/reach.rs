//! The addresses to which discovery may lead.
//!
//! Servers choose them, so each must be at an origin that the operator named, or else be public and use HTTPS. A
//! server on this machine may also name other ports of its own host, and no other server can name this machine.

use serde::Deserialize;
use serde_json::json;
use tenon_access::{Grant, HttpRequest, is_on_loopback};
use tenon_base::{Fault, Owner, fault};
use url::Url;

use super::OAuthSettings;
use super::client::quoted;

/// The grant of every request that follows from discovery.
pub(super) fn grant(settings: &OAuthSettings) -> Grant {
    let mut destinations = vec!["https://*:*".to_owned()];
    for url in settings.discover.iter().chain(&settings.issuer).map(|address| &address.url) {
        destinations.push(url.origin().ascii_serialization());
        if let Some(host) = url.host().filter(|_| is_on_loopback(url)) {
            destinations.extend(["http", "https"].map(|scheme| format!("{scheme}://{host}:*")));
        }
    }
    Grant::deserialize(json!({ "http": destinations })).unwrap_or_default()
}

/// Checks an address that the server at `source` has named, before a request or a person is sent there.
pub(super) fn check(settings: &OAuthSettings, source: &Url, named: &Url) -> Result<(), Fault> {
    let request = HttpRequest { method: "GET".to_owned(), url: named.to_string(), ..HttpRequest::default() };
    let is_granted = grant(settings).check_http(&Owner::Project.qualify("discovery"), &request).is_ok();
    if is_granted && (is_on_loopback(source) || !is_on_loopback(named)) {
        return Ok(());
    }
    Err(out_of_reach(named.as_str()))
}

pub(super) fn out_of_reach(place: &str) -> Fault {
    fault!(Denied,
        "discovery led to {}, which is neither the server's own address nor a public one with HTTPS", quoted(place);
        "if you trust it, set `issuer`, or set `authorization_url`, `token_url` and `client_id` in place of `discover`"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    /// This only compares texts, and sends nothing.
    #[test]
    fn only_a_server_on_this_machine_can_name_this_machine() {
        let (local, public) = ("http://localhost:1/mcp", "https://a.test/mcp");
        for (server, source, named, is_allowed) in [
            (local, local, "http://localhost:2", true),
            (local, local, "https://login.test", true),
            (local, local, "http://login.test", false),
            (local, local, "https://10.0.0.1", false),
            (local, local, "http://127.0.0.1:1", false),
            (local, "https://login.test", "http://localhost:2", false),
            (local, "https://login.test", local, false),
            (public, public, "https://login.test", true),
            (public, public, "https://localhost", false),
            (public, public, "https://[::1]", false),
            (public, public, "https://10.0.0.1", false),
            ("http://10.0.0.1", "http://10.0.0.1", "http://10.0.0.1:2", false),
        ] {
            let settings = json!({ "grant": "authorization_code", "discover": server });
            let settings = OAuthSettings::deserialize(settings).unwrap();
            let checked = check(&settings, &source.parse().unwrap(), &named.parse().unwrap());
            assert_eq!(checked.is_ok(), is_allowed, "{server} {source} {named}");
        }
    }
}
