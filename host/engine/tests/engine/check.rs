//! Running a case, and comparing what happens with what the case expects.

use tenon_journal::{Outcome, PauseKind};
use tenon_store::Crash;
use tenon_store::Status;

use crate::case::{self, Action, Case};
use crate::host::Host;

pub async fn check(case: Case) {
    run_script(case, None, false).await;
    if !case.crashes_at_every_commit {
        return;
    }
    for power_fails in [false, true] {
        for crash_at in [Crash::BeforeCommit, Crash::AfterCommit] {
            let mut commit = 0;
            while run_script(case, Some(crash_at(commit)), power_fails).await {
                commit += 1;
            }
            assert!(commit > case.sent.len(), "each request needs a commit, but there were {commit}");
        }
    }
}

/// Returns whether the run got as far as the planned crash.
async fn run_script(case: Case, crash: Option<Crash>, power_fails: bool) -> bool {
    let host = Host::new(case).await;
    crash.inspect(|crash| host.store.plan_crash(*crash));
    let circumstances = format!("crash: {crash:?}, power fails: {power_fails}");
    let mut has_crashed = false;
    for (number, &(action, expected)) in case.script.iter().enumerate() {
        let seen = match action {
            case::Replay => host.replay(("", "")).await,
            case::ReplayEdited(old, new) => host.replay((old, new)).await,
            _ => match host.perform(action, &number.to_string()).await {
                Some(outcome) => summarise(&outcome),
                None if crash.is_none() => "crashed".to_owned(),
                None => {
                    has_crashed = true;
                    summarise(&recover(&host, action, &number.to_string(), power_fails).await)
                }
            },
        };
        assert_eq!(seen, expected, "after action {number}, {action:?} ({circumstances})");
    }
    let (mut sent, mut expected) = (host.server.requests(), case.sent.to_vec());
    if has_crashed {
        // A branch overtakes an earlier branch that has paused at an unknown outcome.
        sent.sort();
        expected.sort();
        sent.dedup_by(|again, first| again == first && !first.starts_with("POST"));
    }
    assert_eq!(sent, expected, "({circumstances})");
    has_crashed
}

/// Repeats the action that a crash cut short, and tells the run truthfully what has arrived.
async fn recover(host: &Host, action: Action, token: &str, power_fails: bool) -> Outcome {
    if power_fails {
        host.store.lose_unsynced_batches();
    }
    let outcome = host.perform(action, token).await.expect("there is only one crash");
    let Some(pause) = outcome.pauses.iter().find(|pause| pause.kind == PauseKind::UnknownOutcome) else {
        return outcome;
    };
    let url = pause.request.as_ref().unwrap()["url"].as_str().unwrap();
    let truth = if host.server.has_accepted(url) { case::MarkDone("ok") } else { case::SendAgain };
    host.answer(truth, &pause.id).await
}

fn summarise(outcome: &Outcome) -> String {
    let detail = match outcome.status {
        Status::Paused => {
            let mut pauses = Vec::from_iter(outcome.pauses.iter().map(|pause| match pause.kind {
                PauseKind::Input | PauseKind::Event => pause.prompt.clone(),
                PauseKind::Approval => format!("approval at {}", pause.node_id),
                PauseKind::UnknownOutcome => format!("unknown outcome at {}", pause.node_id),
            }));
            pauses.sort();
            pauses.join(", ")
        }
        _ => outcome.error.as_ref().map_or(outcome.reply.clone(), |failure| failure.kind.to_string()),
    };
    format!("{}: {detail}", outcome.status)
}
