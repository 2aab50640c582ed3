//! Submissions to the project itself, by tokens that have no tenant.

use serde_json::json;

use super::fixture::{COUNT, FETCH, message};
use crate::agents::fixture::{Fixture, flow};
use crate::serve::fixture::{ASK, Served, caller_of, column, named};
use crate::support::{assert_has, wait_until};

#[test]
fn every_kind_is_submitted_used_kept_across_a_restart_and_deleted() {
    let fixture = Fixture::new(&[]);
    let served = fixture.serve("[submissions]\nmodels = ['scripted/*']");
    let steps = flow(
        "id: a, type: tool, data: {tool_ref: shout, parameters: {text: '{{input}}'}}, next: b
         id: b, type: mark, next: c
         id: c, type: tool, data: {tool_ref: parts/echo, parameters: {text: '{{marked}}'}, output_key: echoed}, next: d
         id: d, type: agent, data: {agent_ref: parrot, message: '{{echoed.result.text}}', output_key: reply}, next: end",
    );
    let submitted = [
        ("tools/shout", json!({"body": "return input.text.toUpperCase()"}).to_string().into_bytes()),
        (
            "nodes/mark",
            "language: ts\nbody: state.set('marked', <string>state.get('tool_result.result') + '!')".into(),
        ),
        ("components/parts", fixture.probe()),
        ("schemas/lead", "type: object".into()),
        ("agents/parrot", "provider: scripted".into()),
        ("workflows/all", steps.into()),
    ];
    assert_has(message(&served.put(422, "workflows/all", &submitted[5].1)), &["there is no tool `shout`"]);
    submitted.iter().for_each(|(path, content)| _ = served.put(200, path, content));
    assert_eq!(served.run("all", "hi")["reply"], "HI!");
    assert_eq!(named(&served.get("/api/tools"), "parts/echo")["origin"], "submitted");
    assert_eq!(served.get("/api/tools/shout")["value"]["body"], "return input.text.toUpperCase()");
    assert_eq!(served.get("/api/check")["ok"], true);
    assert_eq!(fixture.project.json(0, &["run", "all", "from the command"])["reply"], "FROM THE COMMAND!");
    assert!(
        ["tools", "nodes", "workflows"].iter().all(|folder| !fixture.project.path().join(folder).exists())
    );

    drop(served);
    // The runs' pins go with them, and the component must not.
    fixture.project.json(0, &["runs", "prune"]);
    let served = Served::start(&fixture.project, &[]);
    assert_eq!(served.run("all", "again")["reply"], "AGAIN!");
    assert_eq!(
        column(&served.get("/api/submissions"), "name"),
        json!(["all", "shout", "mark", "parrot", "lead", "parts"])
    );
    served.delete(204, "components/parts");
    assert_has(message(&served.post(422, "/api/runs", json!({"workflow": "all"}))), &["no plugin `parts`"]);
    submitted
        .iter()
        .for_each(|(path, _)| served.delete(if path.contains("parts") { 404 } else { 204 }, path));
    served.post(404, "/api/runs", json!({"workflow": "all"}));
    assert_eq!(served.get("/api/submissions"), json!([]));
}

#[test]
fn a_submission_inherits_nothing_from_a_name() {
    let fixture = Fixture::new(&[("tools/weather.yaml", FETCH), ("tools/count.yaml", COUNT)]);
    fixture
        .write("tools/old.yaml", "aliases: [slot]\nbody: return 'ours'")
        .write("workflows/w.yaml", &caller_of("slot"));
    fixture
        .write("workflows/hook.yaml", &flow("id: h, type: invoke, data: {hook_class: weather}, next: end"));
    let settings =
        "invoke_hooks = ['weather']\n[grants.weather]\nhttp = ['$SHOP']\n[limits.weather]\ntimeout_ms = 1";
    let (served, url) = (fixture.serve(settings), json!({"url": fixture.shop.url}));
    assert_has(message(&served.put(409, "tools/weather", FETCH)), &["its own tool `weather`"]);
    assert_eq!(served.result("count"), 1);

    ["weather", "count"].iter().for_each(|name| {
        std::fs::remove_file(fixture.project.path().join(format!("tools/{name}.yaml"))).unwrap()
    });
    served.put(200, "tools/weather", FETCH);
    served.put(
        200,
        "tools/hooked",
        "type: webhook\nconfig: {url: $SHOP}".replace("$SHOP", &fixture.shop.url),
    );
    served.put(200, "components/weather", fixture.probe());
    served.put(200, "tools/count", COUNT);
    fixture.accepting(&format!("{settings}\n[grants.hooked]\nhttp = ['$SHOP']"));
    for (tool, grantee) in [("weather", "weather"), ("weather/fetch", "weather"), ("hooked", "hooked")] {
        assert_has(message(&served.call(tool, url.clone())), &[&format!("[grants.\"submitted:{grantee}\"]")]);
    }
    assert_eq!((fixture.shop.requests().len(), served.result("count")), (0, 1.into()));
    assert_has(
        message(&served.post(422, "/api/runs", json!({"workflow": "hook"}))),
        &["[\"submitted:weather\"]"],
    );
    fixture.accepting("[grants.'submitted:weather']\nhttp = ['$SHOP']");
    assert_eq!(served.call("weather", url)["result"], "done 1");

    // The project's alias comes before a submission's name, and a submission's alias never counts.
    served.put(200, "tools/other", "aliases: [slot]\nbody: return 'by alias'");
    served.put(200, "tools/slot", "body: return 'theirs'");
    assert_eq!(served.run("w", "")["reply"], "ours");
    fixture.write("tools/old.yaml", "body: return 'ours'");
    assert_eq!(served.run("w", "")["reply"], "theirs");
    served.delete(204, "tools/slot");
    served.post(422, "/api/runs", json!({"workflow": "w"}));
}

#[test]
fn a_bad_submission_is_refused_and_leaves_the_last_one() {
    let fixture = Fixture::new(&[("tools/code.js", "return 'the file of the project'")]);
    let served = fixture.serve("[submissions]\nmax_definitions = 2\ndefinitions_mb = 1");
    let first = served.put(200, "tools/t", "body: return 1");
    let padded = |bytes| format!("description: {}\nbody: return 1", "x".repeat(bytes));
    for (status, path, content, cause) in [
        (422, "tools/t", "body: return (".to_owned(), "submitted:tools/t.yaml:1"),
        (422, "tools/t", "source: code.js".into(), "give the code as `body`"),
        (422, "tools/t", "source: ../tools/code.js".into(), "names no file"),
        (422, "tools/t", "[".repeat(10_000), "submitted:tools/t.yaml"),
        (422, "tools/t", String::new(), "empty"),
        (422, "nodes/loop", "body: return".into(), "built-in"),
        (422, "components/c", "not wasm".into(), "not WebAssembly"),
        (400, "tools/t", "\0asm".into(), "is a text"),
        (400, "tools/..%2Fx", "body: return 1".into(), "cannot name a tool"),
        (400, "tools/tenant:t", "body: return 1".into(), "cannot name a tool"),
        (413, "tools/t", padded(1 << 20), "1 MB"),
    ] {
        assert_has(message(&served.put(status, path, content)), &[cause]);
    }
    let checked = served.send("POST /api/tools/t/check", &[], "source: code.js").json(200);
    assert_eq!((&checked["ok"], &checked["problems"][0]["pointer"]), (&false.into(), &"/source".into()));
    assert_eq!(served.result("t"), 1);

    let version = [("if-match", first["version"].as_str().unwrap())];
    served.send("PUT /api/tools/t", &version, padded(600_000)).json(200);
    served.send("PUT /api/tools/t", &version, "body: return 3").json(412);
    assert_has(message(&served.put(403, "tools/u", padded(600_000))), &["definitions_mb"]);
    served.put(200, "tools/u", "body: return 2");
    assert_has(message(&served.put(403, "tools/v", "body: return 3")), &["max_definitions"]);
    served.put(200, "tools/u", "body: return 4");
    assert_eq!(served.result("u"), 4);

    fixture.accepting("require_signatures = true");
    assert_has(message(&served.put(422, "components/c", fixture.probe())), &["require_signatures"]);
    fixture.settings("");
    served.post(404, "/api/tools/u/call", json!({}));
}

#[test]
fn a_paused_run_keeps_its_submission_and_other_servers_see_changes() {
    let fixture = Fixture::new(&[]);
    let (served, other) = (fixture.serve(""), Served::start(&fixture.project, &["--studio"]));
    served.put(200, "workflows/ask", ASK.1);
    let paused = served.run("ask", "");
    wait_until("the other server has it", || other.get("/api/workflows") != json!([]));
    // Even the studio changes it where it is.
    other.put(200, "workflows/ask", ASK.1.replace("Hello", "Bye"));
    assert!(!fixture.project.path().join("workflows").exists());
    let answer = |run: &serde_json::Value| {
        served.post(
            200,
            &format!("/api/runs/{}/resume", run["run_id"].as_str().unwrap()),
            json!({"message": "Ann"}),
        )
    };
    wait_until("the first server has the edit", || answer(&served.run("ask", ""))["reply"] == "Bye Ann");
    served.delete(204, "workflows/ask");
    assert_eq!(answer(&paused)["reply"], "Hello Ann");
}
