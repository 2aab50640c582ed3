//! Large values, many pauses, and many runs that sync at once.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use serde_json::{Value, json};
use tempfile::TempDir;
use tenon::{Answer, Input, Project, Resume};

use crate::componentize_py::COMPONENTIZE_PY;
use crate::measure::{
    Target, block_on, folder, in_turns, median, peer, python, report, sample, sample_process, tenon, verdict,
};
use crate::scale::journal_bytes;
use crate::steps::Counter;

const SETTINGS: (&str, &str) = ("tenon.toml", "limits.max_steps = 1000000");
const RECORDS: u64 = 98_000;
const SAMPLES: usize = 7;

pub fn all() {
    echoed();
    pushed();
    passed_on();
    summed();
    paused();
    crowded();
}

/// A project whose workflow `main` has these nodes one after another, and replies with `reply`.
fn chain(nodes: &[String], reply: &str, files: &[(&str, &str)]) -> TempDir {
    let node = |(index, node)| format!("- {{id: n{index}, {node}, next: n{}}}\n", index + 1);
    let (listed, last) = (nodes.iter().enumerate().map(node).collect::<String>(), nodes.len());
    let workflow = format!(
        "nodes:\n- {{id: start, type: start, next: n0}}\n{listed}- {{id: n{last}, type: stop, data: {{reply: '{reply}'}}}}"
    );
    folder(&[&[SETTINGS, ("workflows/main.yaml", &workflow)], files].concat())
}

/// A state of 9 MB for `RECORDS` records.
fn records(count: u64) -> String {
    let record = |id| {
        let region = ["west", "east", "north"][id as usize % 3];
        json!({ "id": id, "name": format!("Customer {id}"), "region": region, "cents": id * 37 % 10_000, "tags": ["new", "retail"] })
    };
    json!({ "records": (0..count).map(record).collect::<Value>() }).to_string()
}

fn run_once(root: &Path, arguments: &[&str]) {
    let output = tenon(root, &[&["run", "main"], arguments].concat()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

fn report_size(work: &str, bytes: f64, (other, theirs): (&str, f64), most: f64) {
    let (ours_kb, theirs_kb, ratio) = (bytes / 1e3, theirs / 1e3, bytes / theirs);
    let is_met = verdict(ratio <= most);
    println!(
        "| {work} | {ours_kb:.0} KB | {other}: {theirs_kb:.0} KB | {ratio:.2}× the size | ≤ {most}× | {is_met} |"
    );
}

fn echoed() {
    let line = |number| format!("Olá, \"Lisbon\": {number} °C and a steady wind off the river.\n");
    let message = (0..50_000).map(line).collect::<String>() + ".";
    let echo = "type: tool, data: {tool_ref: echo, parameters: {text: '{{input}}'}, output_key: echoed}";
    let files = [("tools/echo.yaml", "body: return input.text"), ("message", &message)];
    let project = chain(&[echo.to_owned()], "{{echoed.result}}", &files);
    run_once(project.path(), &["--message-file", "message"]);
    let once = ("the value as JSON", json!(message).to_string().len() as f64);
    report_size(
        "The journal of a tool's argument and result of 3 MB",
        journal_bytes(project.path()),
        once,
        1.2,
    );
}

/// Twice the items take twice the space if growth is linear, and four times if it is quadratic.
fn pushed() {
    for (place, name) in [("state", "the state"), ("kv", "`kv`")] {
        let [half, whole] = [1000, 2000].map(|items| {
            let workflow = format!(
                "nodes:
                  - {{id: start, type: start, next: again}}
                  - {{id: again, type: loop, data: {{state_key: never, max_steps: {items}, on_limit: exit}}, next: {{continue: push, exit: end}}}}
                  - {{id: push, type: push, next: again}}
                  - {{id: end, type: stop}}"
            );
            let node = format!(
                "body: |
                  const list = {place}.get('list', []);
                  list.push({{id: list.length, name: `Customer ${{list.length}}`, tags: ['new', 'west']}});
                  {place}.set('list', list);"
            );
            let project = folder(&[SETTINGS, ("workflows/main.yaml", &workflow), ("nodes/push.yaml", &node)]);
            run_once(project.path(), &[]);
            journal_bytes(project.path())
        });
        let work = format!("The store's log for a list in {name} that is got, pushed to and set 2,000 times");
        report_size(&work, whole, ("1,000 times", half), 2.2);
    }
}

fn passed_on() {
    // The steps take turns with two keys, because ten copies at once would pass the state's limit.
    let key = |step: usize| ["records", "copy"][step % 2];
    let copy = |step| format!("type: set_state, data: {{key: {}, from_key: {}}}", key(step + 1), key(step));
    let state = records(RECORDS * 10 / 9);
    let folder = chain(&(0..10).map(copy).collect::<Vec<_>>(), "done", &[("state.json", &state)]);
    let (root, file) = (folder.path(), folder.path().join("state.json"));
    let project = Project::open(root).unwrap().without_state();
    let mut ours = || {
        let (project, file) = (project.clone(), file.clone());
        block_on(async move {
            let workflow = project.workflow("main").await.unwrap();
            let run = || async {
                let outcome = workflow.run_json(fs::read_to_string(&file).unwrap(), Input::default()).await;
                assert_eq!(outcome.unwrap().reply, "done");
            };
            sample(run).await
        })
    };
    let mut copies = File::create(root.join("copies")).unwrap();
    let mut bare = || {
        let once = |_| {
            let (began, text) = (Instant::now(), fs::read(&file).unwrap());
            std::hint::black_box(tenon_base::digest(&text));
            copies.write_all(&text).and_then(|()| copies.sync_data()).unwrap();
            began.elapsed().as_secs_f64() * 1e6
        };
        median((0..SAMPLES).map(once).collect())
    };
    let [ours, bare] = in_turns([&mut ours, &mut bare]);
    let bare = ("reading, hashing and writing it once", bare);
    report("10 MB of records through ten `set_state` steps", ours, bare, Target::Within(3.0));
    block_on(async move { project.close().await });
}

fn summed() {
    const JS: &str = "reduce((sum, record) => sum + record.cents, 0)";
    let (state, sum) = (records(RECORDS), (0..RECORDS).map(|id| id * 37 % 10_000).sum::<u64>().to_string());
    let js = format!("body: state.set('sum', state.get('records').{JS})");
    let node =
        format!("console.log(JSON.parse(require('fs').readFileSync('state.json', 'utf8')).records.{JS})");
    let py =
        "language: python\nbody: state.set('sum', sum(record['cents'] for record in state.get('records')))";
    let run_node = || {
        let mut command = Command::new("node");
        command.args(["-e", &node]);
        command
    };
    let peers: [(_, &str, _, &dyn Fn() -> Command); 2] =
        [("JS", &js, "Node.js", &run_node), ("Python", py, "CPython", &|| python("sum_records.py"))];
    for (language, body, name, peer) in peers {
        let project =
            chain(&["type: sum".to_owned()], "{{sum}}", &[("nodes/sum.yaml", body), ("state.json", &state)]);
        let ours = || {
            let mut command = tenon(project.path(), &["run", "main", "--state", "@state.json"]);
            command.env("COMPONENTIZE_PY", &*COMPONENTIZE_PY);
            command
        };
        let theirs = || {
            let mut command = peer();
            command.current_dir(project.path());
            command
        };
        let [ours, theirs] = in_turns([&mut || sample_process(SAMPLES, &sum, ours), &mut || {
            sample_process(SAMPLES, &sum, theirs)
        }]);
        let work = format!("A whole command that sums 9 MB of records, {language} node");
        report(&work, ours, (name, theirs), Target::Within(1.5));
    }
}

fn paused() {
    let workflow = "nodes:
      - {id: start, type: start, next: all}
      - {id: all, type: each, data: {items: items}, next: {item: ask, default: end}}
      - {id: ask, type: human, data: {prompt: 'Keep {{item}}?'}}
      - {id: end, type: stop}";
    let [(few_commands, few), (many_commands, many)] = [100, 1600].map(|count| {
        let folder = folder(&[SETTINGS, ("workflows/main.yaml", workflow)]);
        let state = json!({ "items": (0..count).collect::<Value>() }).to_string();
        tenon(folder.path(), &["run", "main", "--id", "r", "--state", &state]).output().unwrap();
        let mut pauses = (1..).map(|number| format!("p{number}"));
        let command = sample_process(3 * SAMPLES, r#""paused""#, || {
            tenon(folder.path(), &["resume", "r", "yes", "--json", "--pause", &pauses.next().unwrap()])
        });
        let project = Project::open(folder.path()).unwrap();
        let library = block_on(async move {
            let mut times = Vec::new();
            for pause in pauses.take(3 * SAMPLES) {
                let resume = Resume { pause: Some(pause), ..Resume::with(Answer::Text("yes".into())) };
                let (began, outcome) = (Instant::now(), project.resume("r", resume).await.unwrap());
                times.push(began.elapsed().as_secs_f64() * 1e6);
                assert!((count - 7 * SAMPLES..count).contains(&outcome.pauses.len()));
            }
            project.close().await;
            median(times)
        });
        (command, library)
    });
    for (how, many, few) in
        [("a whole command", many_commands, few_commands), ("through the library", many, few)]
    {
        let work = format!("Answering one of 1,600 pauses in an `each`, {how}");
        report(&work, many, ("one of 100", few), Target::Within(2.0));
    }
}

fn crowded() {
    const RUNS: usize = 256;
    const PASSES: u32 = 10;
    let counter = Counter::new("");
    let (url, runs, passes) = (&counter.server.url, RUNS.to_string(), PASSES.to_string());
    let [rust, js, theirs] = in_turns([
        &mut || counter.pass_among(RUNS, "type: rust_post", PASSES),
        &mut || counter.pass_among(RUNS, "type: post", PASSES),
        &mut || peer(&["langgraph-crowd", url, &runs, &passes]),
    ]);
    for (kind, ours) in [("Rust", rust), ("JS", js)] {
        let work = format!("A synced step with one POST among 256 runs at once, {kind} node");
        report(&work, ours, ("LangGraph on 256 threads", theirs), Target::Faster(10.0));
    }
    counter.close();
}
