//! The tools that the entries of `[mcp_server]` stand for.

use super::catalog::Unresolved;
use super::{Catalog, Kind, Linker};

impl Linker<'_> {
    /// The refs that one entry stands for. A broken plugin has no refs, and is reported as a problem.
    pub async fn exposed_by(&mut self, entry: &str) -> Result<Vec<String>, Unresolved> {
        let (kind, prefix) = match entry.split_once(':') {
            Some(("tool", "*")) => (Kind::Tool, ""),
            Some(("agent", "*")) => (Kind::Agent, "agent:"),
            Some(("workflow", "*")) => (Kind::Workflow, "workflow:"),
            Some(("plugin" | "toolkit", key)) if !key.contains(':') => {
                let tools = self.toolkit(key).await?.unwrap_or_default();
                return Ok(tools.iter().map(|tool| tool.name.clone()).collect());
            }
            Some(("api", api)) if !api.contains(':') => {
                return Ok(self.operation_ids(api)?.iter().map(|id| format!("{entry}:{id}")).collect());
            }
            _ => return Ok(vec![entry.strip_prefix("tool:").unwrap_or(entry).to_owned()]),
        };
        let files = self.catalog.files(kind);
        let bundles = self.project.named_bundles(kind);
        let names = files.iter().map(|file| Catalog::name_of(file));
        let names = names.chain(bundles.iter().map(|bundle| &*bundle.name));
        Ok(names.map(|name| format!("{prefix}{name}")).collect())
    }

    /// Checks an entry that names a whole API or MCP server, which code mode takes as one. Other entries give
    /// `None`.
    pub fn exposed_set(&self, entry: &str) -> Option<Result<(), Unresolved>> {
        match entry.split_once(':').filter(|(_, name)| !name.contains(':'))? {
            ("api", api) => Some(self.operation_ids(api).map(drop)),
            ("mcp", server) => Some(self.mcp_server(server, &[""; 0])),
            _ => None,
        }
    }

    pub(super) async fn check_exposure(&mut self) {
        let config = self.config.clone();
        for entry in &config.mcp_server.expose {
            let mut unresolved = Vec::new();
            let set = config.mcp_server.code_mode.and_then(|_| self.exposed_set(entry.get_ref()));
            let references = match set {
                Some(checked) => checked.map(|()| Vec::new()),
                None => self.exposed_by(entry.get_ref()).await,
            };
            match references {
                Err(cause) => unresolved.push(cause),
                Ok(references) => {
                    for reference in references {
                        // A bundle is checked on its own, since it is linked apart from the project.
                        if self.project.referenced_bundle(&reference).is_none() {
                            unresolved.extend(self.tool(&reference).await.err());
                        }
                    }
                }
            }
            self.problems
                .extend(unresolved.into_iter().map(|(cause, help)| config.problem(entry, cause, help)));
        }
    }
}
