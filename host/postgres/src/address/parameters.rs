//! The parameters of a URL, as libpq and hosting services write them. sqlx passes over those that it
//! does not know, but a misspelt `sslmode` must not go unnoticed.

use std::collections::HashMap;
use std::str::FromStr;

use tenon_base::StoreError;
use url::Url;

use self::ParameterRule::{Any, OneOf, Refused, Sqlx};
use super::{malformed, refusal};

enum ParameterRule {
    /// sqlx reads the parameter.
    Sqlx,
    /// Tenon accepts any value.
    Any,
    /// Tenon can honour only these values.
    OneOf(&'static [&'static str]),
    /// Tenon cannot honour the parameter. The text is the remedy.
    Refused(&'static str),
}

const RULES: &[(&[&str], ParameterRule)] = &[
    (
        &["host", "port", "dbname", "user", "password", "application_name", "options", "sslcert", "sslkey"],
        Sqlx,
    ),
    (&["sslrootcert", "connect_timeout", "connection_limit", "fallback_application_name"], Any),
    (&["sslmode"], OneOf(&["disable", "allow", "prefer", "require", "verify-ca", "verify-full"])),
    (&["channel_binding"], OneOf(&["disable", "prefer", "require"])),
    (&["target_session_attrs"], OneOf(&["any", "primary", "read-write"])),
    // With these values, a parameter asks for what Tenon does anyway.
    (&["ssl", "uselibpqcompat"], OneOf(&["true"])),
    (&["gssencmode"], OneOf(&["disable", "prefer"])),
    (&["sslnegotiation"], OneOf(&["postgres"])),
    (&["sslsni"], OneOf(&["1"])),
    (&["sslcompression"], OneOf(&["0"])),
    (&["ssl_min_protocol_version"], OneOf(&["TLSv1", "TLSv1.1", "TLSv1.2"])),
    (&["load_balance_hosts"], OneOf(&["disable"])),
    (&["client_encoding"], OneOf(&["UTF8", "UTF-8", "auto"])),
    // Another schema would suggest that projects can share a database.
    (&["schema"], OneOf(&["public"])),
    // Tenon's own time limits find a dead connection, and it drops an idle one after two minutes.
    (&["keepalives", "keepalives_idle", "keepalives_interval", "keepalives_count", "tcp_user_timeout"], Any),
    // These are hints for other clients' pools. Tenon finds out by itself what a pooler does.
    (&["pgbouncer", "pool_timeout", "supa", "workaround"], Any),
    (&["sslcrl", "sslcrldir"], Refused("remove it, since Tenon reads no revocation lists")),
    (&["sslpassword"], Refused("name a key that is not encrypted in `sslkey`")),
    (&["sslaccept", "sslidentity"], Refused("use `sslmode`, `sslrootcert`, `sslcert` and `sslkey`")),
    (&["passfile"], Refused("name the file in PGPASSFILE")),
    (&["hostaddr", "service"], Refused("write the host in the URL")),
    (
        &["statement_timeout", "socket_timeout"],
        Refused("remove it, since Tenon limits each statement itself"),
    ),
    (
        &["require_auth", "requirepeer", "requiressl", "sslcertmode", "ssl_max_protocol_version"],
        Refused("remove it, and use `sslmode=verify-full` to be sure of the server"),
    ),
    (&["krbsrvname", "gsslib", "gssdelegation", "replication"], Refused("remove it")),
];

/// The environment variables for parameters that the URL lacks. sqlx reads its own variables.
const VARIABLES: [(&str, &str); 5] = [
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
];

pub struct UrlParameters {
    values: HashMap<String, String>,
    /// Whether the URL itself has `sslrootcert`.
    pub url_names_authority: bool,
}

impl UrlParameters {
    /// If a parameter is repeated, its last value counts, as in libpq.
    pub fn of(url: &Url) -> Result<Self, StoreError> {
        let mut values: HashMap<_, _> = url.query_pairs().into_owned().collect();
        let url_names_authority = values.get("sslrootcert").is_some_and(|file| !file.is_empty());
        for (name, variable) in VARIABLES {
            if let Some(value) = tenon_base::env_var(variable) {
                values.entry(name.to_owned()).or_insert(value);
            }
        }
        for (name, value) in &mut values {
            match rule(name) {
                Some(Sqlx | Any) => {}
                Some(OneOf(allowed)) => {
                    let Some(known) = allowed.iter().find(|known| known.eq_ignore_ascii_case(value)) else {
                        let cause = format!("has a value of `{name}` that Tenon cannot honour");
                        return Err(refusal(&cause, &format!("remove it, or use {}", allowed.join(" or "))));
                    };
                    *value = (*known).to_owned();
                }
                Some(Refused(remedy)) => {
                    return Err(refusal(&format!("has `{name}`, which Tenon cannot honour"), remedy));
                }
                // The name is not quoted, since it may be the end of a password.
                None => {
                    return Err(malformed(
                        "has a parameter that is not one of libpq's, such as sslmode, sslrootcert or connect_timeout",
                    ));
                }
            }
        }
        Ok(Self { values, url_names_authority })
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.values.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    pub fn number<T: FromStr>(&self, name: &str) -> Result<Option<T>, StoreError> {
        let number = self.get(name).map(str::parse).transpose();
        number.map_err(|_| refusal(&format!("has a bad `{name}`"), "give a whole number"))
    }

    /// The URL with only the parameters that sqlx is to read.
    pub fn for_sqlx(mut url: Url) -> Url {
        let is_for_sqlx = |(name, _): &(String, String)| matches!(rule(name), Some(Sqlx));
        let kept: Vec<_> = url.query_pairs().into_owned().filter(is_for_sqlx).collect();
        url.query_pairs_mut().clear().extend_pairs(kept);
        url
    }
}

fn rule(name: &str) -> Option<&'static ParameterRule> {
    RULES.iter().find(|(names, _)| names.contains(&name)).map(|(_, rule)| rule)
}
