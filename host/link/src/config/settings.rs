//! `tenon.toml` as one handle sees it: whole for the project, and under its terms for a tenant.

use std::ops::Deref;
use std::sync::{Arc, Mutex};

use tenon_base::{Owner, Problem, Result, digest, lock};
use toml::Spanned;

use crate::config::{Config, ConfigFile, FILE};
use crate::{Snapshot, SubmissionStore};

pub struct Settings {
    file: Arc<ConfigFile>,
    tenant: Option<View>,
}

struct View {
    name: String,
    shelf: Arc<SubmissionStore>,
    derived: Mutex<Option<Derived>>,
}

struct Derived {
    from: (Arc<Config>, Arc<Snapshot>),
    config: Arc<Config>,
}

impl Settings {
    pub fn of_project(file: ConfigFile) -> Self {
        Self { file: file.into(), tenant: None }
    }

    pub fn of_tenant(&self, name: &str, shelf: Arc<SubmissionStore>) -> Self {
        let view = View { name: name.to_owned(), shelf, derived: Mutex::default() };
        Self { file: self.file.clone(), tenant: Some(view) }
    }

    /// As of the last [`Settings::current`].
    pub fn recent(&self) -> Arc<Config> {
        self.seen(self.file.recent())
    }

    pub fn current(&self) -> Result<Arc<Config>> {
        let Some(View { name, .. }) = &self.tenant else { return self.file.current() };
        let whole = self.file.current().map_err(|_| Self::hidden_problem())?;
        whole.check_tenant(name)?;
        Ok(self.seen(whole))
    }

    /// What a tenant is told in place of a problem in the file, which may quote it.
    pub fn hidden_problem() -> Problem {
        Problem::in_file(
            FILE,
            "the operator's settings have an error",
            "ask the operator to run `tenon check`",
        )
    }

    fn seen(&self, whole: Arc<Config>) -> Arc<Config> {
        let Some(View { name, shelf, derived }) = &self.tenant else { return whole };
        let (stock, mut derived) = (shelf.stock(), lock(derived));
        derived
            .take_if(|Derived { from, .. }| !Arc::ptr_eq(&from.0, &whole) || !Arc::ptr_eq(&from.1, &stock));
        let derive = || Derived { config: whole.of_tenant(name, &stock).into(), from: (whole, stock) };
        derived.get_or_insert_with(derive).config.clone()
    }
}

impl Deref for Settings {
    type Target = ConfigFile;

    fn deref(&self) -> &ConfigFile {
        &self.file
    }
}

impl Config {
    /// The tenant's terms take the place of `[submissions]`, and its grants join the operator's.
    fn of_tenant(&self, name: &str, stock: &Snapshot) -> Self {
        let mut config = self.clone();
        config.terms = std::mem::take(&mut config.tenants).remove(name).unwrap_or_default();
        config.default_limits = config.terms.limits.run_limits_over(self.default_limits);
        config.mcp_server.expose = std::mem::take(&mut config.terms.expose);
        config.party = u64::from_str_radix(&digest(name)[..16], 16).ok();
        config.grants.retain(|who, _| !who.get_ref().is_restricted());
        config.named_limits.retain(|who, _| !who.get_ref().is_restricted());
        let ceiling = config.terms.http.clone().unwrap_or_default();
        for (who, grant) in stock.grants().filter(|_| self.accept_submissions) {
            config
                .grants
                .insert(Spanned::new(0..0, Owner::Tenant.qualify(who)), ceiling.apply(&grant).into());
        }
        config
    }
}
