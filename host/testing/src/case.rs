//! One case: what to run, what the outside answers, and what must hold.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use serde_json::{Map, Value, json};
use tenon_graph::{suggest, text_of};
use tenon_journal::Attachment;
use tenon_link::Kind;

use crate::answers::CannedAnswer;
use crate::files::{Mistake, deserialize, pointer_of, read_within};
use crate::pattern::{Pattern, is_operator, matches};
use crate::replies::{HttpReply, ModelReply, SearchReply, ToolReply};

/// The keys of what a run did.
pub(crate) const OBSERVED_KEYS: [&str; 16] = [
    "status",
    "reply",
    "state",
    "result",
    "handle",
    "error",
    "pauses",
    "path",
    "visits",
    "requests",
    "calls",
    "prompts",
    "kv",
    "files",
    "warnings",
    "program_errors",
];

/// The keys of the records in what a run did. Under `$not` or `$absent`, any other key would always pass.
const RECORD_KEYS: [(&str, &[&str]); 4] = [
    ("error", &["kind", "message", "node_id"]),
    ("requests", &["method", "url", "headers", "body"]),
    ("calls", &["name", "input"]),
    ("prompts", &["provider", "model", "system", "message", "messages", "tools"]),
];

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Case {
    pub name: Option<String>,
    workflow: Option<String>,
    agent: Option<String>,
    tool: Option<String>,
    node: Option<String>,
    #[serde(skip)]
    pub target: Option<CaseTarget>,
    pub message: Option<String>,
    pub state: Map<String, Value>,
    pub input: Option<Value>,
    attachments: Vec<String>,
    #[serde(skip)]
    pub attached: Vec<Attachment>,
    pub trigger: Option<Value>,
    pub history: Vec<String>,
    pub now: Option<jiff::Timestamp>,
    pub timezone: Option<String>,
    pub locale: Option<String>,
    variables: Map<String, Value>,
    pub kv: BTreeMap<String, Map<String, Value>>,
    pub files: BTreeMap<String, String>,
    pub http: Vec<HttpReply>,
    pub model: Vec<ModelReply>,
    pub tools: Vec<ToolReply>,
    pub search: Vec<SearchReply>,
    /// How many of `http`, `model`, `tools` and `search` are the case's own. The rest are defaults.
    #[serde(skip)]
    pub own_replies: [usize; 4],
    /// Further tools and node types whose key-value data is wanted afterwards.
    #[serde(skip)]
    pub observed_kv: Vec<String>,
    pub answers: Vec<CannedAnswer>,
    pub events: Vec<CannedEvent>,
    pub expect: Map<String, Value>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct CaseTarget {
    pub kind: Kind,
    pub name: String,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct CannedEvent {
    pub name: String,
    /// A text or a number.
    pub key: Value,
    #[serde(default)]
    pub data: Value,
    /// Whether the case expects that no `wait` takes it.
    #[serde(default, rename = "ignored")]
    pub is_ignored: bool,
}

impl Case {
    /// Reads a case of `file`, with the files that it names. `other_keys` may stand beside it.
    pub fn read(value: &Value, root: &Path, file: &str, other_keys: &[&str]) -> Result<Self, Mistake> {
        let mut case: Self = deserialize(value, other_keys)?;
        let kinds = [Kind::Workflow, Kind::Agent, Kind::Tool, Kind::Node];
        let names = [case.workflow.take(), case.agent.take(), case.tool.take(), case.node.take()];
        let mut targets =
            kinds.into_iter().zip(names).filter_map(|(kind, name)| Some(CaseTarget { kind, name: name? }));
        case.target = targets.next();
        case.own_replies = [case.http.len(), case.model.len(), case.tools.len(), case.search.len()];
        if let Some(second) = targets.next() {
            let pointer = pointer_of([second.kind.ref_prefix()]);
            return Err(Mistake::new(
                pointer,
                "a case runs one thing",
                "keep one of `workflow`, `agent`, `tool` and `node`",
            ));
        }
        let read = |pointer: String, name: &str| {
            let help = format!("give a path from the folder of {file}");
            read_within(root, file, name).map_err(|cause| Mistake::new(pointer, cause.to_string(), help))
        };
        for (index, name) in case.attachments.iter().enumerate() {
            let pointer = format!("/attachments/{index}");
            let attached =
                Attachment::new(name.rsplit('/').next().unwrap_or(name), &read(pointer.clone(), name)?);
            case.attached.push(
                attached.map_err(|error| Mistake::new(pointer, error.to_string(), "use another file"))?,
            );
        }
        for (index, reply) in case.http.iter_mut().enumerate() {
            let body = reply.body_file.as_ref().map(|name| read(format!("/http/{index}/body_file"), name));
            reply.body = body.transpose()?.map(Into::into);
        }
        if let Err(mistake) = expectation(case.expect.clone()) {
            return Err(Mistake { pointer: format!("/expect{}", mistake.pointer), ..mistake });
        }
        Ok(case)
    }

    /// This case, with whatever it leaves open taken from `defaults`.
    pub fn over(mut self, defaults: &Self) -> Self {
        fn merged<M: Extend<M::Item> + IntoIterator>(mut base: M, own: M) -> M {
            base.extend(own);
            base
        }
        fn either<T>(own: Vec<T>, base: Vec<T>) -> Vec<T> {
            if own.is_empty() { base } else { own }
        }
        let base = defaults.clone();
        for (owner, data) in base.kv {
            let own = self.kv.remove(&owner).unwrap_or_default();
            self.kv.insert(owner, merged(data, own));
        }
        Self {
            target: self.target.or(base.target),
            message: self.message.or(base.message),
            input: self.input.or(base.input),
            trigger: self.trigger.or(base.trigger),
            now: self.now.or(base.now),
            timezone: self.timezone.or(base.timezone),
            locale: self.locale.or(base.locale),
            attached: either(self.attached, base.attached),
            history: either(self.history, base.history),
            answers: either(self.answers, base.answers),
            events: either(self.events, base.events),
            state: merged(base.state, self.state),
            variables: merged(base.variables, self.variables),
            files: merged(base.files, self.files),
            expect: merged(base.expect, self.expect),
            http: merged(self.http, base.http),
            model: merged(self.model, base.model),
            tools: merged(self.tools, base.tools),
            search: merged(self.search, base.search),
            ..self
        }
    }

    /// Refuses a whole case that has no target, or has input that its target would ignore.
    pub fn check(&self) -> Result<&CaseTarget, Mistake> {
        let missing =
            || Mistake::new("", "nothing says what to run", "add `workflow`, `agent`, `tool` or `node`");
        let target = self.target.as_ref().ok_or_else(missing)?;
        let (is_tool, takes_input) =
            (target.kind == Kind::Tool, matches!(target.kind, Kind::Tool | Kind::Node));
        for (key, kind) in [("result", Kind::Tool), ("handle", Kind::Node)] {
            if self.expect.contains_key(key) && target.kind != kind {
                let message = format!("this {} has no `{key}`", target.kind.noun());
                return Err(Mistake::new(pointer_of(["expect", key]), message, "expect another key"));
            }
        }
        let ignored = [
            ("input", self.input.is_some() && !takes_input, "use `message` or `state`"),
            ("message", self.message.is_some() && is_tool, "give its arguments as `input`"),
            ("state", !self.state.is_empty() && is_tool, "give its arguments as `input`"),
            ("history", !self.history.is_empty() && takes_input, "remove it"),
            ("trigger", self.trigger.is_some() && is_tool, "remove it"),
        ];
        match ignored.into_iter().find(|(_, is_ignored, _)| *is_ignored) {
            Some((key, _, help)) => Err(Mistake::new(
                pointer_of([key]),
                format!("this {} takes no `{key}`", target.kind.noun()),
                help,
            )),
            None => Ok(target),
        }
    }

    pub fn variables(&self) -> BTreeMap<String, String> {
        self.variables.iter().map(|(name, value)| (name.clone(), text_of(value).into_owned())).collect()
    }

    /// What must hold. The run must complete, unless the case says how else it ends.
    pub fn expectation(&self) -> Pattern {
        let mut expect = Map::new();
        if !self.expects_other_than("error", &Value::Null) && !self.expects_other_than("pauses", &json!([])) {
            expect.insert("status".to_owned(), "completed".into());
        }
        expect.extend(self.expect.clone());
        expectation(expect).unwrap_or_else(|_| unreachable!("each key was checked as it was read"))
    }

    /// Whether a failed run is one of the outcomes that the case expects.
    pub fn may_fail(&self) -> bool {
        match self.expect.get("status") {
            Some(status) => matches(status, Some(&"failed".into())),
            None => self.expects_other_than("error", &Value::Null),
        }
    }

    fn expects_other_than(&self, key: &str, value: &Value) -> bool {
        self.expect.get(key).is_some_and(|pattern| !matches(pattern, Some(value)))
    }
}

/// Reads an `expect` as a pattern for what a run did.
pub(crate) fn expectation(mut expect: Map<String, Value>) -> Result<Pattern, Mistake> {
    if let Some(key) = expect.keys().find(|key| !OBSERVED_KEYS.contains(&key.as_str())) {
        let message = format!("there is no `{key}` to expect");
        return Err(Mistake::new(pointer_of([key]), message, suggest(key, OBSERVED_KEYS)));
    }
    if let Some(error @ Value::String(_)) = expect.get_mut("error") {
        *error = json!({ "message": { "$contains": error } });
    }
    for (key, known) in RECORD_KEYS {
        expect.get(key).map_or(Ok(()), |pattern| check_record_keys(pattern, known, &pointer_of([key])))?;
    }
    Pattern::new(expect.into())
}

/// Looks through lists and operators for the keys that a pattern asks of a record.
fn check_record_keys(pattern: &Value, known: &[&str], pointer: &str) -> Result<(), Mistake> {
    for (index, item) in pattern.as_array().into_iter().flatten().enumerate() {
        check_record_keys(item, known, &format!("{pointer}/{index}"))?;
    }
    for (key, inner) in pattern.as_object().into_iter().flatten() {
        let pointer = format!("{pointer}{}", pointer_of([key]));
        if is_operator(key) {
            check_record_keys(inner, known, &pointer)?;
        } else if !known.contains(&key.as_str()) {
            let help = suggest(key, known.iter().copied());
            return Err(Mistake::new(pointer, format!("there is no `{key}` to expect here"), help));
        }
    }
    Ok(())
}
