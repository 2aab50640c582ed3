//! Signs in to the connections of `tenon.toml`, and keeps those that tenants set for their own code.

use std::collections::BTreeMap;

use serde_json::Value;
use tenon_base::{Error, Result, refused};
use tenon_connection::{Connection, SignInPrompt};
use tenon_link::{CONNECTIONS, SubmittedFile};

use crate::project::Connections;

const MAX_CONNECTION_BYTES: usize = 16 << 10;

impl<'a> Connections<'a> {
    /// Signs a person in if the connection needs one, and tells them through `prompt` what to do. Any other
    /// connection is tried: its secrets are read, and its token is obtained.
    pub async fn connect(self, name: &str, prompt: impl FnOnce(SignInPrompt)) -> Result<()> {
        self.prepare(name).await?;
        Ok(self.workspace.connections.connect(name, prompt).await?)
    }

    /// Deletes the connection's stored tokens. The service is not asked to revoke them.
    pub async fn forget(self, name: &str) -> Result<()> {
        self.prepare(name).await?;
        Ok(self.workspace.connections.forget(name, &[]).await?)
    }

    /// Whether `tenon.toml` has no connection.
    pub fn is_empty(self) -> bool {
        self.workspace.config.recent().connections.is_empty()
    }

    /// Waits until the tokens that are on their way have been stored. Closing the project does this too.
    pub async fn finish_renewals(self) {
        self.workspace.connections.close().await;
    }

    /// The connections that a tenant has set, as it wrote them, by name.
    pub async fn list(self) -> Result<BTreeMap<String, Value>> {
        self.of_tenant()?;
        let snapshot = self.workspace.submissions.reload(&*self.workspace.store).await?;
        let read = |item: &SubmittedFile| serde_json::from_slice(&item.bytes).unwrap_or_default();
        Ok(snapshot.list(CONNECTIONS).map(|(name, item)| (name.to_owned(), read(item))).collect())
    }

    /// Sets a tenant's connection, which has the keys of a `[connections.NAME]` table. Its `token_url` must be
    /// within what `[tenants.NAME]` allows.
    pub async fn set(self, name: &str, settings: &Value) -> Result<()> {
        self.of_tenant()?;
        let item = SubmittedFile::new(settings.to_string().into_bytes().into());
        if item.bytes.len() > MAX_CONNECTION_BYTES {
            return Err(refused!(TooLarge, "a connection may have 16 KB"; "keep its keys in variables"));
        }
        let connection = Connection::of_tenant(settings).map_err(Error::invalid)?;
        let _guard = self.workspace.submissions.write_lock.lock().await;
        self.project.submissions().snapshot_with("connection", CONNECTIONS, name, &item).await?;
        if let Some(url) = connection.token_url() {
            let ceiling = self.workspace.config.recent().author_policy.http.clone().unwrap_or_default();
            ceiling.token_grant(url).map_err(|cause| refused!(Denied, cause))?;
        }
        self.project.submissions().write(CONNECTIONS, name, Some(item)).await
    }

    /// Removes a tenant's connection with its tokens, also for runs that are under way.
    pub async fn remove(self, name: &str) -> Result<()> {
        let connections = self.of_tenant()?;
        let _guard = self.project.submissions().lock_for_removal("connection", CONNECTIONS, name).await?;
        let others: Vec<_> = self.list().await?.into_keys().filter(|other| other != name).collect();
        // A connection whose variables are gone cannot find its tokens, and must still be removable.
        if let Err(fault) = connections.forget(name, &others).await {
            tracing::info!("the tokens of a removed connection stay in the store: {fault}");
        }
        self.project.submissions().write(CONNECTIONS, name, None).await
    }

    fn of_tenant(self) -> Result<&'a tenon_connection::Connections> {
        let own = self.workspace.tenant.as_ref().map(|tenant| &*tenant.connections);
        own.ok_or_else(
            || refused!(Denied, "only tenants store connections"; "the project's are in tenon.toml"),
        )
    }

    async fn prepare(self, name: &str) -> Result<()> {
        self.project.check_operator("sign in to a connection")?;
        self.workspace.config.current()?.connection(name)?;
        self.project.make_own_folder()?;
        self.project.variables().check_key().await?;
        self.workspace.refresh_submissions().await
    }
}
