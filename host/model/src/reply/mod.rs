//! A reply while it arrives, and the checks that make it a [`Response`].

mod fragments;
mod live;
pub(crate) mod opaque;

use std::collections::HashSet;

use serde_json::Value;
use tenon_access::Masker;

pub(crate) use self::fragments::Fragment;
use self::live::LiveText;
use crate::history::is_blank;
use crate::protocol::Protocol;
use crate::{Finish, OnToken, Price, Request, Response, ToolCall, Usage, names};

pub(crate) struct Reply<'a> {
    pub request: &'a Request,
    pub live: Option<LiveText<'a>>,
    pub text: String,
    pub calls: Vec<Fragment>,
    /// The protocol's own form of the reply. See [`opaque`].
    pub items: Vec<Value>,
    /// Whether `items` hold more than the text and the calls say.
    pub keeps_items: bool,
    /// `None` until the provider says that the reply is complete.
    pub finish: Option<Finish>,
    /// The provider's reason for a refusal.
    pub refusal: String,
    /// Whether the provider stopped amid its own tools, and wants the items back to go on.
    pub paused: bool,
    prompt_tokens: Option<u64>,
    completion_tokens: Option<u64>,
}

impl<'a> Reply<'a> {
    pub fn new(request: &'a Request, on_token: Option<OnToken<'a>>) -> Self {
        Self {
            request,
            live: on_token.map(LiveText::new),
            text: String::new(),
            calls: Vec::new(),
            items: Vec::new(),
            keeps_items: false,
            finish: None,
            refusal: String::new(),
            paused: false,
            prompt_tokens: None,
            completion_tokens: None,
        }
    }

    pub fn write(&mut self, token: &str) {
        self.text.push_str(token);
        if let Some(live) = &mut self.live {
            live.advance(&self.text, false);
        }
    }

    pub fn has_emitted(&self) -> bool {
        self.live.is_some() && !self.text.is_empty()
    }

    /// Streams report running totals, so a later count replaces an earlier one.
    pub fn count(&mut self, prompt_tokens: Option<u64>, completion_tokens: Option<u64>) {
        self.prompt_tokens = prompt_tokens.or(self.prompt_tokens);
        self.completion_tokens = completion_tokens.or(self.completion_tokens);
    }

    /// This reply as the continuation of a paused one.
    pub fn after(mut self, earlier: Self) -> Self {
        let sum =
            |left: Option<u64>, right: Option<u64>| left.into_iter().chain(right).reduce(u64::saturating_add);
        self.text.insert_str(0, &earlier.text);
        self.items.splice(..0, earlier.items);
        self.keeps_items |= earlier.keeps_items;
        self.prompt_tokens = sum(self.prompt_tokens, earlier.prompt_tokens);
        self.completion_tokens = sum(self.completion_tokens, earlier.completion_tokens);
        self
    }

    /// Passes on the last of a streamed reply, and masks a credential that came in pieces.
    pub fn end_stream(&mut self, masker: &Masker) {
        let Some(live) = &mut self.live else { return };
        live.advance(&self.text, true);
        for text in
            self.calls.iter_mut().map(|call| &mut call.arguments).chain([&mut self.text, &mut self.refusal])
        {
            let masked = masker.text(text.as_str());
            self.keeps_items &= masked == *text;
            *text = masked;
        }
    }

    pub fn into_response(self, protocol: &dyn Protocol, price: Option<Price>) -> Response {
        let request = self.request;
        let mut tool_calls = whole_calls(self.calls, request);
        let usage = match (self.prompt_tokens, self.completion_tokens) {
            (None, None) => Usage::estimate_call(request, &self.text, &tool_calls),
            (prompt, completion) => Price::charge(
                price,
                Usage {
                    prompt_tokens: prompt.unwrap_or(0),
                    completion_tokens: completion.unwrap_or(0),
                    ..Usage::default()
                },
            ),
        };
        let (finish, text) = match self.finish {
            _ if !self.refusal.is_empty() => (Finish::Refusal, self.refusal),
            Some(finish @ (Finish::Length | Finish::Refusal)) => (finish, self.text),
            // Many servers say `stop` after asking for tools.
            _ if tool_calls.is_empty() => (Finish::Stop, self.text),
            _ => (Finish::ToolCalls, self.text),
        };
        let is_whole = matches!(finish, Finish::Stop | Finish::ToolCalls);
        if !is_whole {
            tool_calls.clear();
        }
        let opaque = (is_whole && self.keeps_items)
            .then(|| opaque::seal(self.items, request, protocol, &text, tool_calls.len()));
        Response { text, tool_calls, opaque, finish, usage, ..Response::default() }
    }
}

fn whole_calls(calls: Vec<Fragment>, request: &Request) -> Vec<ToolCall> {
    let mut ids = HashSet::new();
    let whole = |Fragment { id, name, arguments, .. }| ToolCall {
        id: if is_blank(&id) || !ids.insert(id.clone()) {
            format!("call_{:016x}", fastrand::u64(..))
        } else {
            id
        },
        name: names::incoming(name, &request.tools),
        arguments: if is_blank(&arguments) { "{}".to_owned() } else { arguments },
    };
    calls.into_iter().map(whole).collect()
}
