//! A reply while it arrives, and the checks that make it a [`Response`].

mod counts;
mod fragments;
mod live;
pub(crate) mod opaque;

use std::collections::HashSet;

use serde_json::Value;
use tenon_access::Masker;

pub(crate) use self::counts::Counts;
pub(crate) use self::fragments::Fragment;
use self::live::LiveText;
use crate::history::is_blank;
use crate::protocol::Protocol;
use crate::{Citation, Delta, Finish, OnToken, Price, Request, Response, TokenUsage, ToolCall, names};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum PauseCause {
    /// Claude has run its hosted tools for long.
    HostedTools,
    /// The model has written a part of its answer, or only remarks on the way to it.
    Unfinished,
}

pub(crate) struct PartialReply<'a> {
    pub request: &'a Request,
    /// Where the text and the reasoning are streamed to.
    live: Option<[LiveText<'a>; 2]>,
    pub text: String,
    pub reasoning: String,
    citations: Vec<Citation>,
    pub calls: Vec<Fragment>,
    /// The protocol's own form of the reply. See [`opaque`].
    pub items: Vec<Value>,
    /// Whether `items` hold more than the text and the calls say.
    pub keeps_items: bool,
    /// `None` until the provider says that the reply is complete.
    pub finish: Option<Finish>,
    /// The provider's reason for a refusal.
    pub refusal: String,
    /// Why the provider stopped part way, if it goes on when it is asked again.
    pub paused: Option<PauseCause>,
    /// Gemini's token for going on from here.
    pub continuation: Option<String>,
    /// Whether the words now arriving are remarks on the way to an answer.
    pub is_commentary: bool,
    pub counts: Counts,
}

impl<'a> PartialReply<'a> {
    pub fn new(request: &'a Request, on_token: Option<OnToken<'a>>) -> Self {
        let live = |on_token| {
            [
                LiveText::new(on_token, |text| Delta::Text(text)),
                LiveText::new(on_token, |text| Delta::Reasoning(text)),
            ]
        };
        Self {
            request,
            live: on_token.map(live),
            text: String::new(),
            reasoning: String::new(),
            citations: Vec::new(),
            calls: Vec::new(),
            items: Vec::new(),
            keeps_items: false,
            finish: None,
            refusal: String::new(),
            paused: None,
            continuation: None,
            is_commentary: false,
            counts: Counts::default(),
        }
    }

    /// Keeps this key out of the stream.
    pub fn hide(&mut self, key: &str, masker: &Masker) {
        self.live.iter_mut().flatten().for_each(|live| live.hide(key.to_owned(), masker));
    }

    pub fn is_streamed(&self) -> bool {
        self.live.is_some()
    }

    pub fn write(&mut self, token: &str) {
        self.text.push_str(token);
        if let Some([live, _]) = &mut self.live {
            live.advance(&self.text, false);
        }
    }

    /// Corrects the text, without streaming any of it again.
    pub fn replace_text(&mut self, text: String) {
        if let Some([live, _]) = &mut self.live {
            live.advance(&self.text, true);
            live.skip_to(text.len());
        }
        self.text = text;
    }

    pub fn think(&mut self, token: &str) {
        self.reasoning.push_str(token);
        if let Some([_, live]) = &mut self.live {
            live.advance(&self.reasoning, false);
        }
    }

    /// Sets the next piece of reasoning apart from the one before.
    pub fn begin_thought(&mut self) {
        if !self.reasoning.is_empty() && !self.reasoning.ends_with("\n\n") {
            self.think("\n\n");
        }
    }

    /// Front ends show a citation as a link, so only an address on the web is kept.
    pub fn cite(&mut self, url: &str, title: &str, quote: &str) {
        let url = if url.starts_with("https://") || url.starts_with("http://") { url } else { "" };
        if !(url.is_empty() && title.is_empty() && quote.is_empty()) {
            self.citations.push(Citation { url: url.into(), title: title.into(), quote: quote.into() });
        }
    }

    /// Whether a listener has seen any of the answer.
    pub fn has_emitted(&self) -> bool {
        self.is_streamed() && !self.text.is_empty()
    }

    /// This reply as the continuation of a paused one.
    pub fn after(mut self, earlier: Self) -> Self {
        self.text.insert_str(0, &earlier.text);
        self.reasoning.insert_str(0, &earlier.reasoning);
        self.citations.splice(..0, earlier.citations);
        self.calls.splice(..0, earlier.calls);
        self.items.splice(..0, earlier.items);
        self.keeps_items |= earlier.keeps_items;
        self.counts.add(earlier.counts);
        self
    }

    /// Passes on the last of a streamed reply, and masks a credential that came in pieces.
    pub fn end_stream(&mut self, masker: &Masker) {
        let Some([text, reasoning]) = &mut self.live else { return };
        reasoning.advance(&self.reasoning, true);
        text.advance(&self.text, true);
        let arguments = self.calls.iter_mut().map(|call| &mut call.arguments);
        for text in arguments.chain([&mut self.text, &mut self.reasoning, &mut self.refusal]) {
            let masked = masker.text(text.as_str());
            self.keeps_items &= masked == *text;
            *text = masked;
        }
    }

    pub fn into_response(self, protocol: &dyn Protocol, price: Option<Price>) -> Response {
        let request = self.request;
        let mut tool_calls = whole_calls(self.calls, request);
        let usage = self
            .counts
            .usage(price)
            .unwrap_or_else(|| TokenUsage::estimate_call(request, &self.text, &tool_calls));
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
        let (mut citations, mut cited) = (self.citations, HashSet::new());
        citations.retain(|citation| cited.insert(citation.clone()));
        Response {
            text,
            reasoning: self.reasoning,
            citations,
            tool_calls,
            opaque,
            finish,
            usage,
            warnings: Vec::new(),
        }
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
