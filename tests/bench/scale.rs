//! Large inputs through each interface, beside the same at a tenth of the size.

use std::fs;
use std::path::Path;
use std::time::Instant;

use serde_json::{Value, json};
use tempfile::TempDir;
use tenon::{Answer, Input, Project, Resume};

use crate::measure::{block_on, folder, median, shown, tenon};
use crate::served::{Client, Served};

const SETTINGS: &str = "[limits]\nmax_steps = 1000000\n[mcp_server]\nexpose = ['workflow:main']";
const TURNS: usize = 5;
const DONE: &str = "done";

/// A project whose workflow `main` replies with its message.
struct Case {
    files: Vec<(String, String)>,
    message: String,
    /// It pauses before its end, and what is timed is going on from there.
    is_resumed: bool,
}

impl Case {
    fn write(&self) -> TempDir {
        let files = self.files.iter().map(|(file, text)| (file.as_str(), text.as_str()));
        folder(&files.chain([("tenon.toml", SETTINGS), ("message", &self.message)]).collect::<Vec<_>>())
    }
}

/// Makes a case of a size.
type Maker = fn(usize) -> Case;

pub fn all() {
    let cases: [(&str, Maker, usize); _] = [
        ("A graph of 5,000 nodes", chain, 5000),
        ("A fork into 1,000 JS calls", fork, 1000),
        ("A state of 10 MB, in records", records, 100),
        ("A tool's argument and result of 3 MB", echo, 3_000_000),
        ("A small run among 1,000 definitions", crowded, 1000),
        ("A run of 100,000 steps", |steps| counted(steps, "end"), 100_000),
        ("Resuming it", |steps| Case { is_resumed: true, ..counted(steps, "ask") }, 100_000),
    ];
    println!("\n| Work | Library | CLI | HTTP | MCP | Journal |\n|---|---|---|---|---|---|");
    for (work, make, size) in cases {
        let cases = [make(size / 10), make(size)];
        let folders = cases.each_ref().map(Case::write);
        let roots = folders.each_ref().map(TempDir::path);
        let projects = roots.map(|root| Project::open(root).unwrap());
        let library = compare(&cases, projects.clone().map(Interface::Library));
        projects.into_iter().for_each(|project| block_on(async move { project.close().await }));
        let [small, large] = roots.map(|root| journal_bytes(root) / (1 + TURNS) as f64);
        let journal = format!("{:.0} KB ({:.1}×)", large / 1e3, large / small);
        let command = compare(&cases, roots.map(Interface::Command));
        let servers = roots.map(Served::tenon);
        let [http, mcp] = [Interface::Http, Interface::Mcp]
            .map(|interface| compare(&cases, servers.each_ref().map(|served| interface(served.client()))));
        println!("| {work} | {library} | {command} | {http} | {mcp} | {journal} |");
    }
}

/// The larger case's time, and its ratio to the smaller's. They take turns, after one that fills the caches.
fn compare(cases: &[Case; 2], mut interfaces: [Interface; 2]) -> String {
    let mut turn = || [0, 1].map(|size| time(&cases[size], &mut interfaces[size]));
    turn();
    let turns: Vec<_> = (0..TURNS).map(|_| turn()).collect();
    let [small, large] = [0, 1].map(|size| median(turns.iter().map(|turn| turn[size]).collect()));
    format!("{} ({:.1}×)", shown(large), large / small)
}

fn time(case: &Case, interface: &mut Interface) -> f64 {
    let mut began = Instant::now();
    let mut outcome = interface.run(&case.message);
    if case.is_resumed {
        began = Instant::now();
        outcome = interface.resume(outcome["run_id"].as_str().unwrap());
    }
    let took = began.elapsed().as_secs_f64() * 1e6;
    assert!(outcome["reply"] == case.message, "{:.500}", outcome.to_string());
    took
}

/// Without the zeros that may follow the last record.
pub fn journal_bytes(root: &Path) -> f64 {
    fs::read(root.join(".tenon/store/log")).unwrap().iter().rposition(|byte| *byte != 0).unwrap() as f64
}

enum Interface<'a> {
    Library(Project),
    Command(&'a Path),
    Http(Client),
    Mcp(Client),
}

impl Interface<'_> {
    fn run(&mut self, message: &str) -> Value {
        match self {
            Self::Library(project) => {
                let (project, input) = (project.clone(), Input::message(message));
                let outcome = block_on(async move { project.workflow("main").await?.run(input).await });
                brief(outcome.unwrap())
            }
            Self::Command(root) => printed(root, &["run", "main", "--message-file", "message", "--json"]),
            Self::Http(client) => {
                client.call("POST /api/runs", &json!({ "workflow": "main", "message": message }))
            }
            Self::Mcp(client) => as_outcome(client.call_mcp("workflow_main", json!({ "input": message }))),
        }
    }

    fn resume(&mut self, id: &str) -> Value {
        match self {
            Self::Library(project) => {
                let (project, id, yes) = (project.clone(), id.to_owned(), Answer::Text("yes".into()));
                brief(block_on(async move { project.resume(&id, Resume::with(yes)).await }).unwrap())
            }
            Self::Command(root) => printed(root, &["resume", id, "yes", "--json"]),
            Self::Http(client) => {
                client.call(&format!("POST /api/runs/{id}/resume"), &json!({ "message": "yes" }))
            }
            Self::Mcp(client) => {
                as_outcome(client.call_mcp("tenon_resume", json!({ "run_id": id, "answer": "yes" })))
            }
        }
    }
}

fn brief(outcome: tenon::Outcome) -> Value {
    json!({ "run_id": outcome.run_id, "reply": outcome.reply, "error": outcome.error })
}

fn printed(root: &Path, arguments: &[&str]) -> Value {
    serde_json::from_slice(&tenon(root, arguments).output().unwrap().stdout).unwrap()
}

fn as_outcome(result: Value) -> Value {
    json!({ "run_id": result["structuredContent"]["run_id"], "reply": result["content"][0]["text"] })
}

/// `nodes` begin at `first`, and lead to `end`.
fn case(nodes: impl IntoIterator<Item = String>, reply: &str) -> Case {
    let ends = [
        "id: start, type: start, next: first".into(),
        format!("id: end, type: stop, data: {{reply: '{reply}'}}"),
    ];
    let listed: String = ends.into_iter().chain(nodes).map(|node| format!("- {{{node}}}\n")).collect();
    let files = vec![
        ("workflows/main.yaml".into(), format!("nodes:\n{listed}")),
        ("tools/echo.yaml".into(), "body: return input.text".into()),
    ];
    Case { files, message: DONE.into(), is_resumed: false }
}

fn echoing(id: &str, next: &str) -> String {
    format!(
        "id: {id}, type: tool, data: {{tool_ref: echo, parameters: {{text: '{{{{input}}}}'}}, output_key: {id}}}, next: {next}"
    )
}

fn chain(length: usize) -> Case {
    let id = |index| match index {
        0 => "first".to_owned(),
        _ if index == length => "end".to_owned(),
        _ => format!("n{index}"),
    };
    let node = |index| {
        let (this, next) = (id(index), id(index + 1));
        format!("id: {this}, type: set_state, data: {{key: {this}, value: '{{{{input}}}}'}}, next: {next}")
    };
    case((0..length).map(node), "{{first}}")
}

fn fork(width: usize) -> Case {
    let handles: String = (0..width).map(|index| format!("b{index}: b{index}, ")).collect();
    let frame = [
        format!("id: first, type: fork, next: {{{handles}default: join}}"),
        "id: join, type: join, next: end".into(),
    ];
    case(
        frame.into_iter().chain((0..width).map(|index| echoing(&format!("b{index}"), "join"))),
        "{{b7.result}}",
    )
}

fn looping(passes: usize, node: &str, exit: &str) -> [String; 2] {
    let rule = format!("state_key: never, max_steps: {passes}, on_limit: exit");
    [
        format!("id: first, type: loop, data: {{{rule}}}, next: {{continue: pass, exit: {exit}}}"),
        format!("id: pass, {node}, next: first"),
    ]
}

/// Each page has 100 KB.
fn records(pages: usize) -> Case {
    let mut case = case(looping(pages, "type: page", "end"), "{{input}}");
    let record = "({id, name: `Customer ${id}`, note: 'x'.repeat(40), tags: ['new', 'west']})";
    let body = format!(
        "body: |\n  state.set('pages.{{append}}', Array.from({{length: 1000}}, (_, id) => {record}))"
    );
    case.files.push(("nodes/page.yaml".into(), body));
    case
}

fn echo(bytes: usize) -> Case {
    let line = "Olá, \"Lisbon\": 21 °C and a steady wind off the river.\n";
    let message = format!("{}.", line.repeat(bytes / line.len()));
    Case { message, ..case([echoing("first", "end")], "{{first.result}}") }
}

fn crowded(definitions: usize) -> Case {
    let mut case = case([echoing("first", "end")], "{{first.result}}");
    let workflow = case.files[0].1.clone();
    for index in 0..definitions / 2 {
        case.files.push((format!("tools/t{index}.yaml"), format!("body: return {index}")));
        case.files.push((format!("workflows/w{index}.yaml"), workflow.replace("echo", &format!("t{index}"))));
    }
    case
}

fn counted(steps: usize, exit: &str) -> Case {
    let count = "type: set_state, data: {key: n, from_key: __loop_iterations.first}";
    let ask = (exit == "ask").then(|| "id: ask, type: human, data: {prompt: Sure?}, next: end".to_owned());
    case(looping(steps / 2, count, exit).into_iter().chain(ask), "{{input}}")
}
