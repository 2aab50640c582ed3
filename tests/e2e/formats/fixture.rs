//! The samples of version 1, unpacked beside the shop and the model that their runs were talking to.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::serve::fixture::{OPERATOR, Served};
use crate::support::postgres::Postgres;
use crate::support::python::COMPONENTIZE_PY;
use crate::support::{CommandOutput, Project, Request, Response, Server, repository};

const VAULT_KEY: &str = "the key of the samples of version 1";

#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    LocalStore,
    Backup,
    Dump,
}

pub struct Samples {
    pub project: Project,
    /// It is the proxy of `shop.test`, so that no stored definition holds a port.
    shop: Server,
    source: Source,
    store: String,
    /// The profile of commands that name none.
    pub profile: &'static str,
}

impl Samples {
    pub fn open(source: Source) -> Self {
        let project = Project::new(&[]);
        let archive = repository().join("tests/e2e/formats/version-1/stored.tar.xz");
        let mut tar = Command::new("tar");
        tar.args(["--no-same-owner", "--transform=s,^project,.,", "-xJf"]).arg(archive);
        assert!(tar.current_dir(project.path()).status().unwrap().success());
        let store = if source == Source::Dump { Postgres::shared().database() } else { "local".to_owned() };
        let samples = Self {
            project,
            shop: Server::start(|request| Some(answer(request))),
            source,
            store,
            profile: "",
        };
        let path = samples.project.path();
        match source {
            Source::LocalStore => {}
            Source::Backup => {
                fs::remove_dir_all(path.join(".tenon/store")).unwrap();
                samples.tenon(&["runs", "restore", "backup"]).expect(0);
            }
            Source::Dump => {
                fs::remove_dir_all(path.join(".tenon")).unwrap();
                Postgres::shared().load(&samples.store, &path.join("dump.sql"));
            }
        }
        samples
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.project.command(arguments);
        command.env("HTTP_PROXY", &self.shop.url).env("COMPONENTIZE_PY", &*COMPONENTIZE_PY);
        command.env("TENON_VAULT_KEY", VAULT_KEY).env("TENON_STORE", &self.store);
        command.env("TENON_PROFILE", self.profile);
        command
    }

    pub fn tenon(&self, arguments: &[&str]) -> CommandOutput {
        self.command(arguments).output().unwrap().into()
    }

    #[track_caller]
    pub fn json(&self, code: i32, arguments: &[&str]) -> Value {
        self.tenon(&[arguments, &["--json"]].concat()).expect(code).json()
    }

    /// Resumes a run, and expects it to reach this status.
    #[track_caller]
    pub fn resume(&self, status: &str, arguments: &[&str]) -> Value {
        let mut run = self.tenon(&[&["resume", "--json"], arguments].concat()).json();
        // A run from a backup may have gone on since, so it asks before it sends.
        while let Some(pause) = self.doubt(&run) {
            run = self.tenon(&["resume", "--json", arguments[0], "--pause", &pause, "--retry"]).json();
        }
        assert_eq!(run["status"], status, "{run:#}");
        run
    }

    /// The pause at which a restored run asks whether a request has arrived.
    pub fn doubt(&self, run: &Value) -> Option<String> {
        let pauses = run["pauses"].as_array().filter(|_| self.source == Source::Backup)?;
        let pause = pauses.iter().find(|pause| pause["kind"] == "unknown_outcome")?;
        pause["id"].as_str().map(str::to_owned)
    }

    /// A server, and the token of the tenant `acme`.
    pub fn serve(&self) -> (Served, String) {
        let file = if self.source == Source::Dump { "postgres.token" } else { "local.token" };
        let mut command = self.command(&["serve", "--listen", "0", "--json"]);
        let token = fs::read_to_string(self.project.path().join(file)).unwrap();
        (Served::spawn(command.env("TENON_TOKEN", OPERATOR)), token)
    }

    /// What the shop and the model are sent during `work`.
    pub fn sent_by(&self, work: impl FnOnce()) -> Vec<Request> {
        let before = self.shop.requests().len();
        work();
        let mut sent = self.shop.requests().split_off(before);
        sent.iter_mut().for_each(|request| request.path = request.path.replace("http://shop.test", ""));
        sent
    }
}

fn answer(request: &Request) -> Response {
    if !request.path.ends_with("/chat/completions") {
        return Response::ok(json!({ "ready": true }));
    }
    let (message, finish_reason) = (json!({ "role": "assistant", "content": "Noted." }), "stop");
    if serde_json::from_str::<Value>(&request.body).unwrap()["stream"] != true {
        return Response::ok(json!({ "choices": [{ "message": message, "finish_reason": finish_reason }] }));
    }
    let event = json!({ "choices": [{ "index": 0, "delta": message, "finish_reason": finish_reason }] });
    let headers = vec![("content-type", "text/event-stream".to_owned())];
    Response { status: 200, headers, body: format!("data: {event}\n\ndata: [DONE]\n\n") }
}
