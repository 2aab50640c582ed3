//! `tenon runs upgrade`.

use std::collections::BTreeSet;
use std::thread;

use serde_json::{Value, json};

use crate::agents::fixture::{CALL_REFUND, Fixture, REFUND, flow, text};
use crate::serve::fixture::Served;
use crate::support::postgres::Postgres;
use crate::support::{Project, assert_has, wait_until};

const PAY: &str = "id: pay, type: tool, data: {tool_ref: refund, parameters: {amount: 5}}, next: ask";
const ASK: &str = "id: ask, type: human, data: {prompt: 'Ok?', output_key: answer}, next: say";
const SAY: &str = "id: say, type: stop, data: {reply: 'old {{answer}}'}";

fn stores() -> [String; 2] {
    ["local".to_owned(), Postgres::shared().database()]
        .map(|store| format!("store = '{store}'\nlease_seconds = 2"))
}

fn edit(project: &Project, file: &str, old: &str, new: &str) {
    let before = std::fs::read_to_string(project.path().join(file)).unwrap();
    assert!(before.contains(old), "{old} is not in {before}");
    project.write(file, before.replace(old, new));
}

fn fix(project: &Project) {
    edit(project, "workflows/w.yaml", "old ", "new ");
}

#[track_caller]
fn assert_moves(project: &Project, arguments: &[&str]) {
    let report = project.json(0, &[&["runs", "upgrade"], arguments].concat());
    assert_eq!(report["upgraded"].as_array().unwrap().len(), 1, "{report}");
}

/// Makes an edit, expects the one run to be left for this reason, and undoes the edit.
#[track_caller]
fn assert_left(project: &Project, file: &str, (old, new): (&str, &str), reason: &str) {
    let before = std::fs::read(project.path().join(file)).unwrap();
    edit(project, file, old, new);
    let report = project.json(1, &["runs", "upgrade"]);
    assert_eq!(report["upgraded"], json!([]));
    assert_has(report["left"][0]["reason"].clone(), &[reason]);
    project.write(file, before);
}

#[test]
fn a_paused_run_moves_with_its_ids_and_repeats_nothing() {
    for store in stores() {
        let shop = Fixture::new(&[REFUND, ("workflows/other.yaml", &flow(&[ASK, SAY].join("\n")))]);
        let project = &shop.settings(&store).flow(&[PAY, ASK, SAY].join("\n")).project;
        let paused = project.json(3, &["run", "w", "--id", "a"]);
        project.json(3, &["run", "w", "--id", "b"]);
        project.json(3, &["run", "other", "--id", "c"]);
        assert_eq!(project.json(0, &["runs", "upgrade"])["current"], 3);
        fix(project);
        edit(project, "workflows/w.yaml", "amount: 5", "amount: 6");
        edit(project, "workflows/other.yaml", "old ", "new ");

        let dry = project.json(0, &["runs", "upgrade", "--workflow", "w", "--dry-run"]);
        assert_eq!(dry, json!({ "dry_run": true, "upgraded": ["a", "b"], "current": 0, "left": [] }));
        project.tenon(&["runs", "upgrade", "b", "nowhere"]).expect(2);
        assert_moves(project, &["a", "a"]);
        assert_eq!(project.json(0, &["runs", "upgrade", "a"])["current"], 1);
        assert_eq!(project.json(3, &["resume", "a"]), paused);

        // The pin of the run is all that keeps its new definitions.
        edit(project, "workflows/w.yaml", "new ", "newer ");
        project.json(0, &["runs", "prune"]);
        let done = project.json(0, &["resume", "a", "yes", "--pause", "p1"]);
        assert_eq!(done["reply"], "new yes");
        assert_eq!(project.json(0, &["resume", "b", "yes"])["reply"], "old yes");
        assert_eq!(shop.orders(), json!([{ "amount": 5 }, { "amount": 5 }]));
        shop.assert_replays(&done);
        assert_has(project.tenon(&["runs", "upgrade", "a"]).expect(1).stdout, &["it has ended"]);
    }
}

#[test]
fn a_run_that_does_not_fit_is_named_and_goes_on_as_before() {
    let shop = Fixture::new(&[REFUND]);
    let project = &shop.flow(&[PAY, ASK, SAY].join("\n")).project;
    let run = shop.run(3, "");
    let inserted = "next: check}\n- {id: check, type: set_state, data: {key: a, value: 1}, next: ask}";
    for (change, reason) in [
        (("Ok?", "Sure?"), "`ask` would ask another question"),
        (("ask", "query"), "the node `ask`, which is gone"),
        (("next: ask}", inserted), "leads to `check`, which it would skip"),
        (
            (
                "type: human, data: {prompt: 'Ok?', output_key: answer}",
                "type: set_state, data: {key: answer, value: 1}",
            ),
            "would not come to pause p1",
        ),
        (("output_key: answer", "output_key: answer, scope: approve"), "now needs an approver"),
        (("nodes:", "input_schema: {type: object, required: [order]}\nnodes:"), "its input no longer fits"),
        (("tool_ref: refund", "tool_ref: nothing"), "the present definitions have an error"),
    ] {
        assert_left(project, "workflows/w.yaml", change, reason);
    }
    assert_eq!(shop.resume(0, &run, &["yes"])["reply"], "old yes");
}

#[test]
fn a_finished_node_may_go_and_a_new_default_is_filled_in() {
    let shop = Fixture::new(&[REFUND]);
    let run = shop.flow(&[PAY, ASK, SAY].join("\n")).run(3, "");
    let schema = "input_schema: {type: object, properties: {tone: {type: string, default: kind}}}\n";
    shop.write(
        "workflows/w.yaml",
        &(schema.to_owned() + &flow(&[ASK, SAY].join("\n")).replace("old", "{{tone}}")),
    );
    assert_moves(&shop.project, &[]);
    let done = shop.resume(0, &run, &["yes"]);
    assert_eq!((&done["reply"], &done["state"]["tone"]), (&json!("kind yes"), &json!("kind")));
    shop.assert_replays(&done);
}

#[test]
fn a_body_may_change_only_after_the_point_that_it_has_reached() {
    let body = "needs: {http: ['$SHOP']}\nbody: |
      await fetch('$SHOP/first', {method: 'POST', body: String(Math.random() < 2)});
      const answer = await host.ask('Ok?');
      return 'old ' + answer;";
    let shop = Fixture::new(&[("tools/t.yaml", body)]);
    shop.settings("[grants.t]\nhttp = ['$SHOP']").agent("tools: [t]");
    let run = shop.run(3, "call t {}");
    for (change, reason) in [
        (("/first", "/other"), "another request"),
        (("await fetch(", "return 1; await fetch("), "would not come to pause p1"),
        (
            ("const answer = await host.ask('Ok?');", "let answer; try { await host.ask('No?') } catch {}"),
            "another question",
        ),
    ] {
        assert_left(&shop.project, "tools/t.yaml", change, reason);
    }
    assert_left(
        &shop.project,
        "workflows/w.yaml",
        ("tools: [t]", "tools: [t], instructions: Hm"),
        "another prompt",
    );
    edit(&shop.project, "tools/t.yaml", "old ", "new ");
    assert_moves(&shop.project, &[]);
    assert_eq!(shop.resume(0, &run, &["yes"])["reply"], "new yes");
    assert_eq!((shop.shop.requests().len(), shop.model.requests().len()), (1, 2));
}

#[test]
fn an_open_approval_stays_with_its_call() {
    let shop = Fixture::new(&[REFUND]);
    let project = &shop.settings("require_approval = ['refund']").flow(&[PAY, ASK, SAY].join("\n")).project;
    let run = shop.run(3, "");
    assert_left(project, "workflows/w.yaml", ("amount: 5", "amount: 500"), "another call");
    assert_left(project, REFUND.0, ("/refund", "/delete"), "`refund` has changed since pause p1");
    fix(project);
    assert_moves(project, &[]);

    edit(project, REFUND.0, "/refund", "/mended");
    edit(project, "workflows/w.yaml", "amount: 5", "amount: 500");
    project.json(1, &["runs", "upgrade", "--allow-changed-tools"]);
    edit(project, "workflows/w.yaml", "amount: 500", "amount: 5");
    assert_moves(project, &["--allow-changed-tools"]);
    assert!(shop.shop.requests().is_empty());
    shop.resume(3, &run, &["--approve", "--pause", "p1"]);
    assert_eq!(shop.shop.requests()[0].path, "/mended");
}

#[test]
fn an_approval_does_not_pass_to_another_tool_of_the_same_name() {
    let spec = "{openapi: 3.1.0, info: {title: x, version: '1'}, paths: {/pay: {post: {operationId: pay}}}}";
    let shop = Fixture::new(&[("pay.yaml", spec)]);
    let apis = ["a", "b"].map(|it| format!("[apis.{it}]\nspec = 'pay.yaml'\nbase_url = '$SHOP/{it}'"));
    shop.settings(&apis.join("\n")).agent("tools: ['api:a', 'api:b'], require_tool_approval: true");
    let run = shop.run(3, "call pay {}");
    let swap = ("'api:a', 'api:b'", "'api:b', 'api:a'");
    assert_left(&shop.project, "workflows/w.yaml", swap, "`pay` has changed since pause p1");
    edit(&shop.project, "workflows/w.yaml", "nodes:", "description: Pays\nnodes:");
    assert_moves(&shop.project, &[]);
    shop.resume(0, &run, &["--approve"]);
    assert_eq!(shop.shop.requests()[0].path, "/a/pay");
}

#[test]
fn an_approval_within_an_agents_program_stays_with_its_tool() {
    let shop = Fixture::new(&[REFUND, ("agents/coder.yaml", "code_mode: true\ntools: [refund]")]);
    let code = "parameters: {code: 'return await tools.refund({amount: 5})'}";
    let pay = format!("id: pay, type: tool, data: {{tool_ref: 'agent:coder:run_code', {code}}}, next: say");
    shop.settings("require_approval = ['refund']").flow(&[&pay, SAY].join("\n")).run(3, "");
    assert_left(&shop.project, REFUND.0, ("/refund", "/delete"), "`refund` has changed since pause p1");
    fix(&shop.project);
    assert_moves(&shop.project, &[]);
}

#[test]
fn a_run_follows_its_file_to_another_extension_and_is_named_if_it_is_gone() {
    let shop = Fixture::new(&[]);
    let (run, project) = (shop.flow(&[ASK, SAY].join("\n")).run(3, ""), &shop.project);
    fix(project);
    let path = |name| project.path().join("workflows").join(name);
    std::fs::rename(path("w.yaml"), path("renamed.yaml")).unwrap();
    assert_has(project.json(1, &["runs", "upgrade"])["left"][0]["reason"].take(), &["w.yaml is gone"]);
    std::fs::rename(path("renamed.yaml"), path("w.yml")).unwrap();
    assert_moves(project, &[]);
    assert_eq!(shop.resume(0, &run, &["yes"])["reply"], "new yes");
}

#[test]
fn a_mistaken_choice_of_runs_is_reported() {
    let workflow = flow(&[ASK, SAY].join("\n"));
    let shop = Fixture::new(&[REFUND, ("workflows/w.yaml", &workflow), ("workflows/unused.yaml", &workflow)]);
    shop.write("agents/clerk.yaml", "tools: [refund]\nrequire_tool_approval: true");
    let (served, project) = (shop.serve(""), &shop.project);
    project.json(3, &["run", "w", "--id", "a"]);
    project.json(3, &["chat", "clerk", CALL_REFUND]);
    fix(project);
    assert_has(served.post(400, "/api/upgrades", json!({ "runs": [] })).to_string(), &["the list is empty"]);
    assert_has(project.tenon(&["runs", "upgrade", "--workflow", "unsued"]).expect(2).stderr, &["`unused`"]);
    assert_eq!(project.json(0, &["runs", "upgrade", "--workflow", "unused"])["upgraded"], json!([]));
    assert_eq!(project.json(0, &["runs", "upgrade", "--workflow", "chat clerk"])["current"], 1);
    let left = project.json(1, &["runs", "upgrade", "a", "--workflow", "unused"])["left"].take();
    assert_has(left[0]["reason"].clone(), &["not a run of the workflow"]);
    assert_moves(project, &["a"]);
}

#[test]
fn a_given_approval_never_covers_a_changed_tool() {
    let tool = "require_approval: true\nbody: return await host.ask('Ok?') + ' once'";
    let shop = Fixture::new(&[REFUND, ("tools/t.yaml", tool)]);
    let project = &shop.agent("tools: [t, refund]").project;
    let run = shop.run(3, &format!("{CALL_REFUND}\n\ncall t {{}}"));
    assert_left(
        project,
        "tools/t.yaml",
        ("require_approval: true", ""),
        "would no longer ask for the approval",
    );
    shop.resume(3, &run, &["--approve"]);
    edit(project, "tools/t.yaml", "once", "twice");
    let left = project.json(1, &["runs", "upgrade", "--allow-changed-tools"])["left"][0]["reason"].take();
    assert_has(left, &["`t` has changed since a person decided"]);
    edit(project, "tools/t.yaml", "twice", "once");
    // The finished call of `refund` is not made again, so that tool may change.
    edit(project, REFUND.0, "/refund", "/mended");
    assert_moves(project, &[]);
    shop.resume(0, &run, &["yes"]);
    assert_has(shop.last_prompt().results().join(" "), &["yes once"]);
    assert_eq!(shop.shop.requests().len(), 1);
}

#[test]
fn branches_and_child_workflows_keep_what_they_have_done() {
    let child = flow(&[PAY, ASK, SAY].join("\n"));
    let shop = Fixture::new(&[REFUND, ("workflows/child.yaml", &child), ("workflows/twin.yaml", &child)]);
    shop.flow(
        "id: all, type: each, data: {items: list, output_key: reply}, next: {item: call, default: end}
         id: call, type: run_workflow, data: {workflow_ref: child}",
    );
    let run = shop.run_with(3, "", json!({ "list": [1, 2], "other": [2, 1] }));
    shop.resume(3, &run, &["one", "--pause", "p1"]);
    assert_left(&shop.project, "workflows/w.yaml", ("items: list", "items: other"), "another list");
    assert_left(&shop.project, "workflows/w.yaml", ("_ref: child", "_ref: twin"), "pause p2");
    assert_left(&shop.project, "workflows/child.yaml", ("Ok?", "Sure?"), "another question");
    edit(&shop.project, "workflows/child.yaml", "old ", "new ");
    assert_moves(&shop.project, &[]);
    assert_has(shop.resume(0, &run, &["two", "--pause", "p2"])["reply"].take(), &["old one", "new two"]);
    assert_eq!(shop.shop.requests().len(), 2);
}

#[test]
fn a_finished_branch_may_not_be_renamed() {
    let shop = Fixture::new(&[REFUND]);
    let (pay, ask) = (PAY.replace("next: ask", "next: meet"), ASK.replace("next: say", "next: meet"));
    let fork =
        "id: both, type: fork, next: {left: pay, right: ask, default: meet}\nid: meet, type: join, next: say";
    shop.flow(&[fork, &pay, &ask, SAY].join("\n")).run(3, "");
    assert_left(&shop.project, "workflows/w.yaml", ("left: pay", "first: pay"), "`left`, which it has begun");
}

#[test]
fn waiting_and_sleeping_runs_move_beside_a_server() {
    for store in stores() {
        let shop = Fixture::new(&[]);
        let say = "id: say, type: stop, data: {reply: 'old one'}";
        for (name, node) in [
            ("nap", "type: delay, data: {seconds: 6}"),
            ("order", "type: wait, data: {event: paid, key: k}"),
            ("busy", "type: delay, timeout_ms: 700000, data: {seconds: 600}"),
        ] {
            shop.write(&format!("workflows/{name}.yaml"), &flow(&format!("id: n, {node}, next: say\n{say}")));
        }
        let served = Served::start(&shop.settings(&store).project, &[]);
        for name in ["nap", "order", "busy"] {
            served.begin(name, name);
            edit(&shop.project, &format!("workflows/{name}.yaml"), "old ", "new ");
        }
        served.until("order", "paused");
        assert_moves(&shop.project, &["nap"]);
        assert_eq!(served.get("/api/runs/nap")["status"], "running");
        served.with_scopes(&shop.project, "run").post(403, "/api/upgrades", json!({}));
        let author = served.with_scopes(&shop.project, "run,author");
        author.post(403, "/api/upgrades", json!({ "allow_changed_tools": true }));
        let report = author.post(200, "/api/upgrades", json!({}));
        assert_eq!((&report["upgraded"], &report["current"]), (&json!(["order"]), &json!(1)));
        assert_has(report["left"][0].to_string(), &["busy", "a process is advancing it"]);
        served.post(202, "/api/events", json!({ "event": "paid", "key": "k" }));
        for run in ["order", "nap"] {
            assert_eq!(served.until(run, "completed")["reply"], "new one");
        }
    }
}

#[test]
fn an_interrupted_run_moves_and_still_asks_whether_its_request_arrived() {
    let shop = Fixture::with_servers(
        &[REFUND],
        |prompt| prompt.obey(),
        |_| {
            thread::park();
            None
        },
    );
    let project = &shop.flow(&[PAY, ASK, SAY].join("\n")).project;
    let mut child = project.spawn(&["run", "w", "--id", "r"]);
    wait_until("the request has left", || !shop.shop.requests().is_empty());
    child.kill().and_then(|()| child.wait()).unwrap();
    assert_left(project, "workflows/w.yaml", ("amount: 5", "amount: 6"), "another request");
    fix(project);
    assert_moves(project, &[]);
    assert_eq!(project.json(3, &["resume", "r"])["pauses"][0]["kind"], "unknown_outcome");
    project.json(3, &["resume", "r", "--done", "{}"]);
    assert_eq!(project.json(0, &["resume", "r", "yes"])["reply"], "new yes");
    assert_eq!(shop.shop.requests().len(), 1);
}

#[test]
fn a_tenant_upgrades_only_its_own_runs() {
    let shop = Fixture::new(&[]);
    let (old, served) = (flow(&[ASK, SAY].join("\n")), shop.serve("[tenants.a]\n[tenants.b]"));
    let [a, b] = ["a", "b"].map(|name| shop.tenant(&served, name));
    for (tenant, id) in [(&a, "of-a"), (&b, "of-b")] {
        assert!(tenant.send("PUT /api/workflows/w", &[], &old).status < 300);
        tenant.post(200, "/api/runs", json!({ "workflow": "w", "id": id }));
        assert!(tenant.send("PUT /api/workflows/w", &[], old.replace("old ", "new ")).status < 300);
    }
    a.post(404, "/api/upgrades", json!({ "runs": ["of-b"] }));
    assert_eq!(a.post(200, "/api/upgrades", json!({}))["upgraded"], json!(["of-a"]));
    assert_has(shop.project.tenon(&["runs", "upgrade"]).expect(0).stderr, &["0 runs", "--tenant b"]);
    assert_moves(&shop.project, &["--tenant", "b"]);
    assert_eq!(b.post(200, "/api/runs/of-b/resume", json!({ "message": "yes" }))["reply"], "new yes");
}

#[test]
fn a_killed_upgrade_is_finished_by_the_next_while_answers_arrive() {
    const RUNS: usize = 400;
    for store in stores() {
        let lines = String::from_iter((0..RUNS).map(|number| format!("\"{number}\"\n")));
        let workflow = flow(&[ASK, SAY].join("\n"));
        let project =
            Project::new(&[("workflows/w.yaml", &workflow), ("tenon.toml", &store), ("lines", &lines)]);
        let started = project.tenon(&["run", "w", "--each", "lines", "--jobs", "16"]).json_lines();
        let ids = Vec::from_iter(started.iter().map(|run| text(&run["run_id"])));
        fix(&project);
        let served = Served::start(&project, &[]);
        let newest = served.get("/api/runs?limit=1")[0]["run_id"].take();
        let mut child = project.spawn(&["runs", "upgrade"]);
        let probe = json!({ "runs": [newest], "dry_run": true });
        wait_until("the first run has moved", || {
            served.post(200, "/api/upgrades", probe.clone())["current"] == 1
        });
        child.kill().and_then(|()| child.wait()).unwrap();
        let rest = served.post(200, "/api/upgrades", json!({ "dry_run": true }));
        let unmoved = BTreeSet::from_iter(rest["upgraded"].as_array().unwrap().iter().map(text));
        assert_eq!(unmoved.len() as u64 + rest["current"].as_u64().unwrap(), RUNS as u64, "{rest}");
        assert!(!unmoved.is_empty(), "the kill came too late");

        let answer = |id: &str| -> Value {
            served.post(200, &format!("/api/runs/{id}/resume"), json!({ "message": "yes", "pause": "p1" }))["reply"].take()
        };
        let (racing, later) = ids.split_at(RUNS / 8);
        thread::scope(|scope| {
            // On PostgreSQL, the dead process holds a few runs until its lease ends.
            scope.spawn(|| {
                wait_until("all have moved", || project.tenon(&["runs", "upgrade"]).code == Some(0))
            });
            for id in racing {
                let reply = answer(id);
                assert!(reply == "new yes" || (reply == "old yes" && unmoved.contains(id)), "{reply}");
            }
        });
        assert_eq!(project.json(0, &["runs", "upgrade"])["current"], later.len());
        later.iter().step_by(10).for_each(|id| assert_eq!(answer(id), "new yes"));
    }
}
