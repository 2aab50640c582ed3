//! Tools and node types on their own: listing, calling and exporting them.

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::{Map, Value, json};
use tenon_base::{Problem, Result, refused};
use tenon_compile::BodySource;
use tenon_engine::{ARGUMENTS, DirectCall, call_directly};
use tenon_graph::{FileEntry, NodeSpec, ToolSpec};
use tenon_journal::{Failure, Outcome};
use tenon_link::component::{Component, Origin};
use tenon_link::{Linker, ToolBody};
use tenon_store::Status;

use super::start::StartOptions;
use crate::project::Guests;
use crate::{Input, Workflow};

/// A tool that is ready to be called. Later edits do not reach it.
#[derive(Clone)]
pub struct Tool {
    tool: Arc<tenon_link::LinkedTool>,
    /// A workflow of one step, in which a call that has effects is journaled.
    pub(crate) wrapper: Workflow,
}

/// How a call of a tool or a node ended.
#[derive(Clone, Debug, PartialEq)]
pub enum Called {
    /// With a tool's result, or a node's `{"handle", "state"}`.
    Returned(Value),
    /// With a failure.
    Failed(Failure),
    /// It paused or was stopped, and can be resumed as this run.
    Unfinished(Box<Outcome>),
}

/// Tools or node types, each under the name by which workflows refer to it.
#[derive(Clone, Debug)]
pub struct Listing<T> {
    /// Those that load.
    pub entries: Vec<T>,
    /// The errors of those that do not.
    pub problems: Vec<Problem>,
}

impl Guests<'_> {
    pub(crate) async fn tool(self, reference: &str) -> Result<Tool> {
        let linker = self.project.linker().await?;
        if let Some(named) = self.workspace.referenced_bundle(reference) {
            return Box::pin(self.project.bundles().tool(&named)).await;
        }
        self.link_tool(linker, reference).await
    }

    pub(crate) async fn link_tool(self, mut linker: Linker<'_>, reference: &str) -> Result<Tool> {
        let found = linker.tool(reference).await;
        let tool = linker.require(found)?;
        let (name, node) = (format!("tool {}", tool.name), tool_step(reference));
        Ok(Tool { wrapper: self.wrap(linker, &name, node, &["default"]).await?, tool })
    }

    /// Runs one node of a custom type on `state`, as a run of its own.
    pub async fn call_node(self, name: &str, data: Value, state: Map<String, Value>) -> Result<Called> {
        let mut linker = self.project.linker().await?;
        let found = linker.node_type(name).await;
        let node_type = linker.require(found)?;
        tenon_graph::check_depth(&data, 0)?;
        let node = json!({ "type": name, "data": data });
        let wrapper = self
            .wrap(linker, &format!("node {name}"), node, &node_type.spec.handles)
            .await
            .map_err(|error| {
                let causes = error.problems().iter().filter(|problem| problem.is_error());
                let causes: Vec<_> =
                    causes.map(|problem| format!("{}; {}", problem.message, problem.help)).collect();
                if causes.is_empty() { error } else { refused!(Invalid, causes.join("\n")) }
            })?;
        let had_input = state.contains_key("input");
        let outcome = wrapper.run(Input { state, ..Input::default() }).await?;
        let trace = self.project.trace(&outcome.run_id).await?;
        Ok(Called::of(outcome, |mut state| {
            state.retain(|key, value| key != "input" || had_input || value != "");
            json!({ "handle": trace.spans.first().and_then(|step| step.detail.get("handle")), "state": state })
        }))
    }

    /// The project's own tools, and those of its plugins and APIs.
    pub async fn tools(self) -> Result<Listing<ToolSpec>> {
        let mut linker = self.project.linker().await?;
        let (tools, config) = (linker.all_tools().await, self.workspace.config.recent());
        let specs = tools.iter().map(|tool| ToolSpec {
            name: tool.name.clone(),
            require_approval: tool.spec.require_approval || tool.is_gated_by_method(&config),
            ..tool.spec.clone()
        });
        Ok(Listing::of(specs, linker))
    }

    /// The project's own node types, and those of its plugins.
    pub async fn node_types(self) -> Result<Listing<NodeSpec>> {
        let mut linker = self.project.linker().await?;
        let node_types = linker.all_node_types().await;
        Ok(Listing::of(node_types.into_iter().map(|node| NodeSpec { name: node.name, ..node.spec }), linker))
    }

    /// A builder tool as a self-contained component, which any project can load as a plugin.
    pub async fn export_tool(self, name: &str) -> Result<Vec<u8>> {
        match &self.tool(name).await?.tool.body {
            ToolBody::Guest(component) => self.export(component).await,
            _ => Err(refused!(
                Invalid, "`{name}` has no body to compile"; "only builder tools can be exported"
            )),
        }
    }

    /// A custom node as a self-contained component.
    pub async fn export_node(self, name: &str) -> Result<Vec<u8>> {
        let mut linker = self.project.linker().await?;
        let found = linker.node_type(name).await;
        self.export(&linker.require(found)?.component).await
    }

    pub(crate) async fn export(self, component: &Component) -> Result<Vec<u8>> {
        if !component.name.is_restricted() {
            self.project.check_operator("export the project's code")?;
        }
        let Origin::Project { language, body, is_method, imports, .. } = &component.origin else {
            return Err(refused!(Invalid, "`{}` is a component already", component.name; "copy its file"));
        };
        let source = BodySource {
            language: *language,
            body,
            is_method: *is_method,
            manifest: &component.manifest,
            imports,
        };
        Ok(tenon_compile::export(source, &self.workspace.config.recent().build_policy(&component.name))
            .await?)
    }

    /// A workflow of the one step `node`, in which a tool, a node or an agent runs on its own.
    pub(crate) async fn wrap(
        self,
        mut linker: Linker<'_>,
        name: &str,
        node: Value,
        handles: &[impl AsRef<str>],
    ) -> Result<Workflow> {
        let (file, graph) = single_step(name, node, handles);
        linker.catalog.add_generated(&file, graph);
        self.project.link(linker, &file).await
    }
}

/// The file name and the definition of the workflow `name`, whose one step is `node`.
pub(crate) fn single_step(name: &str, mut node: Value, handles: &[impl AsRef<str>]) -> (String, Value) {
    // Its id is what errors and pauses will call it.
    let id = name
        .split_once(' ')
        .map(|(_, id)| id)
        .filter(|id| !matches!(*id, "start" | "stop"))
        .unwrap_or("call");
    node["id"] = id.into();
    node["next"] = handles.iter().map(|handle| (handle.as_ref(), "stop")).collect();
    let graph = json!({ "nodes": [{ "id": "start", "type": "start", "next": id }, node, { "id": "stop", "type": "stop" }] });
    (format!("{}.json", name.replace('/', ":")), graph)
}

/// A node that calls a tool with the run's arguments.
pub(crate) fn tool_step(reference: &str) -> Value {
    let parameters = ["{{", ARGUMENTS, "}}"].concat();
    json!({ "type": "tool", "data": { "tool_class": reference, "parameters": parameters, "output_key": "result" } })
}

impl<T> Listing<T> {
    fn of(entries: impl Iterator<Item = T>, linker: Linker) -> Self {
        Self {
            entries: entries.collect(),
            problems: linker.into_problems().into_iter().filter(Problem::is_error).collect(),
        }
    }
}

impl Tool {
    /// The tool that a workflow of one [`tool_step`] calls.
    pub(crate) fn of_wrapper(wrapper: Workflow) -> Option<Self> {
        let tool = wrapper.program.main.targets.iter().find_map(|target| match target {
            tenon_link::Target::Tool(tool) => Some(tool.clone()),
            _ => None,
        })?;
        Some(Self { tool, wrapper })
    }

    /// Its name, description and schema.
    pub fn spec(&self) -> &ToolSpec {
        &self.tool.spec
    }

    /// Calls it in a fresh instance. A call that has effects is stored as a run; one that only
    /// computes leaves no trace.
    pub async fn call(&self, input: Value) -> Result<Called> {
        Ok(self.call_with_keys(input).await?.0)
    }

    /// Like [`Tool::call`], and also lists the result's files. An entry in the result counts only if the
    /// call was given that file or made it, since a tool can write any entry.
    pub async fn call_with_files(&self, input: Value) -> Result<(Called, Vec<FileEntry>)> {
        let (called, keys) = self.call_with_keys(input).await?;
        let keys: HashSet<_> = keys.into_iter().collect();
        let mut files =
            if let Called::Returned(result) = &called { FileEntry::all_in(result) } else { Vec::new() };
        files.retain(|file| keys.contains(&file.storage_key));
        Ok((called, files))
    }

    /// Also returns the keys of the files that the result may name.
    async fn call_with_keys(&self, mut input: Value) -> Result<(Called, Vec<String>)> {
        let Workflow { project, program } = &self.wrapper;
        let held = project.environment().hold_for(|| tenon_graph::size_of_value(&input))?;
        let files = held.compute(|| FileEntry::keys_in([&input]));
        let permit = project.capacity().admit().await?;
        let guest = match call_directly(&project.runner, program, &self.tool, &mut input, &held).await {
            DirectCall::NeedsRun(guest) => guest,
            DirectCall::Finished(result) => {
                held.compute(|| drop(input));
                let called = result.map_or_else(|fault| Called::Failed(fault.into()), Called::Returned);
                return Ok((called, files));
            }
        };
        held.compute(|| tenon_graph::check_depth(&input, 1))?;
        drop(held);
        let id = guest.as_ref().map(|guest| guest.run_id().to_owned());
        let locale = guest.as_ref().map(|guest| guest.locale().to_owned());
        let mut start = self.wrapper.start_of(Input { id, locale, ..Input::default() })?;
        start.files = files;
        start.state = [(ARGUMENTS.to_owned(), input.into())].into();
        let options = StartOptions { permit, guest, retries_failed: false };
        let outcome = Box::pin(self.wrapper.begin(start, Vec::new(), options)).await?;
        let keys = outcome.files.iter().map(|file| file.storage_key.clone()).collect();
        Ok((Called::of_tool(outcome), keys))
    }
}

impl Called {
    pub(crate) fn of_tool(outcome: Outcome) -> Self {
        Self::of(outcome, |mut state| state.shift_remove("result").unwrap_or_default())
    }

    fn of(outcome: Outcome, result: impl FnOnce(Map<String, Value>) -> Value) -> Self {
        match outcome {
            Outcome { status: Status::Completed, state, .. } => Self::Returned(result(state)),
            Outcome { error: Some(failure), .. } => Self::Failed(Failure { node_id: None, ..failure }),
            unfinished => Self::Unfinished(unfinished.into()),
        }
    }
}
