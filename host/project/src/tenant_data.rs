//! Exports and erases all that is stored for one tenant. Both also work after the tenant has left `tenon.toml`.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Serialize;
use serde_json::{Value, json};
use tenon_base::{Error, Result, StoreError, message, refused};
use tenon_journal::Attachment;
use tenon_link::config::check_name;
use tenon_link::{SEALED_VAULT, VAULT_SCOPE};
use tenon_store::{RunFilter, Status};
use tokio::sync::mpsc;

use crate::Project;
use crate::project::TenantData;

/// These scopes hold only secrets, under the operator's key.
const SECRET_SCOPES: [&str; 2] = [VAULT_SCOPE, "connection-tokens"];
const KEYS_A_PAGE: usize = 500;
/// A request that is under way may store something after an erasure, so that is repeated until nothing is left.
const MAX_ERASURES: usize = 3;
/// Within this time, other processes have stored what the cancelled runs spent.
const SETTLING_TIME: Duration = Duration::from_millis(500);

/// What an erasure removed.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Erased {
    /// The number of deleted runs.
    pub runs: u64,
    /// The number of revoked tokens.
    pub tokens: u64,
    /// The disk space that was freed.
    pub bytes: u64,
}

/// The lines of an export, which are read from the store as they are asked for.
pub struct TenantExport(mpsc::Receiver<Result<Vec<u8>>>);

struct ExportWriter {
    tenant: Project,
    lines: mpsc::Sender<Result<Vec<u8>>>,
}

impl TenantData<'_> {
    /// The tenant's variables, runs, key-value data, threads, submissions and files, as JSON Lines. Credentials are
    /// left out. Work goes on meanwhile, so the export is not of one moment.
    pub async fn export(self, name: &str) -> Result<TenantExport> {
        let (lines, receiver) = mpsc::channel(1);
        let writer = ExportWriter { tenant: self.open(name, "export a tenant's data").await?, lines };
        tokio::spawn(async move {
            if let Err(error) = Box::pin(writer.write_all()).await {
                let _ = writer.lines.send(Err(error)).await;
            }
        });
        Ok(TenantExport(receiver))
    }

    /// Revokes the tenant's tokens, cancels its runs, and deletes all its data for good. If this fails part way,
    /// calling it again does the rest.
    pub async fn erase(self, name: &str) -> Result<Erased> {
        let (tenant, mut erased) = (self.open(name, "erase a tenant's data").await?, Erased::default());
        for token in self.tokens_of(name).await? {
            self.project.tokens().remove(&token).await?;
            erased.tokens += 1;
        }
        let store = tenant.shared.backend.maintenance()?;
        for _ in 0..MAX_ERASURES {
            let running =
                store.list(&RunFilter { statuses: vec![Status::Running], ..RunFilter::default() }).await?;
            for run in &running {
                if let Err(error) = Box::pin(tenant.cancel(&run.run_id)).await {
                    tracing::info!(run_id = run.run_id, "cannot cancel a run of an erased tenant: {error}");
                }
            }
            if !running.is_empty() {
                tokio::time::sleep(SETTLING_TIME).await;
            }
            if let Some(meters) = &tenant.environment().meters {
                meters.spending.flush().await;
            }
            self.workspace.vault.delete_of_tenant(name)?;
            let pruned = store.erase().await?;
            (erased.runs, erased.bytes) = (erased.runs + pruned.runs, erased.bytes + pruned.bytes);
            if store.stored_bytes().await? == 0 {
                tenant.workspace().submissions.reload(&*store).await?;
                return Ok(erased);
            }
        }
        Err(
            refused!(Conflict, "the tenant `{name}` is still at work, so some data is left"; "erase it again"),
        )
    }

    async fn open(self, name: &str, action: &str) -> Result<Project> {
        self.project.check_operator(action)?;
        check_name("tenant", name).map_err(Error::invalid)?;
        let tenant = self.project.open_tenant(name);
        if self.workspace.config.current()?.check_tenant(name).is_ok()
            || self.workspace.vault.tenants()?.iter().any(|other| other == name)
            || !self.tokens_of(name).await?.is_empty()
            || tenant.shared.backend.maintenance()?.stored_bytes().await? > 0
        {
            return Ok(tenant);
        }
        Err(refused!(Missing, "there is no tenant `{name}`, and nothing is stored for one"; "check its name"))
    }

    async fn tokens_of(self, name: &str) -> Result<Vec<String>> {
        let tokens = self.project.tokens().list().await?.into_iter();
        Ok(tokens.filter(|token| token.tenant.as_deref() == Some(name)).map(|token| token.name).collect())
    }
}

impl TenantExport {
    /// The next line, with its newline. After an error the export is incomplete.
    pub async fn next(&mut self) -> Option<Result<Vec<u8>>> {
        self.0.recv().await
    }
}

impl ExportWriter {
    async fn write_all(&self) -> Result<()> {
        let (workspace, store) = (self.tenant.workspace(), self.tenant.shared.backend.maintenance()?);
        let (name, now) = (self.tenant.tenant_name(), jiff::Timestamp::now());
        self.write(json!({ "type": "tenant", "format": 1, "name": name, "exported_at": now })).await?;
        if self.tenant.store().is_shared() {
            workspace.vault.update(Ok(store.kv_get(VAULT_SCOPE, SEALED_VAULT).await?));
        }
        for variable in workspace.vault.list()? {
            self.write(json!({ "type": "variable", "variable": variable })).await?;
        }
        for run in store.list(&RunFilter::default()).await?.into_iter().rev() {
            self.write(json!({ "type": "run", "run": run })).await?;
            let journal = store.journal(&run.run_id).await;
            for batch in tenon_journal::unpack(self.unless_damaged(journal).await?)? {
                // An entry is a line of JSON already, so it is not parsed.
                for entry in batch.split(|byte| *byte == b'\n').filter(|entry| !entry.is_empty()) {
                    let head = format!(r#"{{"type":"entry","run_id":{},"entry":"#, json!(run.run_id));
                    self.send([head.as_bytes(), entry, b"}\n"].concat()).await?;
                }
            }
        }
        let contents = store.contents().await?;
        for scope in contents.scopes.iter().filter(|scope| !SECRET_SCOPES.contains(&scope.as_str())) {
            let mut keys = store.kv_keys(scope, "", None, KEYS_A_PAGE).await?;
            while !keys.is_empty() {
                for key in &keys {
                    let value = self.unless_damaged(store.kv_get(scope, key).await).await?;
                    self.write_content(json!({ "type": "value", "scope": scope, "key": key }), value).await?;
                }
                keys = store.kv_keys(scope, "", keys.last().map(String::as_str), KEYS_A_PAGE).await?;
            }
        }
        for digest in &contents.blobs {
            let (line, content) = match Attachment::load(digest, &*store).await {
                Ok(None) => (json!({ "type": "blob", "digest": digest }), store.blob(digest).await),
                file => (json!({ "type": "file", "storage_key": digest }), file),
            };
            self.write_content(line, self.unless_damaged(content).await?).await?;
        }
        self.write(json!({ "type": "end" })).await
    }

    /// Damage gets a line of its own, so that it does not keep the rest from being exported.
    async fn unless_damaged<T: Default>(&self, read: Result<T, StoreError>) -> Result<T> {
        match read {
            Err(StoreError::Damaged(message)) => {
                self.write(json!({ "type": "damaged", "message": message })).await.map(|()| T::default())
            }
            read => Ok(read?),
        }
    }

    async fn write_content(&self, mut line: Value, content: Option<Vec<u8>>) -> Result<()> {
        match content.map(String::from_utf8) {
            Some(Ok(text)) => line["text"] = text.into(),
            Some(Err(binary)) => line["base64"] = STANDARD.encode(binary.as_bytes()).into(),
            None => return Ok(()),
        }
        self.write(line).await
    }

    async fn write(&self, line: Value) -> Result<()> {
        let mut bytes = serde_json::to_vec(&line).expect("keys are text");
        bytes.push(b'\n');
        self.send(bytes).await
    }

    async fn send(&self, line: Vec<u8>) -> Result<()> {
        self.lines.send(Ok(line)).await.map_err(|_| Error::System(message!("the export's reader has left")))
    }
}
