//! What each type of node does.

use std::sync::{Arc, OnceLock};

use serde_json::{Value, json};
use tenon_base::{Fault, fault};
use tenon_graph::{
    APPEND, Action, Condition, FileEntry, ResultShape, State, TemplateEnv, TemplateScope, ValueSource, Write,
    text_of,
};
use tenon_journal::EventKind;
use tenon_link::{LinkedTool, Target, ToolBody};

use super::call::{Call, Sleeper};
use super::children::{child_input, child_output, run_child};
use super::frame::Frame;
use super::step::NodeOutput;
use super::tools::{Callee, Gate, ToolRequest};
use super::visit::Attempt;
use super::{Stop, agent, guests};

/// The state key at which a fork leaves its results for its join.
pub(super) const PENDING_RESULTS: &str = "__parallel_results";

/// What a node has to work with during one attempt.
pub(super) struct NodeContext<'a> {
    pub attempt: &'a Attempt,
    pub state: &'a State,
    /// The node's call, which is made on first use, since most nodes have no effects.
    call: OnceLock<Arc<Call>>,
    /// Whether the node has run before in this attempt, and so has reserved the memory for its templates.
    is_running_again: bool,
}

impl NodeContext<'_> {
    pub fn call(&self) -> &Arc<Call> {
        self.call.get_or_init(|| Call::of_node(self.attempt))
    }

    pub fn read<T>(&self, read: impl FnOnce(&mut TemplateScope) -> Result<T, Fault>) -> Result<T, Fault> {
        self.attempt.visit.read(self.state, self, read)
    }

    fn holds(&self, condition: &Condition) -> Result<bool, Fault> {
        self.read(|scope| condition.holds(scope))
    }

    pub async fn run_tool(&self, input: Value) -> Result<Value, Stop> {
        let request = ToolRequest { input, state: self.state.clone(), gate: Gate::Unchecked };
        self.call().run_tool(self.tool(), request).await
    }

    pub fn tool(&self) -> &Arc<LinkedTool> {
        match self.attempt.visit.target() {
            Target::Tool(tool) => tool,
            _ => unreachable!("the linker gives each such node a tool"),
        }
    }
}

impl TemplateEnv for NodeContext<'_> {
    fn now_ms(&self) -> u64 {
        self.call().now_ms()
    }

    fn variable(&self, name: &str) -> Result<String, Fault> {
        self.call().variable(name)
    }

    fn reserve(&self, bytes: usize) -> Result<(), Fault> {
        if self.is_running_again { Ok(()) } else { self.attempt.visit.reserve(bytes) }
    }
}

impl Drop for NodeContext<'_> {
    fn drop(&mut self) {
        if let Some(call) = self.call.get() {
            call.stop_branches();
            call.save_seen();
        }
    }
}

impl Frame {
    pub(super) async fn execute(&self, attempt: &Attempt) -> Result<NodeOutput, Stop> {
        let mut context = NodeContext {
            attempt,
            state: &self.progress.state,
            call: OnceLock::new(),
            is_running_again: false,
        };
        let node = attempt.visit.node();
        Ok(match &node.action {
            Action::Start | Action::Stop { reply: None } => NodeOutput::leave_by("default"),
            Action::Stop { reply: Some(reply) } => {
                NodeOutput::set("reply", context.read(|scope| reply.render(scope))?)
            }
            Action::Condition(condition) => {
                NodeOutput::leave_by(if context.holds(condition)? { "true" } else { "false" })
            }
            Action::Switch { cases } => {
                let matched = context.read(|scope| {
                    let mut tested =
                        cases.iter().map(|(id, condition)| Ok(condition.holds(scope)?.then_some(id)));
                    tested.find_map(Result::transpose).transpose()
                })?;
                let falls_back = |id: &str| node.next(id).is_none() && node.next("default").is_some();
                NodeOutput::leave_by(
                    matched
                        .cloned()
                        .filter(|id| !falls_back(id))
                        .map_or("default".into(), std::borrow::Cow::Owned),
                )
            }
            Action::SetState { key, source } => {
                NodeOutput::write([context.read(|scope| write_of(scope, key, source))?])
            }
            Action::Loop { until, .. } if context.holds(until)? => NodeOutput::leave_by("exit"),
            Action::Loop { max_passes, exit_at_limit, .. } => {
                self.next_pass(attempt, *max_passes, *exit_at_limit)?
            }
            Action::Join { output_key } => {
                let results = context.state.get_shared(PENDING_RESULTS).filter(|results| !results.is_null());
                NodeOutput::write([
                    Write(output_key.clone(), results.unwrap_or_else(|| json!({}).into())),
                    Write::new(PENDING_RESULTS, Value::Null),
                ])
            }
            // These futures are boxed, so that the nodes above do not pay for their size.
            Action::Custom { .. } => Box::pin(self.execute_branching(&mut context)).await?,
            _ => Box::pin(self.execute_waiting(&context)).await?,
        })
    }

    /// Runs a custom node, and runs it again whenever it has stopped only to wait for its branches.
    async fn execute_branching(&self, context: &mut NodeContext<'_>) -> Result<NodeOutput, Stop> {
        let mut answered = self.run.answered.subscribe();
        loop {
            match self.execute_waiting(context).await {
                Err(Stop::Suspended) => {}
                ended => return ended,
            }
            let next = self.run.activity.idle(context.call().after_next_branch(&mut answered));
            let call = next.await.ok_or(Stop::Suspended)?;
            (context.call, context.is_running_again) = (call.into(), true);
        }
    }

    async fn execute_waiting(&self, context: &NodeContext<'_>) -> Result<NodeOutput, Stop> {
        let visit = &context.attempt.visit;
        Ok(match (&visit.node().action, visit.target()) {
            (Action::Custom { data }, Target::NodeType(node_type)) => {
                let mut data = context.read(|scope| data.render(scope))?;
                if context.call().is_step_gated(node_type) {
                    context.call().approve_one(&node_type.name, &node_type.spec.config_schema, &mut data)?;
                } else {
                    context.call().unapproved.get_or_init(|| Callee::Node(node_type.clone()));
                }
                guests::run_node(context.call(), context.state, node_type, data).await?
            }
            (Action::Tool { parameters, output_key, shape, .. }, _) => {
                let input = context.read(|scope| parameters.render(scope))?;
                let result = match context.tool().body {
                    ToolBody::Workflow(_) => self.run.activity.idle(context.run_tool(input)).await?,
                    _ => context.run_tool(input).await?,
                };
                NodeOutput::set(output_key, shaped(shape, context.tool(), result))
            }
            (Action::Invoke { hook, output_key }, _) => {
                NodeOutput::set(output_key, guests::invoke(context, &hook.name).await?)
            }
            (Action::Delay(duration), _) => {
                context.call().sleep(duration.as_millis() as u64, Sleeper::Node).await??;
                let seconds = if duration.subsec_nanos() == 0 {
                    json!(duration.as_secs())
                } else {
                    json!(duration.as_secs_f64())
                };
                NodeOutput::set("last_delay_seconds", seconds)
            }
            (Action::Wait { event, key, output_key }, _) => {
                let (event, key) =
                    context.read(|scope| Ok((event.render_whole(scope)?, key.render_whole(scope)?)))?;
                NodeOutput::set(output_key, context.call().wait_for(event, key)??.into_value())
            }
            (Action::Human { prompt, output_key, needs_approver }, _) => {
                let prompt = context.read(|scope| prompt.render(scope))?;
                let answer = context.call().ask(prompt, visit.node().deadline(), *needs_approver)??;
                let (text, attachments) = super::call::answer_of(answer);
                FileEntry::keys_in(&attachments).iter().for_each(|key| visit.run.add_file(key));
                let attachments = attachments.map(|attachments| Write::new("attachments", attachments));
                NodeOutput::write(
                    attachments.into_iter().chain([Write::new(output_key, text)]).collect::<Vec<_>>(),
                )
            }
            (Action::Fork { join }, _) => self.fork(context.attempt, *join).await?,
            (Action::Each(each), _) => self.each(context.attempt, each).await?,
            (Action::RunWorkflow(settings), Target::Workflow(file)) => {
                let input = context.read(|scope| child_input(settings, scope))?;
                let child = run_child(context.attempt, &self.call_context, "", file, input);
                let state = self.run.activity.idle(child).await?;
                NodeOutput::set(&settings.output_key, child_output(settings, &state))
            }
            (Action::Model(node), Target::Agent(linked)) => {
                Box::pin(agent::model_node(context, node, linked)).await?
            }
            (Action::Rag { search, query, output_key }, Target::Knowledge(base)) => NodeOutput::set(
                output_key,
                Box::pin(agent::rag_node(context, base, search, query.as_ref())).await?,
            ),
            // The match has no wildcard, so that a new action does not compile until it can be run.
            (Action::Custom { .. } | Action::RunWorkflow(_) | Action::Model(_) | Action::Rag { .. }, _) => {
                unreachable!("the linker gives each such node its target")
            }
            (
                Action::Start
                | Action::Stop { .. }
                | Action::Condition(_)
                | Action::Switch { .. }
                | Action::SetState { .. }
                | Action::Loop { .. }
                | Action::Join { .. },
                _,
            ) => unreachable!("`execute` runs those that never wait"),
        })
    }

    fn next_pass(
        &self,
        attempt: &Attempt,
        max_passes: u32,
        exit_at_limit: bool,
    ) -> Result<NodeOutput, Fault> {
        let (visit, id) = (&attempt.visit, &attempt.visit.node().id);
        let iteration = self.passes(visit.index) + 1;
        if iteration <= max_passes {
            visit.emit(|| EventKind::LoopIteration { node_id: id.into(), iteration, max_steps: max_passes });
            let counter = Write::new(["__loop_iterations.", &id.replace('.', "_")].concat(), iteration);
            return Ok(NodeOutput { handle: "continue".into(), writes: vec![counter] });
        }
        if exit_at_limit {
            return Ok(NodeOutput::leave_by("exit"));
        }
        Err(fault!(LoopLimit,
            "the loop `{id}` made its {max_passes} passes and its rule still does not hold";
            "raise `max_steps`, or set `on_limit: exit`"
        ))
    }
}

fn shaped(shape: &ResultShape, tool: &LinkedTool, result: Value) -> Value {
    let mut written = match shape {
        ResultShape::Bare => return result,
        ResultShape::Named => json!({ "name": tool.name }),
        ResultShape::Server(server) => json!({ "server": server, "name": tool.spec.name }),
    };
    written["result"] = result;
    written
}

fn write_of(scope: &mut TemplateScope, key: &str, source: &ValueSource) -> Result<Write, Fault> {
    let value = match source {
        ValueSource::Fixed(value) => value.clone(),
        ValueSource::Text(template) => Value::from(template.render(scope)?).into(),
        ValueSource::Copy(path) => scope
            .state
            .get_shared(path)
            .unwrap_or_else(|| scope.read(path).unwrap_or_default().into_owned().into()),
        ValueSource::Append(path) => {
            return appending(
                key,
                &scope.state.get(key).unwrap_or_default(),
                &scope.read(path).unwrap_or_default(),
            );
        }
    };
    Ok(Write(key.to_owned(), value))
}

/// Writes only the appended part where possible, so that the journal does not repeat the whole value.
fn appending(key: &str, current: &Value, added: &Value) -> Result<Write, Fault> {
    let end = format!("{key}.{APPEND}");
    if current.is_array() {
        return Ok(Write::new(end, added.clone()));
    }
    let (current_text, added) = (text_of(current), text_of(added));
    let (kept, added) = (current_text.trim(), added.trim());
    tenon_graph::check_text_size(kept.len() + added.len())?;
    let line = if kept.is_empty() || added.is_empty() { added.to_owned() } else { format!("\n{added}") };
    let is_kept_whole = !kept.is_empty() && current.is_string() && kept.len() == current_text.len();
    Ok(if is_kept_whole { Write::new(end, line) } else { Write::new(key, [kept, &line].concat()) })
}
