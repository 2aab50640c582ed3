//! What the people of a case answer.

use serde::Deserialize;
use serde_json::{Map, Value, json};
use tenon_journal::{Answer, Decision, Pause, PauseKind};

#[derive(Clone, Deserialize)]
#[serde(try_from = "Value")]
pub(crate) struct CannedAnswer(AnswerFields);

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct AnswerFields {
    node: Option<String>,
    text: Option<String>,
    approve: Option<bool>,
    timeout: bool,
    edit: Option<Map<String, Value>>,
    /// Tools, or the ids of calls, for which the opposite of `approve` holds.
    except: Vec<String>,
    feedback: Option<String>,
}

impl TryFrom<Value> for CannedAnswer {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let value = if value.is_object() { value } else { json!({ "text": value }) };
        let fields = AnswerFields::deserialize(&value).map_err(|cause| cause.to_string())?;
        let kinds = [fields.text.is_some(), fields.approve.is_some(), fields.timeout];
        let decides = fields.edit.is_some() || fields.feedback.is_some() || !fields.except.is_empty();
        match kinds.iter().filter(|is_given| **is_given).count() {
            1 if decides && fields.approve.is_none() => {
                Err("`edit`, `except` and `feedback` go with `approve`; remove them".into())
            }
            1 => Ok(Self(fields)),
            _ => Err("an answer is of one kind; give `text`, `approve` or `timeout: true`".into()),
        }
    }
}

impl CannedAnswer {
    pub fn fits(&self, pause: &Pause) -> bool {
        let AnswerFields { node, text, timeout, .. } = &self.0;
        let kind = if text.is_some() { PauseKind::Input } else { PauseKind::Approval };
        node.as_ref().is_none_or(|node| *node == pause.node_id)
            && if *timeout { pause.deadline_ms.is_some() } else { pause.kind == kind }
    }

    /// Returns `None` for a deadline that passes.
    pub fn for_pause(&self, pause: &Pause) -> Result<Option<Answer>, String> {
        let AnswerFields { text, approve, edit, except, feedback, .. } = self.0.clone();
        let Some(approved) = approve else { return Ok(text.map(Answer::Text)) };
        let mut decision = Decision { approved, feedback, ..Decision::default() };
        for name in except {
            let named = pause.pending_tools.iter().filter(|call| call.name == name || call.call_id == name);
            let ids = Vec::from_iter(named.map(|call| call.call_id.clone()));
            if ids.is_empty() {
                return Err(format!("no call of `{name}` waits for approval"));
            }
            decision.except.extend(ids);
        }
        let allowed = decision.allowed(&pause.pending_tools).into_iter();
        decision.edits = allowed.filter_map(|call| Some((call.call_id, edit.clone()?))).collect();
        Ok(Some(Answer::Decide(decision)))
    }
}
