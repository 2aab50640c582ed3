//! One pass of a counter loop, stored. Here a pass is two steps: the `loop` and the node that counts.

use std::os::unix::fs::FileExt;
use std::time::Instant;

use serde_json::{Map, Value, json};
use tempfile::TempDir;
use tenon::{Input, Project, Workflow};
use tokio::task::JoinSet;

use crate::measure::{Target, block_on, folder, in_turns, median, peer, report, sample, shown, target_dir};
use crate::served::Client;
use crate::server::{Response, Server};

pub const BUILT_IN: &str = "type: set_state, data: {key: n, from_key: __loop_iterations.again}";
const COUNT: &str = "state.set('n', state.get('n') + 1)";
const CITY: &str = r#"{"city":"Lisbon"}"#;
const PAIRS_OF_RUNS: usize = 31;

pub fn all() {
    let counter = Counter::new("");
    let [built_in, rust, js, theirs] = in_turns([
        &mut || counter.pass(BUILT_IN, 50_000),
        &mut || counter.pass("type: bench/count", 5000),
        &mut || counter.pass("type: count", 3000),
        &mut || peer(&["langgraph-step"]),
    ]);
    for (kind, ours, times) in [("built-in", built_in, 100.0), ("Rust", rust, 30.0), ("JS", js, 10.0)] {
        report(
            &format!("Stored step, {kind} node"),
            ours,
            ("LangGraph with SQLite", theirs),
            Target::Faster(times),
        );
    }
    for (kind, node, passes) in [("built-in", BUILT_IN, 50_000), ("JS", "type: count", 3000)] {
        let [alone, beside] = counter.pass_beside(node, passes, [Value::Null, "x".repeat(1 << 20).into()]);
        report(
            &format!("The {kind} step beside 1 MB of state"),
            beside,
            ("without it", alone),
            Target::Within(1.2),
        );
    }
    counter.close();
}

pub fn posts() {
    let counter = Counter::new("");
    let url = &counter.server.url;
    let [rust, js, theirs, bare] = in_turns([
        &mut || counter.pass("type: rust_post", 200),
        &mut || counter.pass("type: post", 200),
        &mut || peer(&["langgraph-post", url]),
        &mut || bare_post(url),
    ]);
    let peer = "LangGraph, `durability=\"sync\"`";
    for (kind, ours) in [("Rust", rust), ("JS", js)] {
        report(&format!("Synced step with one POST, {kind} node"), ours, (peer, theirs), Target::Faster(3.0));
    }
    println!(
        "| Its write, sync and POST alone, without Tenon | {} | {peer}: {} | {:.1}× faster | | |",
        shown(bare),
        shown(theirs),
        theirs / bare
    );
    counter.close();
}

/// What no synced step can do without. Like a whole run, a sample is the mean of many.
fn bare_post(url: &str) -> f64 {
    const PASSES: usize = 200;
    const RECORD: &[u8] = &[b'x'; 1000];
    let file = tempfile::tempfile_in(target_dir()).unwrap();
    let offsets = || (0..PASSES).map(|pass| (pass * RECORD.len()) as u64);
    offsets().for_each(|offset| file.write_all_at(RECORD, offset).unwrap());
    let mut client = Client::connect(url.trim_start_matches("http://"));
    let passes = move || {
        for offset in offsets() {
            file.write_all_at(RECORD, offset).and_then(|()| file.sync_data()).unwrap();
            client.call("POST /", &json!({ "city": "Lisbon" }));
        }
        std::future::ready(())
    };
    block_on(sample(passes)) / PASSES as f64
}

/// A project with the nodes that count, and the server that one of them posts to.
pub struct Counter {
    pub server: Server,
    project: Project,
    _folder: TempDir,
}

impl Counter {
    /// `store` is the first line of its settings.
    pub fn new(store: &str) -> Self {
        let server = Server::start(|_| Some(Response::ok("{}")));
        let url = &server.url;
        let settings = format!(
            "{store}
            limits.max_steps = 1000000
            [grants]
            bench.state = {{read = ['n'], write = ['n']}}
            post.http = ['{url}']
            rust_post.http = ['{url}']"
        );
        let post = format!("body: |\n  await fetch('{url}', {{method: 'POST', body: '{CITY}'}});\n  {COUNT}");
        let rust_post = format!(
            "language: rust\nbody: |
              http::post({url:?}).header(\"content-type\", \"application/json\").body({CITY:?}).send()?;
              let n: u64 = state::get(\"n\")?.unwrap_or(0);
              Ok(state::set(\"n\", &(n + 1))?)"
        );
        let folder = folder(&[
            ("tenon.toml", &settings),
            ("nodes/count.yaml", &format!("body: {COUNT}")),
            ("nodes/post.yaml", &post),
            ("nodes/rust_post.yaml", &rust_post),
        ]);
        let project = Project::with_plugins(
            &folder,
            [("bench", std::fs::read(target_dir().join("guests/bench.wasm")).unwrap())],
        )
        .unwrap();
        Self { server, project, _folder: folder }
    }

    /// The time of a whole run, with its start and its last sync, divided by its passes.
    pub fn pass(&self, node: &str, passes: u32) -> f64 {
        let workflow = self.workflow(node, passes);
        block_on(async move { sample(|| count(&workflow, passes, Value::Null)).await }) / f64::from(passes)
    }

    /// The time of this many runs at once, divided by all their passes.
    pub fn pass_among(&self, runs: usize, node: &str, passes: u32) -> f64 {
        let workflow = self.workflow(node, passes);
        let all = move || {
            let run = |workflow| async move { count(&workflow, passes, Value::Null).await };
            std::iter::repeat_n(workflow.clone(), runs).map(run).collect::<JoinSet<_>>().join_all()
        };
        block_on(sample(all)) / f64::from(passes) / runs as f64
    }

    /// The same beside each of two values. They alternate, since the machine's pace varies by more than they do.
    fn pass_beside(&self, node: &str, passes: u32, untouched: [Value; 2]) -> [f64; 2] {
        let workflow = self.workflow(node, passes);
        block_on(async move {
            let mut times = [Vec::new(), Vec::new()];
            for which in [0, 1].repeat(PAIRS_OF_RUNS) {
                let (counting, began) = (count(&workflow, passes, untouched[which].clone()), Instant::now());
                counting.await;
                times[which].push(began.elapsed().as_secs_f64() * 1e6 / f64::from(passes));
            }
            times.map(median)
        })
    }

    fn workflow(&self, node: &str, passes: u32) -> Workflow {
        let project = self.project.clone();
        let text = format!(
            "nodes:
              - {{id: start, type: start, next: again}}
              - {{id: again, type: loop, data: {{state_key: n, operator: gte, value: {passes}, max_steps: {passes}}}, next: {{continue: count, exit: end}}}}
              - {{id: count, {node}, next: again}}
              - {{id: end, type: stop}}"
        );
        block_on(async move { project.workflow_from("count.yaml", text).await.unwrap() })
    }

    pub fn close(self) {
        let project = self.project.clone();
        block_on(async move { project.close().await });
    }
}

async fn count(workflow: &Workflow, passes: u32, untouched: Value) {
    let state = Map::from_iter([("n".to_owned(), json!(0)), ("untouched".to_owned(), untouched)]);
    let outcome = workflow.run(Input { state, ..Input::default() }).await.unwrap();
    assert_eq!((outcome.error, &outcome.state["n"]), (None, &json!(passes)));
}
