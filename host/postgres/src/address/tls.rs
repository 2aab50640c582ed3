//! Choosing how far a connection is encrypted and verified.

use std::env;
use std::path::PathBuf;

use sqlx::postgres::PgSslMode::{Disable, Prefer, Require, VerifyCa, VerifyFull};
use sqlx::postgres::{PgConnectOptions, PgSslMode};
use tenon_base::StoreError;

use super::parameters::UrlParameters;
use super::tunnel::Tunnel;
use super::{is_loopback, is_socket, refusal};

/// The mode that is in effect, and the tunnel if that mode verifies against a named authority.
pub fn choose(
    parameters: &UrlParameters,
    options: &PgConnectOptions,
) -> Result<(PgSslMode, Option<Tunnel>), StoreError> {
    let asked = parameters.get("sslmode").or(parameters.get("ssl").and(Some("require")));
    let wants_binding = parameters.get("channel_binding") == Some("require");
    if is_socket(options) || asked == Some("disable") {
        if wants_binding {
            let remedy = "remove it, or connect to a host with `sslmode=verify-full`";
            return Err(refusal("has `channel_binding=require`, which needs TLS", remedy));
        }
        return Ok((Disable, None));
    }
    let authority = match parameters.get("sslrootcert") {
        // Anyone can get a certificate from the system's authorities, so only the host name proves anything.
        Some("system") if asked.is_some_and(|mode| mode != "verify-full") => {
            let cause = "has `sslrootcert=system` (or PGSSLROOTCERT does), which needs `sslmode=verify-full`";
            return Err(refusal(cause, "set that mode, or remove `sslmode`"));
        }
        Some("system") => return Ok((VerifyFull, None)),
        Some(file) => Some(PathBuf::from(file)),
        None => asked.and_then(|_| default_authority()),
    };
    let mode = match asked {
        // sqlx has no channel binding. Full verification keeps out a man in the middle just as well.
        _ if wants_binding => VerifyFull,
        Some("require" | "verify-ca") if authority.is_some() => VerifyCa,
        Some("require") => Require,
        Some("allow" | "prefer") => Prefer,
        None if is_loopback(options) && !parameters.url_names_authority => Prefer,
        _ => VerifyFull,
    };
    let tunnel = authority.filter(|_| matches!(mode, VerifyCa | VerifyFull)).map(|authority| Tunnel {
        authority,
        checks_host: matches!(mode, VerifyFull),
        certificate: parameters.get("sslcert").map(PathBuf::from),
        key: parameters.get("sslkey").map(PathBuf::from),
    });
    Ok((mode, tunnel))
}

/// The file that libpq trusts when none is named.
fn default_authority() -> Option<PathBuf> {
    Some(env::home_dir()?.join(".postgresql/root.crt")).filter(|file| file.exists())
}
