//! Tools that are called outside any run, and the names and quotas that their owners give them.

use serde_json::json;

use super::{body, project};
use crate::support::{Project, Response, Server, assert_has};

#[test]
fn a_tool_with_effects_runs_once_and_resumes_with_what_it_saw_before_its_run_began() {
    let server = Server::start(|_| Some(Response::ok("ok")));
    let tool = body(
        "const began = Date.now(), seen = [];
const send = (what) => (seen.push(what), fetch(input.url, {method: 'POST', body: what}));
console.log('before any effect');
while (Date.now() < began + 300);
const first = send([began, crypto.randomUUID(), context.run_id, context.idempotency_key].join());
const second = send(crypto.randomUUID()), between = crypto.randomUUID();
await Promise.all([first, second]);
await send([between, crypto.randomUUID(), Date.now()].join());
await host.ask('Go on?');
return {began, seen};",
    );
    let settings = format!("[grants.send]\nhttp = ['{}']\n", server.url);
    let project = Project::new(&[("tools/send.yaml", &tool), ("tenon.toml", &settings)]);
    let paused = project.json(3, &["tool", "call", "send", &json!({ "url": server.url }).to_string()]);
    let run_id = paused["run_id"].as_str().unwrap();

    let result = &project.json(0, &["resume", run_id, "yes"])["state"]["result"];
    assert_eq!(server.requests().len(), 3);
    assert_has(result["seen"][0].clone(), &[run_id]);
    let trace = project.json(0, &["runs", "show", run_id]);
    let (began_ms, stored_ms) =
        (result["began"].as_u64().unwrap(), trace["start_us"].as_u64().unwrap() / 1000);
    assert!(began_ms + 300 <= stored_ms, "the guest began again in its run: {began_ms}, {stored_ms}");
    assert_eq!(trace["steps"].to_string().matches("before any effect").count(), 1, "{trace}");
    project.json(0, &["replay", run_id]);
}

#[test]
fn one_time_limit_covers_a_tool_before_and_after_its_first_effect() {
    let tool = body(
        "const spin = (ms) => { for (const end = Date.now() + ms; Date.now() < end; ); };
spin(input.before);
await kv.set('k', 1);
spin(input.after);
return 'done';",
    );
    let project = Project::new(&[("tools/t.yaml", &tool), ("tenon.toml", "[limits.t]\ntimeout_ms = 2000\n")]);
    let call = |code, input: &str| project.json(code, &["tool", "call", "t", input]);
    assert_eq!(call(0, r#"{"before": 10, "after": 10}"#)["result"], "done");
    assert_eq!(call(1, r#"{"before": 1200, "after": 1200}"#)["error"]["kind"], "timeout");
}

#[test]
fn a_file_of_the_project_cannot_take_the_name_of_another_owners_guest() {
    for file in ["tools/submitted:x.yaml", "tools/tenant:x.yaml", "nodes/bundle:x.yaml"] {
        let problems = &Project::new(&[(file, &body("return 'default';"))]).json(2, &["check"])["problems"];
        assert_eq!(problems[0]["file"], file);
        assert_has(problems[0]["message"].clone(), &["a name cannot begin with"]);
    }
}

#[test]
fn a_bundles_guest_has_the_default_quotas_of_untrusted_code() {
    let tool = body(
        "let refusal;
for (let count = 0; count < 101; count++) await fetch(input.url).catch((error) => (refusal = error));
return refusal.message;",
    );
    let server = Server::start(|_| Some(Response::ok("ok")));
    let data = json!({ "tool_ref": "t", "parameters": { "url": server.url }, "output_key": "out" });
    // No grant allows these requests, so none is sent, but each counts.
    let project = project(&format!("id: a, type: tool, data: {data}, next: end"), &[("tools/t.yaml", &tool)]);
    let last_refusal = |name| project.json(0, &["run", name])["state"]["out"].to_string();
    assert!(!last_refusal("w").contains("max_requests"));
    project.json(0, &["export", "workflow", "w", "-o", "w.tenon"]);
    assert_has(last_refusal("w.tenon"), &["100 requests", "max_requests"]);
}
