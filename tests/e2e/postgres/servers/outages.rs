//! What is no fault of a run does not fail it: a database that is away, or a server that lacks a file.

use std::time::Duration;
use std::{fs, thread};

use serde_json::json;

use super::fleet::{Fleet, Member, POST, THINK, order};
use crate::agents::fixture::flow;
use crate::serve::fixture::{Reply, caller_of};
use crate::support::postgres::Postgres;
use crate::support::{assert_has, wait_until};

/// Does what its message says, and then POSTs the message.
const MOODY: &str = "body: |
  const post = () => fetch('$SHOP', {method: 'POST', body: input.text})
  const nap = ms => new Promise(wake => setTimeout(wake, ms))
  if (input.text == 'late' || input.text == 'keep') await nap(1500)
  if (input.text == 'keep') await kv.set('k', 1)
  if (input.text == 'scribble') for (;;) await kv.set('k', 1)
  if (input.text == 'spin') { post(); await nap(0); for (;;); }
  return (await post()).text()";

#[test]
fn an_outage_does_not_count_against_a_time_limit() {
    let (postgres, think) =
        (Postgres::new(), THINK.1.replace("next: post}", "next: post, timeout_ms: 4000}"));
    let files = [("workflows/call.yaml", &*caller_of("post")), (THINK.0, &think)];
    let fleet = Fleet::on(&postgres, 600, &files, "[limits]\ntimeout_ms = 4000");
    fleet.write(POST.0, MOODY);
    let [server] = fleet.servers();
    ["call", "think"].iter().for_each(|workflow| _ = server.run(workflow, "warm"));
    fleet.gate.shut();
    // Two wait to record a response, one to send its request, and one to write a key.
    let runs = [("call", "sent"), ("think", "idea"), ("call", "late"), ("call", "keep")];
    let waiting = runs.map(|(workflow, id)| server.write("POST /api/runs", &[], order(workflow, id)));
    runs.iter().for_each(|(_, id)| _ = server.until(id, "running"));
    fleet.until_posts(3);
    fleet.until_prompts(2);
    postgres.stop();
    fleet.gate.open();
    thread::sleep(Duration::from_millis(4500));
    postgres.start();

    for (stream, (_, id)) in waiting.into_iter().zip(runs) {
        let run = Reply::read(stream).json(200);
        assert_eq!((&run["status"], &run["reply"]), (&json!("completed"), &json!(id)), "{run}");
    }
    let mut posts = fleet.posts().split_off(2);
    posts.sort();
    assert_eq!(posts, ["idea from 0", "keep from 0", "late from 0", "sent from 0"]);
    assert_eq!(fleet.prompts().len(), 2);
}

#[test]
fn on_a_healthy_database_time_limits_hold_whatever_is_being_committed() {
    let think = THINK.1.replace("next: post}", "next: post, timeout_ms: 500}");
    let files = [("workflows/call.yaml", &*caller_of("post")), (THINK.0, &think)];
    let fleet = Fleet::new(&files, "[limits]\ntimeout_ms = 500");
    fleet.write(POST.0, MOODY);
    let [server] = fleet.servers();
    fleet.gate.shut();
    for (workflow, message) in [("call", "spin"), ("call", "scribble"), ("call", "slow"), ("think", "slow")] {
        let run = server.run(workflow, message);
        assert_eq!(run["error"]["kind"], "timeout", "{message}: {run}");
    }
    fleet.gate.open();
}

#[test]
fn a_run_whose_attachment_cannot_be_read_goes_on_when_it_can() {
    let workflow = flow(
        "id: think, type: llm, data: {prompt: hm, output_key: said}, next: look
         id: look, type: agent, data: {output_key: reply}, next: end",
    );
    let fleet = Fleet::new(&[("workflows/w.yaml", &workflow)], "");
    let [server] = fleet.servers();
    let upload = server.send("POST /api/attachments?name=note.txt", &[], "oak and ash").json(201);
    let rename =
        |change| Postgres::shared().sql(&fleet.url, &format!("ALTER TABLE tenon.blobs RENAME {change}"));
    fleet.gate.shut();
    let body = json!({ "workflow": "w", "id": "r", "message": "Look", "attachments": [upload] });
    let waiting = server.write("POST /api/runs", &[], body.to_string());
    fleet.until_prompts(1);
    // Reads of blobs fail, and commits do not.
    rename("content TO hidden");
    fleet.gate.open();
    wait_until("the run stops", || server.metric("runs_active") == 0);
    rename("hidden TO content");

    let run = Reply::read(waiting).json(200);
    assert_eq!(run["status"], "completed", "{run}");
    assert_has(server.log(), &["run r stopped"]);
    assert_eq!(fleet.prompts().len(), 2);
    assert_has(&*fleet.model.requests()[1].body, &["oak and ash"]);
}

#[test]
fn a_server_without_a_runs_key_or_documents_leaves_it_to_another() {
    let then = |node| {
        flow(&format!("id: think, type: llm, data: {{prompt: hm}}, next: it\nid: it, {node}, next: end"))
    };
    let keyed = then("type: agent, data: {api_key: sk-literal-0815-abcdef}");
    let searching = then("type: rag, data: {query: oak}");
    let files = [
        ("workflows/keyed.yaml", &*keyed),
        ("workflows/search.yaml", &searching),
        ("knowledge/wood/a.md", "Oak"),
    ];
    let fleet = Fleet::on(Postgres::shared(), 2, &files, "");
    let ([doomed], folder) = (fleet.servers(), fleet.folder("bare"));
    ["workflows", "knowledge"].iter().for_each(|name| fs::remove_dir_all(folder.path().join(name)).unwrap());
    let (bare, ids) = (Member::start(folder, &[]), ["keyed", "search"]);
    fleet.gate.shut();
    let _clients = ids.map(|id| doomed.write("POST /api/runs", &[], order(id, id)));
    fleet.until_prompts(2);
    drop(doomed);
    fleet.gate.open();

    let reasons = ["lacks the key in workflows/keyed.yaml", "lacks the knowledge base `wood`"];
    wait_until("it has declined both", || reasons.iter().all(|reason| bare.log().contains(reason)));
    let [_heir] = fleet.servers();
    ids.iter().for_each(|id| drop(bare.until(id, "completed")));
    assert_eq!(bare.metric("runs_recovered_total"), 0);
}
