//! The plugins of `examples/` that are written against the WIT with no SDK.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use serde_json::json;

use crate::support::{Project, Response, Server, assert_has, wait_until};
use crate::workflows::{failure_of, flow, result_of};

/// One test for each language, because each would otherwise compile the plugin for itself.
fn behaves_as_a_plugin(guest: &str) {
    let arrived = AtomicUsize::new(0);
    let server = Server::start(move |request| {
        if request.path.starts_with("/both") {
            arrived.fetch_add(1, Ordering::SeqCst);
            wait_until("the requests overlap", || arrived.load(Ordering::SeqCst) >= 2);
        }
        if request.path == "/both/late" {
            std::thread::sleep(Duration::from_millis(20));
        }
        let size = if request.path == "/large" { 400_000 } else { 5 };
        let status = if request.path.ends_with("late") { 404 } else { 200 };
        Some(Response { status, ..Response::ok("x".repeat(size)) })
    });
    let url = |path: &str| format!("{}{path}", server.url);
    let plugin = format!("[plugins.links]\npath = '{guest}.wasm'\n");
    let nodes = "id: check, type: links/check, next: {ok: end, broken: ask}
        id: ask, type: human, data: {prompt: 'Fix {{broken}}'}, next: end";
    let project = Project::new(&[("tenon.toml", &plugin), ("workflows/w.yaml", &flow(nodes))]);
    project.add_guest(guest);

    let text = "Voilà https://a.example/é?q=\"😀\"\nand http://b.example";
    let found = json!(["https://a.example/é?q=\"😀\"", "http://b.example"]);
    assert_eq!(result_of(&project, "links/find", json!({ "text": text })), found);
    assert_eq!(result_of(&project, "links/find", json!({ "text": "" })), json!([]));
    failure_of(&project, "links/find", json!({ "text": 1 }), "invalid_input");

    // The host's errors keep their kind and their remedy on the way through the plugin.
    let denied = failure_of(&project, "links/visit", json!({ "url": url("/a") }), "denied");
    assert_has(denied, &["[grants.links]", &server.url]);
    assert_eq!(project.json(1, &["run", "w", "text"])["error"]["kind"], "denied");
    assert!(server.requests().is_empty());

    let grant = format!("[grants.links]\nhttp = ['{}']\nstate.read = ['input']\n", server.url);
    project.write("tenon.toml", plugin + &grant);
    let visited = result_of(&project, "links/visit", json!({ "url": url("/a") }));
    assert_eq!(visited, json!({ "status": 200, "bytes": 5 }));
    assert_eq!(server.requests()[0].header("accept"), Some("text/html"));

    let paused = project.json(3, &["run", "w", &format!("{} {}", url("/both/late"), url("/both/early"))]);
    assert_eq!(paused["state"]["broken"], json!([url("/both/late")]));
    let run_id = paused["run_id"].as_str().unwrap();
    project.json(0, &["resume", run_id, "Done"]);
    project.json(0, &["replay", run_id]);
    assert_eq!(server.requests().len(), 3);

    // These responses are enough to start Go's garbage collector while the host is allocating.
    let checked = project.json(0, &["run", "w", &vec![url("/large"); 24].join(" ")]);
    assert_eq!(checked["state"]["broken"], json!([]));
    project.json(0, &["replay", checked["run_id"].as_str().unwrap()]);
}

#[test]
fn the_go_example_behaves_as_a_plugin() {
    behaves_as_a_plugin("links-go");
}

#[test]
fn the_zig_example_behaves_as_a_plugin() {
    behaves_as_a_plugin("links-zig");
}
