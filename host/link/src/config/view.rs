//! `tenon.toml` as one workspace sees it. The project sees the whole file, and a tenant sees it under the
//! tenant's policy.

use std::ops::Deref;
use std::sync::{Arc, Mutex};

use tenon_base::{Owner, Problem, Result, digest, lock};
use toml::Spanned;

use crate::config::{Config, ConfigFile, FILE};
use crate::{Snapshot, SubmissionStore};

pub struct ConfigView {
    file: Arc<ConfigFile>,
    tenant: Option<TenantView>,
}

struct TenantView {
    name: String,
    submissions: Arc<SubmissionStore>,
    derived: Mutex<Option<Derived>>,
}

struct Derived {
    from: (Arc<Config>, Arc<Snapshot>),
    config: Arc<Config>,
}

impl ConfigView {
    pub fn of_project(file: ConfigFile) -> Self {
        Self { file: file.into(), tenant: None }
    }

    pub fn of_tenant(&self, name: &str, submissions: Arc<SubmissionStore>) -> Self {
        let view = TenantView { name: name.to_owned(), submissions, derived: Mutex::default() };
        Self { file: self.file.clone(), tenant: Some(view) }
    }

    /// The configuration that the last successful [`ConfigView::current`] read. This does not touch the disk.
    pub fn recent(&self) -> Arc<Config> {
        self.view_of(self.file.recent())
    }

    /// The folders in which any guest may write, even a guest that a tenant's view leaves out.
    pub fn writable_dirs(&self) -> Vec<String> {
        self.file
            .recent()
            .grants
            .values()
            .flat_map(|grant| grant.writable_dirs())
            .map(str::to_owned)
            .collect()
    }

    pub fn current(&self) -> Result<Arc<Config>> {
        let Some(TenantView { name, .. }) = &self.tenant else { return self.file.current() };
        let whole = self.file.current().map_err(|_| Self::hidden_problem())?;
        whole.check_tenant(name)?;
        Ok(self.view_of(whole))
    }

    /// The problem that a tenant sees in place of the real problem, which may quote the file.
    pub fn hidden_problem() -> Problem {
        Problem::in_file(
            FILE,
            "the operator's settings have an error",
            "ask the operator to run `tenon check`",
        )
    }

    fn view_of(&self, whole: Arc<Config>) -> Arc<Config> {
        let Some(TenantView { name, submissions, derived }) = &self.tenant else { return whole };
        let (snapshot, mut derived) = (submissions.snapshot(), lock(derived));
        derived.take_if(|Derived { from, .. }| {
            !Arc::ptr_eq(&from.0, &whole) || !Arc::ptr_eq(&from.1, &snapshot)
        });
        let derive = || Derived { config: whole.of_tenant(name, &snapshot).into(), from: (whole, snapshot) };
        derived.get_or_insert_with(derive).config.clone()
    }
}

impl Deref for ConfigView {
    type Target = ConfigFile;

    fn deref(&self) -> &ConfigFile {
        &self.file
    }
}

impl Config {
    /// Derives a tenant's view: the tenant's policy replaces `[submissions]`, and the tenant's grants join the
    /// operator's.
    fn of_tenant(&self, name: &str, snapshot: &Snapshot) -> Self {
        let mut config = self.clone();
        config.author_policy = std::mem::take(&mut config.tenants).remove(name).unwrap_or_default();
        config.default_limits = config.author_policy.limits.run_limits_over(self.default_limits);
        config.mcp_server.expose = std::mem::take(&mut config.author_policy.expose);
        config.triggers.clear();
        config.tenant_id = u64::from_str_radix(&digest(name)[..16], 16).ok();
        config.grants.retain(|who, _| !who.get_ref().is_restricted());
        config.named_limits.retain(|who, _| !who.get_ref().is_restricted());
        let ceiling = config.author_policy.http.clone().unwrap_or_default();
        for (who, grant) in snapshot.grants().filter(|_| self.accept_submissions) {
            config
                .grants
                .insert(Spanned::new(0..0, Owner::Tenant.qualify(who)), ceiling.apply(&grant).into());
        }
        config
    }
}
