//! Reloading, recovering and stopping.

use std::fs;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use serde_json::json;

use super::fixture::{Reply, STREAM, Served, caller_of, resident_sleeper, sleeper};
use crate::support::{Project, Response, Server, assert_has, wait_until};

#[test]
fn an_edit_counts_at_once_and_a_broken_one_leaves_the_last_good_version() {
    let project = Project::new(&[
        ("tools/t.yaml", "source: ../lib/t.js"),
        ("lib/t.js", "return 0"),
        ("workflows/w.yaml", &caller_of("t")),
    ]);
    let served = Served::start(&project, &[]);
    let reply = || served.run("w", "")["reply"].take();
    // No request has used the good version.
    project.write("lib/t.js", "return (");
    assert_eq!(reply(), "0");
    for version in 1..=9 {
        project.write("lib/t.js", format!("return {version}"));
        assert_eq!(reply(), version.to_string());
    }
    project.write("tools/t.yaml", "{broken");
    assert_eq!(
        (reply(), served.post(200, "/api/tools/t/call", json!({}))["ok"].take()),
        (json!("9"), json!(true))
    );
    assert_has(served.metrics(), &["tenon_definitions_stale 2\n"]);
    assert_eq!(served.get("/api/check")["problems"][0]["file"], "tools/t.yaml");

    project.write("tools/t.yaml", "body: return 'mended'").write("workflows/new.yaml", caller_of("t"));
    assert_eq!((reply(), served.run("new", "")["reply"].take()), (json!("mended"), json!("mended")));
    project.write("workflows/never.yaml", caller_of("nothing"));
    assert_eq!(served.post(422, "/api/runs", json!({ "workflow": "never" }))["problems"][0]["line"], 3);
    assert_has(served.stop().expect(0).stderr, &["the workflow `w` goes on as it last worked", "lib/t.js:1"]);
}

#[test]
fn the_last_good_version_outlives_no_deletion_and_no_setting_that_forbids_it() {
    let project = Project::new(&[("tools/t.yaml", "body: return 1"), ("workflows/w.yaml", &caller_of("t"))]);
    let served = Served::start(&project, &[]);
    let run = |status| served.post(status, "/api/runs", json!({ "workflow": "w" }));
    project.write("workflows/w.yaml", "{broken").write("tenon.toml", "[limits]\nmax_steps = 50");
    run(200);
    project.write("tenon.toml", "[limits");
    run(200);
    project.write("tenon.toml", "allow_builder_tools = false");
    run(422);
    project.write("tenon.toml", "");
    run(422);
    project.write("tenon.toml", "# No settings.").write("workflows/w.yaml", caller_of("t"));
    run(200);
    fs::remove_file(project.path().join("tools/t.yaml")).unwrap();
    run(422);
    fs::remove_file(project.path().join("workflows/w.yaml")).unwrap();
    run(404);
}

#[test]
fn runs_of_a_killed_server_or_command_go_on_by_themselves() {
    let project = Project::new(&[("workflows/nap.yaml", &sleeper(1.5))]);
    let served = Served::start(&project, &[]);
    (0..20).for_each(|number| served.begin("nap", &format!("r{number}")));
    let before = served.follow("r0", "").through("step_started");
    drop(served);
    assert_eq!(project.json(0, &["runs", "list"])[0]["status"], "interrupted");

    let served = Served::start(&project, &[]);
    let after: Vec<_> = served.follow("r0", &before.last().unwrap().id).collect();
    assert_eq!(after.last().unwrap().data["outcome"]["reply"], "woke");
    assert_eq!(after.iter().filter(|sent| sent.event == "trace_started").count(), 1);
    (0..20).for_each(|number| drop(served.until(&format!("r{number}"), "completed")));

    let mut command = project.spawn(&["run", "nap", "--id", "cli"]);
    served.until("cli", "running");
    command.kill().and_then(|()| command.wait()).unwrap();
    assert_eq!(served.until("cli", "completed")["reply"], "woke");
}

#[test]
fn stopping_finishes_short_runs_and_requests_in_flight_and_interrupts_the_rest() {
    let gate = Arc::new(Mutex::new(()));
    let (closed, waiting) = (gate.lock().unwrap(), gate.clone());
    let shop = Server::start(move |_| Some(waiting.lock().map(|_| Response::ok("paid")).unwrap()));
    let project = Project::new(&[
        ("tenon.toml", &format!("[grants.pay]\nhttp = ['{}']", shop.url)),
        ("tools/pay.yaml", &format!("body: return (await fetch('{}', {{method:'POST'}})).text()", shop.url)),
        ("workflows/pay.yaml", &caller_of("pay")),
        ("workflows/short.yaml", &sleeper(0.5)),
        ("workflows/long.yaml", &resident_sleeper()),
    ]);
    let served = Served::start(&project, &["--grace", "2"]);
    served.begin("pay", "pay");
    wait_until("the request leaves", || shop.requests().len() == 1);
    let [long, short] = ["long", "short"].map(|name| {
        let waiting =
            served.write("POST /api/runs", &[], json!({ "workflow": name, "id": name }).to_string());
        served.until(name, "running");
        waiting
    });
    let (events, changes, _idle) =
        (served.follow("long", ""), served.send("GET /api/changes", &[STREAM], ""), served.connect());

    let began = Instant::now();
    served.signal("TERM");
    assert!(changes.count() >= 1);
    assert_eq!(Reply::read(short).json(200)["status"], "completed");
    assert_eq!(Reply::read(long).json(200)["status"], "interrupted");
    assert_eq!(events.last().unwrap().event, "trace_stopped");
    drop(closed);
    served.finish().expect(0);
    assert!(began.elapsed().as_secs() < 20);

    let served = Served::start(&project, &[]);
    assert_eq!((served.until("pay", "completed")["reply"].take(), shop.requests().len()), (json!("paid"), 1));
    served.until("long", "running");
}
