//! Taking a run to its end through random kills, as an operator who answers truthfully would.

use std::io::{BufRead, BufReader};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use serde_json::Value;

use super::fixture::{Fixture, list, text};
use crate::support::Response;

pub struct Storm {
    pub fixture: Fixture,
    pub rng: Rng,
    pub tally: Tally,
    ledger: Arc<Mutex<Ledger>>,
}

#[derive(Debug, Default)]
pub struct Tally {
    /// Kills of a process that had taken the run up and had not stopped it.
    pub kills_of_live_runs: u64,
    pub other_kills: u64,
    pub settled_as_done: u64,
    pub settled_by_retry: u64,
    pub answers: u64,
}

#[derive(Default)]
struct Ledger {
    /// Each process has a number. A dead one's request that is still on its way counts as lost, so
    /// what the operator reads here stays true.
    process: u64,
    posts: Vec<String>,
}

pub fn answer_to(prompt: &str) -> String {
    format!("{prompt}!")
}

impl Storm {
    /// The server echoes each body.
    pub fn new(seed: u64) -> Self {
        let ledger = Arc::new(Mutex::new(Ledger::default()));
        let kept = ledger.clone();
        let fixture = Fixture::serving(move |request| {
            let mut ledger = kept.lock().unwrap();
            if request.method == "POST" && request.header("x-process")? == ledger.process.to_string() {
                ledger.posts.push(request.body.clone());
            }
            drop(ledger);
            // Gives a kill the time to fall between a request's arrival and its response.
            thread::sleep(Duration::from_millis(2));
            Some(Response::ok(&request.body))
        });
        Self { fixture, rng: Rng::with_seed(seed), tally: Tally::default(), ledger }
    }

    /// The `what` of each POST since the last call, sorted.
    pub fn take_posts(&self) -> Vec<String> {
        let posts = std::mem::take(&mut self.ledger.lock().unwrap().posts);
        let what = |body: &String| text(&serde_json::from_str::<Value>(body).unwrap()["what"]).to_owned();
        let mut posts: Vec<_> = posts.iter().map(what).collect();
        posts.sort();
        posts
    }

    /// Runs `w` until it completes or fails. `fuse` says after how many events each process is killed.
    pub fn see_through(&mut self, id: &str, fuse: impl Fn(&mut Rng) -> Option<usize>) -> Value {
        let (start, mut has_begun) = (["run", "w", "--id", id], false);
        let mut command: Vec<String> = start.map(Into::into).into();
        loop {
            let fuse = fuse(&mut self.rng);
            let (events, was_killed) = self.live(&command, fuse);
            has_begun |= events > 0;
            let status = self.fixture.status(id);
            let is_interrupted = status.as_deref() == Some("interrupted");
            assert!(was_killed || !is_interrupted, "{id} stopped by itself");
            self.tally.kills_of_live_runs += u64::from(events > 0 && is_interrupted);
            self.tally.other_kills += u64::from(was_killed && !(events > 0 && is_interrupted));
            let Some(status) = status else {
                assert!(was_killed && !has_begun, "{id} is lost");
                continue;
            };
            assert_ne!(status, "running", "{id} has no process");
            // An interrupted run may have open pauses too, and they may be answered at once.
            let looks = !is_interrupted || self.rng.u8(..4) == 0;
            let outcome = looks.then(|| self.fixture.json(0, &["runs", "show", id]));
            let pauses = outcome.as_ref().map_or(&[][..], |outcome| list(&outcome["pauses"]));
            command = match (&*status, self.rng.choice(pauses)) {
                ("completed" | "failed", _) => return outcome.unwrap(),
                (_, Some(pause)) => {
                    let resume = ["resume", id, "--pause", text(&pause["id"])].map(Into::into);
                    resume.into_iter().chain(self.answer(pause)).collect()
                }
                ("interrupted", None) if self.rng.bool() => vec!["resume".into(), id.into()],
                ("interrupted", None) => start.map(Into::into).into(),
                _ => panic!("{id} waits for nothing: {outcome:?}"),
            };
        }
    }

    fn answer(&mut self, pause: &Value) -> Vec<String> {
        if pause["kind"] == "input" {
            self.tally.answers += 1;
            return vec![answer_to(text(&pause["prompt"]))];
        }
        let body = text(&pause["request"]["body"]).to_owned();
        if self.ledger.lock().unwrap().posts.contains(&body) {
            self.tally.settled_as_done += 1;
            vec!["--done".into(), body]
        } else {
            self.tally.settled_by_retry += 1;
            vec!["--retry".into()]
        }
    }

    /// Returns how many events the process printed, and whether it was killed.
    pub fn live(&mut self, command: &[impl AsRef<str>], fuse: Option<usize>) -> (usize, bool) {
        self.fixture.grant(&format!("X-Process = '{}'", self.ledger.lock().unwrap().process));
        let arguments: Vec<_> = command.iter().map(AsRef::as_ref).chain(["--events"]).collect();
        let mut running = self.fixture.start(&arguments);
        let mut lines = BufReader::new(running.child().stdout.take().unwrap()).lines();
        let mut events = lines.by_ref().take(fuse.unwrap_or(usize::MAX)).count();
        if let Some(fuse) = fuse {
            // With no event to wait for, the kill falls somewhere in the start-up.
            thread::sleep(Duration::from_micros(self.rng.u64(..if fuse == 0 { 60_000 } else { 5_000 })));
            running.child().kill().unwrap();
        }
        events += lines.count();
        let ran = running.finish();
        assert!(ran.code.is_none() || (events > 0 && ran.code != Some(2)), "{arguments:?}: {}", ran.stderr);
        self.ledger.lock().unwrap().process += 1;
        (events, ran.code.is_none())
    }
}
