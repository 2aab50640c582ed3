//! Everything that definitions can refer to, as an editor's palette and pickers need it.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tenon_access::{Grant, Needs, UnmetNeed};
use tenon_base::{QualifiedName, Result};
use tenon_graph::{Document, NodeSpec, ToolSpec};

use crate::project::Registry;

static BUILT_IN_NODES: LazyLock<Vec<Registered<NodeSpec>>> = LazyLock::new(|| {
    let document = Document::parse("built_in_nodes.yaml", include_str!("built_in_nodes.yaml"));
    let document = document.expect("the built-in node types are valid YAML");
    let (groups, types) = (&document.value()["groups"], &document.value()["types"]);
    let entry = |(name, written): (&String, &Value)| {
        let included = written["include"].as_array().into_iter().flatten();
        let included = included.map(|group| &groups[group.as_str().unwrap_or_default()]);
        let fields = [&written["fields"]].into_iter().chain(included).filter_map(Value::as_object).flatten();
        let properties: Value = fields.map(|(key, schema)| (key, schema.clone())).collect();
        let required = written.get("required").cloned().unwrap_or(json!([]));
        let mut spec = json!({
            "name": name,
            "handles": ["default"],
            "config_schema": { "type": "object", "properties": properties, "required": required },
            "toolable": false,
            "idempotent": false,
        });
        written.as_object().into_iter().flatten().for_each(|(key, value)| spec[key] = value.clone());
        Registered {
            spec: NodeSpec::deserialize(&spec).expect("the built-in node types are complete"),
            origin: "built_in",
            handles_from: written["handles_from"].as_str().map(str::to_owned),
        }
    };
    types.as_object().into_iter().flatten().map(entry).collect()
});

/// A tool or a node type, and where it comes from.
#[derive(Clone, Debug, Serialize)]
pub struct Registered<T> {
    /// The tool or node type, under the name that workflows use.
    #[serde(flatten)]
    pub spec: T,
    /// `built_in`, `project`, `plugin` or `submitted`.
    pub origin: &'static str,
    /// The list in a node's `data` whose ids are further handles, or `edges` if any name is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub handles_from: Option<String>,
}

impl<T> Registered<T> {
    fn named(name: &str, grantee: &QualifiedName, spec: T) -> Self {
        let origin = match name {
            _ if grantee.is_restricted() => "submitted",
            _ if name.starts_with("toolkit:") => "built_in",
            _ if name.contains('/') && !name.starts_with("api:") => "plugin",
            _ => "project",
        };
        Self { spec, origin, handles_from: None }
    }
}

/// What a plugin offers, asks for and is given.
#[derive(Clone, Debug, Serialize)]
pub struct PluginStatus {
    /// The plugin's name in the project.
    pub name: String,
    /// The version that the plugin declares.
    pub version: String,
    /// The plugin's description.
    pub description: String,
    /// The names of its tools.
    pub tools: Vec<String>,
    /// The names of its node types.
    pub nodes: Vec<String>,
    /// The needs that the plugin declares.
    pub needs: Needs,
    /// The plugin's grant, without the headers and credentials that it adds to requests.
    pub grant: Value,
    /// The needs that the grant does not meet.
    pub unmet: Vec<UnmetNeed>,
}

/// The names that the settings give to models and servers.
#[derive(Clone, Debug, Serialize)]
pub struct Services {
    /// The provider for definitions that name none.
    pub default_provider: Option<String>,
    /// The default provider's model.
    pub default_model: Option<String>,
    /// The providers that have settings, and those that need none.
    pub providers: Vec<String>,
    /// The enabled MCP servers.
    pub mcp_servers: Vec<String>,
}

impl Registry<'_> {
    /// The tools that load: the project's, its plugins' and those of the built-in toolkits.
    pub async fn tools(self) -> Result<Vec<Registered<ToolSpec>>> {
        let mut linker = self.project.linker().await?;
        let mut tools = linker.all_tools().await;
        for key in tenon_toolkit::KEYS {
            tools.extend(linker.toolkit(key).await.ok().flatten().unwrap_or_default());
        }
        let config = self.workspace.config.recent();
        let entries = tools.iter().map(|tool| {
            let require_approval = tool.requires_approval(&config);
            let spec = ToolSpec { name: tool.name.clone(), require_approval, ..tool.spec.clone() };
            Registered::named(&tool.name, tool.grantee(), spec)
        });
        Ok(entries.collect())
    }

    /// The node types that load: the built-in ones, the project's and its plugins'.
    pub async fn nodes(self) -> Result<Vec<Registered<NodeSpec>>> {
        let custom = self.project.linker().await?.all_node_types().await.into_iter().map(|node| {
            Registered::named(
                &node.name.clone(),
                &node.component.name,
                NodeSpec { name: node.name, ..node.spec },
            )
        });
        Ok(BUILT_IN_NODES.iter().cloned().chain(custom).collect())
    }

    /// The plugins that load.
    pub async fn plugins(self) -> Result<Vec<PluginStatus>> {
        let mut linker = self.project.linker().await?;
        let (config, mut statuses) = (self.workspace.config.recent(), Vec::new());
        for name in linker.plugin_names() {
            let Some(plugin) = linker.plugin(&name).await else { continue };
            let (manifest, grant) = (&plugin.manifest, config.grant(&plugin.name));
            // A tenant may not see the grant of a plugin that the operator shares with it.
            let is_hidden = self.workspace.caller().is_restricted() && !plugin.name.is_restricted();
            let needs = Needs::deserialize(&manifest.needs).unwrap_or_default();
            statuses.push(PluginStatus {
                version: manifest.version.clone(),
                description: manifest.description.clone(),
                tools: manifest.tools.iter().map(|tool| tool.name.clone()).collect(),
                nodes: manifest.nodes.iter().map(|node| node.name.clone()).collect(),
                grant: if is_hidden { Grant::default().outline() } else { grant.outline() },
                unmet: if is_hidden { Vec::new() } else { needs.unmet(&plugin.name, grant) },
                needs,
                name,
            });
        }
        Ok(statuses)
    }

    /// The providers and MCP servers that definitions may name.
    pub fn services(self) -> Result<Services> {
        let (config, caller) = (self.workspace.config.current()?, self.workspace.caller());
        let (default_provider, default_model) =
            config.choose_model_for(caller, &self.workspace.egress, None, None).ok().unzip();
        let configured = config.providers.keys().map(|name| name.get_ref().as_str());
        let mut providers: indexmap::IndexSet<_> = configured.chain(tenon_model::preset_names()).collect();
        providers.retain(|provider| !caller.is_restricted() || config.author_policy.lists_provider(provider));
        let is_shared = |name: &str| config.author_policy.allows_use(caller, "mcp", name);
        let servers = config.mcp.iter().filter(|(name, server)| server.enabled && is_shared(name.get_ref()));
        Ok(Services {
            default_provider,
            default_model,
            providers: providers.into_iter().map(str::to_owned).collect(),
            mcp_servers: servers.map(|(name, _)| name.get_ref().clone()).collect(),
        })
    }
}
