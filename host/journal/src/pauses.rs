//! The pauses of a run that wait for an answer, and what an answer adds to the journal.

use std::collections::HashSet;
use std::sync::Arc;

use indexmap::IndexMap;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tenon_access::{EffectResult, HttpResponse, Reply};
use tenon_base::{Remedy, Result, fault, message, refused};
use tenon_store::Status;

use super::{EffectKey, End, Entry, ToolSchemas, decisions, now_us};
use crate::{
    Actor, Answer, Decision, EventAddress, EventKind, Pause, PauseKind, PendingTool, SentEvent, Waiter,
};

/// The token of the entry that closes a pause at its deadline.
const EXPIRED: &str = "expired";

#[derive(Clone, Default)]
pub struct OpenPauses {
    open: IndexMap<String, OpenPause>,
    /// The token of the answer that closed each pause, by the pause's id.
    answered: IndexMap<String, String>,
    ever_opened: usize,
    /// The frames that have had an answer since the run last paused. `None` if any frame may have work to do.
    woken: Option<Vec<Arc<str>>>,
}

#[derive(Clone)]
struct OpenPause {
    pause: Pause,
    /// The effect that waits for the answer.
    effect: EffectKey,
    schemas: ToolSchemas,
    since_us: u64,
    is_listed: bool,
    /// Whether the run has neither paused nor gone to sleep since this pause opened.
    is_new: bool,
}

/// An answer on its way to the journal.
#[derive(Clone, Serialize, Deserialize)]
pub struct SubmittedAnswer {
    pub answer: Answer,
    /// The files that came with the answer, as the state lists them.
    pub attachments: Option<Value>,
    /// A value by which the sender can tell whether this answer was the one that counted.
    pub token: String,
    /// Whether the sender has the scope `approve`.
    #[serde(default)]
    pub is_approver: bool,
    /// The sender, whom the journal names.
    #[serde(default)]
    pub by: Option<Actor>,
}

impl OpenPauses {
    pub fn apply(&mut self, entry: &Entry) {
        self.note_woken(entry);
        match entry {
            Entry::Pause { at, index, pause, schemas, time } => {
                self.ever_opened += 1;
                let effect = EffectKey { call: at.clone(), index: *index };
                self.open.insert(
                    pause.id.clone(),
                    OpenPause {
                        pause: pause.clone(),
                        effect,
                        schemas: schemas.clone(),
                        since_us: *time,
                        is_listed: false,
                        is_new: true,
                    },
                );
            }
            Entry::Answer { pause, token, .. } => {
                self.open.shift_remove(pause);
                self.answered.insert(pause.clone(), token.clone());
            }
            Entry::Listed { pause } => {
                self.open.get_mut(pause).into_iter().for_each(|it| it.is_listed = true)
            }
            Entry::End(End { status: Status::Paused, .. }) | Entry::Asleep { .. } => {
                self.open.values_mut().for_each(|open| open.is_new = false);
            }
            // A failed run takes no event, so its mailboxes may drop it.
            Entry::End(End { status: Status::Failed, .. }) => {
                self.open.values_mut().for_each(|open| open.is_listed = false);
            }
            Entry::Failed(failed) => self.lapse(&failed.frame, failed.visit),
            Entry::BranchesCancelled { at, .. } => self.lapse(&at.frame, at.visit),
            _ => {}
        }
    }

    /// A run pauses only once every branch has gone as far as it can, so after that only an answer wakes a branch.
    fn note_woken(&mut self, entry: &Entry) {
        match entry {
            Entry::End(End { status: Status::Paused, .. }) => self.woken = Some(Vec::new()),
            Entry::Answer { at, .. } => self.woken.iter_mut().for_each(|woken| woken.push(at.frame.clone())),
            Entry::Resumed(resumed) if resumed.pin.is_none() => {}
            Entry::Resumed(_)
            | Entry::End(_)
            | Entry::Asleep { .. }
            | Entry::Upgraded { .. }
            | Entry::Restored => {
                self.woken = None;
            }
            _ => {}
        }
    }

    /// The labels of a visit's branches that would only run up to the same pauses again.
    pub fn dormant_branches(&self, frame: &str, visit: u32) -> HashSet<&str> {
        fn label<'a>(path: &'a str, prefix: &str) -> Option<&'a str> {
            path.strip_prefix(prefix)?.split('/').next()
        }
        let Some(woken) = &self.woken else { return HashSet::new() };
        let (prefix, earlier) = (format!("{frame}/{visit}:"), self.open.values().filter(|open| !open.is_new));
        let mut dormant: HashSet<_> =
            earlier.filter_map(|open| label(&open.effect.call.frame, &prefix)).collect();
        woken.iter().filter_map(|path| label(path, &prefix)).for_each(|label| _ = dormant.remove(label));
        dormant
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

    /// The ids of the questions that were not open when the run last paused or went to sleep.
    pub fn new_questions(&self) -> Vec<String> {
        let new = self.open.values().filter(|open| open.is_new && open.pause.is_question());
        new.map(|open| open.pause.id.clone()).collect()
    }

    pub fn first_deadline_ms(&self) -> Option<u64> {
        self.open.values().filter_map(|open| open.pause.deadline_ms).min()
    }

    /// Each overdue pause, with the entries that close it.
    pub fn expiries(&self) -> Vec<(String, Vec<Entry<'static>>)> {
        let overdue = self.open.values().filter(|open| open.pause.is_overdue());
        overdue.map(|open| (open.pause.id.clone(), open.expiry())).collect()
    }

    /// The entries that close a pause as its deadline would, although that has not passed.
    pub fn early_expiry(&self, id: &str) -> Option<Vec<Entry<'static>>> {
        self.open.get(id).map(OpenPause::expiry)
    }

    /// The waits that their mailboxes may not list yet.
    pub fn unlisted_waits(&self, run_id: &str) -> Vec<(EventAddress, Waiter)> {
        let wait = |OpenPause { pause, since_us, .. }: &OpenPause| {
            let address = pause.event.clone()?;
            Some((
                address,
                Waiter { run_id: run_id.to_owned(), pause: pause.id.clone(), since_us: *since_us },
            ))
        };
        self.open.values().filter(|open| !open.is_listed).filter_map(wait).collect()
    }

    /// The address is compared too, because a new run may have the id of a pruned one.
    pub fn waits_for(&self, id: &str, event: &SentEvent) -> bool {
        self.open
            .get(id)
            .and_then(|open| open.pause.event.as_ref())
            .is_some_and(|it| it.digest() == event.mailbox)
    }

    /// The entries that close a pause which waits for this event. If the event came too late, the pause expires.
    pub fn receive(&self, id: &str, event: &SentEvent) -> Option<Vec<Entry<'static>>> {
        let open = self.open.get(id).filter(|_| self.waits_for(id, event))?;
        Some(match open.pause.deadline_ms {
            Some(deadline) if deadline <= event.sent_us / 1000 => open.expiry(),
            _ => open.closing(&event.id, None, Some(Ok(Reply::Value(event.data.clone())))),
        })
    }

    /// The pause that the answer with this token has closed.
    pub fn closed_by(&self, token: &str) -> Option<String> {
        self.answered.iter().find(|(_, closer)| *closer == token).map(|(id, _)| id.clone())
    }

    /// The id of the named pause, or else of the only open pause or question.
    pub fn choose(&self, id: Option<&str>) -> Result<String> {
        let questions: Vec<_> =
            self.open.iter().filter(|(_, it)| it.pause.is_question()).map(|(id, _)| id).collect();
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
                None if let [only] = &questions[..] => return Ok((*only).clone()),
                Some(id) if self.was_answered_by(id, EXPIRED) =>
                    message!("pause {id} has expired"; "{waiting}"),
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
        SubmittedAnswer { answer, attachments, token, is_approver, by }: &SubmittedAnswer,
    ) -> Result<Vec<Entry<'static>>> {
        let open @ OpenPause { pause, schemas, .. } = &self.open[&self.choose(Some(id))?];
        if pause.is_overdue() {
            return Err(refused!(Invalid,
                "pause {id} has expired"; "resume the run without an answer, unless a server has done so"
            ));
        }
        if pause.needs_approver && !is_approver {
            return Err(refused!(Denied,
                "pause {id} needs the scope `approve`"; "ask the operator for a token that has it"
            ));
        }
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
            (PauseKind::Event, _) => {
                return Err(refused!(Invalid,
                    "pause {id} waits for an event, and takes no answer"; "use `tenon send` or POST /api/events"
                ));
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
        Ok(open.closing(token, by.clone(), outcome))
    }
}

impl OpenPause {
    /// An expired approval is a failure and not a decision, so nothing can take it for consent.
    fn expiry(&self) -> Vec<Entry<'static>> {
        let what = match self.pause.kind {
            PauseKind::Event => "the event did not come",
            PauseKind::Approval => "nothing was run, because nobody approved it",
            _ => "nobody answered",
        };
        let fault = fault!(Timeout,
            "{what} before the deadline of `{}`", self.pause.node_id; "to go on in that case, wire its `timeout` handle"
        );
        self.closing(EXPIRED, None, Some(Err(fault)))
    }

    fn closing(&self, token: &str, by: Option<Actor>, outcome: Option<EffectResult>) -> Vec<Entry<'static>> {
        let (at, index, time) = (&self.effect.call, self.effect.index, now_us());
        let closing = Entry::Answer {
            at: at.clone(),
            index,
            pause: self.pause.id.clone(),
            token: token.to_owned(),
            by,
            time,
        };
        let result = outcome.map(Arc::new).map(|outcome| Entry::Result {
            at: at.clone(),
            index,
            outcome,
            maybe_delivered: false,
            reused: false,
            time,
        });
        [closing].into_iter().chain(result).collect()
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
