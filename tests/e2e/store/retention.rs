//! `[retention]`, and the ids that pruning remembers.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};
use std::{fs, thread};

use serde_json::{Value, json};

use crate::postgres::store::use_store;
use crate::serve::fixture::{ASK, Client, Served, column, sleeper};
use crate::support::postgres::Postgres;
use crate::support::{Project, assert_has, wait_until};
use crate::triggers::NOTHING;

const HOOK: &str = "[triggers.hook]\nworkflow = 'w'\nverify = { scheme = 'none' }\n";

/// Runs a test on the local store, and then with the URL of a database.
fn on_both_stores(settings: &str, test: impl Fn(&Project, Option<&str>)) {
    for url in [None, Some(Postgres::shared().database())] {
        let project = Project::new(&[
            ("tenon.toml", settings),
            ("workflows/w.yaml", NOTHING),
            ("workflows/sleep.yaml", &sleeper(600.0)),
            ("workflows/fail.yaml", &NOTHING.replace("stop}", "stop, data: {reply: '{{var.NONE}}'}}")),
            ASK,
        ]);
        url.iter().for_each(|url| use_store(&project, url));
        test(&project, url.as_deref());
    }
}

fn ids(client: &Client) -> Value {
    column(&client.get("/api/runs"), "run_id")
}

fn edit(project: &Project, from: &str, to: &str) {
    let settings = fs::read_to_string(project.path().join("tenon.toml")).unwrap();
    project.write("tenon.toml", settings.replace(from, to));
}

#[test]
fn a_server_prunes_what_has_ended_and_remembers_its_id_for_the_stated_time() {
    on_both_stores("[tenants.acme]\nshared = ['*']\n#retention", |project, url| {
        let served = Served::start(project, &[]);
        let token = project.json(0, &["token", "add", "t", "--tenant", "acme"]);
        let acme = served.with_token(token["token"].as_str().unwrap());
        let start = |client: &Client, status, id: &str| {
            client.post(status, "/api/runs", json!({ "workflow": id, "id": id }))
        };
        for client in [&*served, &acme] {
            _ = ["w", "fail", "ask"].map(|id| start(client, 200, id));
            client.begin("sleep", "sleep");
        }
        let upload =
            |text| acme.send("POST /api/attachments?name=a.txt", &[], text).json(201)["storage_key"].take();
        let is_stored = |key: &Value| {
            acme.send(&format!("GET /api/attachments/{}", key.as_str().unwrap()), &[], "").status == 200
        };
        let old = upload("old");
        if let Some(url) = url {
            Postgres::shared().sql(url, "UPDATE tenon.blobs SET leased_ms = leased_ms - 25 * 3600000");
        } else {
            for lease in fs::read_dir(project.path().join(".tenon/store/leases")).unwrap() {
                let yesterday = SystemTime::now() - Duration::from_secs(25 * 3600);
                fs::File::open(lease.unwrap().path()).unwrap().set_modified(yesterday).unwrap();
            }
        }
        let new = upload("new");
        assert!(is_stored(&old) && ids(&acme)[3] == "w");

        edit(project, "#retention", "[retention]\nruns = '1s'\nids = '4s'\n#failed");
        for client in [&*served, &acme] {
            wait_until("the completed run is pruned", || ids(client) == json!(["sleep", "ask", "fail"]));
            assert_has(start(client, 409, "w")["error"]["message"].take(), &["pruned", "new id"]);
        }
        wait_until("the old upload is freed", || !is_stored(&old));
        assert!(is_stored(&new));

        edit(project, "#failed", "failed_runs = '1s'");
        wait_until("the failed run is pruned", || ids(&acme) == json!(["sleep", "ask"]));
        assert_eq!(acme.post(200, "/api/runs/ask/resume", json!({ "message": "Ann" }))["reply"], "Hello Ann");
        let again = || served.send("POST /api/runs", &[], r#"{"workflow": "w", "id": "w"}"#).status;
        wait_until("the id is forgotten", || again() == 200);
    });
}

#[test]
fn a_profiles_retention_leaves_the_runs_of_other_profiles() {
    on_both_stores("", |project, _| {
        project.write("tenon.prod.toml", "[limits]").write("tenon.gone.toml", "[limits]");
        project.write("tenon.dev.toml", "[retention]\nruns = '1s'");
        for (profile, id) in [("", "plain"), ("prod", "prod"), ("gone", "gone"), ("dev", "dev")] {
            project.json(0, &["--profile", profile, "run", "w", "--id", id]);
        }
        fs::remove_file(project.path().join("tenon.gone.toml")).unwrap();
        let served = Served::start(project, &["--profile", "dev"]);
        wait_until("the profile's own run is pruned", || ids(&served) == json!(["prod", "plain"]));
    });
}

#[test]
fn without_retention_pruning_remembers_only_the_ids_of_triggers() {
    on_both_stores(HOOK, |project, _| {
        let served = Served::start(project, &[]);
        let deliver =
            |status| served.send("POST /hooks/hook", &[("idempotency-key", "one")], "{}").json(status);
        let id = deliver(202)["run_id"].take();
        served.until(id.as_str().unwrap(), "completed");
        served.post(200, "/api/runs", json!({ "workflow": "w", "id": "hook~mine" }));
        project.write("workflows/w.yaml", ASK.1);
        assert_eq!(deliver(200), json!({ "run_id": id, "repeat": true }));

        assert_eq!(project.json(0, &["runs", "prune"])["runs"], 2);
        assert_eq!(deliver(200), json!({ "run_id": id, "repeat": true }));
        served.post(200, "/api/runs", json!({ "workflow": "w", "id": "hook~mine" }));
        assert_eq!(ids(&served), json!(["hook~mine"]));
    });
}

#[test]
fn no_caller_can_take_the_id_of_a_triggers_run() {
    let project = Project::new(&[("tenon.toml", HOOK), ("workflows/w.yaml", NOTHING)]);
    let served = Served::start(&project, &[]);
    for id in ["morning~20990104T080000Z", "hook~0123456789abcdef0123456789abcdef"] {
        let refused = served.post(400, "/api/runs", json!({ "workflow": "w", "id": id }));
        assert_has(refused["error"]["message"].clone(), &["triggers", "`~`"]);
        project.json(2, &["run", "w", "--id", id]);
    }
    assert_eq!(ids(&served), json!([]));
}

/// Each client resumes failed runs and repeats ids while they are being pruned.
#[test]
fn no_id_runs_twice_and_no_run_is_torn_while_pruning_goes_on() {
    on_both_stores("[retention]\nruns = '1h'", |project, _| {
        let (served, is_over) = (Served::start(project, &[]), AtomicBool::new(false));
        let client = |name: &str| {
            for round in (0..).take_while(|_| !is_over.load(Ordering::Relaxed)) {
                let id = format!("{name}-{round}");
                served.post(200, "/api/runs", json!({ "workflow": "fail", "id": id }));
                let resumed = served.send(&format!("POST /api/runs/{id}/resume"), &[], "");
                let status = resumed.status;
                let resumed = resumed.json(status);
                assert!(status == 404 || resumed["status"] == "failed", "{resumed}");
                // Other input is refused whether the run is there or remembered.
                served.post(409, "/api/runs", json!({ "workflow": "w", "id": id }));
                thread::sleep(Duration::from_millis(5));
            }
        };
        let pruned: u64 = thread::scope(|scope| {
            _ = ["a", "b"].map(|name| scope.spawn(move || client(name)));
            let prune = |_| project.tenon(&["runs", "prune", "--status", "failed", "--json"]);
            let outputs: Vec<_> = (0..12).map(prune).collect();
            is_over.store(true, Ordering::Relaxed);
            outputs.into_iter().map(|output| output.expect(0).json()["runs"].as_u64().unwrap()).sum()
        });
        assert!(pruned > 0);
    });
}

#[test]
fn a_wrong_age_is_refused() {
    for age in ["0s", "-1d", "1mo", "30", "soon"] {
        let project = Project::new(&[("tenon.toml", &format!("[retention]\nruns = '{age}'"))]);
        assert_has(project.tenon(&["check"]).expect(2).stderr, &["is not an age"]);
    }
}
