//! The tools, the system prompt and the messages of a request.
//!
//! Claude binds each thinking block to all that came before it, and refuses the block after any
//! other beginning. So a reply is stored with a digest of the prompt that it answered, and its
//! thinking goes back only while the prompt before it still has that digest.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{OUTPUT, is_claude};
use crate::ProviderTool;
use crate::history::{Exchange, File, PastCall, is_blank};
use crate::json::{Json, object};
use crate::protocol::RequestContext;
use crate::schema::Subset;

/// The key of the stored item that holds the digest.
const BINDING: &str = "$prompt";

pub(super) struct MessagesPrompt<'a> {
    /// The output schema, if the provider can enforce it.
    pub schema: Option<Json<'a>>,
    /// Whether the model is amid a round of tools that it began without thinking.
    pub is_in_unthinking_round: bool,
    tools: Vec<Json<'a>>,
    system: Option<Json<'a>>,
    /// The role and the blocks of each message.
    messages: Vec<(&'static str, Vec<Json<'a>>)>,
    /// Has taken in the tools, the system prompt and this many messages. Most prompts never need it.
    hasher: Option<(Sha256, usize)>,
}

impl<'a> MessagesPrompt<'a> {
    pub fn of(call: &RequestContext<'a>) -> Self {
        let request = call.request;
        let schema = call.output_schema().and_then(|schema| OUTPUT.output(schema));
        let declare = |tool| Json::Object(call.declare(tool, "input_schema", Subset::LENIENT));
        let mut prompt = Self {
            is_in_unthinking_round: false,
            tools: request
                .tools
                .iter()
                .map(declare)
                .chain(request.provider_tools.iter().map(hosted_tool))
                .collect(),
            system: call.system(schema.is_some() && is_claude(request)).map(Json::from),
            schema,
            messages: Vec::new(),
            hasher: None,
        };
        let mut has_thought = false;
        for turn in call.turns {
            has_thought |= prompt.push_answer(turn);
            prompt.push_user(turn);
            has_thought &= !turn.calls().is_empty();
            prompt.is_in_unthinking_round = !has_thought && !turn.calls().is_empty();
        }
        prompt
    }

    /// The item to store with a reply to this prompt.
    pub fn binding(&mut self) -> Value {
        let (hasher, hashed) = self.hasher.get_or_insert_with(|| {
            (Sha256::new_with_prefix(json!([self.tools, self.system]).to_string()), 0)
        });
        for (_, blocks) in &self.messages[*hashed..] {
            hasher.update(serde_json::to_vec(blocks).expect("all keys are strings"));
        }
        *hashed = self.messages.len();
        json!({BINDING: hex::encode(&hasher.clone().finalize()[..16])})
    }

    /// Returns whether the answer went with its thinking.
    fn push_answer(&mut self, turn: &'a Exchange) -> bool {
        let Some(answer) = &turn.answer else { return false };
        let is_bound =
            answer.kept.iter().find(|item| is_binding(item)).is_some_and(|stored| *stored == self.binding());
        let call = |call: &'a PastCall| {
            object! {"type": "tool_use", "id": &*call.id, "name": &*call.name, "input": call.arguments_object()}
        };
        let is_wanted = |item: &Value| !is_binding(item) && (is_bound || !is_thinking(item));
        self.messages.push(("assistant", answer.items_where(is_wanted, text, call)));
        is_bound
    }

    fn push_user(&mut self, turn: &'a Exchange) {
        let result = |call: &'a PastCall| {
            // A failure without any text is refused.
            let mut content =
                Json::from(if is_blank(call.result()) { call.marked_result() } else { call.result().into() });
            if !call.files.is_empty() {
                let words = object! {"type": "text", "text": content};
                content = Json::list([words].into_iter().chain(call.files.iter().map(file)));
            }
            object! {
                "type": "tool_result",
                "tool_use_id": &*call.id,
                "content": content,
                "is_error": call.failed().then_some(true),
            }
        };
        let blocks =
            turn.calls().iter().map(result).chain(turn.text().map(text)).chain(turn.files.iter().map(file));
        self.messages.push(("user", blocks.collect()));
    }

    /// Marks the places up to which the provider is to cache the prompt.
    pub fn mark_for_caching(&mut self, is_conversation: bool) {
        let mark = |block: &mut Json| block.insert("cache_control", object! {"type": "ephemeral"});
        // The tools and the system prompt are shared by every thread of an agent.
        if let Some(system) = self.system.take() {
            let mut block = object! {"type": "text", "text": system};
            mark(&mut block);
            self.system = Some(Json::List(vec![block]));
        } else {
            self.tools.last_mut().into_iter().for_each(mark);
        }
        // The provider looks back only 20 blocks from a mark, so the end of the previous request is marked too.
        let prompts = self.messages.iter_mut().rev().step_by(2).take(if is_conversation { 2 } else { 0 });
        prompts.filter_map(|(_, blocks)| blocks.last_mut()).for_each(mark);
    }

    /// Adds the prompt to a request, followed by the items of a paused reply.
    pub fn write(mut self, paused: &'a [Value], body: &mut Json<'a>) {
        if !paused.is_empty() {
            self.messages.push((
                "assistant",
                paused.iter().filter(|item| !is_binding(item)).map(Json::from).collect(),
            ));
        }
        let message = |(role, blocks): (&'a str, _)| object! {"role": role, "content": Json::List(blocks)};
        body.insert("system", self.system);
        body.insert("messages", Json::list(self.messages.into_iter().map(message)));
        body.insert("tools", Json::list(self.tools));
    }
}

pub(super) fn is_thinking(block: &Value) -> bool {
    block["type"] == "thinking" || block["type"] == "redacted_thinking"
}

fn is_binding(item: &Value) -> bool {
    item.get(BINDING).is_some()
}

fn text(text: &str) -> Json<'_> {
    object! {"type": "text", "text": text}
}

fn file<'a>(file: &File<'a>) -> Json<'a> {
    let source = object! {"type": "base64", "media_type": file.mime_type, "data": Json::Base64(file.bytes)};
    object! {"type": if file.mime_type.starts_with("image/") { "image" } else { "document" }, "source": source}
}

/// A hosted tool's type is its name and a version's date, which the kind or the options may give.
fn hosted_tool(tool: &ProviderTool) -> Json<'_> {
    let versioned = match tool.kind.as_str() {
        "web_search" => "web_search_20250305",
        "web_fetch" => "web_fetch_20250910",
        "code_execution" => "code_execution_20250825",
        kind => kind,
    };
    let name = versioned.trim_end_matches(|last: char| last.is_ascii_digit()).trim_end_matches('_');
    object! {"type": versioned, "name": name}.with(&tool.options)
}
