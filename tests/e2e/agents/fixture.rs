//! A project with two loopback servers: its model, and a shop for its tools to call.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use super::model::Prompt;
use crate::support::{Project, Request, Response, Server, wait_until};

/// A webhook, which [`Fixture::settings`] grants the shop.
pub const REFUND: (&str, &str) = (
    "tools/refund.yaml",
    "type: webhook
description: Pays money back
aliases: ['db:3', 'class:App\\Tools\\Refund']
input_schema: {type: object, properties: {amount: {type: number}, order: {type: string}}, required: [amount]}
config: {url: '$SHOP/refund'}",
);
pub const CALL_REFUND: &str = r#"call refund {"amount":5}"#;
pub const PROBE: &str = "[plugins.probe]\npath = 'probe.wasm'\n";

pub struct Fixture {
    pub project: Project,
    pub model: Server,
    pub shop: Server,
}

impl Fixture {
    /// Its model obeys, and its shop answers `done 1`, `done 2` and so on.
    pub fn new(files: &[(&str, &str)]) -> Self {
        Self::with_model(files, Prompt::obey)
    }

    pub fn with_model(
        files: &[(&str, &str)],
        model: impl Fn(&Prompt) -> Response + Send + Sync + 'static,
    ) -> Self {
        let served = AtomicUsize::new(1);
        Self::with_servers(files, model, move |_| {
            Some(Response::ok(format!("done {}", served.fetch_add(1, Ordering::SeqCst))))
        })
    }

    pub fn with_servers(
        files: &[(&str, &str)],
        model: impl Fn(&Prompt) -> Response + Send + Sync + 'static,
        shop: impl Fn(&Request) -> Option<Response> + Send + Sync + 'static,
    ) -> Self {
        let model = Server::start(move |request| Some(model(&Prompt::of(request))));
        let fixture = Self { project: Project::new(&[]), model, shop: Server::start(shop) };
        files.iter().for_each(|(file, text)| _ = fixture.write(file, text));
        fixture.settings("");
        fixture
    }

    /// `$SHOP` and `$MODEL` stand for the servers' addresses.
    pub fn write(&self, file: &str, text: &str) -> &Self {
        self.project.write(file, text.replace("$SHOP", &self.shop.url).replace("$MODEL", &self.model.url));
        self
    }

    /// Writes `tenon.toml`: these settings, the model as `openai`, and the grant of [`REFUND`].
    pub fn settings(&self, settings: &str) -> &Self {
        let has_refund = self.project.path().join(REFUND.0).exists();
        let grant = if has_refund { "[grants.refund]\nhttp = ['$SHOP']" } else { "" };
        let provider = "[providers.openai]\nbase_url = '$MODEL/v1'\napi_key = 'test'\nmax_retries = 0";
        self.write("tenon.toml", &format!("{settings}\n{provider}\n{grant}\n"))
    }

    /// Writes the workflow `w`.
    pub fn flow(&self, nodes: &str) -> &Self {
        self.write("workflows/w.yaml", &flow(nodes))
    }

    /// Makes `w` one agent node with these fields, whose answer is the reply.
    pub fn agent(&self, fields: &str) -> &Self {
        self.flow(&agent(fields))
    }

    #[track_caller]
    pub fn run(&self, code: i32, message: &str) -> Value {
        self.project.json(code, &["run", "w", message])
    }

    #[track_caller]
    pub fn run_with(&self, code: i32, message: &str, state: Value) -> Value {
        self.project.json(code, &["run", "w", message, "--state", &state.to_string()])
    }

    /// One turn of the agent `a` in the thread `t`.
    #[track_caller]
    pub fn chat(&self, code: i32, message: &str) -> Value {
        self.project.json(code, &["chat", "a", message, "--thread", "t"])
    }

    #[track_caller]
    pub fn resume(&self, code: i32, run: &Value, arguments: &[&str]) -> Value {
        self.project.json(code, &[&["resume", text(&run["run_id"])], arguments].concat())
    }

    pub fn prompts(&self) -> Vec<Prompt> {
        self.model.requests().iter().map(Prompt::of).collect()
    }

    #[track_caller]
    pub fn last_prompt(&self) -> Prompt {
        self.prompts().pop().expect("the model was asked")
    }

    /// The body of each request to the shop, as JSON.
    pub fn orders(&self) -> Value {
        let body = |request: &Request| serde_json::from_str(&request.body).unwrap_or(Value::Null);
        self.shop.requests().iter().map(body).collect()
    }

    /// The spans, at any depth, whose `key` is `value`.
    pub fn spans(&self, run: &Value, key: &str, value: &str) -> Vec<Value> {
        fn flatten(spans: &Value) -> Vec<Value> {
            let with_children = |span: &Value| [vec![span.clone()], flatten(&span["children"])].concat();
            spans.as_array().into_iter().flatten().flat_map(with_children).collect()
        }
        let shown = self.project.tenon(&["runs", "show", text(&run["run_id"]), "--json"]).json();
        flatten(&shown["steps"]).into_iter().filter(|span| span[key] == value).collect()
    }

    /// Every step must match, with the same reply and no request to either server.
    #[track_caller]
    pub fn assert_replays(&self, run: &Value) {
        let sent = || (self.model.requests().len(), self.shop.requests().len());
        let before = sent();
        let replayed = self.project.json(0, &["replay", text(&run["run_id"])]);
        assert_eq!((&replayed["reply"], sent()), (&run["reply"], before));
    }
}

/// A workflow with a node for each line, written without its braces. `start` leads to the first of
/// them, and `end` is a `stop`. A line `A.HANDLE -> B` gives the agent `B` the tool `A`.
pub fn flow(lines: &str) -> String {
    let (edges, nodes): (Vec<_>, Vec<_>) =
        lines.trim().lines().map(str::trim).partition(|line| !line.starts_with("id: "));
    let first = nodes[0].split(',').next().unwrap().trim_start_matches("id: ");
    let nodes: String = nodes.iter().map(|node| format!("- {{{node}}}\n")).collect();
    let edge = |line: &&str| {
        let (from, target) = line.split_once(" -> ").unwrap();
        let (source, handle) = from.split_once('.').unwrap();
        json!({"source": source, "sourceHandle": handle, "target": target, "targetHandle": "tools"})
    };
    let edges: Value = edges.iter().map(edge).collect();
    format!(
        "nodes:\n- {{id: start, type: start, next: {first}}}\n{nodes}- {{id: end, type: stop}}\nedges: {edges}\n"
    )
}

/// The line of an agent node `a`, whose answer is the reply.
pub fn agent(fields: &str) -> String {
    format!("id: a, type: agent, data: {{output_key: reply, {fields}}}, next: end\n")
}

/// Compares what stands at each dotted path; null also means absent.
#[track_caller]
pub fn assert_fields(actual: &Value, expected: Value) {
    for (path, expected) in expected.as_object().unwrap() {
        let found = actual.pointer(&format!("/{}", path.replace('.', "/"))).unwrap_or(&Value::Null);
        assert_eq!(found, expected, "at `{path}` of {actual}");
    }
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text"))
}

#[track_caller]
pub fn column(list: &Value, key: &str) -> Value {
    list.as_array()
        .unwrap_or_else(|| panic!("{list} is no list"))
        .iter()
        .map(|item| item[key].clone())
        .collect()
}

pub fn events_named(events: &[Value], name: &str) -> Value {
    events.iter().filter(|event| event["event"] == name).cloned().collect()
}

/// Holds each caller until this many have come.
pub fn meeting_point(parties: usize) -> impl Fn() + Send + Sync {
    let arrived = AtomicUsize::new(0);
    move || {
        arrived.fetch_add(1, Ordering::SeqCst);
        wait_until("all the requests overlap", || arrived.load(Ordering::SeqCst) >= parties);
    }
}

/// True the first time that it is called.
pub fn first_time() -> impl Fn() -> bool + Send + Sync {
    let calls = AtomicUsize::new(0);
    move || calls.fetch_add(1, Ordering::SeqCst) == 0
}
