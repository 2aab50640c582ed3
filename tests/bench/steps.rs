//! One pass of a counter loop, stored. Here a pass is two steps: the `loop` and the node that counts.

use std::os::unix::fs::FileExt;

use serde_json::{Map, Value, json};
use tempfile::TempDir;
use tenon::{Input, Project};

use crate::measure::{Target, block_on, folder, in_turns, peer, report, sample, shown, target_dir};
use crate::served::Client;
use crate::server::{Response, Server};

pub const BUILT_IN: &str = "type: set_state, data: {key: n, from_key: __loop_iterations.again}";
const COUNT: &str = "state.set('n', state.get('n') + 1)";

pub fn all() {
    let counter = Counter::new("");
    let plain = |node, passes| counter.pass(node, passes);
    let beside = |node, passes| pass(&counter.project, node, passes, "x".repeat(1 << 20).into());

    let [built_in, rust, js, built_in_beside, js_beside, theirs] = in_turns([
        &mut || plain(BUILT_IN, 50_000),
        &mut || plain("type: bench/count", 5000),
        &mut || plain("type: count", 3000),
        &mut || beside(BUILT_IN, 50_000),
        &mut || beside("type: count", 3000),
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
    for (kind, beside, alone) in [("built-in", built_in_beside, built_in), ("JS", js_beside, js)] {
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
    let [ours, theirs, bare] = in_turns([
        &mut || counter.pass("type: post", 200),
        &mut || peer(&["langgraph-post", url]),
        &mut || bare_post(url),
    ]);
    let peer = "LangGraph, `durability=\"sync\"`";
    report("Synced step with one POST, JS node", ours, (peer, theirs), Target::Faster(3.0));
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
        let settings = format!(
            "{store}\n[limits]\nmax_steps = 1000000\n[grants.bench]\nstate = {{read = ['n'], write = ['n']}}\n[grants.post]\nhttp = ['{}']",
            server.url
        );
        let post = format!(
            "body: |\n  await fetch('{}', {{method: 'POST', body: '{{\"city\":\"Lisbon\"}}'}});\n  {COUNT}",
            server.url
        );
        let folder = folder(&[
            ("tenon.toml", &settings),
            ("nodes/count.yaml", &format!("body: {COUNT}")),
            ("nodes/post.yaml", &post),
        ]);
        let project = Project::with_plugins(
            &folder,
            [("bench", std::fs::read(target_dir().join("guests/bench.wasm")).unwrap())],
        )
        .unwrap();
        Self { server, project, _folder: folder }
    }

    pub fn pass(&self, node: &str, passes: u32) -> f64 {
        pass(&self.project, node, passes, Value::Null)
    }

    pub fn close(self) {
        let project = self.project.clone();
        block_on(async move { project.close().await });
    }
}

/// The time of a whole run, with its start and its last sync, divided by its passes.
fn pass(project: &Project, node: &str, passes: u32, untouched: Value) -> f64 {
    let project = project.clone();
    let text = format!(
        "nodes:
          - {{id: start, type: start, next: again}}
          - {{id: again, type: loop, data: {{state_key: n, operator: gte, value: {passes}, max_steps: {passes}}}, next: {{continue: count, exit: end}}}}
          - {{id: count, {node}, next: again}}
          - {{id: end, type: stop}}"
    );
    block_on(async move {
        let workflow = project.workflow_from("count.yaml", text).await.unwrap();
        let state = Map::from_iter([("n".to_owned(), json!(0)), ("untouched".to_owned(), untouched)]);
        let run = || async {
            let outcome = workflow.run(Input { state: state.clone(), ..Input::default() }).await.unwrap();
            assert_eq!((outcome.error, &outcome.state["n"]), (None, &json!(passes)));
        };
        sample(run).await / f64::from(passes)
    })
}
