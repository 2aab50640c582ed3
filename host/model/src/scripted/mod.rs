//! The provider that needs no model. A reply depends on the request alone, so a run that resumes
//! in another process gets the same one.

mod example;

use serde::Deserialize;
use serde_json::{Value, json};
use tenon_base::{Fault, fault};
use tenon_graph::{Reasoning, ToolChoice};

use crate::json::into_text;
use crate::names::fingerprint;
use crate::{Citation, Delta, Finish, Message, OnToken, Price, Request, Response, TokenUsage, ToolCall};

const DIMENSIONS: usize = 256;

/// One item of `replies`: what to answer, and when. The first that applies is used.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ScriptedReply {
    when: Conditions,
    text: Option<String>,
    json: Option<Value>,
    tool_calls: Vec<ScriptedCall>,
    finish: Finish,
    reasoning: String,
    citations: Vec<Citation>,
    /// Makes the call fail for this reason, as a provider's outage does.
    error: Option<String>,
}

/// All that are given must hold.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Conditions {
    message: Option<String>,
    user: Option<String>,
    system: Option<String>,
    after_tool: Option<String>,
    offers: Option<String>,
    model: Option<String>,
    structured: Option<bool>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct ScriptedCall {
    name: String,
    /// A string is passed on as it is, so that malformed arguments can be tried.
    arguments: Option<Value>,
}

pub(crate) fn complete(
    replies: &[ScriptedReply],
    request: &Request,
    price: Option<Price>,
    on_token: Option<OnToken>,
) -> Result<Response, Fault> {
    let prompt = ScriptInput::of(request);
    let unscripted =
        ScriptedReply { tool_calls: forced_call(request).into_iter().collect(), ..Default::default() };
    let reply = replies.iter().find(|reply| reply.applies(&prompt) && reply.obeys(&request.tool_choice));
    play(reply.unwrap_or(&unscripted), request, price, on_token)
}

fn play(
    reply: &ScriptedReply,
    request: &Request,
    price: Option<Price>,
    on_token: Option<OnToken>,
) -> Result<Response, Fault> {
    let prompt = ScriptInput::of(request);
    if let Some(error) = &reply.error {
        let message = format!("the provider `{}` failed, as its script says ({error})", request.provider);
        return Err(fault!(Model, message));
    }

    let text = match (&reply.json, &reply.text, &request.output_schema) {
        (Some(json), ..) => json.to_string(),
        (_, Some(text), _) => text.replace("{{message}}", &prompt.message),
        _ if !reply.tool_calls.is_empty() || reply.finish == Finish::Refusal => String::new(),
        (.., Some(schema)) => example::of(schema).to_string(),
        _ => prompt.message,
    };
    let finish = match reply.finish {
        Finish::Stop | Finish::ToolCalls if reply.tool_calls.is_empty() => Finish::Stop,
        Finish::Stop | Finish::ToolCalls => Finish::ToolCalls,
        finish => finish,
    };
    let call = |(position, call): (usize, &ScriptedCall)| ToolCall {
        id: format!("call_{}_{position}", request.messages.len()),
        name: call.name.clone(),
        arguments: into_text(call.arguments.clone().unwrap_or_else(|| json!({}))),
    };
    let tool_calls: Vec<_> =
        reply.tool_calls.iter().filter(|_| finish == Finish::ToolCalls).enumerate().map(call).collect();
    let thinks = request.parameters.reasoning != Some(Reasoning::None);
    let reasoning = if thinks { reply.reasoning.clone() } else { String::new() };
    if let Some(on_token) = on_token {
        reasoning.split_inclusive(' ').for_each(|word| on_token(Delta::Reasoning(word)));
        text.split_inclusive(' ').for_each(|word| on_token(Delta::Text(word)));
    }
    let usage = priced(TokenUsage::estimate_call(request, &text, &tool_calls), price);
    let citations = reply.citations.clone();
    Ok(Response { text, reasoning, citations, tool_calls, finish, usage, ..Response::default() })
}

/// The call that a request forces, with arguments that fit the tool's schema.
fn forced_call(request: &Request) -> Option<ScriptedCall> {
    let tool = match &request.tool_choice {
        ToolChoice::Auto | ToolChoice::None => None,
        ToolChoice::Required => request.tools.first(),
        ToolChoice::Tool(name) => request.tools.iter().find(|tool| tool.name == *name),
    }?;
    Some(ScriptedCall { name: tool.name.clone(), arguments: Some(example::of(&tool.input_schema)) })
}

/// Counts of hashed words, so that texts which share words are near each other.
pub(crate) fn embed(texts: &[String], price: Option<Price>) -> (Vec<Vec<f32>>, TokenUsage) {
    let vector = |text: &String| {
        let mut counts = vec![0.0_f32; DIMENSIONS];
        for word in text
            .to_lowercase()
            .split(|character: char| !character.is_alphanumeric())
            .filter(|word| !word.is_empty())
        {
            counts[(fingerprint([word]) % DIMENSIONS as u64) as usize] += 1.0;
        }
        let length = counts.iter().map(|count| count * count).sum::<f32>().sqrt().max(1.0);
        counts.into_iter().map(|count| count / length).collect()
    };
    (
        texts.iter().map(vector).collect(),
        priced(TokenUsage::estimate(texts.iter().map(String::len).sum(), 0), price),
    )
}

/// Free, unless the operator sets a price in order to try a cap on cost.
fn priced(usage: TokenUsage, price: Option<Price>) -> TokenUsage {
    Price::charge(Some(price.unwrap_or_default()), usage)
}

/// What conditions look at.
struct ScriptInput<'a> {
    request: &'a Request,
    /// The tool results with which the conversation ends.
    results: &'a [Message],
    /// Their text, or else the last message's.
    message: String,
}

impl<'a> ScriptInput<'a> {
    fn of(request: &'a Request) -> Self {
        let messages = &request.messages;
        let count =
            messages.iter().rev().take_while(|message| matches!(message, Message::Tool { .. })).count();
        let last = &messages[messages.len().saturating_sub(count.max(1))..];
        let message = last.iter().map(Message::text).collect::<Vec<_>>().join("\n");
        Self { request, results: &last[..count], message }
    }
}

impl ScriptedReply {
    /// Whether a test may give this reply. Its replies come in order, so tool calls may follow a tool's result.
    pub fn fits(&self, request: &Request) -> bool {
        self.meets_conditions(&ScriptInput::of(request)) && self.obeys(&request.tool_choice)
    }

    /// Whether the reply asks for tools.
    pub fn calls_tools(&self) -> bool {
        !self.tool_calls.is_empty()
    }

    /// The reply as the response to a request, free of charge.
    pub fn play(&self, request: &Request) -> Result<Response, Fault> {
        play(self, request, None, None)
    }

    /// A failure may come whatever the request forces.
    fn obeys(&self, choice: &ToolChoice) -> bool {
        self.error.is_some()
            || matches!(self.finish, Finish::Refusal | Finish::Length)
            || choice.allows(self.tool_calls.iter().map(|call| call.name.as_str()))
    }

    fn applies(&self, prompt: &ScriptInput) -> bool {
        // Otherwise a rule would answer its own tools' results, and call them for ever.
        let may_loop = self.when.after_tool.is_none() && self.calls_tools() && !prompt.results.is_empty();
        !may_loop && self.meets_conditions(prompt)
    }

    fn meets_conditions(&self, ScriptInput { request, results, message }: &ScriptInput) -> bool {
        let when = &self.when;
        let occurs = |wanted: &Option<String>, text: Option<&str>| {
            wanted
                .as_ref()
                .is_none_or(|wanted| text.unwrap_or_default().to_lowercase().contains(&wanted.to_lowercase()))
        };
        let names = |wanted: &String, name: &String| wanted == "*" || wanted == name;
        let user = request.messages.iter().rfind(|message| matches!(message, Message::User { .. }));
        let follows = when.after_tool.as_ref().is_none_or(|wanted| {
            results.iter().any(|result| matches!(result, Message::Tool { name, .. } if names(wanted, name)))
        });
        follows
            && occurs(&when.message, Some(message))
            && occurs(&when.user, user.map(Message::text))
            && occurs(&when.system, request.system.as_deref())
            && when
                .offers
                .as_ref()
                .is_none_or(|wanted| request.tools.iter().any(|tool| names(wanted, &tool.name)))
            && when.model.as_ref().is_none_or(|model| *model == request.model)
            && when.structured.is_none_or(|wanted| wanted == request.output_schema.is_some())
    }
}
