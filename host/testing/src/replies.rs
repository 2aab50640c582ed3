//! The canned replies of a case, and the rule by which a request takes one.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use serde::Deserialize;
use serde_json::{Map, Value, json};
use tenon_access::CannedReply;
use tenon_base::{Fault, fault, lock};
use tenon_knowledge::Hit;
use tenon_model::ScriptedReply;

use crate::pattern::Pattern;

/// Remembers which replies of one list have been given.
#[derive(Default)]
pub(crate) struct UsedReplies(Mutex<HashSet<usize>>);

impl UsedReplies {
    /// The first reply that fits and is unused, or else the last that fits and may repeat.
    pub fn take<'a, T>(
        &self,
        replies: &'a [T],
        fits: impl Fn(&T) -> bool,
        may_repeat: fn(&T) -> bool,
    ) -> Option<&'a T> {
        let mut used = lock(&self.0);
        match replies.iter().enumerate().find(|(index, reply)| !used.contains(index) && fits(reply)) {
            Some((index, reply)) => used.insert(index).then_some(reply),
            None => replies.iter().rfind(|reply| fits(reply)).filter(|reply| may_repeat(reply)),
        }
    }

    /// Those of the first `count` replies that have not been given.
    pub fn unused(&self, count: usize) -> Vec<usize> {
        let used = lock(&self.0);
        (0..count).filter(|index| !used.contains(index)).collect()
    }
}

#[derive(Clone, Deserialize)]
#[serde(try_from = "Map<String, Value>")]
pub(crate) struct HttpReply {
    pub canned: CannedReply,
    pub body_file: Option<String>,
    /// The content of `body_file`, once that has been read.
    pub body: Option<Arc<[u8]>>,
}

impl TryFrom<Map<String, Value>> for HttpReply {
    type Error = String;

    fn try_from(mut fields: Map<String, Value>) -> Result<Self, String> {
        let body_file = match fields.shift_remove("body_file") {
            Some(_) if fields.contains_key("body") => {
                return Err("a reply has one body; remove `body` or `body_file`".into());
            }
            file => Option::deserialize(file.unwrap_or_default()).map_err(|cause| cause.to_string())?,
        };
        let canned = CannedReply::deserialize(&Value::Object(fields)).map_err(|cause| cause.to_string())?;
        Ok(Self { canned, body_file, body: None })
    }
}

#[derive(Clone, Deserialize)]
#[serde(try_from = "Value")]
pub(crate) struct ModelReply(pub ScriptedReply);

impl TryFrom<Value> for ModelReply {
    type Error = serde_json::Error;

    fn try_from(value: Value) -> serde_json::Result<Self> {
        ScriptedReply::deserialize(&if value.is_string() { json!({ "text": value }) } else { value })
            .map(Self)
    }
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ToolReply {
    pub name: String,
    input: Option<Pattern>,
    #[serde(default)]
    result: Value,
    error: Option<String>,
    #[serde(default)]
    pub description: String,
    pub input_schema: Option<Value>,
}

impl ToolReply {
    pub fn accepts(&self, input: &Value) -> bool {
        self.input.as_ref().is_none_or(|pattern| pattern.matches(input))
    }

    pub fn outcome(&self) -> Result<Value, Fault> {
        self.error.as_deref().map_or_else(|| Ok(self.result.clone()), |error| Err(fault!(ToolError, error)))
    }

    /// Whether the entry may be there only to make an MCP server offer the tool.
    pub fn only_offers(&self) -> bool {
        self.name.starts_with("mcp:") && self.result.is_null() && self.error.is_none()
    }

    /// The tool's own name, if it is one of this MCP server.
    pub fn name_on(&self, server: &str) -> Option<&str> {
        self.name.strip_prefix("mcp:")?.strip_prefix(server)?.strip_prefix(':')
    }
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SearchReply {
    base: Option<String>,
    query: Option<Pattern>,
    hits: Vec<CannedHit>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
struct CannedHit {
    content: String,
    id: Option<String>,
    source_name: Option<String>,
    score: Option<f64>,
    page: Option<u32>,
}

impl SearchReply {
    pub fn fits(&self, base: &str, query: &str) -> bool {
        self.base.as_ref().is_none_or(|own| own == base)
            && self.query.as_ref().is_none_or(|pattern| pattern.matches(&query.into()))
    }

    pub fn hits(&self) -> Vec<Hit> {
        let hit = |(index, CannedHit { content, id, source_name, score, page }): (usize, CannedHit)| {
            let source_name = source_name.unwrap_or_else(|| "document".to_owned());
            let id = id.unwrap_or_else(|| format!("{source_name}#{index}"));
            Hit { id, content, score: score.unwrap_or(1.0), source_name, page }
        };
        self.hits.iter().cloned().enumerate().map(hit).collect()
    }
}
