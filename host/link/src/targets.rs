//! What a workflow's references resolve to.

use std::sync::Arc;

use serde_json::{Map, Value};
use tenon_base::{Fault, FaultKind, Owner, QualifiedName};
use tenon_graph::{AgentSettings, Binding, NodeSpec, RunWorkflow, Schema, ToolSpec, ValueTemplate, Webhook};
use tenon_model::{Parameters, ProviderTool, Request};

use super::catalog::bare;
use crate::component::Component;
use crate::config::Config;

/// What a node refers to.
pub enum Target {
    Nothing,
    NodeType(Arc<NodeType>),
    Tool(Arc<Tool>),
    /// A key of `Program::flows`, since workflows may run each other.
    Workflow(String),
    Agent(Arc<Agent>),
    /// The name of a knowledge base.
    Knowledge(String),
}

#[derive(Clone)]
pub struct NodeType {
    /// What workflows call it: `NAME` or `PLUGIN/NAME`.
    pub name: String,
    pub spec: NodeSpec,
    pub component: Arc<Component>,
}

/// Whatever can be called with JSON and returns JSON.
pub struct Tool {
    /// Its plain ref, without `tool:`.
    pub name: String,
    /// Its `name` is the one that a model sees.
    pub spec: ToolSpec,
    pub body: ToolBody,
    /// Further refs that mean it, or a set that it is in.
    pub aliases: Vec<String>,
    pub(crate) grantee: QualifiedName,
}

pub enum ToolBody {
    Guest(Arc<Component>),
    Toolkit(&'static tenon_toolkit::BuiltInTool),
    /// With the NAME of its grant.
    Webhook(Webhook, QualifiedName),
    /// The tool `spec.name` of this server.
    Mcp(String),
    Search {
        base: String,
        top_k: Option<u32>,
        threshold: Option<f64>,
    },
    /// A key of `Program::flows`.
    Workflow(String),
    /// A `run_workflow` node in tool mode, and its workflow's key.
    WorkflowNode(RunWorkflow, String),
    /// A custom node in tool mode, with the data that its author gave.
    Node(Arc<NodeType>, ValueTemplate),
    Specialist(Arc<Agent>),
}

/// A model, with its prompt and its tools.
#[derive(Default)]
pub struct Agent {
    /// What its conversation is kept under.
    pub name: String,
    /// Who chose its models.
    pub owner: Owner,
    pub settings: AgentSettings,
    pub offers: Vec<Offer>,
    pub provider_tools: Vec<ProviderTool>,
    /// What its toolkits add to the system prompt.
    pub guidelines: Vec<&'static str>,
    pub output: Option<Schema>,
    /// Names of tools to approve that only an MCP server can vouch for.
    pub unconfirmed_approvals: Vec<String>,
}

impl Agent {
    /// Its model and that model's settings, with no conversation.
    ///
    /// An empty name stands for the default. It is looked up only as the request leaves, so that a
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
    /// With the arguments that the model does not set.
    Tool(Arc<Tool>, Option<ValueTemplate>),
    /// The tools of an MCP server, which are known only once it is asked.
    Server(String, Binding),
}

impl Tool {
    /// Checks the input of a call, and fills in its defaults.
    pub fn admit(&self, input: &mut Value) -> Result<(), Fault> {
        tenon_graph::check_depth(input, 0)?;
        // What takes a message takes it bare too.
        if input.is_string() && matches!(self.body, ToolBody::Workflow(_) | ToolBody::Specialist(_)) {
            *input = Map::from_iter([("input".to_owned(), input.take())]).into();
        }
        if !input.is_object() && !matches!(self.body, ToolBody::Guest(_)) {
            return Err(Fault::new(
                FaultKind::InvalidInput,
                format!("the input of `{}` must be an object", self.name),
            ));
        }
        match self.body {
            // Its workflow checks it, knowing that the message may stand beside the schema.
            ToolBody::Workflow(_) => Ok(()),
            _ => self.spec.input_schema.validate(input, format_args!("the input of `{}`", self.name)),
        }
    }

    pub fn new(name: String, spec: ToolSpec, body: ToolBody) -> Self {
        let grantee = match &body {
            ToolBody::Guest(component) if component.name.is_restricted() => component.name.clone(),
            ToolBody::Webhook(_, grantee) => grantee.clone(),
            _ => Owner::Project.qualify(&name),
        };
        Self { name, spec, body, aliases: Vec::new(), grantee }
    }

    /// Outside a run, where no agent or bundle adds to the list.
    pub fn requires_approval(&self, config: &Config) -> bool {
        self.spec.require_approval
            || config.require_approval.iter().any(|name| self.is_named(name.get_ref().as_str()))
    }

    /// Its name in the operator's settings, which a stranger's tool cannot share with the project's.
    pub fn grantee(&self) -> &QualifiedName {
        &self.grantee
    }

    /// Whether a plugin, an MCP server or a submission chose the name that a model sees.
    pub fn is_named_by_a_stranger(&self) -> bool {
        match &self.body {
            ToolBody::Guest(component) if component.is_plugin() => true,
            ToolBody::Node(node, _) if node.component.is_plugin() => true,
            ToolBody::Mcp(_) => true,
            _ => self.grantee.is_restricted(),
        }
    }

    /// Whether a list of names, such as one of tools that need approval, means this tool.
    pub fn is_named(&self, name: &str) -> bool {
        means(name, &self.spec.name, [&self.name].into_iter().chain(&self.aliases))
    }
}

impl NodeType {
    /// The refs that it has as a tool.
    pub fn refs(&self) -> [String; 2] {
        [self.name.clone(), format!("toolkit:{}", self.name)]
    }

    /// As [`Tool::is_named`].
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
