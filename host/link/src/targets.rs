//! What a workflow's references resolve to.

use std::sync::Arc;

use serde_json::{Map, Value, json};
use tenon_base::{Fault, Owner, QualifiedName, fault};
use tenon_graph::{AgentSettings, Binding, NodeSpec, RunWorkflow, Schema, ToolSpec, ValueTemplate};
use tenon_model::{Parameters, ProviderTool, Request};

use super::catalog::bare;
use crate::component::Component;
use crate::config::Config;
use crate::{AgentTool, CodeMode, HttpTool};

/// What a node refers to.
pub enum Target {
    Nothing,
    NodeType(Arc<NodeType>),
    Tool(Arc<LinkedTool>),
    /// A key of `Program::workflows`, since workflows may run each other.
    Workflow(String),
    Agent(Arc<Agent>),
    /// The name of a knowledge base.
    Knowledge(String),
}

#[derive(Clone)]
pub struct NodeType {
    /// The name that workflows use: `NAME` or `PLUGIN/NAME`.
    pub name: String,
    pub spec: NodeSpec,
    pub component: Arc<Component>,
}

/// Anything that can be called with JSON and returns JSON.
pub struct LinkedTool {
    /// The tool's ref, without `tool:`.
    pub name: String,
    /// What a model sees of the tool, including the name that the model calls.
    pub spec: ToolSpec,
    pub body: ToolBody,
    /// Other refs that mean this tool, or a set that contains it.
    pub aliases: Vec<String>,
    pub(crate) grantee: QualifiedName,
}

pub enum ToolBody {
    Guest(Arc<Component>),
    Toolkit(&'static tenon_toolkit::BuiltInTool),
    /// A webhook or an operation of an API, and the NAME of its grant.
    Webhook(HttpTool, QualifiedName),
    /// The tool `spec.name` of this server.
    Mcp(String),
    Search {
        base: String,
        top_k: Option<u32>,
        threshold: Option<f64>,
    },
    /// A key of `Program::workflows`.
    Workflow(String),
    /// A `run_workflow` node in tool mode, and its workflow's key.
    WorkflowNode(RunWorkflow, String),
    /// A custom node in tool mode, with the data that its author gave.
    Node(Arc<NodeType>, ValueTemplate),
    Specialist(Arc<Agent>),
    /// A tool that the agent's model has, called by someone else.
    OfAgent(Arc<Agent>, AgentTool),
}

/// A model, with its prompt and its tools.
#[derive(Default)]
pub struct Agent {
    pub name: String,
    /// The name under which the agent's conversations and values are stored. A rename leaves it as it is.
    pub stored_name: String,
    /// The author who chose the agent's models.
    pub owner: Owner,
    pub settings: AgentSettings,
    pub offers: Vec<Offer>,
    pub code_mode: Option<Arc<CodeMode>>,
    pub provider_tools: Vec<ProviderTool>,
    /// The text that the agent's toolkits add to the system prompt.
    pub guidelines: Vec<&'static str>,
    pub output: Option<Schema>,
    /// Names in `require_tool_approval` that can be checked only once an MCP server lists its tools.
    pub unconfirmed_approvals: Vec<String>,
}

impl Agent {
    /// A request with the agent's model and settings, and no conversation.
    ///
    /// An empty name stands for the default. The default is looked up only as the request leaves, so that a
    /// journal does not depend on the settings of the machine that reads it.
    pub fn request(&self) -> Request {
        let settings = &self.settings;
        Request {
            provider: settings.provider.as_ref().map(|provider| provider.name.clone()).unwrap_or_default(),
            model: settings.model.clone().unwrap_or_default(),
            parameters: Parameters {
                temperature: settings.temperature,
                top_p: settings.top_p,
                max_tokens: settings.max_tokens.map(u64::from),
                reasoning: settings.reasoning,
            },
            provider_options: settings
                .provider_options
                .clone()
                .map(|options| options.value)
                .unwrap_or_default(),
            ..Request::default()
        }
    }
}

#[derive(Clone)]
pub enum Offer {
    /// One tool, and the fixed arguments that the model does not set.
    Tool(Arc<LinkedTool>, Option<ValueTemplate>),
    /// The tools of an MCP server, which are known only once it is asked.
    Server(String, Binding),
}

impl Offer {
    pub(crate) fn tool(&self) -> Option<&LinkedTool> {
        if let Self::Tool(tool, _) = self { Some(tool) } else { None }
    }
}

impl LinkedTool {
    /// Checks the input of a call, and fills in its defaults.
    pub fn admit(&self, input: &mut Value) -> Result<(), Fault> {
        tenon_graph::check_depth(input, 0)?;
        // A tool that takes a message also accepts the message as a bare string.
        if input.is_string() && matches!(self.body, ToolBody::Workflow(_) | ToolBody::Specialist(_)) {
            *input = Map::from_iter([("input".to_owned(), input.take())]).into();
        }
        if !input.is_object() && !matches!(self.body, ToolBody::Guest(_)) {
            return Err(fault!(InvalidInput, "the input of `{}` must be an object", self.name));
        }
        match &self.body {
            ToolBody::Webhook(HttpTool::Operation(api), _) => {
                api.operation.remove_null_parameters(input);
                api.schema()?.validate(input, format_args!("the input of `{}`", self.name))
            }
            // The workflow checks its own input, since the message may be outside its schema.
            ToolBody::Workflow(_) => Ok(()),
            _ => self.spec.input_schema.validate(input, format_args!("the input of `{}`", self.name)),
        }
    }

    /// The JSON Schema of the tool's result, if it is known.
    pub fn output_schema(&self) -> Option<Value> {
        let agents = match &self.body {
            ToolBody::Webhook(HttpTool::Operation(api), _) => return api.operation.output_schema(),
            ToolBody::Specialist(agent) if agent.output.is_some() => agent.output.as_ref(),
            ToolBody::Specialist(_) | ToolBody::Search { .. } => return Some(json!({ "type": "string" })),
            _ => None,
        };
        agents.or(self.spec.output_schema.as_ref()).map(|schema| schema.source().clone())
    }

    pub fn new(name: String, spec: ToolSpec, body: ToolBody) -> Self {
        let grantee = match &body {
            ToolBody::Guest(component) if component.name.is_restricted() => component.name.clone(),
            ToolBody::Webhook(_, grantee) => grantee.clone(),
            _ => Owner::Project.qualify(&name),
        };
        Self { name, spec, body, aliases: Vec::new(), grantee }
    }

    /// Whether a call outside a run needs approval. In a run, an agent or a bundle can also require approval.
    pub fn requires_approval(&self, config: &Config) -> bool {
        self.spec.require_approval
            || self.is_gated_by_method(config)
            || config.require_approval.iter().any(|name| self.is_named(name.get_ref().as_str()))
    }

    /// Whether this is an operation whose API asks for approval of its method.
    pub fn is_gated_by_method(&self, config: &Config) -> bool {
        matches!(&self.body, ToolBody::Webhook(HttpTool::Operation(api), _) if api.requires_approval(config))
    }

    /// The tool's name in the operator's settings. A submitted tool never shares this name with a tool of the
    /// project.
    pub fn grantee(&self) -> &QualifiedName {
        &self.grantee
    }

    /// Whether a plugin, an MCP server, an API or a submission chose the name that a model sees.
    pub fn has_untrusted_name(&self) -> bool {
        match &self.body {
            ToolBody::Guest(component) if component.is_plugin() => true,
            ToolBody::Node(node, _) if node.component.is_plugin() => true,
            ToolBody::Mcp(_) | ToolBody::Webhook(HttpTool::Operation(_), _) => true,
            _ => self.grantee.is_restricted(),
        }
    }

    /// Whether a list of names, such as one of tools that need approval, means this tool.
    pub fn is_named(&self, name: &str) -> bool {
        means(name, &self.spec.name, [&self.name].into_iter().chain(&self.aliases))
    }
}

impl NodeType {
    /// The refs that mean this node type when it is used as a tool.
    pub fn refs(&self) -> [String; 2] {
        [self.name.clone(), format!("toolkit:{}", self.name)]
    }

    /// Whether `name` means this node type, by the rules of [`LinkedTool::is_named`].
    pub fn is_named(&self, name: &str) -> bool {
        means(name, &self.spec.name, self.refs().iter())
    }
}

/// Whether `name` is the short name, one of the refs, or a set that one of them is in.
fn means<'a>(name: &str, short_name: &str, mut refs: impl Iterator<Item = &'a String>) -> bool {
    let name = bare(name.strip_prefix("tool:").unwrap_or(name));
    let is_meant = |own: &String| {
        bare(own).strip_prefix(name).is_some_and(|member| member.is_empty() || member.starts_with([':', '/']))
    };
    name == short_name || refs.any(is_meant)
}
