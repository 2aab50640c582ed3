//! Resolves an agent: its file, its model, its schema and its tools.

use std::path::Path;
use std::sync::Arc;

use futures_util::FutureExt;
use serde_json::{Value, json};
use tenon_base::Owner;
use tenon_graph::{
    Action, AgentSettings, ApprovalRule, Binding, Document, Graph, ModelNode, Node, OutputSchema, Reference,
    Schema, ToolExposure, ToolSpec, ValueTemplate, suggest,
};
use tenon_model::ProviderTool;

use super::tools::message_schema;
use super::{Found, Linker, unresolved};
use crate::models::AgentUse;
use crate::{Agent, Catalog, Kind, LinkedTool, NodeType, Offer, Target, ToolBody};

const MAX_SPECIALIST_DEPTH: usize = 8;

/// The workflow in which `node:` refs are looked up.
#[derive(Clone, Copy)]
pub(super) struct WorkflowScope<'a> {
    pub graph: &'a Graph,
    pub document: &'a Document,
}

impl Linker<'_> {
    pub(super) async fn model_node(
        &mut self,
        node: &Node,
        model: &ModelNode,
        scope: WorkflowScope<'_>,
    ) -> Option<Arc<Agent>> {
        let (name, owner) =
            (format!("{}/{}", scope.graph.name, node.id), Owner::of_file(scope.document.file()));
        let stored_name = format!("{}/{}", scope.graph.stored_name(), node.id);
        let mut agent = Agent { name, stored_name, owner, ..Agent::default() };
        if let Some(reference) = &model.agent {
            let found = self.agent_file(&reference.name).map(Some);
            let file = self.resolved(found, reference, scope.document)?;
            agent = self.stored_agent(&file, Some(scope)).await?;
        }
        self.overlay(&mut agent, model.settings.clone(), scope.document, Some(scope)).await;
        let (agent, file) = (Arc::new(agent), scope.document.file().to_owned());
        self.agent_uses.push(AgentUse { agent: agent.clone(), file, node: Some(node.pointer.clone()) });
        Some(agent)
    }

    pub fn agent_file(&mut self, reference: &str) -> Result<String, super::Unresolved> {
        let inner = reference
            .strip_prefix("{{")
            .and_then(|rest| rest.strip_suffix("}}"))
            .map_or(reference, str::trim);
        self.catalog.find(Kind::Agent, inner.strip_prefix("agent:").unwrap_or(inner), &[])
    }

    pub(crate) async fn check_agent(&mut self, file: &str) {
        let agent = self.stored_agent(file, None).await.map(Arc::new);
        self.agent_uses.extend(agent.map(|agent| AgentUse { agent, file: file.to_owned(), node: None }));
    }

    pub(super) async fn agent_tool(&mut self, name: &str) -> Found<LinkedTool> {
        let file = self.agent_file(name)?;
        Ok(self.specialist(&file).await?.map(|agent| {
            let default = || format!("Hands a task to the agent {}.", agent.name);
            let description = agent.settings.description.clone().unwrap_or_else(default);
            let spec = ToolSpec::new(&agent.name, description, message_schema(None, true));
            let (name, aliases) = (format!("agent:{}", agent.name), self.catalog.refs("agent:", &file));
            LinkedTool { aliases, ..LinkedTool::new(name, spec, ToolBody::Specialist(agent.into())) }
        }))
    }

    /// Links the agent in `file` for use as a tool.
    pub(super) async fn specialist(&mut self, file: &str) -> Found<Agent> {
        self.enter(file)?;
        let agent = self.stored_agent(file, None).await;
        self.specialists.pop();
        Ok(agent)
    }

    fn enter(&mut self, specialist: &str) -> Result<(), super::Unresolved> {
        if self.specialists.len() == MAX_SPECIALIST_DEPTH
            || self.specialists.iter().any(|outer| outer == specialist)
        {
            let message = format!(
                "agents have each other as tools in a circle, or more than {MAX_SPECIALIST_DEPTH} deep"
            );
            return Err((message, "remove this binding".to_owned()));
        }
        self.specialists.push(specialist.to_owned());
        Ok(())
    }

    async fn stored_agent(&mut self, file: &str, scope: Option<WorkflowScope<'_>>) -> Option<Agent> {
        let document = self.document(file)?;
        let settings = self.reporting(&document, AgentSettings::read);
        let (name, owner) = (Catalog::name_of(file).to_owned(), Owner::of_file(file));
        let mut agent =
            Agent { name, stored_name: self.catalog.stored_name(file), owner, ..Agent::default() };
        let referrer = self.set_referrer(agent.owner);
        self.overlay(&mut agent, settings, &document, scope).await;
        self.set_referrer(referrer);
        Some(agent)
    }

    /// Overrides the agent's settings with `settings`, which come from `document`.
    async fn overlay(
        &mut self,
        agent: &mut Agent,
        mut settings: AgentSettings,
        document: &Document,
        scope: Option<WorkflowScope<'_>>,
    ) {
        self.check_overlay(agent, &settings, document);
        for binding in &settings.bindings {
            let found = Box::pin(self.bind(agent, binding, scope)).await;
            self.resolved(found, &binding.reference, document);
        }
        match &settings.output {
            None => {}
            Some(OutputSchema::Text) => agent.output = None,
            Some(OutputSchema::Inline(schema)) => agent.output = Some(schema.clone()),
            Some(OutputSchema::Named(reference)) => {
                let found = self.schema(&reference.name).await;
                agent.output = self.resolved(found, reference, document);
            }
        }
        if let Some(ApprovalRule::Named(names)) = &settings.approval {
            for name in names {
                Box::pin(self.check_agent_approval(agent, name, document)).await;
            }
        }
        settings.api_key.iter().for_each(|key| self.check_bundled_key(&key.pointer, document));
        let is_a_secret = |key: &&Reference| tenon_access::SecretText::contains_reference(&key.name);
        if let Some(key) =
            settings.api_key.as_ref().filter(is_a_secret).filter(|_| Path::new(document.file()).is_absolute())
        {
            let (message, help) = (
                "a file outside the project may not name a secret",
                "move it into workflows/, or remove `api_key`",
            );
            self.problems.push(document.problem(&key.pointer, message, help));
        }
        if let Some(setting) = &settings.code_mode {
            agent.code_mode = self.code_mode(setting, document).boxed().await;
        }
        self.check_controls(agent, &mut settings, document);
        let chosen_at = settings.provider.as_ref().map_or(String::new(), |provider| provider.pointer.clone());
        let chooses = settings.provider.is_some() || settings.model.is_some();
        agent.settings = settings.with_defaults(std::mem::take(&mut agent.settings));
        let has_model = !self.catalog.is_generated_agent(document.file());
        if (chooses || agent.owner.is_restricted()) && self.pinned.is_none() && has_model {
            let provider = agent.settings.provider.as_ref().map(|provider| provider.name.as_str());
            let model = agent.settings.model.as_deref();
            let chosen = self.config.choose_model_for(agent.owner, &self.project.egress, provider, model);
            self.problems.extend(
                chosen
                    .err()
                    .map(unresolved)
                    .map(|(message, help)| document.problem(&chosen_at, message, help)),
            );
        }
    }

    pub(crate) async fn schema(&mut self, name: &str) -> Found<Schema> {
        // Studio names a PHP class, in full or by its last part.
        let short = name.rsplit('\\').next().unwrap_or(name);
        let file = self
            .catalog
            .find(Kind::Schema, name, &[])
            .or_else(|_| self.catalog.find(Kind::Schema, short, &[]))?;
        self.schema_in(&file).await
    }

    pub(crate) async fn schema_in(&mut self, file: &str) -> Found<Schema> {
        match self.document(file) {
            Some(document) if tenon_graph::is_php_file(file) => Box::pin(self.output_class(&document)).await,
            document => Ok(document.map(|document| self.reporting(&document, Schema::read_file))),
        }
    }

    async fn bind(
        &mut self,
        agent: &mut Agent,
        binding: &Binding,
        scope: Option<WorkflowScope<'_>>,
    ) -> Found<()> {
        let name = binding.reference.name.as_str();
        let tools = match name.split_once(':') {
            Some(("provider", kind)) => {
                self.check_shared("provider", kind)?;
                agent
                    .provider_tools
                    .push(ProviderTool { kind: kind.to_owned(), options: binding.options.clone() });
                Some(Vec::new())
            }
            Some(("mcp", rest)) => {
                let (server, tool) = rest
                    .split_once(':')
                    .map_or((rest, None), |(server, tool)| (server, Some(tool.to_owned())));
                let only = tool.map_or_else(|| binding.only.clone(), |tool| vec![tool]);
                self.mcp_server(server, &only)?;
                agent.offers.push(Offer::Server(server.to_owned(), Binding { only, ..binding.clone() }));
                Some(Vec::new())
            }
            Some(("api", rest)) => Some(self.bound_api_tools(rest, binding)?),
            Some(("toolkit", key)) if !key.contains(':') => {
                agent.guidelines.extend(tenon_toolkit::toolkit(key).map(|toolkit| toolkit.guidelines));
                let Some(members) = self.toolkit(key).await? else { return Ok(None) };
                let names = || members.iter().map(|tool| &tool.spec.name);
                let mut listed = binding.only.iter().chain(&binding.exclude);
                if let Some(stray) = listed.find(|listed| !names().any(|name| name == *listed)) {
                    return Err((format!("`{name}` has no tool `{stray}`"), suggest(stray, names())));
                }
                Some(members)
            }
            Some(("node", id)) => {
                // A node's refs are resolved as its workflow's owner, so an untrusted agent may not bind a node
                // of the project's.
                let owner =
                    scope.map_or(self.catalog.referrer, |scope| Owner::of_file(scope.document.file()));
                let scope = scope.filter(|_| owner.is_restricted() || !self.catalog.referrer.is_restricted());
                let referrer = self.set_referrer(owner);
                let found = self.bind_node(agent, id, binding, scope).await;
                self.set_referrer(referrer);
                return found;
            }
            _ => self.tool(name).await?.map(|tool| vec![tool]),
        };
        let kept = tools.iter().flatten().filter(|tool| binding.includes(&tool.spec.name));
        binding.check_fixed(kept.clone().map(|tool| &tool.spec))?;
        agent.offers.extend(kept.map(|tool| Offer::Tool(tool.clone(), binding.fixed.clone())));
        Ok(tools.map(drop))
    }

    async fn bind_node(
        &mut self,
        agent: &mut Agent,
        id: &str,
        binding: &Binding,
        scope: Option<WorkflowScope<'_>>,
    ) -> Found<()> {
        let Some(scope) = scope else {
            return Err((
                "a `node:` ref works only within its workflow".to_owned(),
                "bind it there, or use `agent:NAME` or `workflow:NAME`".to_owned(),
            ));
        };
        let ids = scope.graph.nodes.iter().map(|node| &node.id);
        let node = scope
            .graph
            .find(id)
            .map(|index| &scope.graph.nodes[index])
            .ok_or_else(|| (format!("there is no node `{id}`"), suggest(id, ids)))?;
        if let Action::Tool { tool, parameters, .. } = &node.action {
            if binding.fixed.is_some() && parameters.fields().is_none_or(|fields| !fields.is_empty()) {
                return Err((
                    format!("both this binding and `{id}` have `parameters`"),
                    "keep them in one place".to_owned(),
                ));
            }
            let fixed = binding.fixed.clone().or_else(|| Some(parameters.clone()));
            let binding = Binding { reference: tool.clone(), fixed, ..binding.clone() };
            let found = Box::pin(self.bind(agent, &binding, None)).await;
            return Ok(self.resolved(found, tool, scope.document));
        }
        let exposure = node
            .exposure
            .as_ref()
            .ok_or_else(|| (format!("`{id}` is not a tool"), "turn its `tool_mode` on".to_owned()))?;
        self.enter(&format!("{} {id}", scope.document.file()))?;
        let target = Box::pin(self.target(node, scope)).await;
        self.specialists.pop();

        let input = exposure
            .parameters
            .iter()
            .find(|(name, _)| name == "input")
            .and_then(|(_, description)| description.as_deref());
        let spec = |slug: &str, description: &str, schema| {
            ToolSpec::new(
                exposure.slug.as_deref().unwrap_or(slug),
                exposure.description.as_deref().unwrap_or(description),
                schema,
            )
        };
        let (spec, body) = match (target, &node.action) {
            (Some(Target::Agent(specialist)), _) => {
                let description = specialist.settings.description.as_deref();
                let description = description.unwrap_or("Hands a task to a specialist agent.");
                let spec = spec("call_agent", description, message_schema(input, true));
                (spec, ToolBody::Specialist(specialist))
            }
            (Some(Target::Workflow(file)), Action::RunWorkflow(run)) => (
                spec("run_workflow", "Runs a workflow on a message.", message_schema(input, true)),
                ToolBody::WorkflowNode(run.clone(), file),
            ),
            (Some(Target::NodeType(node_type)), Action::Custom { data }) => {
                let own = ToolExposure::from_value(node_type.spec.tool_exposure.as_ref());
                let schema = node_schema(
                    &node_type,
                    data,
                    if exposure.parameters.is_empty() { &own } else { exposure },
                )?;
                let (slug, description) = (
                    own.slug.as_ref().unwrap_or(&node_type.spec.name),
                    own.description.as_ref().unwrap_or(&node_type.spec.description),
                );
                let require_approval = node_type.spec.require_approval;
                (
                    ToolSpec { require_approval, ..spec(slug, description, schema) },
                    ToolBody::Node(node_type, data.clone()),
                )
            }
            _ => return Ok(None),
        };
        let aliases = match (&body, &node.action) {
            (ToolBody::WorkflowNode(_, file), _) => self.catalog.refs("workflow:", file),
            (ToolBody::Node(node_type, _), _) => node_type.refs().into(),
            (_, Action::Model(model)) => {
                let file = model.agent.as_ref().and_then(|agent| self.agent_file(&agent.name).ok());
                file.map(|file| self.catalog.refs("agent:", &file)).unwrap_or_default()
            }
            _ => Vec::new(),
        };
        let tool = binding
            .includes(&spec.name)
            .then(|| Arc::new(LinkedTool { aliases, ..LinkedTool::new(format!("node:{id}"), spec, body) }));
        agent.offers.extend(tool.map(|tool| Offer::Tool(tool, binding.fixed.clone())));
        Ok(Some(()))
    }
}

/// What a model may set of a custom node's data: what its exposure lists, or else all that the
/// node's author left open.
fn node_schema(
    node_type: &NodeType,
    data: &ValueTemplate,
    exposure: &ToolExposure,
) -> Result<Schema, super::Unresolved> {
    let mut schema =
        Value::Object(node_type.spec.config_schema.source().as_object().cloned().unwrap_or_default());
    let mut properties = schema["properties"].as_object().cloned().unwrap_or_default();
    let mut required = schema["required"].as_array().cloned().unwrap_or_default();
    for (name, description) in &exposure.parameters {
        let property = properties.entry(name).or_insert_with(|| {
            required.push(name.as_str().into());
            json!({ "type": "string" })
        });
        if let (Some(property), Some(text)) = (property.as_object_mut(), description) {
            property.insert("description".to_owned(), text.as_str().into());
        }
    }
    let given = data.fields().unwrap_or_default();
    let is_listed = |name: &str| {
        exposure.parameters.is_empty() || exposure.parameters.iter().any(|(listed, _)| listed == name)
    };
    properties.retain(|name, _| {
        name != "output_key" && is_listed(name) && given.iter().all(|(key, _)| key != name)
    });
    required.retain(|name| name.as_str().is_some_and(|name| properties.contains_key(name)));
    (schema["type"], schema["properties"], schema["required"]) =
        ("object".into(), properties.into(), required.into());
    schema["additionalProperties"] = false.into();
    Schema::compile(&schema).map_err(|cause| {
        (
            format!("`{}` gives no schema for a tool: {cause}", node_type.name),
            "simplify its `config_schema`".to_owned(),
        )
    })
}
