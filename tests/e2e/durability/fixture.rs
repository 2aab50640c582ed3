//! A project whose guests may reach one scripted server.

use std::collections::HashMap;
use std::fs;
use std::ops::Deref;
use std::process::{Child, Command};
use std::sync::{Arc, Mutex, OnceLock};

use serde_json::{Value, json};

use crate::support::{CommandOutput, Project, Request, Response, Server, wait_until};

/// Starts the workflow `w` as the run `r`.
pub const RUN: &[&str] = &["run", "w", "--id", "r"];

/// A line of each body, so that it can say `await post("/path")`.
const PRELUDE: &str = "const send = (method) => (path, body) => fetch('URL' + path, {method, body}); \
    const text = (method) => async (path, body) => (await send(method)(path, body)).text(); \
    const get = text('GET'), post = text('POST');\n";

pub struct Fixture {
    project: Project,
    pub server: Server,
    released: Arc<OnceLock<()>>,
}

/// A process that does not outlive its test.
pub struct Running(Option<Child>);

impl Fixture {
    /// The server answers the nth request for `/PATH` with the body `/PATH n`. A query such as
    /// `?503,hold,drop,to/other` scripts its first answers: a status, a wait for [`Fixture::release`], a
    /// broken connection, or a redirect.
    pub fn new() -> Self {
        let (released, counts) = (Arc::new(OnceLock::new()), Mutex::new(HashMap::<String, usize>::new()));
        let gate = released.clone();
        let mut fixture = Self::serving(move |request| {
            let (path, script) = request.path.split_once('?').unwrap_or((&request.path, ""));
            let nth = *counts.lock().unwrap().entry(path.to_owned()).and_modify(|n| *n += 1).or_insert(1);
            let mut response = Response::ok(format!("{path} {nth}"));
            match script.split(',').nth(nth - 1).unwrap_or_default() {
                "" => {}
                "hold" => _ = gate.wait(),
                "drop" => return None,
                step => match step.strip_prefix("to") {
                    Some(to) => (response.status, response.headers) = (303, vec![("location", to.into())]),
                    None => response.status = step.parse().unwrap(),
                },
            }
            Some(response)
        });
        fixture.released = released;
        fixture
    }

    pub fn serving(answer: impl Fn(&Request) -> Option<Response> + Send + Sync + 'static) -> Self {
        Self { project: Project::new(&[]), server: Server::start(answer), released: Arc::default() }
    }

    /// A workflow `w` whose one step, `a`, runs this body with these settings.
    pub fn of_body(body: &str, settings: &str) -> Self {
        let fixture = Self::new();
        fixture.node("act", body).flow("w", &format!("- {{id: a, type: act, next: done, {settings}}}"));
        fixture
    }

    /// The nodes begin at `a` and may lead to the stop `done`.
    pub fn flow(&self, name: &str, nodes: &str) -> &Self {
        let stop = if nodes.contains(": done") { "- {id: done, type: stop}" } else { "" };
        let indent = |line: &str| format!("{}{line}\n", if line.starts_with('-') { "" } else { "  " });
        let nodes: String = nodes.lines().map(str::trim).map(indent).collect();
        let text = format!("nodes:\n- {{id: start, type: start, next: a}}\n{nodes}{stop}");
        self.write(&format!("workflows/{name}.yaml"), text);
        self
    }

    pub fn node(&self, name: &str, body: &str) -> &Self {
        self.guest(&format!("nodes/{name}"), body, json!({}))
    }

    pub fn tool(&self, name: &str, body: &str) -> &Self {
        self.guest(&format!("tools/{name}"), body, json!({}))
    }

    pub fn guest(&self, file: &str, body: &str, mut fields: Value) -> &Self {
        fields["body"] = format!("{PRELUDE}{body}").replace("URL", &self.server.url).into();
        self.write(&format!("{file}.json"), fields.to_string());
        self.grant("")
    }

    /// Gives each guest the server, with these headers, and each node the tools and the workflows
    /// named `child…`.
    pub fn grant(&self, headers: &str) -> &Self {
        let children = self.names("workflows").into_iter().filter(|name| name.starts_with("child"));
        let callable = self.names("tools").into_iter().chain(children.map(|name| format!("workflow:{name}")));
        let grants = [("nodes", callable.collect()), ("tools", json!([]))].map(|(folder, tools)| {
            let http = format!("{{ url = '{}', headers = {{ {headers} }} }}", self.server.url);
            let grant = |name| format!("[grants.{name}]\nhttp = [{http}]\ntools = {tools}\n");
            self.names(folder).into_iter().map(grant).collect::<String>()
        });
        self.write("tenon.toml", grants.concat());
        self
    }

    fn names(&self, folder: &str) -> Vec<String> {
        let files = fs::read_dir(self.path().join(folder)).into_iter().flatten();
        files.map(|file| file.unwrap().path().file_stem().unwrap().to_str().unwrap().to_owned()).collect()
    }

    pub fn read(&self, file: &str) -> Vec<u8> {
        fs::read(self.path().join(file)).unwrap()
    }

    /// The paths that were asked for, in order and without their scripts.
    pub fn paths(&self) -> Vec<String> {
        let requests = self.server.requests();
        requests.iter().map(|request| request.path.split('?').next().unwrap().to_owned()).collect()
    }

    pub fn count(&self, path: &str) -> usize {
        self.paths().iter().filter(|asked| *asked == path).count()
    }

    pub fn release(&self) {
        self.released.get_or_init(|| ());
    }

    pub fn start(&self, arguments: &[&str]) -> Running {
        Running(Some(self.spawn(arguments)))
    }

    /// Another program, in the folder and environment that the binary would have.
    pub fn wrapper(&self, program: &str, arguments: &[&str]) -> Command {
        let (tenon, mut wrapper) = (self.command(&[]), Command::new(program));
        wrapper.args(arguments).current_dir(self.path()).env_clear();
        wrapper.envs(tenon.get_envs().filter_map(|(name, value)| Some((name, value?))));
        wrapper
    }

    /// Starts [`RUN`], and returns once it has asked for `path`.
    pub fn run_until(&self, path: &str) -> Running {
        let running = self.start(RUN);
        wait_until(path, || self.count(path) > 0);
        running
    }

    /// Resumes the run `r`.
    #[track_caller]
    pub fn resume(&self, code: i32, arguments: &[&str]) -> Value {
        self.json(code, &[&["resume", "r"], arguments].concat())
    }

    /// The trace of the run `r`, once there is one and it is so.
    pub fn trace_when(&self, what: &str, is_so: impl Fn(&Value) -> bool) -> Value {
        let mut trace = Value::Null;
        wait_until(what, || {
            trace = self.tenon(&["runs", "show", "r", "--json"]).json();
            trace["steps"].is_array() && is_so(&trace)
        });
        trace
    }

    pub fn status(&self, id: &str) -> Option<String> {
        let runs = self.json(0, &["runs", "list"]);
        Some(list(&runs).iter().find(|run| run["run_id"] == id)?["status"].as_str()?.to_owned())
    }

    /// Expects the command to fail with this exit status, and returns what it said.
    #[track_caller]
    pub fn refusal(&self, code: i32, arguments: &[&str]) -> String {
        self.tenon(arguments).expect(code).stderr
    }
}

impl Deref for Fixture {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.project
    }
}

impl Drop for Fixture {
    fn drop(&mut self) {
        self.release();
    }
}

impl Running {
    pub fn child(&mut self) -> &mut Child {
        self.0.as_mut().unwrap()
    }

    pub fn signal(&mut self, name: &str) {
        let kill = format!("kill -{name} {}", self.child().id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    /// What it prints must fit in a pipe.
    pub fn finish(mut self) -> CommandOutput {
        wait_until("the process ends", || self.child().try_wait().unwrap().is_some());
        self.0.take().unwrap().wait_with_output().unwrap().into()
    }

    pub fn kill(mut self) -> CommandOutput {
        self.child().kill().unwrap();
        self.finish()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(child) = &mut self.0 {
            _ = (child.kill(), child.wait());
        }
    }
}

#[track_caller]
pub fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("{value} is not a list"))
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text"))
}

/// One field of each element, as a list.
pub fn column(values: &[Value], field: &str) -> Value {
    values.iter().map(|value| value[field].clone()).collect()
}

/// The id of the open pause with this prompt.
#[track_caller]
pub fn pause_id<'a>(outcome: &'a Value, prompt: &str) -> &'a str {
    let pause = list(&outcome["pauses"]).iter().find(|pause| pause["prompt"] == prompt);
    text(&pause.unwrap_or_else(|| panic!("`{prompt}` is not asked in {outcome}"))["id"])
}
