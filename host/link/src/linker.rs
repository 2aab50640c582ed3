//! Follows a workflow's references, and collects every problem on the way.

mod agents;
mod apis;
mod approval;
mod bodies;
mod bundles;
mod classes;
mod code_mode;
mod controls;
mod grants;
mod guests;
mod plugins;
mod tools;
mod untrusted;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tenon_base::{Error, Fault, Owner, Problem, ProblemKind, QualifiedName, Result, Severity, refused};
use tenon_graph::{
    Action, BUILT_IN_TYPES, Document, Graph, MAX_PROBLEMS_PER_FILE, Node, Reference, Report, ValueTemplate,
};

use self::agents::WorkflowScope;
use super::catalog::Unresolved;
use super::{Catalog, Kind, LinkedTool, LinkedWorkflow, NodeType, Pin, Program, Target, redact};
use crate::Workspace;
use crate::component::Component;
use crate::config::Config;

pub struct Linker<'a> {
    pub(super) project: &'a Workspace,
    pub(super) config: Arc<Config>,
    pub catalog: Catalog,
    /// The pin that is being linked again. Its plugins are used in place of the project's.
    pinned: Option<Pin>,
    pin: Pin,
    /// The file that is being submitted, which the catalog already shows among the stored ones.
    submitting: Option<String>,
    pub(super) problems: Vec<Problem>,
    has_compile_error: bool,
    workflows: HashMap<String, Arc<LinkedWorkflow>>,
    /// The workflow files and granted tools that have been queued, so that each is linked once.
    queued: HashSet<String>,
    pending_workflows: Vec<String>,
    pending_tools: Vec<QualifiedName>,
    granted_tools: HashMap<QualifiedName, Arc<LinkedTool>>,
    /// The loaded components, by file or plugin name. A broken component is `None`.
    components: HashMap<String, Option<Arc<Component>>>,
    /// The agents that are being linked as tools of one another, outermost first.
    specialists: Vec<String>,
    /// Whether the program is being linked for export as a bundle.
    is_exporting: bool,
    /// The agents and the nodes that ask a model, for `tenon check`.
    pub(super) agent_uses: Vec<super::models::AgentUse>,
}

/// `None` inside means that the definition exists, and has been reported as broken.
type Found<T> = Result<Option<T>, Unresolved>;

impl<'a> Linker<'a> {
    /// Makes a linker for the project's files as they are now.
    pub fn new(project: &'a Workspace) -> Result<Self> {
        let config = project.config.current()?;
        Ok(Self { config, ..Self::without_settings(project) })
    }

    /// Makes a linker that works even if `tenon.toml` is broken. The last valid settings still decide what is
    /// shared.
    pub fn without_settings(project: &'a Workspace) -> Self {
        Self {
            project,
            config: Arc::default(),
            catalog: Catalog::of_project(project, project.config.recent()),
            pinned: None,
            pin: Pin::default(),
            submitting: None,
            problems: Vec::new(),
            has_compile_error: false,
            workflows: HashMap::new(),
            queued: HashSet::new(),
            pending_workflows: Vec::new(),
            pending_tools: Vec::new(),
            granted_tools: HashMap::new(),
            components: HashMap::new(),
            specialists: Vec::new(),
            is_exporting: false,
            agent_uses: Vec::new(),
        }
    }

    /// Links the program that a run began with, from the run's pin.
    pub async fn relink(project: &'a Workspace, pin: Pin) -> Result<Program> {
        let has_submissions = pin.files.keys().any(|file| Owner::of_file(file).is_restricted());
        let linking = Self::link_pin(project, pin);
        if has_submissions { project.submissions.turns.run(linking).await } else { linking.await }
    }

    fn link_pin(project: &'a Workspace, pin: Pin) -> BoxFuture<'a, Result<Program>> {
        Box::pin(async move {
            let main = pin.main.clone();
            project.refresh_submissions().await?;
            let config = project.config.current()?;
            let mut catalog = Catalog::of_pin(project, config.clone(), &pin);
            let mut live = Catalog::of_project(project, config);
            let mut missing = Vec::new();
            for file in pin.files.keys().filter(|_| pin.bundle.is_none()) {
                let live_value = || Some(live.document(file).ok()?.value().clone());
                if let Some((text, is_whole)) =
                    catalog.document(file).ok().and_then(|pinned| redact::with_keys(&pinned, live_value))
                {
                    catalog.replace(file, text);
                    missing.extend((!is_whole).then(|| format!("the key in {file}")));
                }
            }
            let bases = pin.knowledge.values().filter(|_| pin.bundle.is_none());
            let absent = bases.filter(|name| !project.documents_of(name).is_dir());
            missing.extend(absent.map(|name| format!("the knowledge base `{name}`")));
            let (bundle, pending_tools) = (pin.bundle.clone(), pin.granted_tools.clone());
            let linker = Self { catalog, pending_tools, pinned: Some(pin), ..Self::new(project)? };
            match bundle {
                Some(bundle) => linker.bundled_program(&main, bundle).boxed().await,
                None => Ok(Program { missing, ..linker.program(&main).await? }),
            }
        })
    }

    /// Links a pin's definitions and imports in place of the project's, under the present settings.
    pub fn use_files_of(&mut self, pin: &Pin) {
        pin.files.iter().for_each(|(file, text)| self.catalog.replace(file, text.clone()));
        self.pin.imports.clone_from(&pin.imports);
        self.pin.classes.clone_from(&pin.classes);
        self.pin
            .components
            .extend(pin.imports.values().map(|digest| (digest.clone(), pin.components[digest].clone())));
    }

    pub fn program<'call>(mut self, main: &'call str) -> BoxFuture<'call, Result<Program>>
    where
        'a: 'call,
    {
        Box::pin(async move {
            let closed = |(message, help)| refused!(Denied, "{message}"; "{help}");
            let main = &self.catalog.entry(main).map_err(closed)?;
            self.queue_workflow(main);
            if self.pinned.is_none() {
                Box::pin(self.check_operator_approvals()).await;
            }
            self.link_pending().await;
            self.check()?;
            self.pin.granted_tools = self.granted_tools.keys().cloned().collect();
            self.pin.granted_tools.sort();
            Ok(Program {
                name: self.workflows[main].graph.name.clone(),
                main: self.workflows[main].clone(),
                workflows: self.workflows,
                granted_tools: self.granted_tools,
                pin: Pin { main: main.to_owned(), ..self.pin },
                warnings: self.problems,
                missing: Vec::new(),
                memory: self.catalog.memory,
            })
        })
    }

    /// Sorts the problems that have been found so far, and fails if any is an error.
    pub fn check(&mut self) -> Result<()> {
        self.downgrade_stored_errors();
        self.hide_settings_from_tenants();
        self.problems.sort_by(|a, b| (&a.file, a.line, a.column).cmp(&(&b.file, b.line, b.column)));
        self.problems.dedup();
        let shown = self.problems.chunk_by(|a, b| a.file == b.file).flat_map(|of_file| {
            let mut kept: Vec<_> = of_file.iter().collect();
            if kept.len() > MAX_PROBLEMS_PER_FILE {
                kept.sort_by_key(|problem| (!problem.is_error(), problem.line == 0));
                kept.truncate(MAX_PROBLEMS_PER_FILE);
            }
            kept
        });
        self.problems = shown.cloned().collect();
        self.catalog.memory.check()?;
        match self.problems.iter().any(Problem::is_error) {
            true if self.has_compile_error => Err(Error::Compile(self.problems.clone())),
            true => Err(Error::Definitions(self.problems.clone())),
            false => Ok(()),
        }
    }

    /// Turns the errors of newer checks into warnings, so that an older pin, bundle or submission still links.
    fn downgrade_stored_errors(&mut self) {
        let is_stored_submission =
            |file: &str| self.submitting.as_deref() != Some(file) && self.catalog.submitted(file).is_some();
        for problem in
            self.problems.iter_mut().filter(|problem| problem.kind == ProblemKind::FormerlyAccepted)
        {
            if self.pinned.is_some() || is_stored_submission(&problem.file) {
                problem.severity = Severity::Warning;
            }
        }
    }

    /// Returns what a user asked for by name, or the reason why it cannot be used.
    pub fn require<T>(&mut self, found: Found<T>) -> Result<T> {
        let found = found.map_err(|(message, help)| refused!(Invalid, "{message}"; "{help}"))?;
        self.check()?;
        Ok(found.expect("a broken definition is reported as an error"))
    }

    pub(super) fn queue_workflow(&mut self, file: &str) {
        if self.queued.insert(file.to_owned()) {
            self.pending_workflows.push(file.to_owned());
        }
    }

    pub(super) fn link_pending(&mut self) -> BoxFuture<'_, ()> {
        Box::pin(async move {
            let referrer = self.catalog.referrer;
            loop {
                if let Some(file) = self.pending_workflows.pop() {
                    self.set_referrer(Owner::of_file(&file));
                    Box::pin(self.link_workflow(file)).await;
                } else if let Some(name) = self.pending_tools.pop() {
                    // A grant that names nothing allows nothing; `check` points it out.
                    self.set_referrer(if name.is_restricted() { name.owner() } else { Owner::Project });
                    if let Some(api) = name.plain().strip_prefix("api:") {
                        let tools = self.granted_api_tools(api).unwrap_or_default().into_iter();
                        self.granted_tools
                            .extend(tools.map(|tool| (name.owner().qualify(&tool.name), tool.into())));
                    } else if let Ok(Some(tool)) = self.tool(name.plain()).await {
                        self.granted_tools.insert(name, tool);
                    }
                } else {
                    self.set_referrer(referrer);
                    return;
                }
            }
        })
    }

    fn document(&mut self, file: &str) -> Option<Arc<Document>> {
        // A document that is already parsed takes more memory each time that it is read.
        let document = self.catalog.count_memory(file, || 0).and_then(|()| self.catalog.document(file));
        let document = document.map_err(|problem| self.problems.push(*problem)).ok()?;
        let is_guest = [Kind::Tool, Kind::Node].iter().any(|kind| file.starts_with(kind.folder()));
        // Such a name would share the grant and the data of another owner's guest.
        if is_guest && self.pinned.is_none() && Catalog::grantee_of(file).owner() != Owner::Project {
            let message = "a name cannot begin with `submitted:`, `tenant:` or `bundle:`";
            self.problems.push(Problem::in_file(file, message, "rename the file"));
            return None;
        }
        self.pin.files.entry(file.to_owned()).or_insert_with(|| redact::without_keys(&document));
        Some(document)
    }

    async fn link_workflow(&mut self, file: String) {
        let Some(document) = self.document(&file) else { return };
        let read = if self.catalog.has_file_named(Kind::Node, "wait") {
            Graph::read_with_own_wait
        } else {
            Graph::read
        };
        let mut graph = self.reporting(&document, |report| read(Catalog::name_of(&file), report));
        let (mut typed, mut may_branch) = (Vec::new(), HashMap::new());
        for (index, node) in graph.nodes.iter_mut().enumerate() {
            if let Action::Custom { .. } = node.action
                && let Ok(Some(node_type)) = self.node_type(&node.kind).await
            {
                node.may_branch =
                    *may_branch.entry(node.kind.clone()).or_insert_with(|| node_type.component.may_branch());
                typed.push((index, node_type));
            }
        }
        // All nodes share one report, which bounds the total work of checking them.
        self.reporting(&document, |report| {
            for (index, node_type) in typed {
                graph.nodes[index].apply_type(&node_type.spec, report);
            }
            graph.check_paths(report);
        });
        let mut targets = Vec::with_capacity(graph.nodes.len());
        for node in &graph.nodes {
            // Each node may compile schemas of its own. The shortage has been reported.
            if self.catalog.memory.check().is_err() {
                return;
            }
            // The agent that has such a node resolves it, perhaps to a whole set of tools.
            let is_bound = node.is_only_a_tool && matches!(node.action, Action::Tool { .. });
            let target = if is_bound {
                None
            } else {
                self.target(node, WorkflowScope { graph: &graph, document: &document }).await
            };
            let target = target.unwrap_or(Target::Nothing);
            if let Target::Tool(tool) = &target {
                self.reporting(&document, |report| node.check_against_tool(&tool.spec, report));
            }
            targets.push(target);
        }
        // A hook that is a node type runs as one, so that it can write the state.
        for (node, target) in graph.nodes.iter_mut().zip(&targets) {
            if let (Action::Invoke { output_key, .. }, Target::NodeType(_)) = (&node.action, target) {
                let data = ValueTemplate::parse(&serde_json::json!({ "output_key": output_key }));
                node.action = Action::Custom { data };
            }
        }
        let owner = Owner::of_file(&file);
        self.workflows.insert(file, Arc::new(LinkedWorkflow { graph, owner, targets }));
    }

    fn reporting<T>(&mut self, document: &Document, read: impl FnOnce(&Report) -> T) -> T {
        let report = Report::new(document);
        let read = read(&report);
        let shortage = self.catalog.count_memory(document.file(), || report.schema_bytes()).err();
        self.problems.extend(report.finish().into_iter().chain(shortage.map(|problem| *problem)));
        read
    }

    async fn target(&mut self, node: &Node, scope: WorkflowScope<'_>) -> Option<Target> {
        let document = scope.document;
        let (reference, found) = match &node.action {
            Action::Custom { .. } => {
                let reference =
                    Reference { name: node.kind.clone(), pointer: format!("{}/type", node.pointer) };
                let found =
                    self.node_type(&node.kind).await.map(|found| found.map(Arc::new).map(Target::NodeType));
                return self.resolved(found, &reference, document);
            }
            Action::Tool { tool, .. } => {
                (tool, self.tool(&tool.name).await.map(|found| found.map(Target::Tool)))
            }
            Action::Invoke { hook, .. } => (hook, self.hook(&hook.name).await),
            Action::RunWorkflow(run) => (&run.workflow, self.child(&run.workflow.name, document.file())),
            Action::Model(model) => {
                return Box::pin(self.model_node(node, model, scope)).await.map(Target::Agent);
            }
            Action::Rag { search, .. } => {
                return self.knowledge_base(&search.base, document).map(Target::Knowledge);
            }
            Action::Start
            | Action::Stop { .. }
            | Action::Condition(_)
            | Action::Switch { .. }
            | Action::SetState { .. }
            | Action::Loop { .. }
            | Action::Delay(_)
            | Action::Fork { .. }
            | Action::Join { .. }
            | Action::Each(_)
            | Action::Human { .. }
            | Action::Wait { .. } => return None,
        };
        self.resolved(found, reference, document)
    }

    fn resolved<T>(&mut self, found: Found<T>, reference: &Reference, document: &Document) -> Option<T> {
        // An empty name has been reported as missing.
        let report = |(message, help): Unresolved| {
            self.problems.extend(
                (!reference.name.is_empty()).then(|| document.problem(&reference.pointer, message, help)),
            );
        };
        found.map_err(report).ok()?
    }

    fn child(&mut self, reference: &str, parent: &str) -> Found<Target> {
        let file = self.catalog.find(Kind::Workflow, reference, &[])?;
        if file == parent {
            return Err((
                "a workflow cannot run itself".to_owned(),
                "repeat its steps with a `loop` node".to_owned(),
            ));
        }
        self.queue_workflow(&file);
        Ok(Some(Target::Workflow(file)))
    }

    async fn hook(&mut self, reference: &str) -> Found<Target> {
        let found = self.tool(reference).await;
        if found.is_err() && self.catalog.find(Kind::Node, reference, &[]).is_ok() {
            return Ok(self.node_type(reference).await?.map(Arc::new).map(Target::NodeType));
        }
        let Some(tool) = found? else { return Ok(None) };
        if self.pinned.is_none() && !self.config.allows_hook(tool.grantee(), reference) {
            let help =
                format!("add `invoke_hooks = [\"{}\"]` to tenon.toml, above any table", tool.grantee());
            return Err((format!("`{}` may not be invoked with the whole state", tool.name), help));
        }
        Ok(Some(Target::Tool(tool)))
    }

    fn knowledge_base(&mut self, reference: &Reference, document: &Document) -> Option<String> {
        let referrer = Owner::of_file(document.file());
        let key = referrer.qualify(&reference.name);
        let pinned = self.pinned.as_ref().and_then(|pin| pin.knowledge.get(&key).cloned());
        let found = match pinned {
            Some(name) if self.config.author_policy.allows_use(referrer, "knowledge", &name) => Ok(name),
            _ => self.project.find_knowledge_base(&self.config, referrer, &reference.name),
        };
        let name = found
            .map_err(|(message, help)| {
                self.problems.push(document.problem(&reference.pointer, message, help))
            })
            .ok()?;
        self.pin.knowledge.insert(key, name.clone());
        Some(name)
    }

    pub fn node_type<'call>(&'call mut self, reference: &'call str) -> BoxFuture<'call, Found<NodeType>> {
        Box::pin(async move {
            let names = |component: &Component| {
                component.manifest.nodes.iter().map(|node| node.name.clone()).collect()
            };
            let offered = self.offered(Kind::Node, reference, BUILT_IN_TYPES, names).await?;
            Ok(offered.map(|(name, component, index)| NodeType {
                name,
                spec: component.manifest.nodes[index].clone(),
                component,
            }))
        })
    }
}

/// A fault's cause and its remedy, apart.
pub(super) fn unresolved(fault: Fault) -> Unresolved {
    (fault.message.cause().to_owned(), fault.message.remedy_or("correct it"))
}
