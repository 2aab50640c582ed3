//! Turns a front end's replies into answers to a run's pauses.

use std::collections::BTreeMap;

use tenon_base::{Result, refused};
use tenon_journal::{Answer, Decision, Outcome, Pause, PauseKind};
use tenon_project::Resume;

use super::{ChatReply, QuestionId};

/// The replies of one request.
pub(super) struct Replies {
    pub run_id: String,
    /// The id of the last event that the sender has received.
    pub seen: u64,
    /// The replies, by pause and then by the position of the call.
    by_pause: BTreeMap<String, BTreeMap<usize, ChatReply>>,
}

impl Replies {
    pub fn read(replies: Vec<(String, ChatReply)>) -> Result<Option<Self>> {
        let mut all = None;
        for (id, reply) in replies {
            let QuestionId { run_id, seen, pause, call } = id.parse()?;
            let all =
                all.get_or_insert_with(|| Self { run_id: run_id.clone(), seen, by_pause: BTreeMap::new() });
            if all.run_id != run_id {
                return Err(refused!(Invalid, "these answers are for several runs"; "send each run's apart"));
            }
            all.seen = all.seen.max(seen);
            all.by_pause.entry(pause).or_default().insert(call, reply);
        }
        Ok(all)
    }

    pub fn cancel(&self) -> bool {
        self.all().any(|reply| matches!(reply, ChatReply::Cancel))
    }

    pub fn all_pass(&self) -> bool {
        self.all().all(|reply| matches!(reply, ChatReply::Pass))
    }

    /// The first open question that the replies name.
    pub fn question_in(&self, outcome: &Outcome) -> Option<QuestionId> {
        let is_named =
            |pause: &&Pause| pause.kind == PauseKind::Input && self.by_pause.contains_key(&pause.id);
        let pause = outcome.pauses.iter().find(is_named)?.id.clone();
        Some(QuestionId { seen: self.seen, pause, call: 0, run_id: self.run_id.clone() })
    }

    /// The answers to the open pauses. A closed pause is skipped, because it already has an answer. `remark`
    /// is the user's message beside a decision.
    pub fn answers_to(&self, outcome: &Outcome, remark: Option<&str>) -> Result<Vec<Resume>> {
        let mut answers = Vec::new();
        for pause in &outcome.pauses {
            let Some(replies) = self.by_pause.get(&pause.id) else { continue };
            let resume = |answer| Resume { pause: Some(pause.id.clone()), ..Resume::with(answer) };
            answers.extend(answer_of(pause, replies, remark)?.map(resume));
        }
        Ok(answers)
    }

    fn all(&self) -> impl Iterator<Item = &ChatReply> {
        self.by_pause.values().flat_map(BTreeMap::values)
    }
}

/// The answer to one pause, or `None` if all of its replies pass.
fn answer_of(
    pause: &Pause,
    replies: &BTreeMap<usize, ChatReply>,
    remark: Option<&str>,
) -> Result<Option<Answer>> {
    let refuse = |wanted: &str| Err(refused!(Invalid, "pause {} takes {wanted}", pause.id));
    match (pause.kind, replies.get(&0)) {
        _ if replies.values().all(|reply| matches!(reply, ChatReply::Pass)) => Ok(None),
        (PauseKind::Input, Some(ChatReply::Text(text))) => Ok(Some(Answer::Text(text.clone()))),
        (PauseKind::Input, _) => refuse("text, and no decision"),
        (PauseKind::UnknownOutcome, _) => refuse("no answer from a chat; settle it with `tenon resume`"),
        (PauseKind::Event, _) => refuse("no answer from a chat; send its event"),
        (PauseKind::Approval, _) => {
            let (mut decision, mut reasons) =
                (Decision { approved: true, ..Decision::default() }, Vec::new());
            for (position, call) in pause.pending_tools.iter().enumerate() {
                let Some(ChatReply::Verdict { approved, edits, reason }) = replies.get(&position) else {
                    return refuse("`approved`, true or false, for each of its calls at once");
                };
                decision.except.extend((!approved).then(|| call.call_id.clone()));
                decision.edits.extend(edits.clone().map(|edits| (call.call_id.clone(), edits)));
                reasons.extend(reason.as_deref());
            }
            reasons.extend(remark.filter(|remark| !remark.is_empty()));
            decision.feedback = (!reasons.is_empty()).then(|| reasons.join("\n"));
            Ok(Some(Answer::Decide(decision)))
        }
    }
}
