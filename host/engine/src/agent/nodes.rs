//! The nodes `agent`, `llm`, `intent_classifier` and `rag`.

use serde::Deserialize;
use serde_json::{Value, json};
use tenon_base::{Fault, fault};
use tenon_graph::{FileEntry, Intent, KnowledgeSearch, ModelNode, Schema, Template, Write, text_of};
use tenon_journal::EventKind;
use tenon_link::Agent;
use tenon_model::{Message, MessageFile};

use super::{AgentTurn, Reporting, budget};
use crate::Stop;
use crate::nodes::NodeContext;
use crate::step::NodeOutput;

pub(crate) async fn model_node(
    work: &NodeContext<'_>,
    node: &ModelNode,
    agent: &Agent,
) -> Result<NodeOutput, Stop> {
    let (call, visit) = (work.call(), &work.attempt.visit);
    let mut turn = AgentTurn::new(agent, work.state, vec![first_messages(work, node, agent)?]);
    let ModelNode { stream, publish_reply, .. } = *node;
    // Reasoning goes to the user only where the words that it leads to do.
    let publish_reasoning =
        stream && publish_reply && node.intents.is_empty() && agent.settings.publish_reasoning != Some(false);
    (turn.remembers, turn.reporting) = (true, Reporting { stream, publish_reply, publish_reasoning });
    let fallback =
        ["other", "unknown"].iter().find_map(|id| node.intents.iter().find(|intent| intent.id == *id));
    if !node.intents.is_empty() {
        (turn.task, turn.output) = classifying(&node.intents, fallback.is_some());
    }
    let answered = turn.run(call).await?;

    let mut change = NodeOutput::write(answered.writes);
    if node.intents.is_empty() {
        change.writes.push(Write::new(&node.output_key, answered.value));
    } else {
        let chosen = text_of(&answered.value["intent_id"]);
        let exact = node.intents.iter().find(|intent| intent.id == chosen);
        let listed = exact
            .or_else(|| node.intents.iter().find(|intent| intent.id.eq_ignore_ascii_case(chosen.trim())));
        let Intent { id, name, .. } =
            listed.or(fallback).expect("without a fallback, the schema admits only listed ids");
        if listed.is_none() {
            visit.warn(format!("the model chose `{chosen:.80}`, which is no intent, so `{id}` was taken"))?;
        }
        change.writes.extend([
            Write::new(format!("{}_name", node.output_key), name.as_str()),
            Write::new(&node.output_key, id.as_str()),
        ]);
        change.handle = id.clone().into();
    }
    if answered.was_rejected && visit.node().next("rejected").is_some() {
        change.handle = "rejected".into();
    } else if answered.was_rejected {
        visit.warn(
            "a tool call was rejected, and the run went on by `default`, since `rejected` leads nowhere"
                .to_owned(),
        )?;
    }
    Ok(change)
}

fn first_messages(work: &NodeContext, node: &ModelNode, agent: &Agent) -> Result<Message, Fault> {
    let text = match &node.message {
        Some(template) => budget::render(work.call(), template, work.state, &agent.settings.memory)?,
        None => text_of(&work.state.get("input").unwrap_or_default()).into_owned(),
    };
    let listed = work.state.get("attachments").filter(|listed| {
        node.vision && listed.get(0).is_some_and(|first| first.get("storage_key").is_some())
    });
    let listed =
        listed.map(|listed| Vec::<FileEntry>::deserialize(&*listed)).transpose().map_err(|cause| {
            fault!(InvalidInput, "`attachments` in the state is wrong: {cause}"; "pass files with --attach")
        })?;
    listed.iter().flatten().try_for_each(|entry| work.attempt.visit.run.check_attachment(entry))?;
    let attachments: Vec<_> = listed.into_iter().flatten().map(MessageFile::from).collect();
    match text.trim() {
        "" if attachments.is_empty() => Err(fault!(
            InvalidInput, "the message for the model is empty"; "give the run a message, or the node one"
        )),
        "" => Ok(Message::User {
            text: "Look at the attached files, and say what they hold.".to_owned(),
            attachments,
        }),
        _ => Ok(Message::User { text, attachments }),
    }
}

/// A classifier's task, and its two schemas. With a fallback, an id that is not listed is no error.
fn classifying(intents: &[Intent], has_fallback: bool) -> (Option<String>, Option<(Value, Schema)>) {
    let lines: Vec<_> =
        intents.iter().map(|intent| format!("- {}: {}", intent.id, intent.description)).collect();
    let task = format!(
        "Choose the one intent that fits the user's message best, and give its id as `intent_id`.\n\n{}",
        lines.join("\n")
    );
    let schema =
        |id: Value| json!({ "type": "object", "properties": { "intent_id": id }, "required": ["intent_id"] });
    let sent = schema(
        json!({ "type": "string", "enum": intents.iter().map(|intent| &intent.id).collect::<Vec<_>>() }),
    );
    let checked =
        Schema::compile(&if has_fallback { schema(json!({ "type": "string" })) } else { sent.clone() });
    (Some(task), Some((sent, checked.expect("this schema is valid"))))
}

pub(crate) async fn rag_node(
    work: &NodeContext<'_>,
    base: &str,
    search: &KnowledgeSearch,
    query: Option<&Template>,
) -> Result<Value, Stop> {
    let input = Template::parse("{{input}}");
    let query = work.read(|scope| query.unwrap_or(&input).render(scope))?;
    let hits = work.call().search(base, &query, search.top_k, search.threshold).await?;
    let (chunk_count, top_score) = (hits.len(), hits.first().map_or(0.0, |hit| hit.score));
    let visit = &work.attempt.visit;
    visit.emit(|| EventKind::RagQuery {
        node_id: visit.node().id.as_str().into(),
        query: query.as_str().into(),
        knowledge_base_id: base.into(),
        chunk_count,
        top_score,
    });
    let context = crate::tools::context_of(&hits);
    Ok(
        json!({ "query": query, "results": hits, "context": context, "knowledge_base_id": base, "chunk_count": chunk_count, "top_score": top_score }),
    )
}
