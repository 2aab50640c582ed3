//! The quotas that span requests: disk, spending, rates and the memory of definitions.

use std::io::Read;
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use super::fixture::{message, on_both_stores};
use crate::agents::fixture::Fixture;
use crate::agents::model::error;
use crate::serve::fixture::{ASK, Client, Served, named};
use crate::support::{assert_has, wait_until};
use crate::triggers::NOTHING;

const AGENT: (&str, &str) = ("agents/a.yaml", "instructions: Help\nmodel: own");

fn chat(client: &Client) -> Value {
    client.post(200, "/api/chat", json!({ "agent": "a", "message": "hi" }))
}

fn used(client: &Client, quota: &str) -> f64 {
    named(&client.get("/api/quotas"), quota)["used"].as_f64().unwrap()
}

/// Text that no store compresses, and that differs for each seed.
fn noise(seed: u64, bytes: usize) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..bytes).map(|_| random.alphanumeric()).collect()
}

#[test]
fn a_tenant_at_its_disk_quota_stores_nothing_more_until_it_is_pruned() {
    on_both_stores(|store| {
        let fixture = Fixture::new(&[("workflows/w.yaml", NOTHING), ASK]);
        let served = fixture
            .serve(&format!("{store}\n[tenants]\na = {{ shared = ['*'], disk_mb = 1 }}\nb.shared = ['*']"));
        let (a, b) = (fixture.tenant(&served, "a"), fixture.tenant(&served, "b"));
        a.post(200, "/api/runs", json!({ "workflow": "ask", "id": "paused" }));
        assert_has(
            a.send("POST /api/attachments?name=a.txt", &[], noise(0, 2 << 20)).refusal(403),
            &["this takes 204", "KB left of its 1 MB", "disk_mb"],
        );
        let run = |seed| json!({ "workflow": "w", "message": noise(seed, 100_000) }).to_string();
        let stored =
            (0..20).take_while(|seed| a.send("POST /api/runs", &[], run(*seed)).status == 200).count();
        assert!((5..=11).contains(&stored) && (1.0..1.25).contains(&used(&a, "disk_mb")), "{stored}");
        for (line, body) in [
            ("POST /api/runs", r#"{"workflow": "w"}"#),
            ("POST /api/runs/paused/resume", r#"{"message": "Ann"}"#),
            ("POST /api/attachments?name=a.txt", "a"),
            ("POST /api/events", r#"{"event": "e", "key": "k"}"#),
            ("PUT /api/workflows/own", NOTHING),
        ] {
            assert_eq!(a.send(line, &[], body).json(403)["error"]["kind"], "quota", "{line}");
        }
        b.run("w", "");

        // Another process measures the store for itself.
        drop(served);
        let served = Served::start(&fixture.project, &[]);
        let a = served.with_token(&a.token);
        a.post(403, "/api/runs", json!({ "workflow": "w" }));
        fixture.project.json(0, &["runs", "prune", "--tenant", "a"]);
        let answer = || a.send("POST /api/runs/paused/resume", &[], r#"{"message": "Ann"}"#).status;
        wait_until("the space is free", || answer() == 200);
    });
}

#[test]
fn a_run_that_fills_its_tenants_disk_fails_and_can_be_resumed() {
    let fill = "body: for (let i = 0; i < 40; i++) kv.set('k', String(i).padEnd(100_000, 'x'))";
    let fixture = Fixture::new(&[
        ("tools/fill.yaml", fill),
        ("workflows/w.yaml", &crate::serve::fixture::caller_of("fill")),
    ]);
    let served = fixture.serve("[tenants.a]\nshared = ['*']\ndisk_mb = 1");
    let a = fixture.tenant(&served, "a");
    let failed = a.post(200, "/api/runs", json!({ "workflow": "w", "id": "r" }));
    assert_eq!(failed["error"]["kind"], "budget", "{failed}");
    assert_has(message(&failed), &["1 MB of disk space"]);
    assert!(used(&a, "disk_mb") < 2.0);
    fixture.accepting("[tenants.a]\nshared = ['*']");
    assert_eq!(a.post(200, "/api/runs/r/resume", json!({}))["status"], "completed");
}

/// Each call of the model takes 1,100 tokens, and so costs two dollars.
#[test]
fn spending_adds_up_across_runs_servers_and_pruning() {
    on_both_stores(|store| {
        let fixture = Fixture::new(&[AGENT]);
        let settings = |a: &str| {
            format!(
                "{store}\n[providers.openai.prices]\nown = {{ prompt_per_1k = 1, completion_per_1k = 10 }}
                [tenants]\na = {{ shared = ['*'], {a} }}\nb = {{ shared = ['*'], monthly_cost = 3 }}"
            )
        };
        let served = fixture.serve(&settings("daily_tokens = 3000"));
        let (a, b) = (fixture.tenant(&served, "a"), fixture.tenant(&served, "b"));
        let statuses =
            |client: &Client, count| Vec::from_iter((0..count).map(|_| chat(client)["status"].take()));
        assert_eq!(statuses(&a, 2), ["completed"; 2]);
        assert_eq!(statuses(&b, 3), ["completed", "completed", "failed"]);
        assert_has(message(&chat(&b)), &["$3 for the month", "monthly_cost"]);
        assert_eq!(used(&a, "daily_tokens"), 2200.0);

        fixture.project.json(0, &["runs", "prune", "--tenant", "a"]);
        let other = Served::start(&fixture.project, &[]);
        assert_eq!(statuses(&other.with_token(&a.token), 2), ["completed", "failed"]);
        other.stop().expect(0);
        assert_eq!(used(&a, "monthly_cost"), 6.0);
        let failed = chat(&a);
        assert_eq!(failed["error"]["kind"], "budget");
        assert_has(message(&failed), &["3000 tokens for the day", "daily_tokens"]);
        assert_eq!((fixture.model.requests().len(), chat(&served)["status"].take()), (5, "completed".into()));

        fixture.accepting(&settings("daily_tokens = 5000"));
        let resumed =
            a.post(200, &format!("/api/runs/{}/resume", failed["run_id"].as_str().unwrap()), json!({}));
        assert_eq!(resumed["status"], "completed");
        assert_eq!(used(&a, "daily_tokens"), 4400.0);
        assert_eq!(
            named(&fixture.project.json(0, &["tenant", "quotas", "a"]), "daily_tokens")["used"],
            4400.0
        );
    });
}

#[test]
fn calls_that_are_cut_short_count_as_spending() {
    let fixture = Fixture::with_model(&[AGENT], |prompt| {
        let mut reply = prompt.say(&"word ".repeat(800));
        match prompt.user() {
            "stream" => reply.body.truncate(reply.body.rfind("word").unwrap()),
            "refuse" => return error(400, "invalid_request", "no"),
            _ => thread::sleep(Duration::from_secs(3)),
        }
        reply
    });
    let served = fixture.serve(
        "[providers.openai.prices]\nown = { prompt_per_1k = 1, completion_per_1k = 10 }
        [tenants.a]\nshared = ['*']\ndaily_tokens = 1500",
    );
    let a = fixture.tenant(&served, "a");
    let say = |text: &str| a.post(200, "/api/chat", json!({ "agent": "a", "message": text }));
    assert_eq!((say("refuse")["status"].take(), used(&a, "daily_tokens")), ("failed".into(), 0.0));

    assert_eq!(say("stream")["status"], "failed");
    let (tokens, cost) = (used(&a, "daily_tokens"), used(&a, "daily_cost"));
    assert!((990.0..1100.0).contains(&tokens) && (9.9..10.1).contains(&cost), "{tokens} {cost}");

    let long = json!({ "agent": "a", "message": "word ".repeat(800), "id": "r", "background": true });
    a.post(202, "/api/chat", long);
    wait_until("the model is asked", || fixture.model.requests().len() == 3);
    a.post(200, "/api/runs/r/cancel", json!({}));
    assert!((2000.0..2600.0).contains(&used(&a, "daily_tokens")));
    assert_eq!(chat(&a)["error"]["kind"], "budget");
}

#[test]
fn a_chat_stores_nothing_for_answers_that_have_no_disk_space() {
    let fixture = Fixture::new(&[ASK, ("workflows/w.yaml", NOTHING)]);
    let served = fixture.serve("[tenants.a]\nshared = ['*']\ndisk_mb = 1");
    let a = fixture.tenant(&served, "a");
    let say = |text: &str| {
        let message = json!({ "id": text, "role": "user", "parts": [{ "type": "text", "text": text }] });
        let body = json!({ "id": "t", "messages": [message] }).to_string();
        let mut reply = String::new();
        let mut stream = a.write("POST /api/workflows/ask/ai-sdk", &[("connection", "close")], &body);
        stream.read_to_string(&mut reply).map(|_| reply).unwrap()
    };
    assert_has(say("Hello"), &["200 OK"]);
    a.post(200, "/api/runs", json!({ "workflow": "w", "message": noise(0, 1 << 20) }));
    let export = || {
        fixture.project.json(0, &["tenant", "export", "a", "a.jsonl"]);
        std::fs::read_to_string(fixture.project.path().join("a.jsonl")).unwrap().lines().count()
    };
    let before = export();
    for name in ["Ann", "Bob", "Cy"] {
        assert_has(say(name), &["403 Forbidden", "disk_mb"]);
    }
    assert_eq!(export(), before);
}

#[test]
fn requests_and_submissions_are_held_to_their_rates() {
    let fixture = Fixture::new(&[]);
    let served = fixture.serve("[tenants]\na.request_rate = '5/h'\nb.submission_rate = '2/h'");
    let (a, b) = (fixture.tenant(&served, "a"), fixture.tenant(&served, "b"));
    (0..5).for_each(|_| _ = a.get("/api/session"));
    let refused = a.send("GET /api/session", &[], "");
    assert_eq!(refused.header("retry-after"), "1");
    assert_has(refused.refusal(429), &["request_rate"]);

    b.put(200, "workflows/w", NOTHING);
    b.send("POST /api/workflows/w/check", &[], NOTHING).json(200);
    for (path, body) in [("workflows/w", NOTHING), ("grants/t", "{}")] {
        assert_has(message(&b.put(429, path, body)), &["submission_rate"]);
    }
    assert_eq!(b.run("w", "")["status"], "completed");
    served.put(200, "workflows/w", NOTHING);

    fixture.accepting("[tenants]\na.request_rate = '50/s'");
    wait_until("the new rate counts", || a.send("GET /api/session", &[], "").status == 200);
    for wrong in
        ["[submissions]\ndisk_mb = 1", "tenants.a.daily_cost = nan", "tenants.a.request_rate = 'fast'"]
    {
        fixture.accepting(wrong).project.tenon(&["check"]).expect(2);
    }
}

/// Each workflow takes about 10 MB for its schema, so that the twelve together would take four times the quota.
#[test]
fn loaded_definitions_are_held_to_their_memory_and_all_stay_usable() {
    let fixture = Fixture::new(&[]);
    let served = fixture.serve("[tenants.a]\ndefinitions_memory_mb = 32");
    let a = fixture.tenant(&served, "a");
    let workflow = |count: usize, middle: Value| {
        let schema = json!({ "properties": { "k".repeat(100_000): { "allOf": vec![json!({ "minimum": 0 }); count] } } });
        let nodes = json!([{ "id": "start", "type": "start", "next": "it" }, middle, { "id": "end", "type": "stop" }]);
        json!({ "input_schema": schema, "nodes": nodes }).to_string()
    };
    let ask = json!({ "id": "it", "type": "human", "data": { "prompt": "Sure?" }, "next": "end" });
    for number in 0..12 {
        a.put(200, &format!("workflows/w{number}"), workflow(50, ask.clone()));
    }
    let refused = a.put(403, "workflows/large", workflow(200, ask));
    assert_has(message(&refused), &["32 MB", "definitions_memory_mb"]);
    let before = served.peak_mb();
    for number in 0..12 {
        let id = format!("w{number}");
        assert_eq!(a.post(200, "/api/runs", json!({ "workflow": id, "id": id }))["status"], "paused");
        assert_eq!(
            a.post(200, &format!("/api/runs/{id}/resume"), json!({ "message": "yes" }))["status"],
            "completed"
        );
    }
    assert!(served.peak_mb() < before + 48, "{before} {}", served.peak_mb());

    // What a workflow runs counts with it.
    let parent = |child: &str| json!({ "id": "it", "type": "run_workflow", "data": { "workflow_ref": child }, "next": "end" });
    a.put(200, "workflows/parent", workflow(50, parent("w0")));
    a.put(403, "workflows/grandparent", workflow(100, parent("parent")));
}

#[test]
fn a_token_sends_only_the_events_that_it_names() {
    let fixture = Fixture::new(&[]);
    let served = fixture.serve("");
    let token = |arguments: &[&str]| {
        let added = fixture.project.json(0, &[&["token", "add"], arguments].concat());
        served.with_token(added["token"].as_str().unwrap())
    };
    let (plain, shop) = (token(&["plain"]), token(&["shop", "--event", "paid", "--event", "order.*"]));
    let send = |client: &Client, event: &str| {
        client.send("POST /api/events", &[], json!({ "event": event, "key": "7" }).to_string())
    };
    assert_has(send(&plain, "paid").refusal(403), &["`paid`", "--event"]);
    let statuses = ["paid", "order.sent", "paid2", "order", "signed"].map(|event| send(&shop, event).status);
    assert_eq!((statuses, send(&served, "signed").status), ([202, 202, 403, 403, 403], 202));
    fixture.project.json(2, &["token", "add", "t", "--scope", "approve", "--event", "paid"]);
}

#[test]
fn a_thread_is_read_within_its_tenants_memory() {
    let fixture = Fixture::new(&[AGENT]);
    let served = fixture.serve("[tenants.a]\nshared = ['*']");
    let a = fixture.tenant(&served, "a");
    for seed in 0..12 {
        a.post(200, "/api/chat", json!({ "agent": "a", "message": noise(seed, 60_000), "thread": "t" }));
    }
    let numbers = crate::serve::fixture::column(&a.get("/api/threads/t")[0]["turns"], "number");
    assert_eq!(numbers, json!(Vec::from_iter(1..=12)));
    fixture.accepting("[tenants.a]\nshared = ['*']\ncapacity.host_memory_mb = 1");
    thread::sleep(Duration::from_millis(300));
    assert_has(a.send("GET /api/threads/t", &[], "").refusal(413), &["host_memory_mb"]);
}
