//! Opening a project as one of its tenants.

use std::sync::Mutex;

use tenon_base::{Result, lock, refused};
use tenon_engine::Runner;

use super::{Backend, Project, Shared};

impl Project {
    /// The project as the tenant `[tenants.NAME]` has it. Through this handle every method sees the
    /// tenant's own definitions, runs, threads, attachments, key-value data and variables, and of
    /// the project only what its terms share.
    pub fn tenant(&self, name: &str) -> Result<Self> {
        self.check_operator("act as a tenant")?;
        // A slip in the settings locks no tenant out.
        let config = self.shared.config.current().unwrap_or_else(|_| self.shared.config.recent());
        config.check_tenant(name)?;
        let mut tenants = lock(&self.shared.tenants);
        let shared = tenants.entry(name.to_owned()).or_insert_with(|| self.shared.of_tenant(name).into());
        let runner = Runner { environment: shared.environment.clone(), ..self.runner.clone() };
        Ok(Self { shared: shared.clone(), runner, ..self.clone() })
    }

    /// `None` for the project itself.
    pub fn tenant_name(&self) -> Option<&str> {
        self.shared.tenant_name()
    }

    /// The names that [`Project::tenant`] takes.
    pub fn tenants(&self) -> Result<Vec<String>> {
        Ok(self.shared.config.current()?.tenants.keys().map(|name| name.get_ref().clone()).collect())
    }

    /// For what reaches the project's files or the whole store.
    pub(crate) fn check_operator(&self, action: &str) -> Result<()> {
        match self.tenant_name() {
            Some(_) => Err(refused!(Denied, "only the operator may {action}")),
            None => Ok(()),
        }
    }
}

impl Shared {
    fn of_tenant(&self, name: &str) -> Self {
        let backend = Backend::open(&self.root, self.backend.database(), Some(name));
        let workspace = std::sync::Arc::new(self.workspace.of_tenant(name, backend.store()));
        Self {
            environment: self.environment.of_tenant(name, workspace.clone()).into(),
            workspace,
            backend,
            tenants: Mutex::default(),
            runs: self.runs.clone(),
            canned_http: self.canned_http.clone(),
        }
    }
}
