//! Finds the connections of `tenon.toml` and those of tenants, and checks what names them.

use std::sync::Arc;

use tenon_access::Grant;
use tenon_base::{Fault, fault};
use tenon_connection::{Connection, ConnectionSource};
use tenon_graph::suggest;
use toml::Spanned;

use super::Linker;
use super::linker::unresolved;
use crate::config::{Config, ConfigView, key_of};
use crate::{CONNECTIONS, SubmissionStore};

/// The operator's connections, which may ask any address that they name for tokens.
pub(crate) struct ProjectConnections(pub Arc<ConfigView>);

impl ConnectionSource for ProjectConnections {
    fn find(&self, name: &str) -> Result<Arc<Connection>, Fault> {
        // A command may come here before it has read the settings with their variables.
        let config = self.0.current().unwrap_or_else(|_| self.0.recent());
        config.check_connection_addresses(name)?;
        config.connection(name).cloned()
    }

    fn grant_for(&self, url: &str) -> Result<Grant, Fault> {
        Grant::for_service(url, [])
    }
}

/// A tenant's own connections, which may ask only addresses under the tenant's ceiling for tokens.
pub(crate) struct TenantConnections {
    pub config: Arc<ConfigView>,
    pub submissions: Arc<SubmissionStore>,
}

impl ConnectionSource for TenantConnections {
    fn find(&self, name: &str) -> Result<Arc<Connection>, Fault> {
        let snapshot = self.submissions.snapshot();
        let stored = snapshot.get(CONNECTIONS, name).ok_or_else(|| {
            fault!(Config, "there is no connection `{name:.80}`"; "set it with PUT /api/connections/{name:.80}")
        })?;
        let connection = Connection::of_tenant(&serde_json::from_slice(&stored.bytes).unwrap_or_default());
        connection.map(Arc::new).map_err(|problem| fault!(Config, problem))
    }

    fn grant_for(&self, url: &str) -> Result<Grant, Fault> {
        let ceiling = self.config.recent().author_policy.http.clone().unwrap_or_default();
        ceiling.token_grant(url).map_err(|problem| fault!(Denied, problem))
    }
}

impl Config {
    pub fn connection(&self, name: &str) -> Result<&Arc<Connection>, Fault> {
        self.connections.get(name).ok_or_else(|| {
            let help = match self.connections.is_empty() {
                true => format!("add [connections.{}] to it", key_of(name)),
                false => suggest(name, self.connections.keys().map(Spanned::get_ref)),
            };
            fault!(Config, "tenon.toml has no connection `{name:.80}`"; "{help}")
        })
    }
}

impl Linker<'_> {
    pub(super) fn check_connections(&mut self) {
        let (config, mut faults) = (self.config.clone(), Vec::new());
        for (key, grant) in &config.grants {
            let missing = grant.connections().into_iter().filter_map(|name| config.connection(name).err());
            faults.extend(missing.map(|fault| (key.span(), fault)));
            for name in grant.signing_connections() {
                let unusable = config.connection(name).map_or_else(Some, |connection| {
                    let remedy = "`sign` takes one of the type `hmac` or `jwt`";
                    (!connection.signs_data())
                        .then(|| fault!(Config, "the connection `{name}` signs no data"; "{remedy}"))
                });
                faults.extend(unusable.map(|fault| (key.span(), fault)));
            }
        }
        for (key, provider) in &config.providers {
            let missing = provider.auth.as_ref().and_then(|name| config.connection(name).err());
            faults.extend(missing.map(|fault| (key.span(), fault)));
        }
        for (key, name) in config.mcp.iter().filter_map(|(key, server)| Some((key, server.auth.as_ref()?))) {
            match config.connection(name) {
                Ok(connection) if connection.signs_requests() => {
                    faults.push((key.span(), tenon_mcp::needs_token(name)))
                }
                found => faults.extend(found.err().map(|fault| (key.span(), fault))),
            }
        }
        let problem = |span, fault| {
            let (message, help) = unresolved(fault);
            config.problem(&Spanned::new(span, ()), message, help)
        };
        self.problems.extend(faults.into_iter().map(|(span, fault)| problem(span, fault)));
        // A secret may be set only where the project is served.
        for (key, connection) in &config.connections {
            let unset = connection.unset_secrets(&self.project.secrets);
            self.problems.extend(unset.into_iter().map(|fault| problem(key.span(), fault).into_warning()));
        }
    }
}
