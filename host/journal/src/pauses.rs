//! The pauses of a run that wait for an answer, and what an answer adds to the journal.

use std::sync::Arc;

use indexmap::IndexMap;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tenon_access::{HttpResponse, Reply};
use tenon_base::{Remedy, Result, fault, message, refused};

use super::{EffectKey, Entry, ToolSchemas, decisions, now_us};
use crate::{Answer, Decision, EventKind, Pause, PauseKind, PendingTool};

#[derive(Clone, Default)]
pub struct OpenPauses {
    open: IndexMap<String, OpenPause>,
    /// The token of the answer that closed each pause, by the pause's id.
    answered: IndexMap<String, String>,
    ever_opened: usize,
}

#[derive(Clone)]
struct OpenPause {
    pause: Pause,
    /// The effect that waits for the answer.
    effect: EffectKey,
    schemas: ToolSchemas,
}

/// An answer on its way to the journal.
#[derive(Clone, Serialize, Deserialize)]
pub struct SubmittedAnswer {
    pub answer: Answer,
    /// The files that came with the answer, as the state lists them.
    pub attachments: Option<Value>,
    /// A value by which the sender can tell whether this answer was the one that counted.
    pub token: String,
}

impl OpenPauses {
    pub fn apply(&mut self, entry: &Entry) {
        match entry {
            Entry::Pause { at, index, pause, schemas, .. } => {
                self.ever_opened += 1;
                let effect = EffectKey { call: at.clone(), index: *index };
                self.open.insert(
                    pause.id.clone(),
                    OpenPause { pause: pause.clone(), effect, schemas: schemas.clone() },
                );
            }
            Entry::Answer { pause, token, .. } => {
                self.open.shift_remove(pause);
                self.answered.insert(pause.clone(), token.clone());
            }
            Entry::Failed(failed) => self.lapse(&failed.frame, failed.visit),
            Entry::BranchesCancelled { at, .. } => self.lapse(&at.frame, at.visit),
            _ => {}
        }
    }

    /// A branch's question lapses when the node around it fails, or returns without the branch.
    fn lapse(&mut self, frame: &str, visit: u32) {
        self.open.retain(|_, open| !open.effect.call.is_within(frame, visit));
    }

    pub fn next_id(&self) -> String {
        format!("p{}", self.ever_opened + 1)
    }

    pub fn is_open(&self, id: &str) -> bool {
        self.open.contains_key(id)
    }

    /// The frame and the event that report an answer. Only a decision on an approval has an event.
    pub fn event_of(&self, id: &str, answer: &Answer) -> Option<(&str, EventKind)> {
        let (OpenPause { pause, effect, .. }, Answer::Decide(decision)) = (self.open.get(id)?, answer) else {
            return None;
        };
        let approved = pause.pending_tools.iter().all(|call| decision.approves(&call.call_id));
        let (node_id, pause) = (pause.node_id.as_str().into(), id.into());
        Some((&effect.call.frame, EventKind::ToolApprovalResolved { node_id, pause, approved }))
    }

    pub fn list(&self) -> Vec<Pause> {
        self.open.values().map(|open| open.pause.clone()).collect()
    }

    pub fn was_answered_by(&self, id: &str, token: &str) -> bool {
        self.answered.get(id).is_some_and(|closer| closer == token)
    }

    /// The pause that the answer with this token has closed.
    pub fn closed_by(&self, token: &str) -> Option<String> {
        self.answered.iter().find(|(_, closer)| *closer == token).map(|(id, _)| id.clone())
    }

    /// The id of the named pause, or else of the only open pause.
    pub fn choose(&self, id: Option<&str>) -> Result<String> {
        let ids = self.open.keys().cloned().collect::<Vec<_>>().join(", ");
        let waiting = if ids.is_empty() {
            "the run waits for no answer".to_owned()
        } else {
            format!("the open pauses are {ids}")
        };
        Err(refused!(
            Invalid,
            match id {
                Some(id) if self.is_open(id) => return Ok(id.to_owned()),
                None if self.open.len() == 1 => return Ok(ids),
                Some(id) if self.answered.contains_key(id) => {
                    message!("pause {id} has already been answered"; "{waiting}")
                }
                Some(id) => message!("there is no pause `{id}`"; "{waiting}"),
                None if self.open.is_empty() => message!("{waiting}, since it has no open pause"),
                None => message!("several pauses are open"; Remedy::ChoosePause(ids)),
            }
        ))
    }

    /// The calls that a decision on this pause would allow.
    pub fn allowed_calls(&self, id: Option<&str>, decision: &Decision) -> Result<Vec<PendingTool>> {
        let OpenPause { pause, schemas, .. } = &self.open[&self.choose(id)?];
        decisions::allowed_calls(decision, pause, schemas)
    }

    /// The entries that answer a pause.
    pub fn answer(
        &self,
        id: &str,
        SubmittedAnswer { answer, attachments, token }: &SubmittedAnswer,
    ) -> Result<Vec<Entry<'static>>> {
        let OpenPause { pause, effect: EffectKey { call: at, index }, schemas } =
            &self.open[&self.choose(Some(id))?];
        let refuse =
            |wanted: Remedy| Err(refused!(Invalid, "pause {id} takes another kind of answer"; wanted));
        let outcome = match (pause.kind, answer) {
            (PauseKind::Input, Answer::Text(text)) => Some(Ok(Reply::Value(match attachments {
                Some(attachments) => json!({ "text": text, "attachments": attachments }),
                None => text.as_str().into(),
            }))),
            (PauseKind::Approval, Answer::Decide(decision)) => {
                let allowed = decisions::allowed_calls(decision, pause, schemas)?;
                Some(Ok(Reply::Value(json!(decision.clone().with_calls(allowed)))))
            }
            (PauseKind::Approval, _) => return refuse(Remedy::Decide),
            (PauseKind::Input, _) => {
                return Err(refused!(Invalid, "pause {id} takes another kind of answer: a message"));
            }
            (PauseKind::UnknownOutcome, Answer::Retry) => None,
            (PauseKind::UnknownOutcome, Answer::Done(result)) => {
                check_supplied(result)?;
                Some(Ok(supplied_reply(pause, result)))
            }
            (PauseKind::UnknownOutcome, Answer::Fail) => {
                Some(Err(fault!(Network, "the request was interrupted, and then marked as failed")))
            }
            (PauseKind::UnknownOutcome, _) => return refuse(Remedy::Settle),
        };
        let (index, time) = (*index, now_us());
        let closing =
            Entry::Answer { at: at.clone(), index, pause: id.to_owned(), token: token.to_owned(), time };
        let result = outcome.map(Arc::new).map(|outcome| Entry::Result {
            at: at.clone(),
            index,
            outcome,
            maybe_delivered: false,
            reused: false,
            time,
        });
        Ok([closing].into_iter().chain(result).collect())
    }
}

/// Refuses malformed JSON, because an answer cannot be taken back and would fail the run that reads it.
fn check_supplied(result: &str) -> Result<()> {
    let is_meant_as_json = result.trim_start().trim_start_matches(['[', ' ']).starts_with('{');
    let mut values = serde_json::Deserializer::from_str(result).into_iter::<IgnoredAny>();
    match values.find_map(Result::err).filter(|_| is_meant_as_json) {
        Some(cause) => Err(refused!(Invalid,
            "the result begins as JSON, but is not valid: {cause}";
            "put keys and text in double quotes, as in {{\"id\": \"R1\"}}"
        )),
        None => Ok(()),
    }
}

fn supplied_reply(pause: &Pause, result: &str) -> Reply {
    let json =
        tenon_graph::parse_json(result).ok().filter(|value| tenon_graph::check_depth(value, 0).is_ok());
    let Some(url) = pause.request.as_ref().and_then(|request| request.get("url")?.as_str()) else {
        return Reply::Value(json.unwrap_or_else(|| result.into()));
    };
    let content_type = if json.is_some() { "application/json" } else { "text/plain" };
    let headers = vec![("content-type".to_owned(), content_type.to_owned())];
    Reply::Http(HttpResponse {
        status: 200,
        url: url.to_owned(),
        headers,
        follows_delivery: false,
        body: result.into(),
    })
}
