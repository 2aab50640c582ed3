//! Checks the names of tools that need approval. A misspelt name would let a tool run without approval.

use tenon_base::Owner;
use tenon_graph::{Document, Reference, suggest};

use super::{Linker, Unresolved};
use crate::{Agent, Bundled, Catalog, Kind, Offer, ToolBody};

impl Linker<'_> {
    /// Checks `require_approval` in tenon.toml. An MCP server's tools are checked when the server lists them.
    pub(crate) async fn check_operator_approvals(&mut self) {
        let (config, referrer) = (self.config.clone(), self.set_referrer(Owner::Project));
        let named = config.bundles.iter().filter(|(_, table)| table.path.is_some());
        let bundles: Vec<_> = named.flat_map(|(key, _)| Bundled::refs(key)).collect();
        for name in &config.require_approval {
            if !bundles.iter().any(|bundle| bundle == name.get_ref().as_str())
                && let Err((message, help)) = self.find_approvable(name.get_ref().as_str()).await
            {
                self.problems.push(config.problem(name, format!("{message} to approve"), help));
            }
        }
        self.set_referrer(referrer);
    }

    /// Checks the names in `require_approval` that begin with this bundle's prefix. Only the bundle shows
    /// whether they exist.
    pub(super) async fn check_bundle_approvals(&mut self, bundle: &Bundled) {
        let config = self.config.clone();
        for listed in &config.require_approval {
            if let Some(name) = listed.get_ref().name_in_bundle(&bundle.key)
                && let Err((message, help)) = self.find_approvable(name).await
            {
                self.problems.push(config.problem(listed, format!("{message} to approve"), help));
            }
        }
    }

    /// Checks one name in an agent's `require_tool_approval`.
    pub(super) async fn check_agent_approval(
        &mut self,
        agent: &mut Agent,
        name: &Reference,
        document: &Document,
    ) {
        if offers(agent, &|offer| matches!(offer, Offer::Tool(tool, _) if tool.is_named(&name.name))) {
            return;
        }
        let Err((message, _)) = self.find_approvable(&name.name).await else { return };
        if agent.offers.iter().any(|offer| matches!(offer, Offer::Server(..))) {
            agent.unconfirmed_approvals.push(name.name.clone());
        } else if self.pinned.is_none() && !offers(agent, &|offer| matches!(offer, Offer::Server(..))) {
            let help =
                suggest(&name.name, agent.offers.iter().filter_map(Offer::tool).map(|tool| &tool.spec.name));
            self.problems.push(document.problem(&name.pointer, format!("{message} to approve"), help));
        }
    }

    /// Checks that a name means a tool or a set of tools, without compiling any body.
    async fn find_approvable(&mut self, name: &str) -> Result<(), Unresolved> {
        let name = name.strip_prefix("tool:").unwrap_or(name);
        match name.split_once(':') {
            Some(("workflow", workflow)) => self.catalog.find(Kind::Workflow, workflow, &[]).map(drop),
            Some(("agent", agent)) => self.agent_file(agent).map(drop),
            Some(("api", rest)) => self.find_approvable_api(rest),
            Some(("bundle", rest)) => match rest.split_once('/') {
                Some((key, _)) if self.config.bundles.contains_key(key) => Ok(()),
                _ => Err((
                    format!("there is no bundle's tool `{rest}`"),
                    "write `bundle:KEY/NAME`, with the KEY of a [bundles.KEY]".to_owned(),
                )),
            },
            Some(("mcp", rest)) if self.catalog.referrer.is_restricted() => {
                let (server, tool) = rest.split_once(':').unzip();
                self.check_shared_members("mcp", server.unwrap_or(rest), tool.as_slice())
            }
            Some(("mcp", rest)) if self.config.mcp.contains_key(rest.split(':').next().unwrap_or(rest)) => {
                Ok(())
            }
            Some(("mcp", rest)) => Err((
                format!("there is no MCP server `{rest}`"),
                suggest(rest, self.config.mcp.keys().map(|key| key.get_ref())),
            )),
            Some(("toolkit", key)) if !key.contains(':') => self.toolkit(key).await.map(drop),
            Some(("toolkit", _)) => self.tool(name).await.map(drop),
            _ if name.contains('/') && self.node_type(name).await.is_ok() => Ok(()),
            _ if name.contains('/') => self.tool(name).await.map(drop),
            _ if self.plugin_names().contains(name)
                || self.catalog.files(Kind::Node).iter().any(|file| Catalog::name_of(file) == name) =>
            {
                Ok(())
            }
            _ => self.catalog.find(Kind::Tool, name, &[]).map(drop),
        }
    }
}

/// Whether the agent or one of its specialists has such an offer.
fn offers(agent: &Agent, is_such: &dyn Fn(&Offer) -> bool) -> bool {
    agent.offers.iter().any(|offer| {
        is_such(offer) || matches!(offer, Offer::Tool(tool, _) if matches!(&tool.body, ToolBody::Specialist(inner) if offers(inner, is_such)))
    })
}
