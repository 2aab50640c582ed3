//! It does not matter which server a request reaches.

use std::fs;

use serde_json::{Value, json};

use super::fleet::{Fleet, Member, THINK, TWICE, order};
use crate::agents::fixture::PROBE;
use crate::serve::fixture::{ASK, Client, Reply, column, sleeper};
use crate::support::assert_has;

const AGENT: (&str, &str) = ("agents/a.yaml", "instructions: Be brief");

#[test]
fn a_server_without_the_files_goes_on_with_a_run_under_its_own_grants() {
    let workflow = "nodes:
  - {id: start, type: start, next: ask}
  - {id: ask, type: human, data: {prompt: 'Who?', output_key: name}, next: shout}
  - {id: shout, type: tool, data: {tool_ref: shout, parameters: {text: '{{name}}'}}, next: echo}
  - {id: echo, type: tool, data: {tool_ref: probe/echo, parameters: {text: '{{tool_result.result}}'}}, next: post}
  - {id: post, type: tool, data: {tool_ref: post, parameters: {text: '{{tool_result.result.text}}'}}, next: end}
  - {id: end, type: stop, data: {reply: '{{tool_result.result}}'}}";
    let files = [
        ("workflows/w.yaml", workflow),
        ("tools/shout.yaml", "source: ../lib/shout.js"),
        ("lib/shout.js", "return input.text.toUpperCase()"),
    ];
    let fleet = Fleet::new(&files, PROBE);
    fleet.project.add_guest("probe");
    let ([full], folder) = (fleet.servers(), fleet.folder("bare"));
    ["workflows", "tools", "lib"]
        .iter()
        .for_each(|name| fs::remove_dir_all(folder.path().join(name)).unwrap());
    fs::remove_file(folder.path().join("probe.wasm")).unwrap();
    let settings = fs::read_to_string(folder.path().join("tenon.toml")).unwrap().replace(PROBE, "");
    folder.write("tenon.toml", &settings);
    let bare = Member::start(folder, &[]);

    for id in ["granted", "denied", "cancelled"] {
        assert_eq!(full.send("POST /api/runs", &[], order("w", id)).json(200)["status"], "paused");
    }
    bare.send("POST /api/runs", &[], order("w", "new")).json(404);
    bare.send("POST /api/runs", &[], order("other", "granted")).json(404);
    assert_eq!(bare.send("POST /api/runs", &[], order("w", "granted")).json(200)["reply"], "Who?");
    assert_eq!(column(&bare.get("/api/inbox"), "run_id"), json!(["cancelled", "denied", "granted"]));

    assert_eq!(bare.post(200, "/api/runs/granted/resume", json!({ "message": "ana" }))["reply"], "ANA");
    assert_eq!(bare.post(200, "/api/runs/granted/replay", json!({}))["difference"], Value::Null);
    assert_eq!(bare.post(200, "/api/runs/cancelled/cancel", json!({}))["status"], "cancelled");
    bare.project.write("tenon.toml", settings.replace("[grants.post]", "[grants.other]"));
    let denied = bare.post(200, "/api/runs/denied/resume", json!({ "message": "bo" }));
    assert_eq!(denied["error"]["kind"], "denied");
    assert_eq!(full.post(200, "/api/runs/denied/resume", json!({}))["reply"], "BO");
    assert_eq!(fleet.posts(), ["ANA from bare", "BO from 0"]);
}

#[test]
fn a_key_that_is_repeated_on_other_servers_joins_the_run() {
    let fleet = Fleet::new(&[TWICE], "");
    let servers: [_; 3] = fleet.servers();
    let body = json!({ "workflow": "twice", "message": "pay" }).to_string();
    let send = |server: &Member| server.write("POST /api/runs", &[("idempotency-key", "k")], &body);
    fleet.gate.shut();
    let mut waiting: Vec<_> = servers.iter().map(send).collect();
    fleet.until_posts(1);
    waiting.extend(servers.iter().map(send));
    servers.iter().for_each(|server| _ = server.send("POST /api/runs", &[], order("twice", "k")).json(409));
    fleet.gate.open();
    for stream in waiting {
        assert_eq!(Reply::read(stream).json(200)["reply"], "pay second");
    }
    assert_eq!(fleet.posts().len(), 2);
}

#[test]
fn a_cancellation_and_an_answer_reach_the_server_that_has_the_run() {
    let both = "nodes:
  - {id: start, type: start, next: fork}
  - {id: fork, type: fork, next: {a: ask, b: think, default: join}}
  - {id: ask, type: human, data: {prompt: 'What?', output_key: what}, next: post}
  - {id: post, type: tool, data: {tool_ref: post, parameters: {text: '{{what}}'}}, next: join}
  - {id: think, type: delay, timeout_ms: 700000, data: {seconds: 600}, next: join}
  - {id: join, type: join, next: end}
  - {id: end, type: stop}";
    let fleet = Fleet::new(&[("workflows/both.yaml", both)], "");
    let [holder, other] = fleet.servers();
    let waiting = holder.write("POST /api/runs", &[], order("both", "r"));
    other.until("r", "running");
    other.follow("r", "").through("human_input_required");
    assert_eq!(column(&other.get("/api/inbox"), "status"), json!(["running"]));
    other.post(202, "/api/runs/r/resume", json!({ "message": "this", "background": true }));
    fleet.until_posts(1);
    assert_eq!(fleet.posts(), ["this from 0"]);

    assert_eq!(other.post(200, "/api/runs/r/cancel", json!({}))["status"], "cancelled");
    assert_eq!(Reply::read(waiting).json(200)["status"], "cancelled");
    assert_eq!(holder.metric("runs_active"), 0);
}

#[test]
fn a_thread_is_one_conversation_on_all_servers() {
    let fleet = Fleet::new(&[AGENT, ASK], "");
    let [first, second] = fleet.servers();
    let turn = |message: &str| json!({ "agent": "a", "thread": "t", "message": message });
    first.post(200, "/api/chat", turn("one"));
    second.post(200, "/api/chat", turn("two"));
    assert_eq!(fleet.last_prompt().texts("user"), ["one", "two"]);

    fleet.gate.shut();
    let at_once = [(&first, "three"), (&second, "four")]
        .map(|(server, message)| server.write("POST /api/chat", &[], turn(message).to_string()));
    fleet.until_prompts(4);
    fleet.gate.open();
    assert_eq!(at_once.map(|stream| Reply::read(stream).json(200)["reply"].take()), ["three", "four"]);
    assert_eq!(column(&first.get("/api/threads/t")[0]["turns"], "number"), json!([1, 2, 3, 4]));

    // A front end's next message answers the question that another server asked.
    let say = |server: &Client, text: &str| {
        let message = json!({ "id": text, "role": "user", "parts": [{ "type": "text", "text": text }] });
        let body = json!({ "id": "chat", "messages": [message] }).to_string();
        let pieces = server.send("POST /api/workflows/ask/ai-sdk", &[], body);
        pieces.filter_map(|sent| sent.data["delta"].as_str().map(str::to_owned)).collect::<String>()
    };
    assert_eq!([say(&first, "Hi"), say(&second, "Ana")], ["Who?", "Hello Ana"]);
}

#[test]
fn an_mcp_call_that_asks_on_one_server_is_answered_on_another() {
    let fleet = Fleet::new(&[ASK, THINK], "[mcp_server]\nexpose = ['workflow:*']\nwait_ms = 1000");
    let [first, second] = fleet.servers();
    let call = |server: &Client, name: &str, arguments: Value| {
        let params = json!({ "name": name, "arguments": arguments });
        let body = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params });
        let headers =
            [("content-type", "application/json"), ("accept", "application/json, text/event-stream")];
        server.send("POST /mcp", &headers, body.to_string()).json(200)["result"].take()
    };
    let begin =
        |tool: &str| call(&first, tool, json!({ "input": "hm" }))["structuredContent"]["run_id"].take();
    let finish = |run_id: &Value| {
        second.until(run_id.as_str().unwrap(), "completed");
        call(&second, "tenon_resume", json!({ "run_id": run_id }))["content"][0]["text"].take()
    };
    let asking = begin("workflow_ask");
    second.until(asking.as_str().unwrap(), "paused");
    call(&second, "tenon_resume", json!({ "run_id": asking, "answer": "Ana" }));
    assert_eq!(finish(&asking), "Hello Ana");

    fleet.gate.shut();
    let slow = begin("workflow_think");
    fleet.gate.open();
    assert_eq!(finish(&slow), "hm");
}

#[test]
fn a_long_delay_holds_no_permit_and_outlives_its_server() {
    let (nap, night) = (sleeper(8.0), sleeper(86_400.0));
    let files = [("workflows/nap.yaml", &*nap), ("workflows/night.yaml", &night), ASK];
    let fleet = Fleet::new(&files, "[capacity]\nmax_runs = 1\nqueue_ms = 30000");
    let [first, second] = fleet.servers();
    ["a", "b", "c"].iter().for_each(|id| first.begin("night", id));
    first.begin("nap", "nap");
    let waiting = second.write("POST /api/runs", &[], json!({ "workflow": "nap", "id": "nap" }).to_string());
    assert_eq!(first.run("ask", "")["status"], "paused");
    assert_eq!(first.metric("runs_active"), 0);
    drop(first);

    let listed = fleet.project.json(0, &["runs", "list", "--workflow", "night"]);
    assert_eq!(column(&listed, "status"), json!(["running", "running", "running"]));
    assert_eq!(second.post(200, "/api/runs/a/cancel", json!({}))["status"], "cancelled");
    assert_eq!(Reply::read(waiting).json(200)["reply"], "woke");
    let events: Vec<_> = second.follow("nap", "").collect();
    let [began, ended] = [events.first(), events.last()].map(|sent| sent.unwrap().id.parse::<u64>().unwrap());
    assert!(ended - began >= 8_000_000, "{events:?}");
    assert_has(second.metrics(), &["tenon_runs_recovered_total 1\n"]);
}
