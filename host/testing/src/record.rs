//! Turns a past run into a case.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::io::Write;
use std::num::NonZeroUsize;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use tenon_access::HttpResponse;
use tenon_base::{Error, Result, digest, refused};
use tenon_engine::ARGUMENTS;
use tenon_graph::{Document, FileEntry, is_name_character, is_reserved, parse_json, text_of};
use tenon_journal::{Attachment, Decision, EffectKind, Span, SpanKind, Start, Trace};
use tenon_link::{Catalog, Pin};
use tenon_project::Project;
use tenon_store::Status;

use crate::files::settings_text;
use crate::pattern::{is_operator, literal};
use crate::runner::path_of;
use crate::suite::{FIXTURES, FOLDER, Suite};
use crate::yaml::to_yaml;

/// A longer body goes into a file of its own.
const MAX_INLINE_BODY_BYTES: usize = 8 << 10;
/// These describe one transfer, or may identify a session.
const DROPPED_HEADERS: [&str; 8] = [
    "connection",
    "content-encoding",
    "content-length",
    "date",
    "keep-alive",
    "server",
    "set-cookie",
    "transfer-encoding",
];

/// A test that was made from a run.
#[derive(Clone, Debug, Serialize)]
pub struct RecordedCase {
    /// The new file, from the project's folder.
    pub file: String,
    /// The keys of the state that the case does not expect, because they came out differently.
    pub unstable_keys: Vec<String>,
}

/// Writes a new file of tests, whose one case repeats the run. No file is overwritten.
pub async fn record_case(project: &Project, run_id: &str) -> Result<RecordedCase> {
    let (trace, internals) = (project.trace(run_id).await?, project.internals());
    if !matches!(trace.outcome.status, Status::Completed | Status::Failed | Status::Paused) {
        return Err(refused!(Invalid,
            "run {run_id} is {}", trace.outcome.status; "choose one that has completed, failed or paused"
        ));
    }
    let history = internals.history(run_id).await?;
    let (pin, start) = (internals.pin_of(&history).await?, &history.start);
    let (kind, target, data) = target_of(&pin, &trace.workflow);
    let stem = format!("{}-{:.8}", target.replace(|it| !is_name_character(it), "-"), digest(run_id));
    let file = format!("{FOLDER}/{stem}.yaml");
    if project.root().join(&file).exists() {
        return Err(refused!(Conflict, "{file} already exists"; "edit it, or delete it first"));
    }

    let mut recorder = CaseRecorder {
        pin: &pin,
        stem,
        case: Map::new(),
        fixtures: BTreeMap::new(),
        known_keys: HashSet::new(),
    };
    recorder.set("name", format!("as run {run_id}"));
    recorder.add_input(start, data);
    for entry in start.state.get("attachments").map(tenon_graph::SharedValue::files).unwrap_or_default() {
        if let Some(content) = Attachment::load(&entry.storage_key, &*internals.workspace.store).await? {
            let path = recorder.fixture(&FileEntry::safe_name(&entry.name), content);
            recorder.push("attachments", path.into());
        }
    }
    let settings = settings_text(project);
    for variable in project.variables().list().await.unwrap_or_default() {
        let name = format!("var.{}", variable.name);
        let is_used = settings.contains(&name) || pin.files.values().any(|text| text.contains(&name));
        if let Some(value) = variable.value.filter(|_| is_used) {
            recorder.case.entry("variables").or_insert(json!({}))[&variable.name] = value.into();
        }
    }
    let mut effects = Vec::new();
    recorder.find_effects(&trace.spans, "", "", &mut effects);
    effects.sort_by_key(|effect| effect.span.start_us);
    effects.iter().for_each(|effect| recorder.add_effect(effect));
    recorder.set("expect", expectation(kind, &trace, &effects));

    let CaseRecorder { case, fixtures, .. } = recorder;
    for (path, content) in fixtures {
        let path = project.root().join(FOLDER).join(path);
        if !fs::read(&path).is_ok_and(|present| present == content) {
            create(&path, &content)?;
        }
    }
    let mut test = json!({ kind: target, "cases": [case] });
    let unstable_keys = drop_unstable_keys(project, &file, &mut test).await?;
    let as_json = || (file.replace(".yaml", ".json"), format!("{test:#}\n"));
    let (file, text) = to_yaml(&test).map_or_else(as_json, |text| (file.clone(), text));
    create(&project.root().join(&file), text.as_bytes())?;
    Ok(RecordedCase { file, unstable_keys })
}

struct CaseRecorder<'a> {
    pin: &'a Pin,
    stem: String,
    case: Map<String, Value>,
    /// Files to write, by their path from `tests/`.
    fixtures: BTreeMap<String, Vec<u8>>,
    /// The owners and keys whose first value is known, or no longer matters.
    known_keys: HashSet<(String, String)>,
}

struct RecordedEffect<'a> {
    span: &'a Span,
    kind: EffectKind,
    node: &'a str,
    /// The tool or node type that made it.
    owner: String,
}

impl CaseRecorder<'_> {
    fn set(&mut self, key: &str, value: impl Into<Value>) {
        self.case.insert(key.to_owned(), value.into());
    }

    fn push(&mut self, key: &str, value: Value) {
        self.case.entry(key).or_insert(json!([])).as_array_mut().expect("it is a list").push(value);
    }

    fn fixture(&mut self, name: &str, content: Vec<u8>) -> String {
        let path = format!("{FIXTURES}/{}/{}/{name}", self.stem, self.fixtures.len() + 1);
        self.fixtures.insert(path.clone(), content);
        path
    }

    fn add_input(&mut self, start: &Start, data: Option<Value>) {
        let mut state = tenon_graph::SharedValue::copy_all(&start.state);
        if let Some(input) = state.shift_remove(ARGUMENTS).or(data) {
            self.set("input", input);
        }
        if state.get("input").is_some_and(Value::is_string) {
            self.case.extend(
                state.shift_remove("input").filter(|text| text != "").map(|text| ("message".into(), text)),
            );
        }
        self.case.extend(state.shift_remove_entry("trigger"));
        state.retain(|key, value| {
            !is_reserved(key) && (key != "attachments" || FileEntry::all_in(value).is_empty())
        });
        self.case.extend((!state.is_empty()).then(|| ("state".to_owned(), state.into())));
        let now = jiff::Timestamp::from_microsecond(start.time.cast_signed()).unwrap_or_default();
        self.set("now", format!("{now:.0}"));
        self.set("timezone", start.timezone.as_str());
        self.set("locale", start.locale.as_str());
    }

    fn find_effects<'a>(
        &self,
        spans: &'a [Span],
        node: &'a str,
        owner: &str,
        found: &mut Vec<RecordedEffect<'a>>,
    ) {
        for span in spans {
            let kind = span.detail.get("effect").and_then(|kind| EffectKind::deserialize(kind).ok());
            let (node, inner) = match kind {
                _ if span.kind == SpanKind::Step => (span.name.as_str(), self.guest_of(span)),
                Some(EffectKind::Tool) => (node, text_of(&span.detail["request"]["name"]).into_owned()),
                _ => (node, owner.to_owned()),
            };
            // A reused outcome was copied from an earlier attempt, as it will be in the test.
            let is_new = span.detail.get("reused").is_none_or(|reused| reused == false);
            found.extend(kind.filter(|_| is_new).map(|kind| RecordedEffect {
                span,
                kind,
                node,
                owner: owner.to_owned(),
            }));
            self.find_effects(&span.children, node, &inner, found);
        }
    }

    /// The tool that a step calls, or else its type.
    fn guest_of(&self, step: &Span) -> String {
        let node_type = text_of(step.detail.get("node_type").unwrap_or(&Value::Null)).into_owned();
        let tool = |(file, text): (&String, &String)| {
            let document = Document::parse(file, text).ok()?;
            let node =
                document.value()["nodes"].as_array()?.iter().find(|node| node["id"] == step.name.as_str())?;
            Some(tool_of(node)?.trim_start_matches("tool:").to_owned())
        };
        (node_type == "tool").then(|| self.pin.files.iter().find_map(tool)).flatten().unwrap_or(node_type)
    }

    fn add_effect(&mut self, RecordedEffect { span, kind, node, owner }: &RecordedEffect) {
        let (request, result) = (&span.detail["request"], span.detail.get("result"));
        // A refusal comes from the grants, and will again.
        let error =
            span.detail.get("error").filter(|error| error["kind"] != "denied").map(|error| &error["message"]);
        match (kind, result) {
            (EffectKind::Http, Some(response)) => self.add_response(request, response),
            (EffectKind::Http, None) if error.is_some() => {
                self.push(
                    "http",
                    json!({ "method": request["method"], "url": request["url"], "error": error }),
                );
            }
            (EffectKind::Model, Some(response)) => self.push("model", model_reply(response)),
            (EffectKind::Model, None) if error.is_some() => self.push("model", json!({ "error": error })),
            (EffectKind::Mcp, _) if request["tool"].is_string() && result.or(error).is_some() => {
                let name = format!("mcp:{}:{}", text_of(&request["server"]), text_of(&request["tool"]));
                let (input, key) =
                    (pattern_of(&request["arguments"]), if error.is_some() { "error" } else { "result" });
                self.push("tools", json!({ "name": name, "input": input, key: error.or(result) }));
            }
            (EffectKind::Mcp, Some(Value::Array(tools))) => {
                // These entries only make the server offer its tools, so they fit no call.
                for tool in tools {
                    let name = format!("mcp:{}:{}", text_of(&request["server"]), text_of(&tool["name"]));
                    if self.known_keys.insert((String::new(), name.clone())) {
                        self.push("tools", json!({ "name": name, "input": { "$absent": true } }));
                    }
                }
            }
            (EffectKind::Search, Some(found)) => {
                self.push(
                    "search",
                    json!({ "base": request["base"], "query": request["query"], "hits": found["hits"] }),
                );
            }
            (EffectKind::Kv, Some(result)) => self.add_kv(owner, request, result),
            (EffectKind::Ask | EffectKind::Approval | EffectKind::Event, None) if error.is_some() => {
                self.push("answers", json!({ "node": node, "timeout": true }));
            }
            (EffectKind::Ask, Some(answer)) => {
                self.push("answers", json!({ "node": node, "text": answer.get("text").unwrap_or(answer) }));
            }
            (EffectKind::Approval, Some(decision)) => self.push("answers", approval(node, decision)),
            (EffectKind::Event, Some(data)) => {
                self.push("events", json!({ "name": request["name"], "key": request["key"], "data": data }));
            }
            _ => {}
        }
    }

    fn add_response(&mut self, request: &Value, response: &Value) {
        let Ok(HttpResponse { status, mut headers, body, .. }) = HttpResponse::deserialize(response) else {
            return;
        };
        let mut reply = json!({ "method": request["method"], "url": request["url"], "status": status });
        headers.retain(|(name, _)| !DROPPED_HEADERS.contains(&name.as_str()));
        if !headers.is_empty() {
            reply["headers"] = headers.into_iter().collect();
        }
        match str::from_utf8(&body).ok().filter(|text| text.len() <= MAX_INLINE_BODY_BYTES) {
            Some("") => {}
            Some(text) => {
                // A value is easier to edit, but only if it gives the same bytes and headers.
                let is_same = |value: &Value| {
                    (value.is_object() || value.is_array())
                        && value.to_string().as_str() == text
                        && reply["headers"]["content-type"].is_string()
                };
                reply["body"] = parse_json(text).ok().filter(is_same).unwrap_or_else(|| text.into());
            }
            None => reply["body_file"] = self.fixture("response", body).into(),
        }
        self.push("http", reply);
    }

    /// Gives each key the value that the run first found in it.
    fn add_kv(&mut self, owner: &str, request: &Value, result: &Value) {
        let Some((operation, fields)) = request.as_object().and_then(|request| request.iter().next()) else {
            return;
        };
        let Some(key) = fields["key"]
            .as_str()
            .filter(|key| self.known_keys.insert((owner.to_owned(), (*key).to_owned())))
        else {
            return;
        };
        let first = match operation.as_str() {
            "kv_get" => result.as_str(),
            "kv_swap" if result == true => fields["expected"].as_str(),
            // The journal tells only that the key held something.
            "kv_swap" if fields["expected"].is_null() => Some("true"),
            _ => None,
        };
        if let Some(value) = first.and_then(|text| parse_json::<Value>(text).ok()) {
            self.case.entry("kv").or_insert(json!({}))[owner][key] = value;
        }
    }
}

/// The key and the name that select what ran, and a node's data.
fn target_of(pin: &Pin, workflow: &str) -> (&'static str, String, Option<Value>) {
    let main = pin.files.get(&pin.main).and_then(|text| parse_json::<Value>(text).ok());
    let step = main
        .filter(|_| !pin.main.starts_with("workflows/"))
        .map(|main| main["nodes"][1].clone())
        .unwrap_or_default();
    match (workflow.split_once(' '), tool_of(&step)) {
        (Some(("chat", agent)), _) if step.is_object() => ("agent", agent.to_owned(), None),
        (Some(("tool", _)), Some(tool)) => ("tool", tool.to_owned(), None),
        (Some(("node", name)), _) if step.is_object() => {
            ("node", name.to_owned(), Some(step["data"].clone()))
        }
        _ => ("workflow", Catalog::name_of(&pin.main).to_owned(), None),
    }
}

fn tool_of(node: &Value) -> Option<&str> {
    node["data"]["tool_ref"].as_str().or(node["data"]["tool_class"].as_str())
}

fn model_reply(response: &Value) -> Value {
    let mut reply: Map<_, _> = ["text", "finish"]
        .into_iter()
        .filter_map(|key| Some((key.to_owned(), response.get(key)?.clone())))
        .collect();
    let call = |call: &Value| {
        let parsed = parse_json(&text_of(&call["arguments"])).ok().filter(Value::is_object);
        json!({ "name": call["name"], "arguments": parsed.unwrap_or_else(|| call["arguments"].clone()) })
    };
    match response["tool_calls"].as_array() {
        Some(calls) => {
            reply.shift_remove("finish");
            reply.insert("tool_calls".to_owned(), calls.iter().map(call).collect());
        }
        None => _ = reply.entry("text").or_insert("".into()),
    }
    reply.into()
}

fn approval(node: &str, decision: &Value) -> Value {
    let Decision { approved, except, edits, feedback, .. } =
        Decision::deserialize(decision).unwrap_or_default();
    let mut answer = json!({ "node": node, "approve": approved });
    let fields = [
        ("except", (!except.is_empty()).then(|| json!(except))),
        ("edit", edits.into_values().next().map(Value::from)),
        ("feedback", feedback.map(Value::from)),
    ];
    fields.into_iter().for_each(|(key, value)| value.into_iter().for_each(|value| answer[key] = value));
    answer
}

/// The value as a pattern, which differs from it only where it has keys that look like operators.
fn pattern_of(value: &Value) -> Value {
    match value {
        Value::Object(members) if members.keys().any(|key| is_operator(key)) => literal(value.clone()),
        Value::Object(members) => {
            members.iter().map(|(key, inner)| (key.clone(), pattern_of(inner))).collect()
        }
        Value::Array(items) => items.iter().map(pattern_of).collect(),
        _ => value.clone(),
    }
}

fn expectation(kind: &str, Trace { outcome, spans, .. }: &Trace, effects: &[RecordedEffect]) -> Value {
    let mut expect = json!({ "status": outcome.status });
    match (&outcome.error, kind) {
        (Some(error), _) => expect["error"] = json!({ "kind": error.kind }),
        (_, "tool") => expect["result"] = outcome.state.get("result").map(pattern_of).unwrap_or_default(),
        (_, "node") => expect["handle"] = json!(spans.first().and_then(|step| step.detail.get("handle"))),
        _ => expect["reply"] = outcome.reply.as_str().into(),
    }
    if kind == "workflow" {
        expect["path"] = json!(path_of(spans));
    }
    if matches!(kind, "workflow" | "node") {
        let kept = outcome
            .state
            .iter()
            .filter(|(key, _)| !is_operator(key) && !["input", "reply", "trigger"].contains(&key.as_str()));
        expect["state"] = kept.map(|(key, value)| (key.clone(), pattern_of(value))).collect();
    }
    let failed_programs = crate::runner::program_errors(spans).len();
    if failed_programs > 0 {
        expect["program_errors"] = json!({ "$length": failed_programs });
    }
    let was_sent = |effect: &&RecordedEffect| {
        effect.kind == EffectKind::Http
            && effect.span.detail.get("error").is_none_or(|error| error["kind"] != "denied")
    };
    let sent = effects.iter().filter(was_sent).map(|effect| {
        let request = &effect.span.detail["request"];
        json!({ "method": text_of(&request["method"]).to_uppercase(), "url": request["url"] })
    });
    let sent = Vec::from_iter(sent);
    expect["requests"] = if sent.len() > 1 { json!({ "$unordered": sent }) } else { sent.into() };
    expect
}

/// Runs the case once. If only keys of the state differ, the case stops expecting those.
async fn drop_unstable_keys(project: &Project, file: &str, test: &mut Value) -> Result<Vec<String>> {
    let suite = Suite::of_document(project, Document::from_value(file, test.clone()))?;
    let failures = Box::pin(suite.run(NonZeroUsize::MIN, |_| {})).await?.cases.remove(0).failures;
    let key_of = |path: &[String]| path.get(1).filter(|_| path[0] == "state").cloned();
    let mut keys =
        failures.iter().map(|failure| key_of(&failure.path)).collect::<Option<Vec<_>>>().unwrap_or_default();
    keys.dedup();
    if let Some(Value::Object(state)) = test.pointer_mut("/cases/0/expect/state") {
        state.retain(|key, _| !keys.contains(key));
    }
    Ok(keys)
}

fn create(path: &Path, content: &[u8]) -> Result<()> {
    let folder = path.parent().map_or(Ok(()), fs::create_dir_all);
    folder
        .and_then(|()| fs::File::create_new(path)?.write_all(content))
        .map_err(|cause| Error::file(path, cause))
}
