//! A project whose store is a database, and servers that each have a copy of its files.

use std::fs::{self, File};
use std::ops::Deref;
use std::process::Command;
use std::sync::{Arc, Condvar, Mutex};

use serde_json::{Value, json};

use crate::agents::fixture::Fixture;
use crate::agents::model::Prompt;
use crate::serve::fixture::{Client, OPERATOR, Served};
use crate::support::postgres::Postgres;
use crate::support::{Project, Request, Response, wait_until};

pub const KEY_FILE: &str = ".config/tenon/vault.key";
pub const KEY: &str = "the-key-that-all-these-servers-have";

/// POSTs `input.text` to the shop, which echoes it.
pub const POST: (&str, &str) = (
    "tools/post.yaml",
    "body: |\n  return (await fetch('$SHOP', {method: 'POST', body: input.text})).text()",
);

/// Two POSTs, `MESSAGE first` and `MESSAGE second`.
pub const TWICE: (&str, &str) = (
    "workflows/twice.yaml",
    "nodes:
  - {id: start, type: start, next: note}
  - {id: note, type: set_state, data: {key: begun, value: yes}, next: first}
  - {id: first, type: tool, data: {tool_ref: post, parameters: {text: '{{input}} first'}}, next: second}
  - {id: second, type: tool, data: {tool_ref: post, parameters: {text: '{{input}} second'}}, next: end}
  - {id: end, type: stop, data: {reply: '{{tool_result.result}}'}}",
);

/// A model's answer to the message, which is the message, and then a POST of that.
pub const THINK: (&str, &str) = (
    "workflows/think.yaml",
    "nodes:
  - {id: start, type: start, next: note}
  - {id: note, type: set_state, data: {key: begun, value: yes}, next: think}
  - {id: think, type: llm, data: {prompt: '{{input}}', output_key: said}, next: post}
  - {id: post, type: tool, data: {tool_ref: post, parameters: {text: '{{said}}'}}, next: end}
  - {id: end, type: stop, data: {reply: '{{tool_result.result}}'}}",
);

pub struct Fleet {
    /// Its own folder is the operator's, where commands are run.
    fixture: Fixture,
    pub url: String,
    /// Holds back the answers of the shop and of the model.
    pub gate: Arc<Gate>,
}

/// A server, with its folder.
pub struct Member {
    served: Served,
    pub project: Project,
}

#[derive(Default)]
pub struct Gate {
    is_shut: Mutex<bool>,
    opened: Condvar,
}

impl Fleet {
    /// On a database of the shared cluster, with a lease that no test outlasts.
    pub fn new(files: &[(&str, &str)], settings: &str) -> Self {
        Self::on(Postgres::shared(), 600, files, settings)
    }

    pub fn on(postgres: &Postgres, lease_seconds: u16, files: &[(&str, &str)], settings: &str) -> Self {
        let gate = Arc::<Gate>::default();
        let (models, shops) = (gate.clone(), gate.clone());
        let model = move |prompt: &Prompt| models.pass(prompt.obey());
        let shop = move |request: &Request| Some(shops.pass(Response::ok(&request.body)));
        Self {
            gate,
            ..Self::of(Fixture::with_servers(files, model, shop), postgres, lease_seconds, settings)
        }
    }

    /// `$SERVER` in the settings stands for a server's name.
    pub fn of(fixture: Fixture, postgres: &Postgres, lease_seconds: u16, settings: &str) -> Self {
        let url = postgres.database();
        let grant = "[grants.post]\nhttp = [{url = '$SHOP', headers = {X-Server = '$SERVER'}}]";
        fixture.settings(&format!("store = '{url}'\nlease_seconds = {lease_seconds}\n{settings}\n{grant}"));
        fixture.write(POST.0, POST.1).write(KEY_FILE, KEY);
        Self { fixture, url, gate: Arc::default() }
    }

    pub fn servers<const N: usize>(&self) -> [Member; N] {
        std::array::from_fn(|number| Member::start(self.folder(&number.to_string()), &[]))
    }

    /// A copy of the project's files.
    pub fn folder(&self, name: &str) -> Project {
        let copy = Project::new(&[]);
        let copied =
            Command::new("cp").arg("-r").arg(self.project.path().join(".")).arg(copy.path()).status();
        assert!(copied.unwrap().success());
        let settings = fs::read_to_string(copy.path().join("tenon.toml")).unwrap();
        copy.write("tenon.toml", settings.replace("$SERVER", name));
        let _ = fs::remove_dir_all(copy.path().join(".tenon"));
        copy
    }

    /// The body of each POST, with the name of the server that sent it.
    pub fn posts(&self) -> Vec<String> {
        let shown =
            |request: &Request| format!("{} from {}", request.body, request.header("x-server").unwrap());
        self.shop.requests().iter().map(shown).collect()
    }

    pub fn until_posts(&self, count: usize) {
        wait_until(&format!("{count} POSTs have arrived"), || self.shop.requests().len() >= count);
    }

    pub fn until_prompts(&self, count: usize) {
        wait_until(&format!("the model is asked {count} times"), || self.model.requests().len() >= count);
    }
}

impl Deref for Fleet {
    type Target = Fixture;

    fn deref(&self) -> &Fixture {
        &self.fixture
    }
}

impl Member {
    pub fn start(project: Project, arguments: &[&str]) -> Self {
        let mut command = project.command(&[&["serve", "--listen", "0", "--json"], arguments].concat());
        // A pipe that nobody reads would fill up.
        command.stderr(File::create(project.path().join("log")).unwrap());
        Self { served: Served::spawn(command.env("TENON_TOKEN", OPERATOR)), project }
    }

    /// Sends SIGSTOP, and waits for it: on a busy machine, some threads go on for a while.
    pub fn freeze(&self) {
        self.signal("STOP");
        let is_stopped = |thread: fs::DirEntry| {
            fs::read_to_string(thread.path().join("status")).is_ok_and(|status| status.contains("State:\tT"))
        };
        let threads = || fs::read_dir(format!("/proc/{}/task", self.pid())).unwrap().flatten();
        wait_until("the server is frozen", || threads().all(is_stopped));
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.project.path().join("log")).unwrap()
    }

    /// Waits for it to exit with the status 0, and returns what it has logged.
    pub fn finish(self) -> String {
        self.served.finish().expect(0);
        fs::read_to_string(self.project.path().join("log")).unwrap()
    }
}

impl Deref for Member {
    type Target = Served;

    fn deref(&self) -> &Served {
        &self.served
    }
}

impl Client {
    /// The value of `tenon_NAME`.
    pub fn metric(&self, name: &str) -> usize {
        let (metrics, prefix) = (self.metrics(), format!("tenon_{name} "));
        metrics.lines().find_map(|line| line.strip_prefix(&prefix)).unwrap().parse().unwrap()
    }

    pub fn until_health(&self, wanted: &str) {
        let expected = (if wanted == "ok" { 200 } else { 503 }, json!({ "status": wanted }));
        wait_until(&format!("its health is `{wanted}`"), || {
            let reply = self.send("GET /api/health", &[], "");
            (reply.status, serde_json::from_slice::<Value>(&reply.bytes()).unwrap()) == expected
        });
    }
}

impl Gate {
    pub fn shut(&self) {
        *self.is_shut.lock().unwrap() = true;
    }

    pub fn open(&self) {
        *self.is_shut.lock().unwrap() = false;
        self.opened.notify_all();
    }

    pub fn pass<T>(&self, held: T) -> T {
        drop(self.opened.wait_while(self.is_shut.lock().unwrap(), |is_shut| *is_shut).unwrap());
        held
    }
}

/// A request to start a run whose id and message are both `id`.
pub fn order(workflow: &str, id: &str) -> String {
    json!({ "workflow": workflow, "id": id, "message": id }).to_string()
}
