//! Code mode for other programs' models: `run_code` and `find_tools` in front of all that is exposed.
//!
//! They are the tools of an agent that is made up from the entries, and that has no model.

use std::sync::Arc;

use serde_json::{Value, json};
use tenon_base::{Result, digest, lock};
use tenon_graph::Language;
use tenon_link::AgentTool;
use tenon_project::{Project, Tool};

use super::{Chosen, Exposure};

const NAME: &str = "exposed-";

/// The made-up agent. Its name tells the exposures of one service apart. The name does not change with the
/// tools, because a paused call is known by it.
pub(crate) struct ExposedAgent {
    name: String,
    definition: Value,
}

impl ExposedAgent {
    fn reference(&self, tool: AgentTool) -> String {
        format!("agent:{}:{}", self.name, tool.name())
    }

    pub fn has_tool(&self, reference: &str) -> bool {
        AgentTool::ALL.into_iter().any(|tool| self.reference(tool) == reference)
    }

    pub async fn link(&self, project: &Project, reference: &str) -> Result<Tool> {
        let file = format!("agents/{}.json", self.name);
        project.internals().tool_with(reference, &file, self.definition.clone()).await
    }
}

impl Exposure {
    /// Replaces the chosen tools with the two that reach them. A bundle stays a tool of its own, because it is
    /// linked apart from the project. `sets` are whole APIs and MCP servers.
    pub(super) async fn behind_code(&self, chosen: &mut Chosen, mut sets: Vec<String>, language: Language) {
        let workspace = self.service.internals().workspace;
        for (name, reference) in std::mem::take(&mut chosen.tools) {
            if workspace.referenced_bundle(&reference).is_some() {
                chosen.tools.push((name, reference));
            } else if let Err(error) = self.service.tool(&reference).await {
                chosen.errors.push(error);
            } else {
                sets.push(reference);
            }
        }
        if sets.is_empty() {
            return;
        }
        let definition = json!({ "code_mode": language, "tools": sets });
        let name = format!("{NAME}{:.12}", digest(json!([self.entries.as_deref(), language]).to_string()));
        let agent = ExposedAgent { name, definition };
        chosen.tools.extend(AgentTool::ALL.map(|tool| (tool.name().to_owned(), agent.reference(tool))));
        let (agent, known) = (Arc::new(agent), &self.service.0.linked.exposed_agent);
        if lock(known).replace(agent.clone()).is_some_and(|earlier| earlier.definition != agent.definition) {
            self.service.keep_linked([]);
        }
    }
}
