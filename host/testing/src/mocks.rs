//! Answers a run's requests from its case, and notes what was asked.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use indexmap::{IndexMap, IndexSet};
use serde_json::{Map, Value, json};
use tenon_access::{HttpRequest, HttpResponse};
use tenon_base::{Fault, QualifiedName, VirtualClock, fault, lock};
use tenon_graph::{abridged, parse_json};
use tenon_journal::{CallKey, Entry, OpenPauses, SubmittedAnswer, now_us};
use tenon_knowledge::Hit;
use tenon_link::mocks::{Mocked, Mocks};
use tenon_link::{LinkedTool, ToolBody};
use tenon_mcp::{McpTool, ServerConfig};
use tenon_model::{CompletionError, Message, Request, Response};

use crate::case::Case;
use crate::replies::{HttpReply, ModelReply, ToolReply, UsedReplies};
use crate::scratch::Scratch;

const MAX_QUOTED_CHARS: usize = 300;

/// What is real in a case.
#[derive(Clone)]
pub(crate) enum Realism {
    /// Nothing is.
    Test,
    /// Models and knowledge bases are, and so are the effects of the tools with these names.
    Evaluation { allowed: Arc<[String]> },
}

pub(crate) struct CaseMocks {
    case: Arc<Case>,
    realism: Realism,
    clock: VirtualClock,
    pub scratch: Scratch,
    used: UsedMocks,
    pub log: Mutex<MockLog>,
}

#[derive(Default)]
struct UsedMocks {
    http: UsedReplies,
    model: UsedReplies,
    tools: UsedReplies,
    search: UsedReplies,
}

#[derive(Default)]
pub(crate) struct MockLog {
    pub requests: Vec<Value>,
    pub calls: IndexMap<CallKey, Value>,
    pub prompts: Vec<Value>,
    pub answers_given: usize,
    /// What the case lacks or has wrong. These fail the case even if the run catches their faults.
    pub gaps: IndexSet<String>,
}

impl CaseMocks {
    pub fn new(case: Arc<Case>, realism: Realism, scratch: Scratch) -> Self {
        let start_ms = case.now.map_or(now_us() / 1000, |now| now.as_millisecond().max(0).cast_unsigned());
        let clock = VirtualClock::starting_at(start_ms);
        Self { case, realism, clock, scratch, used: UsedMocks::default(), log: Mutex::default() }
    }

    /// The list and the index of each of the case's own replies that nothing asked for.
    pub fn unused_replies(&self) -> Vec<(&'static str, usize)> {
        let UsedMocks { http, model, tools, search } = &self.used;
        let lists = [("http", http), ("model", model), ("tools", tools), ("search", search)];
        let unused = lists
            .into_iter()
            .zip(self.case.own_replies)
            .flat_map(|((list, used), count)| used.unused(count).into_iter().map(move |index| (list, index)));
        unused.filter(|(list, index)| *list != "tools" || !self.case.tools[*index].only_offers()).collect()
    }

    fn is_test(&self) -> bool {
        matches!(self.realism, Realism::Test)
    }

    fn allows(&self, name: &str) -> bool {
        matches!(&self.realism, Realism::Evaluation { allowed } if allowed.iter().any(|allowed| allowed == name))
    }

    /// Notes a missing reply. `owner` is the name that an evaluation could allow instead.
    fn gap(&self, what: String, addition: String, owner: Option<&str>) -> Fault {
        let mut text = format!("{what}; add to the case:\n  {addition}");
        if let Some(owner) = owner.filter(|_| !self.is_test()) {
            text +=
                &format!("\nor, to let it happen for real, add to the file:\n  allow: [{}]", json!(owner));
        }
        lock(&self.log).gaps.insert(text);
        fault!(Config, what)
    }

    fn tool_reply(&self, is_named: impl Fn(&ToolReply) -> bool, input: &Value) -> Mocked<Value> {
        let fits = |reply: &ToolReply| is_named(reply) && reply.accepts(input);
        self.used.tools.take(&self.case.tools, fits, |_| true).map(ToolReply::outcome)
    }
}

impl Mocks for CaseMocks {
    fn clock(&self) -> &VirtualClock {
        &self.clock
    }

    /// A real provider that asks for patience must get it.
    fn skips_every_wait(&self) -> bool {
        self.is_test()
    }

    fn is_real(&self, who: &QualifiedName) -> bool {
        self.allows(who.as_str())
    }

    fn http(&self, who: &QualifiedName, request: &HttpRequest, max_bytes: usize) -> Mocked<HttpResponse> {
        let (method, body) = (request.method.to_uppercase(), String::from_utf8_lossy(&request.body));
        let headers: Map<_, _> = request
            .headers
            .iter()
            .map(|(name, value)| (name.to_lowercase(), value.as_str().into()))
            .collect();
        let parsed = parse_json(&body).ok().filter(|value: &Value| value.is_object() || value.is_array());
        let shown = parsed.unwrap_or_else(|| body.as_ref().into());
        lock(&self.log)
            .requests
            .push(json!({ "method": method, "url": request.url, "headers": headers, "body": shown }));

        let fits = |reply: &HttpReply| reply.canned.fits_request(who, request);
        let Some(reply) = self.used.http.take(&self.case.http, fits, |_| true) else {
            let with = if body.is_empty() {
                String::new()
            } else {
                format!(" with the body {}", abridged(&body, MAX_QUOTED_CHARS))
            };
            let what = format!("`{who}` sent {method} {}{with}, and no reply fits", request.url);
            let addition =
                format!("http: [{{method: {method}, url: {}, status: 200, body: {{}}}}]", json!(request.url));
            return (!self.is_real(who)).then(|| Err(self.gap(what, addition, Some(who.as_str()))));
        };
        Some(reply.canned.respond(who, request).and_then(|mut response| {
            reply.body.iter().for_each(|body| response.body = body.to_vec());
            match response.body.len() > max_bytes {
                true => Err(fault!(
                    OutputLimit,
                    "the response from {} is larger than {max_bytes} bytes",
                    response.url
                )),
                false => Ok(response),
            }
        }))
    }

    fn model(&self, request: &Request, is_scripted: bool) -> Mocked<Response, CompletionError> {
        let Request { provider, model, system, messages, .. } = request;
        let (message, tools) =
            (messages.last().map_or("", Message::text), request.tools.iter().map(|tool| &tool.name));
        lock(&self.log).prompts.push(json!({
            "provider": provider, "model": model, "system": system, "message": message, "messages": messages,
            "tools": Vec::from_iter(tools),
        }));
        if !self.is_test() || (is_scripted && self.case.model.is_empty()) {
            return None;
        }
        let fits = |reply: &ModelReply| reply.0.fits(request);
        if let Some(ModelReply(reply)) =
            self.used.model.take(&self.case.model, fits, |reply| !reply.0.calls_tools())
        {
            return Some(reply.play(request).map_err(Into::into));
        }
        let asked = json!(abridged(message, MAX_QUOTED_CHARS));
        let what = format!("`{provider}/{model}` was asked {asked}, and no reply is left that fits");
        let reply = match request {
            _ if request.tool_choice.is_forced() => "{tool_calls: [{name: TOOL, arguments: {}}]}",
            Request { output_schema: Some(_), .. } => "{json: {}}",
            _ => "{text: \"…\"}",
        };
        // A rejection keeps the fallbacks from being asked the same.
        Some(Err(CompletionError {
            is_rejected: true,
            ..self.gap(what, format!("model: [{reply}]"), None).into()
        }))
    }

    fn tool(&self, key: &CallKey, tool: &LinkedTool, input: &Value) -> Mocked<Value> {
        lock(&self.log).calls.insert(key.clone(), json!({ "name": tool.name, "input": input }));
        match tool.body {
            ToolBody::Mcp(_) => None,
            _ => self.tool_reply(|reply| tool.is_named(&reply.name), input),
        }
    }

    fn mcp_tools(&self, server: &str, settings: &ServerConfig) -> Mocked<Vec<McpTool>> {
        let mut tools = IndexMap::new();
        for reply in &self.case.tools {
            let Some(name) = reply.name_on(server) else { continue };
            tools.entry(name).or_insert_with(|| McpTool {
                name: name.to_owned(),
                description: reply.description.clone(),
                input_schema: reply.input_schema.clone().unwrap_or_else(|| json!({ "type": "object" })),
                output_schema: None,
            });
        }
        // A real model needs the real descriptions. A disabled server refuses by itself.
        if !self.is_test() || !settings.enabled {
            return None;
        }
        if tools.is_empty() {
            let what = format!("the MCP server `{server}` was asked for its tools, and the case names none");
            return Some(Err(self.gap(
                what,
                format!("tools: [{{name: \"mcp:{server}:TOOL\", result: {{}}}}]"),
                None,
            )));
        }
        Some(Ok(tools.into_values().filter(|tool| settings.allows(&tool.name)).collect()))
    }

    fn mcp_call(&self, server: &str, settings: &ServerConfig, tool: &str, input: &Value) -> Mocked<Value> {
        let name = format!("mcp:{server}:{tool}");
        if !settings.enabled || !settings.allows(tool) {
            return Some(Err(fault!(Denied, "[mcp.{server}] in tenon.toml does not offer `{tool}`")));
        }
        self.tool_reply(|reply| reply.name_on(server) == Some(tool), input).or_else(|| {
            let shown = input.to_string();
            let what =
                format!("`{name}` was called with {}, and no reply fits", abridged(&shown, MAX_QUOTED_CHARS));
            let addition = format!("tools: [{{name: {}, result: {{}}}}]", json!(name));
            let is_allowed = self.allows(&name) || self.allows(&format!("mcp:{server}"));
            (!is_allowed).then(|| Err(self.gap(what, addition, Some(&name))))
        })
    }

    fn search(&self, base: &str, query: &str) -> Mocked<Vec<Hit>> {
        if self.case.search.is_empty() {
            return None;
        }
        let reply = self.used.search.take(&self.case.search, |reply| reply.fits(base, query), |_| true);
        Some(reply.map(|reply| reply.hits()).ok_or_else(|| {
            let what = format!("`{base}` was searched for {}, and no reply fits", json!(query));
            self.gap(what, format!("search: [{{query: {}, hits: [{{content: \"…\"}}]}}]", json!(query)), None)
        }))
    }

    fn folder(&self, path: &str) -> Mocked<PathBuf> {
        let unmade = |cause| fault!(Config, "cannot make a temporary folder for {path:?}: {cause}");
        self.scratch.stand_in(path).map_err(unmade).transpose()
    }

    fn answer(&self, pauses: &OpenPauses) -> Option<(String, Vec<Entry<'static>>)> {
        let mut log = lock(&self.log);
        let (number, canned) = (log.answers_given + 1, self.case.answers.get(log.answers_given)?);
        let pause = pauses.list().into_iter().find(|pause| canned.fits(pause))?;
        let entries = canned.for_pause(&pause).and_then(|answer| {
            let Some(answer) = answer else {
                let left_ms = pause.deadline_ms.unwrap_or_default().saturating_sub(now_us() / 1000);
                self.clock.skip(Duration::from_millis(left_ms + 1));
                return Ok(pauses.early_expiry(&pause.id).unwrap_or_default());
            };
            let token = number.to_string();
            let given = SubmittedAnswer { answer, attachments: None, token, is_approver: true, by: None };
            pauses.answer(&pause.id, &given).map_err(|error| error.to_string())
        });
        let entries =
            entries.map_err(|cause| log.gaps.insert(format!("answer {number} was refused: {cause}"))).ok()?;
        log.answers_given = number;
        Some((pause.id, entries))
    }
}
