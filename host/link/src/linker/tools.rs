//! Resolves a ref to a tool of any kind.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use serde_json::json;
use tenon_access::{HttpRequest, SecretText};
use tenon_base::QualifiedName;
use tenon_graph::{Document, Graph, HostTool, Schema, ToolSpec, Webhook, suggest};

use super::{Found, Linker};
use crate::catalog::Unresolved;
use crate::component::Component;
use crate::{AgentTool, Catalog, HttpTool, Kind, LinkedTool, ToolBody};

impl Linker<'_> {
    /// The one tool that `reference` names.
    pub fn tool<'call>(&'call mut self, reference: &'call str) -> BoxFuture<'call, Found<Arc<LinkedTool>>> {
        Box::pin(async move {
            let reference = reference.strip_prefix("tool:").unwrap_or(reference);
            let mut tool = match reference.split_once(':') {
                Some(("workflow", name)) => Some(self.workflow_tool(name)?),
                Some(("agent", rest)) => {
                    let own =
                        |tool: AgentTool| Some((rest.strip_suffix(tool.name())?.strip_suffix(':')?, tool));
                    match AgentTool::ALL.into_iter().find_map(own) {
                        Some((name, tool)) => Box::pin(self.tool_of_agent(name, tool)).await?,
                        None => Box::pin(self.agent_tool(rest)).await?,
                    }
                }
                Some(("mcp", rest)) => Some(self.mcp_tool(rest)?),
                Some(("api", rest)) => Some(self.api_tool(rest)?),
                Some(("toolkit", rest)) => return self.toolkit_member(rest).await,
                _ if reference.contains('/') => return self.plugin_tool(reference).await,
                _ => {
                    let found = self.catalog.find(Kind::Tool, reference, &[]);
                    let file = found.map_err(|(message, help)| {
                        (message, self.toolkit_help(reference).unwrap_or_else(|| help + &self.plugin_hint()))
                    })?;
                    self.project_tool(&file).await
                }
            };
            // The operator's `require_approval` may name a bundle as callers do.
            if let (Some(tool), Some(bundle)) = (&mut tool, self.bundle())
                && bundle.called.as_deref() == Some(reference)
            {
                tool.aliases.extend(crate::Bundled::refs(&bundle.key));
            }
            Ok(tool.map(Arc::new))
        })
    }

    /// Help for a ref that names a plugin or a built-in toolkit where one tool is wanted.
    fn toolkit_help(&self, reference: &str) -> Option<String> {
        let name = reference.strip_prefix("plugin:").unwrap_or(reference);
        let one = match tenon_toolkit::toolkit(name) {
            Some(_) => format!("toolkit:{name}:TOOL"),
            None if self.plugin_names().contains(name) && !self.project.caller().is_restricted() => {
                format!("{name}/TOOL")
            }
            None => return None,
        };
        Some(format!("write `{one}` for one of its tools, or give an agent them all as `toolkit:{name}`"))
    }

    /// Shows how a plugin's tool is named. The hint lists no tools, since loading a plugin would pin it to the
    /// run.
    fn plugin_hint(&self) -> String {
        let first = self.plugin_names().pop_first().filter(|_| !self.project.caller().is_restricted());
        first.map(|plugin| format!("; a plugin's tool is named as in `{plugin}/TOOL`")).unwrap_or_default()
    }

    pub(crate) async fn project_tool(&mut self, file: &str) -> Option<LinkedTool> {
        let (document, name) = (self.document(file)?, Catalog::name_of(file).to_owned());
        let aliases = self.catalog.aliases(file);
        let Some((spec, service)) = self.reporting(&document, |report| HostTool::read(&name, report)) else {
            let component = self.builder(Kind::Tool, file).await?;
            let spec = component.manifest.tools[0].clone();
            return Some(LinkedTool { aliases, ..LinkedTool::new(name, spec, ToolBody::Guest(component)) });
        };
        let body = match service {
            HostTool::Webhook(webhook) => {
                let grantee = self.grantee_of(file);
                self.check_bundled_headers(&webhook, &document);
                self.check_no_credentials(&webhook, &document);
                self.check_webhook(&grantee, &webhook, &document);
                ToolBody::Webhook(HttpTool::Webhook(webhook), grantee)
            }
            HostTool::Search(search) => {
                let base = self.knowledge_base(&search.base, &document)?;
                ToolBody::Search { base, top_k: search.top_k, threshold: search.threshold }
            }
        };
        Some(LinkedTool { aliases, ..LinkedTool::new(name, spec, body) })
    }

    async fn plugin_tool(&mut self, reference: &str) -> Found<Arc<LinkedTool>> {
        let names =
            |component: &Component| component.manifest.tools.iter().map(|tool| tool.name.clone()).collect();
        let offered = self.offered(Kind::Tool, reference, &[], names).await?;
        let plugin = reference.split('/').next().unwrap_or(reference);
        Ok(offered.map(|(_, component, index)| plugin_member(plugin, &component, index)))
    }

    fn workflow_tool(&mut self, name: &str) -> Result<LinkedTool, Unresolved> {
        let file = self.catalog.find(Kind::Workflow, name, &[])?;
        self.queue_workflow(&file);
        let name = Catalog::name_of(&file);
        // The workflow's own problems are reported when the workflow is linked.
        let document = self.catalog.document(&file).ok();
        let graph = document.map(|document| Graph::read(name, &tenon_graph::Report::new(&document)));
        let (description, schema) =
            graph.map(|graph| (graph.description, graph.input_schema)).unwrap_or_default();
        let schema = if schema.source().is_object() { schema } else { message_schema(None, false) };
        let (spec, aliases) =
            (ToolSpec::new(name, description, schema), self.catalog.refs("workflow:", &file));
        Ok(LinkedTool {
            aliases,
            ..LinkedTool::new(format!("workflow:{name}"), spec, ToolBody::Workflow(file))
        })
    }

    fn mcp_tool(&mut self, server_and_tool: &str) -> Result<LinkedTool, Unresolved> {
        let (server, tool) = server_and_tool.split_once(':').unwrap_or((server_and_tool, ""));
        self.mcp_server(server, &[tool])?;
        if tool.is_empty() {
            let help = format!("add `tool_name`, or write `mcp:{server}:TOOL`");
            return Err((format!("this names the server `{server}`, and none of its tools"), help));
        }
        Ok(LinkedTool::of_server(server, ToolSpec::new(tool, "", Schema::default())))
    }

    pub(crate) fn mcp_server(&self, server: &str, tools: &[impl AsRef<str>]) -> Result<(), Unresolved> {
        self.check_shared_members("mcp", server, tools)?;
        match self.config.mcp.get(server) {
            // A resumed run checks the server only if it still has to make the call.
            _ if self.pinned.is_some() => Ok(()),
            Some(settings) => settings.check(server).map_err(super::unresolved),
            None => {
                let help = format!(
                    "{}; [mcp.NAME] in tenon.toml adds one",
                    suggest(server, self.config.mcp.keys().map(|key| key.get_ref()))
                );
                Err((format!("there is no MCP server `{server}`"), help))
            }
        }
    }

    /// The tools of a built-in toolkit or of a plugin.
    pub async fn toolkit(&mut self, key: &str) -> Found<Vec<Arc<LinkedTool>>> {
        if let Some(toolkit) = tenon_toolkit::toolkit(key) {
            let member = |tool: &'static tenon_toolkit::BuiltInTool| {
                let schema = Schema::compile(&tool.input_schema).expect("a toolkit's schemas are valid");
                let spec = ToolSpec::new(tool.name, tool.description, schema);
                Arc::new(LinkedTool::new(
                    format!("toolkit:{key}:{}", tool.name),
                    spec,
                    ToolBody::Toolkit(tool),
                ))
            };
            return Ok(Some(toolkit.tools.iter().map(member).collect()));
        }
        let plugins = self.plugin_names();
        if !plugins.contains(key) {
            let known = tenon_toolkit::KEYS.iter().copied().chain(plugins.iter().map(String::as_str));
            return Err((format!("there is no toolkit `{key}`"), suggest(key, known)));
        }
        let members = |plugin: Arc<Component>| {
            (0..plugin.manifest.tools.len()).map(|index| plugin_member(key, &plugin, index)).collect()
        };
        Ok(self.plugin(key).await.map(members))
    }

    async fn toolkit_member(&mut self, key_and_tool: &str) -> Found<Arc<LinkedTool>> {
        let (key, member) = key_and_tool.split_once(':').unwrap_or((key_and_tool, ""));
        let Some(tools) = self.toolkit(key).await? else { return Ok(None) };
        let found = tools.iter().find(|tool| tool.spec.name == member).cloned();
        found.map(Some).ok_or_else(|| {
            let refs = tools.iter().map(|tool| format!("toolkit:{key}:{}", tool.spec.name));
            (
                format!("`toolkit:{key_and_tool}` is not one tool"),
                suggest(&format!("toolkit:{key_and_tool}"), refs),
            )
        })
    }

    fn check_webhook(&mut self, name: &QualifiedName, webhook: &Webhook, document: &Document) {
        for (header, value) in &webhook.headers {
            if let Err(fault) = value.parse::<SecretText>() {
                let (message, help) = (format!("the header {header} is wrong"), fault.to_string());
                self.problems.push(document.problem("/config/headers", message, help));
            }
        }
        // Only the project's own authors may learn what its variables hold.
        let is_own = self.bundle().is_none() && !tenon_base::Owner::of_file(document.file()).is_restricted();
        if !is_own && webhook.url.contains("{{") {
            return;
        }
        let checked = self.project.fill_address(&webhook.url).and_then(|url| {
            let url = url.replace(['{', '}'], "");
            let request = HttpRequest { method: webhook.method.clone(), url, ..HttpRequest::default() };
            self.config.grant(name).check_http(name, &request)
        });
        if let Err(fault) = checked {
            let (message, help) = super::unresolved(fault);
            self.problems.push(document.problem("/config/url", message, help).into_warning());
        }
    }
}

impl LinkedTool {
    pub fn of_server(server: &str, spec: ToolSpec) -> Self {
        Self::new(format!("mcp:{server}:{}", spec.name), spec, ToolBody::Mcp(server.to_owned()))
    }
}

fn plugin_member(key: &str, plugin: &Arc<Component>, index: usize) -> Arc<LinkedTool> {
    let spec = plugin.manifest.tools[index].clone();
    let (name, aliases) = (format!("{key}/{}", spec.name), vec![format!("toolkit:{key}:{}", spec.name)]);
    Arc::new(LinkedTool { aliases, ..LinkedTool::new(name, spec, ToolBody::Guest(plugin.clone())) })
}

/// The schema of a tool that takes one message, as `input`.
pub(super) fn message_schema(description: Option<&str>, is_required: bool) -> Schema {
    let input = json!({ "type": "string", "description": description.unwrap_or("The task, in full") });
    let required = if is_required { vec!["input"] } else { Vec::new() };
    Schema::compile(&json!({ "type": "object", "properties": { "input": input }, "required": required }))
        .expect("this schema is valid")
}
