//! Starting, answering and reading runs.

use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::json;

use super::fixture::{ASK, Reply, STREAM, Served, caller_of, column, sleeper, template};
use crate::support::{Project, Response, Server, assert_has, wait_until};

#[test]
fn a_run_gives_what_the_command_gives_and_both_see_one_store() {
    let project = template("starter");
    let served = Served::start(&project, &[]);
    let run = served.post(200, "/api/runs", json!({ "workflow": "hello", "message": "a b", "id": "api" }));
    let mut by_command = project.json(0, &["run", "hello", "a b", "--id", "cli"]);
    assert_eq!(served.get("/api/runs/cli"), by_command);
    by_command["run_id"] = "api".into();
    assert_eq!((&run, &run["reply"]), (&by_command, &json!("Hello! That was 2 words.")));
    assert_eq!(served.get("/api/runs/api/trace"), project.json(0, &["runs", "show", "api"]));
    assert_eq!(served.get("/api/runs"), project.json(0, &["runs", "list"]));

    assert_eq!(column(&served.get("/api/runs?limit=1&status=completed,failed"), "run_id"), json!(["cli"]));
    assert_eq!(column(&served.get("/api/runs?after=cli&workflow=hello"), "run_id"), json!(["api"]));
    assert_eq!(served.get("/api/runs?status=paused"), json!([]));
    assert_has(served.send("GET /api/runs/nope", &[], "").refusal(404), &["no run `nope`"]);
    assert_has(served.send("POST /api/runs", &[], r#"{"workflow":"helo"}"#).refusal(404), &["`hello`"]);

    assert_eq!(served.post(200, "/api/runs/api/replay", json!({}))["difference"], json!(null));
    let fork = served.post(200, "/api/runs/api/fork", json!({ "from": 2 }));
    assert!(fork["run_id"] != "api" && fork["reply"] == run["reply"]);
    assert_eq!(project.json(0, &["runs", "prune"])["runs"], 3);
    assert_eq!(
        (served.run("hello", "c")["status"].as_str(), served.get("/api/runs")[1].is_null()),
        (Some("completed"), true)
    );
}

#[test]
fn an_idempotency_key_joins_the_run_and_its_effect_happens_once_whoever_disconnects() {
    let gate = Arc::new(Mutex::new(()));
    let (closed, waiting) = (gate.lock().unwrap(), gate.clone());
    let shop = Server::start(move |_| Some(waiting.lock().map(|_| Response::ok("paid")).unwrap()));
    let project = Project::new(&[
        ("tenon.toml", &format!("[grants.pay]\nhttp = ['{}']", shop.url)),
        ("tools/pay.yaml", &format!("body: return (await fetch('{}', {{method:'POST'}})).text()", shop.url)),
        ("workflows/w.yaml", &caller_of("pay")),
    ]);
    let served = Served::start(&project, &[]);
    let ask = |body: &str| served.write("POST /api/runs", &[("idempotency-key", "order 1")], body);
    let first = ask(r#"{"workflow":"w"}"#);
    wait_until("the request leaves", || shop.requests().len() == 1);
    drop(first);

    let repeats: Vec<_> = (0..5).map(|_| ask(r#"{"workflow":"w"}"#)).collect();
    let accepted = Reply::read(ask(r#"{"workflow":"w","background":true}"#)).json(202);
    assert_eq!(accepted, json!({ "run_id": "order 1", "status": "running" }));
    assert_has(Reply::read(ask(r#"{"workflow":"w","message":"other"}"#)).refusal(409), &["other input"]);
    assert_has(Reply::read(ask(r#"{"workflow":"w","id":"2"}"#)).refusal(400), &["differ"]);
    drop(closed);
    for repeat in repeats {
        assert_eq!(Reply::read(repeat).json(200)["reply"], "paid");
    }
    assert_eq!(Reply::read(ask(r#"{"workflow":"w","background":true}"#)).json(200)["reply"], "paid");
    assert_eq!(shop.requests().len(), 1);

    thread::scope(|scope| {
        let body = json!({ "workflow": "w", "id": "raced" });
        let racers: Vec<_> = (0..8)
            .map(|_| {
                scope.spawn({
                    let (served, body) = (&*served, body.clone());
                    move || served.post(200, "/api/runs", body)
                })
            })
            .collect();
        racers.into_iter().for_each(|racer| assert_eq!(racer.join().unwrap()["reply"], "paid"));
    });
    assert_eq!(shop.requests().len(), 2);
}

#[test]
fn pauses_wait_in_the_inbox_and_take_one_answer() {
    let both = "nodes:
  - {id: start, type: start, next: fork}
  - {id: fork, type: fork, next: {a: ask, b: nap, default: join}}
  - {id: ask, type: human, data: {prompt: 'Meanwhile?'}, next: join}
  - {id: nap, type: delay, data: {seconds: 600}, next: join}
  - {id: join, type: join, next: end}
  - {id: end, type: stop}";
    let project =
        Project::new(&[ASK, ("workflows/both.yaml", both), ("workflows/nap.yaml", &sleeper(600.0))]);
    let served = Served::start(&project, &[]);
    [("ask", "one"), ("nap", "asleep"), ("both", "two")].iter().for_each(|(name, id)| served.begin(name, id));
    wait_until("both ask", || served.get("/api/inbox")[1]["status"] == "paused");
    let inbox = served.get("/api/inbox");
    assert_eq!(
        (column(&inbox, "run_id"), &inbox[0]["pauses"][0]["prompt"]),
        (json!(["two", "one"]), &json!("Meanwhile?"))
    );
    assert_eq!(column(&served.get("/api/inbox?after=two&limit=1"), "run_id"), json!(["one"]));

    served.post(409, "/api/runs/one/resume", json!({ "approve": true }));
    assert_eq!(served.post(200, "/api/runs/one/resume", json!({ "message": "Ana" }))["reply"], "Hello Ana");
    served.post(409, "/api/runs/one/resume", json!({ "message": "Bea" }));
    served.post(409, "/api/runs/one/cancel", json!({}));

    // Its other branch is still running.
    served.post(202, "/api/runs/two/resume", json!({ "message": "yes", "background": true }));
    assert_eq!(served.get("/api/inbox"), json!([]));
    assert_eq!(served.post(200, "/api/runs/two/cancel", json!({}))["status"], "cancelled");
    project.json(0, &["runs", "cancel", "asleep"]);
    assert_eq!(served.get("/api/runs/asleep")["status"], "cancelled");
}

#[test]
fn a_deleted_thread_is_forgotten_and_no_other() {
    let project = Project::new(&[
        ("tenon.toml", "[model]\nprovider = 'scripted'"),
        ("agents/a.yaml", "description: A"),
    ]);
    let served = Served::start(&project, &[]);
    let say =
        |thread| served.post(200, "/api/chat", json!({ "agent": "a", "message": "hi", "thread": thread }));
    let turns = |thread| column(&served.get(&format!("/api/threads/{thread}"))[0]["turns"], "number");
    ["t", "t", "t2"].into_iter().for_each(|thread| drop(say(thread)));
    served.delete(204, "threads/t");
    assert_eq!(column(&served.get("/api/threads"), "thread_id"), json!(["t2"]));
    served.delete(404, "threads/t");
    say("t");
    assert_eq!([turns("t"), turns("t2")], [json!([1]), json!([1])]);
}

#[test]
fn chat_keeps_threads_takes_attachments_and_counts_usage() {
    let project = Project::new(&[
        ("tenon.toml", "[model]\nprovider = 'scripted'"),
        ("agents/echo.yaml", "description: Echoes"),
    ]);
    let served = Served::start(&project, &[]);
    let first = served.post(200, "/api/chat", json!({ "agent": "echo", "message": "one" }));
    let thread = first["thread_id"].as_str().unwrap();
    let upload = served.send("POST /api/attachments?name=page.html", &[], "<script>1</script>").json(201);
    let turn = json!({ "agent": "echo", "message": "two", "thread": thread, "attachments": [upload] });
    let second = served.post(200, "/api/chat", turn);
    assert_eq!(second["state"]["attachments"], json!([upload]));
    let download =
        served.send(&format!("GET /api/attachments/{}", upload["storage_key"].as_str().unwrap()), &[], "");
    let headers =
        ["content-type", "x-content-type-options", "content-disposition"].map(|name| download.header(name));
    assert_eq!(headers, ["application/octet-stream", "nosniff", "attachment"]);
    assert_eq!(download.bytes(), b"<script>1</script>");

    let conversations = served.get(&format!("/api/threads/{thread}"));
    assert_eq!(column(&conversations[0]["turns"], "number"), json!([1, 2]));
    let repeated = json!({ "agent": "echo", "message": "three", "id": format!("{thread} b") });
    let third = served.post(200, "/api/chat", repeated.clone());
    assert_eq!(served.post(200, "/api/chat", repeated), third);
    assert_eq!(served.get("/api/threads?limit=1"), json!([{ "thread_id": thread, "agents": ["echo"] }]));
    assert_eq!(
        column(&served.get(&format!("/api/threads?after={thread}")), "thread_id"),
        json!([third["thread_id"]])
    );
    served.send("GET /api/threads/nope", &[], "").json(404);

    let tokens = |key: &str| {
        [&first, &second, &third].map(|run| run["usage"][key].as_u64().unwrap()).iter().sum::<u64>()
    };
    let usage = served.get("/api/usage");
    assert!(tokens("total_tokens") > 0 && usage["usage"]["total_tokens"] == tokens("total_tokens"));
    assert_eq!((&usage["runs"], &usage["workflows"]["chat echo"]["runs"]), (&json!(3), &json!(3)));
    assert_eq!(served.get("/api/usage?since_ms=99999999999999")["runs"], 0);
    let counted = format!("tenon_model_tokens_total{{kind=\"prompt\"}} {}\n", tokens("prompt_tokens"));
    let requests = "tenon_http_requests_total{route=\"/api/chat\",status=\"200\"} 4\n";
    assert_has(
        served.metrics(),
        &[&counted, requests, "tenon_runs_total{status=\"completed\"} 3\n", "tenon_runs_active 0\n"],
    );
}

#[test]
fn an_answer_that_is_repeated_under_its_key_goes_to_no_later_pause() {
    let twice = "nodes:
  - {id: start, type: start, next: first}
  - {id: first, type: human, data: {output_key: a}, next: nap}
  - {id: nap, type: delay, data: {seconds: 0.5}, next: second}
  - {id: second, type: human, data: {output_key: b}, next: end}
  - {id: end, type: stop, data: {reply: '{{a}} {{b}}'}}";
    let project = Project::new(&[("workflows/twice.yaml", twice)]);
    let served = Served::start(&project, &[]);
    served.post(200, "/api/runs", json!({ "workflow": "twice", "id": "r" }));
    let send =
        |path, body| served.send(&format!("POST /api/runs/r/{path}"), &[("idempotency-key", "k")], body);

    send("resume", r#"{"message":"yes","background":true}"#).json(202);
    // Once while the run goes on, and once after it has paused again.
    for _ in 0..2 {
        assert_eq!(send("resume", r#"{"message":"yes"}"#).json(200)["pauses"][0]["node_id"], "second");
    }
    assert_eq!(send("resume", r#"{"message":"yes","background":true}"#).json(200)["status"], "paused");
    let headers = [("idempotency-key", "k"), STREAM];
    let mut streamed = served.send("POST /api/runs/r/resume", &headers, r#"{"message":"yes"}"#);
    assert!(!streamed.through("human_input_required").is_empty());
    assert_eq!(send("resume", r#"{"message":"no"}"#).json(200)["reply"], "yes no");
    assert_has(send("fork", r#"{"from":1}"#).refusal(400), &["Idempotency-Key"]);
}

#[test]
fn an_upload_as_a_form_is_refused() {
    let project = Project::new(&[ASK]);
    let (served, form) = (Served::start(&project, &[]), ("content-type", "multipart/form-data; boundary=b"));
    assert_has(
        served.send("POST /api/attachments?name=a.txt", &[form], "--b").refusal(400),
        &["--data-binary"],
    );
}
