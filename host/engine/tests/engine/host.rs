//! The least that a host must do around the engine: link a program, claim its run, and add answers.

use std::fs;
use std::sync::Arc;

use serde_json::json;
use tempfile::TempDir;
use tenon_engine::{Environment, Runner, StartReason, drive, replay};
use tenon_journal::{
    Answer, Decision, Entry, History, Journal, Outcome, Purpose, Resumed, SubmittedAnswer, now_us,
};
use tenon_link::config::ConfigFile;
use tenon_link::{Linker, OWN_FOLDER, Program, Workspace};
use tenon_store::MemoryStore;
use tenon_store::{Durability, Status, Store};

use crate::case::{self, Action, Case};
use crate::server::Server;

const RUN: &str = "run";

const WEBHOOKS: [(&str, &str, &str); 4] = [
    ("get", "GET", ""),
    ("post", "POST", ""),
    ("put", "PUT", "idempotent: true"),
    ("guarded", "POST", "require_approval: true"),
];

/// Each custom node's name, its handles other than `default`, and the expression that gives its result.
const NODES: [(&str, &str, &str); 4] = [
    ("in_turn", "item", "state.get('items').map((item) => host.branch('item', {item}))"),
    ("together", "item", "await Promise.all(state.get('items').map((item) => host.branch('item', {item})))"),
    ("settled", "item", "await Promise.allSettled(state.get('items').map(() => host.branch('item')))"),
    ("race", "left, right", "await Promise.race([host.branch('left'), host.branch('right')])"),
];

const MODEL: &str = r#"
[[providers.scripted.replies]]
when = { after_tool = "*", model = "flaky" }
error = "the model is down"

[[providers.scripted.replies]]
when = { after_tool = "*" }
text = "the tool has answered"
"#;

pub struct Host {
    pub store: Arc<MemoryStore>,
    pub server: Server,
    folder: TempDir,
    case: Case,
}

impl Host {
    pub async fn new(case: Case) -> Self {
        let store = Arc::<MemoryStore>::default();
        let server = Server::start(case.responses, store.clone()).await;
        let host = Self { store, server, folder: tempfile::tempdir().unwrap(), case };
        let (url, mut settings) = (&host.server.url, MODEL.to_owned());
        for (name, method, option) in WEBHOOKS {
            let tool = format!(
                "type: webhook\ndescription: Sends a request\n{option}\n\
                 input_schema: {{type: object, properties: {{path: {{}}}}}}\n\
                 config: {{method: {method}, url: '{url}/{{path}}'}}"
            );
            host.write(&format!("tools/{name}.yaml"), &tool);
            settings += &format!("[grants.{name}]\nhttp = ['{url}']\n");
        }
        for name in ["post", "guarded", "inner"] {
            settings += &format!(
                "[[providers.scripted.replies]]\nwhen = {{ offers = '{name}' }}\n\
                 tool_calls = [{{ name = '{name}', arguments = {{ path = 'order' }} }}]\n"
            );
        }
        for (name, handles, result) in NODES {
            let node = format!("handles: [{handles}, default]\nbody: |\n  state.set('out', {result});");
            host.write(&format!("nodes/{name}.yaml"), &node);
        }
        host.write("tenon.toml", &(settings + case.settings));
        host.write_workflows(("", ""));
        host
    }

    /// Returns `None` if the process dies. An action can be repeated under the same `token`.
    pub async fn perform(&self, action: Action, token: &str) -> Option<Outcome> {
        if let case::ResumeAfterPowerFailure = action {
            self.store.lose_unsynced_batches();
        }
        let outcome = self.advance(action, token, None).await;
        if self.store.has_crashed() {
            self.store.restart();
            return None;
        }
        Some(outcome.unwrap())
    }

    pub async fn answer(&self, action: Action, pause: &str) -> Outcome {
        self.advance(action, "recovery", Some(pause)).await.unwrap()
    }

    /// Says where the replay first differs from the journal.
    pub async fn replay(&self, edit: (&str, &str)) -> String {
        self.write_workflows(edit);
        let (runner, program) = self.link().await;
        let batches = self.store.journal(RUN).await.unwrap();
        let history = History::read(&batches, Purpose::Replay).unwrap();
        let (_, difference) = replay(&runner, RUN, program, history).await.unwrap();
        assert_eq!(self.store.journal(RUN).await.unwrap(), batches, "a replay must store nothing");
        self.write_workflows(("", ""));
        difference.map_or("same".to_owned(), |difference| format!("differs at {}", difference.node_id))
    }

    async fn advance(&self, action: Action, token: &str, pause: Option<&str>) -> tenon_base::Result<Outcome> {
        let (runner, program) = self.link().await;
        let journal = Journal::claim(self.store.clone(), RUN).await?;
        let (entries, reason) = if journal.is_new().await {
            let start = json!({
                "format": tenon_journal::Format::default(), "run_id": RUN, "workflow": "main",
                "pin": program.pin.digest(), "state": { "input": "Hello", "items": ["a", "b"] },
                "given": "", "timezone": "UTC", "locale": "en", "strict": false, "time": now_us(),
            });
            (vec![Entry::Start(serde_json::from_value(start).unwrap())], StartReason::Started)
        } else {
            let history = runner.environment.history_of(&journal).await?;
            let mut entries = vec![Entry::Resumed(Resumed { time: now_us(), ..Resumed::default() })];
            match answer_of(action).filter(|_| history.pauses.closed_by(token).is_none()) {
                Some(answer) => {
                    let first = history.pauses.list().into_iter().min_by_key(|pause| pause.prompt.clone());
                    let given = SubmittedAnswer {
                        answer,
                        attachments: None,
                        token: token.to_owned(),
                        is_approver: true,
                        by: None,
                    };
                    entries.extend(history.pauses.answer(pause.unwrap_or(&first.unwrap().id), &given)?);
                }
                None if matches!(history.status(), Status::Completed | Status::Paused) => {
                    return Ok(history.outcome(RUN));
                }
                None => {}
            }
            (entries, StartReason::Resumed)
        };
        journal.add(&entries);
        journal.commit(Durability::Process).await?;
        let history = runner.environment.history_of(&journal).await?;
        drive(&runner, program, history, journal, reason).await
    }

    /// Makes everything anew except the store, as a new process would.
    async fn link(&self) -> (Runner, Arc<Program>) {
        let root = self.folder.path();
        let config = ConfigFile::of_project(root, &root.join(OWN_FOLDER));
        let workspace = Workspace::new(root.to_owned(), config, self.store.clone(), false, [].into());
        let program = Linker::new(&workspace).unwrap().program("workflows/main.yaml").await.unwrap();
        (Runner::new(Environment::new(workspace.into()).into()), program.into())
    }

    fn write_workflows(&self, (old, new): (&str, &str)) {
        for (name, nodes) in self.case.workflows {
            let nodes = nodes.replace(old, new);
            let first = nodes.split([' ', ',']).skip_while(|word| *word != "{id:").nth(1).unwrap();
            let listed = Vec::from_iter(nodes.trim().lines().map(str::trim)).join("\n- ");
            let text = format!("nodes:\n- {{id: start, type: start, next: {first}}}\n- {listed}\n");
            self.write(&format!("workflows/{name}.yaml"), &text);
        }
    }

    fn write(&self, file: &str, text: &str) {
        let path = self.folder.path().join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
}

fn answer_of(action: Action) -> Option<Answer> {
    Some(match action {
        case::Say(text) => Answer::Text(text.to_owned()),
        case::Approve => Answer::Decide(Decision { approved: true, ..Decision::default() }),
        case::Reject => Answer::Decide(Decision::default()),
        case::SendAgain => Answer::Retry,
        case::MarkDone(body) => Answer::Done(body.to_owned()),
        case::MarkFailed => Answer::Fail,
        _ => return None,
    })
}
