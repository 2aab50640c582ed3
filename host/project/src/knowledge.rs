//! Indexing and searching knowledge bases.

use tenon_base::{Error, Result, refused};
use tenon_journal::EventKind;
use tenon_knowledge::{RefreshProgress, Refreshed};
use tenon_link::OpenKnowledgeBase;

use crate::project::Knowledge;

impl Knowledge<'_> {
    /// The names of the folders in `knowledge/`.
    pub fn list(self) -> Vec<String> {
        self.workspace.knowledge_bases_for(&self.workspace.config.recent(), self.workspace.caller())
    }

    /// Brings a knowledge base's index up to date. An empty name means the only one.
    pub async fn index(self, base: &str) -> Result<Refreshed> {
        Ok(self.refreshed_base(base).await?.1)
    }

    pub(crate) async fn refreshed_base(self, reference: &str) -> Result<(OpenKnowledgeBase, Refreshed)> {
        self.project.submissions().refresh().await?;
        let config = self.workspace.config.current()?;
        let name = self
            .workspace
            .find_knowledge_base(&config, self.workspace.caller(), reference)
            .map_err(|(message, help)| refused!(Missing, "{message}"; "{help}"))?;
        self.workspace.make_own_folder()?;
        let base = self.workspace.open_knowledge_base(&config, &name)?;
        let report = |RefreshProgress { done, total, .. }| {
            let kind = || EventKind::Indexing { knowledge_base_id: name.as_str().into(), done, total };
            self.project.runner.emit("", "", kind);
        };
        let refreshed = base.refresh(&report).await.map_err(Error::of_provider_work)?;
        Ok((base, refreshed))
    }
}
