//! Talking to agents, and what they draw on: threads, knowledge bases and variables.

use serde_json::json;
use tenon_access::Vault;
use tenon_base::{Error, Result};
use tenon_journal::{Conversation, EventKind};
use tenon_knowledge::{Hit, RefreshProgress, Refreshed};
use tenon_link::Catalog;

use crate::{Project, Workflow};

impl Project {
    /// An agent, as a workflow of one step whose reply is its answer. Each run is one turn; give
    /// them the same [`Input::thread`](crate::Input::thread) for it to remember. Tokens are streamed
    /// to the listener.
    pub async fn agent(&self, name: &str) -> Result<Workflow> {
        let mut linker = self.linker().await?;
        let found = linker.agent_file(name).map(Some);
        let file = linker.require(found)?;
        let name = Catalog::name_of(&file);
        let node =
            json!({ "type": "agent", "data": { "agent_ref": name, "stream": true, "output_key": "reply" } });
        self.wrap(linker, &Self::chat_name(name), node, &["default", "rejected"]).await
    }

    /// What listings show as the workflow of an agent's turn.
    #[doc(hidden)]
    pub fn chat_name(agent: &str) -> String {
        format!("chat {agent}")
    }

    /// All that has been said in a thread, whatever has since been summarized or left out of prompts.
    pub async fn transcript(&self, thread: &str) -> Result<Vec<Conversation>> {
        let conversations = tenon_journal::thread::conversations(&*self.shared.store, thread).await?;
        if conversations.is_empty() { Err(no_thread(thread)) } else { Ok(conversations) }
    }

    /// The names of the folders in `knowledge/`.
    pub fn knowledge_bases(&self) -> Vec<String> {
        self.shared.knowledge_bases_for(&self.shared.config.recent(), self.shared.caller())
    }

    /// Brings a knowledge base's index up to date. An empty name means the only one.
    pub async fn index(&self, base: &str) -> Result<Refreshed> {
        Ok(self.refreshed_base(base).await?.1)
    }

    /// The best chunks for a query, after indexing what has changed, and the files left out of that.
    pub async fn search(
        &self,
        base: &str,
        query: &str,
        top_k: Option<u32>,
        threshold: Option<f64>,
    ) -> Result<(Vec<Hit>, Refreshed)> {
        let (base, refreshed) = self.refreshed_base(base).await?;
        Ok((base.search(query, top_k, threshold).await.map_err(Error::of_provider_work)?, refreshed))
    }

    /// The project's stored variables. With a shared store this is a recent copy, which only
    /// [`Project::set_variable`] and [`Project::remove_variable`] change.
    pub fn vault(&self) -> Vault {
        self.shared.vault.clone()
    }

    async fn refreshed_base(&self, reference: &str) -> Result<(tenon_link::OpenKnowledgeBase, Refreshed)> {
        self.refresh().await?;
        let config = self.shared.config.current()?;
        let name = self
            .shared
            .find_knowledge_base(&config, self.shared.caller(), reference)
            .map_err(|(message, help)| Error::Missing(format!("{message}; {help}")))?;
        self.shared.make_own_folder()?;
        let base = self.shared.open_knowledge_base(&config, &name)?;
        let report = |RefreshProgress { done, total, .. }| {
            self.runner.emit("", "", || EventKind::Indexing {
                knowledge_base_id: name.as_str().into(),
                done,
                total,
            });
        };
        let refreshed = base.refresh(&report).await.map_err(Error::of_provider_work)?;
        Ok((base, refreshed))
    }
}

pub(super) fn no_thread(thread: &str) -> Error {
    Error::Missing(format!("no agent has answered in the thread `{thread}`; check its id"))
}
