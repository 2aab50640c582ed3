//! The project as a test or an evaluation sees it. `tenon-testing` is the only user.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::{Value, json};
use tenon_base::{Result, refused};
use tenon_engine::{ARGUMENTS, Environment};
use tenon_graph::FileEntry;
use tenon_journal::Outcome;
use tenon_link::mocks::Mocks;
use tenon_link::{Isolation, ToolBody, Workspace};
use tenon_mcp::Servers;
use tenon_store::MemoryStore;

use crate::backend::Backend;
use crate::{Input, Project, Workflow};

/// A project whose runs and data are in memory.
#[derive(Clone)]
pub struct Isolated {
    /// The handle through which cases are linked and run.
    pub project: Project,
    store: Arc<MemoryStore>,
}

impl Isolated {
    /// Reaches no secret, server or model. `scratch` is a folder for the indexes of knowledge bases.
    pub fn offline(real: &Project, variables: BTreeMap<String, String>, scratch: PathBuf) -> Result<Self> {
        real.check_operator("run tests")?;
        let store = Arc::<MemoryStore>::default();
        let isolation = Isolation { offline_folder: Some(scratch), ..Isolation::default() };
        let workspace = real.workspace().offline(store.clone(), isolation, variables);
        let servers = Servers::offline(workspace.secrets.clone());
        Ok(Self::new(workspace, store, servers.into(), None))
    }

    /// Has the project's secrets, models, knowledge bases and MCP servers. `overlay` replaces or adds definitions.
    pub async fn online(real: &Project, overlay: BTreeMap<String, String>) -> Result<Self> {
        real.check_operator("run evaluations")?;
        real.workspace().refresh_submissions().await?;
        let store = Arc::<MemoryStore>::default();
        let isolation = Isolation { overlay: overlay.into(), offline_folder: None };
        let workspace = real.workspace().isolated(store.clone(), isolation);
        Ok(Self::new(workspace, store, real.environment().mcp.clone(), None))
    }

    /// The same project with these mocks, and a store that has only the kept definitions.
    pub fn for_case(&self, mocks: Arc<dyn Mocks>) -> Self {
        let (store, own) = (Arc::new(self.store.with_same_blobs()), self.project.workspace());
        let workspace = own.isolated(store.clone(), own.isolation.clone().unwrap_or_default());
        Self::new(workspace, store, self.project.environment().mcp.clone(), Some(mocks))
    }

    fn new(
        workspace: Workspace,
        store: Arc<MemoryStore>,
        mcp: Arc<Servers>,
        mocks: Option<Arc<dyn Mocks>>,
    ) -> Self {
        let workspace = Arc::new(workspace);
        let mut environment = Environment::with_servers(workspace.clone(), mcp);
        environment.mocks = mocks;
        Self { project: Project::of_parts(workspace, environment, Backend::Memory(store.clone())), store }
    }

    /// Stores a workflow's definitions and components once, for all later cases.
    pub async fn keep(&self, workflow: &Workflow) -> Result<()> {
        workflow.program.pin.save(&*self.store).await.map(drop)
    }

    /// A workflow of one node of a custom type.
    pub async fn node(&self, name: &str, data: &Value) -> Result<Workflow> {
        let mut linker = self.project.linker().await?;
        let found = linker.node_type(name).await;
        let node_type = linker.require(found)?;
        let node = json!({ "type": name, "data": data });
        self.project.guests().wrap(linker, &format!("node {name}"), node, &node_type.spec.handles).await
    }

    /// The store's scope for the key-value data of a tool or, failing that, of a node type.
    pub async fn kv_scope(&self, name: &str) -> Result<String> {
        let mut linker = self.project.linker().await?;
        if let Ok(Some(tool)) = linker.tool(name).await
            && let ToolBody::Guest(component) = &tool.body
        {
            return Ok(component.kv_scope());
        }
        match linker.node_type(name).await {
            Ok(Some(node_type)) => Ok(node_type.component.kv_scope()),
            _ => Err(
                refused!(Invalid, "`{name}` has no key-value data"; "name a tool with a body, or a node type"),
            ),
        }
    }

    /// Runs a workflow here. With `arguments`, the workflow is the one step of a tool.
    pub async fn run(
        &self,
        workflow: &Workflow,
        input: Input,
        trigger: Option<Value>,
        arguments: Option<Value>,
    ) -> Result<Outcome> {
        let workflow = Workflow { project: self.project.clone(), program: workflow.program.clone() };
        let attachments = input.attachments.clone();
        let mut start = crate::internals::start_of(&workflow, input, trigger)?;
        if let Some(arguments) = arguments {
            start.files.extend(FileEntry::keys_in([&arguments]));
            start.state = [(ARGUMENTS.to_owned(), arguments.into())].into();
        }
        Box::pin(workflow.begin(start, attachments, Default::default())).await
    }
}
