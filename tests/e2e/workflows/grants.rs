//! What a guest may reach, and the credentials that it never sees.

use std::fs;
use std::path::Path;

use serde_json::json;

use super::{PROBE, assert_fields, body, failure_of, http_grant, project, result_of, run};
use crate::support::{CommandOutput, Project, Response, Server, assert_has};

/// Takes and gives what `probe/fetch` does.
const FETCH: &str = "body: |\n  const r = await fetch(input.url, {method: input.method});\n  return {status: r.status, body: await r.text()};";
const SECRET: &str = "s3cr3t-Vq81xLm0pZ";

/// Redirects `/api/go?URL`, and answers the rest with their credentials.
fn echoing() -> Server {
    Server::start(|request| {
        Some(match request.path.strip_prefix("/api/go?") {
            Some(url) => {
                Response { status: 302, headers: vec![("location", url.into())], body: String::new() }
            }
            None => Response::ok(request.header("authorization").unwrap_or("anonymous")),
        })
    })
}

fn fetchers(settings: &str) -> Project {
    let project = Project::new(&[("tools/js.yaml", FETCH), ("tenon.toml", &format!("{PROBE}{settings}"))]);
    project.add_guest("probe");
    project
}

fn is_on_disk(path: &Path, text: &str) -> bool {
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().any(|entry| is_on_disk(&entry.path(), text)),
        Err(_) => fs::read(path).is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains(text)),
    }
}

#[test]
fn a_refusal_ends_with_the_line_that_grants_it() {
    for (tool, name) in [("js", "js"), ("probe/fetch", "probe")] {
        let (server, project) = (echoing(), fetchers(""));
        let message = failure_of(&project, tool, json!({"url": server.url}), "denied");
        assert_has(message.clone(), &[&format!("[grants.{name}]"), &server.url]);
        assert!(server.requests().is_empty());
        let line = message.as_str().unwrap().rsplit_once("tenon.toml: ").unwrap().1;
        project.write("tenon.toml", format!("{PROBE}[grants.{name}]\n{line}"));
        assert_eq!(
            result_of(&project, tool, json!({"url": server.url})),
            json!({"status": 200, "body": "anonymous"})
        );
    }
}

#[test]
fn asking_grants_nothing_and_neither_does_input_or_anothers_grant() {
    let server = echoing();
    let project = project(
        "id: a, type: tool, data: {tool_ref: js, parameters: {url: $url}}, next: end",
        &[
            ("tools/js.yaml", &format!("needs: {{http: ['{}']}}\n{FETCH}", server.url)),
            ("tenon.toml", &http_grant("other", &server)),
        ],
    );
    let outcome = run(&project, 1, json!({"url": server.url, "grants": {"js": {"http": [server.url]}}}));
    assert_eq!(outcome["error"]["kind"], "denied");
    assert!(server.requests().is_empty());
}

#[test]
fn a_grant_covers_only_its_own_path_methods_and_server_at_every_hop() {
    let (granted, other) = (echoing(), echoing());
    let (url, entry) = (&granted.url, format!("http = [{{url = '{}/api', methods = ['GET']}}]", granted.url));
    let project = fetchers(&format!("[grants.js]\n{entry}\n[grants.probe]\n{entry}"));
    for tool in ["js", "probe/fetch"] {
        assert_eq!(result_of(&project, tool, json!({"url": format!("{url}/api/go?/api/x")}))["status"], 200);
        for input in [
            json!({"url": format!("{url}/api"), "method": "POST"}),
            json!({"url": format!("{url}/api2")}),
            json!({"url": format!("{url}/api/../admin")}),
            json!({"url": format!("{url}/api/go?/admin")}),
            json!({"url": format!("{url}/api/go?{}/api", other.url)}),
            json!({"url": format!("{}/api#{url}/api", other.url)}),
        ] {
            failure_of(&project, tool, input, "denied");
        }
    }
    assert!(other.requests().is_empty());
    assert!(
        granted.requests().iter().all(|request| request.method == "GET" && request.path.starts_with("/api/"))
    );
}

#[test]
fn a_wildcard_does_not_reach_loopback() {
    let server = echoing();
    failure_of(&fetchers("[grants.js]\nhttp = ['http://*:*']"), "js", json!({"url": server.url}), "denied");
    assert!(server.requests().is_empty());
    let named = fetchers(&format!("[grants.js]\nhttp = ['http://*:*', '{}']", server.url));
    assert_eq!(result_of(&named, "js", json!({"url": server.url}))["status"], 200);
}

#[test]
fn a_credential_goes_only_to_its_own_server_and_shows_nowhere() {
    for (tool, name) in [("js", "js"), ("probe/fetch", "probe")] {
        let (own, other) = (echoing(), echoing());
        let entry =
            format!("{{url = '{}', headers = {{Authorization = 'Bearer {{{{env.KEY}}}}'}}}}", own.url);
        let project = fetchers(&format!("[grants.{name}]\nhttp = [{entry}, '{}']", other.url));
        let tenon = |arguments: &[&str]| {
            let ran = CommandOutput::from(project.command(arguments).env("KEY", SECRET).output().unwrap())
                .expect(0);
            assert!(
                !ran.stdout.contains(SECRET) && !ran.stderr.contains(SECRET),
                "{}{}",
                ran.stdout,
                ran.stderr
            );
            ran
        };
        let get = |url: &str| {
            tenon(&["tool", "call", tool, &json!({"url": url}).to_string(), "--json"]).json()["result"]["body"].take()
        };

        assert_has(get(&own.url), &["[redacted]"]);
        assert_eq!(own.requests()[0].header("authorization"), Some(&*format!("Bearer {SECRET}")));
        let run_id = tenon(&["runs", "list", "--json"]).json()[0]["run_id"].take();
        assert_has(tenon(&["runs", "show", run_id.as_str().unwrap(), "--json"]).stdout, &["[redacted]"]);
        assert_eq!(get(&format!("{}/api/go?{}", own.url, other.url)), "anonymous");
        assert!(is_on_disk(project.path(), "[redacted]") && !is_on_disk(project.path(), SECRET));
        assert_has(failure_of(&project, tool, json!({"url": own.url}), "config"), &["KEY"]);
    }
}

#[test]
fn neither_a_template_nor_a_body_reads_the_environment() {
    let project = project(
        "id: a, type: look, next: b\nid: b, type: stop, data: {reply: '[{{env.KEY}}] {{found}}'}",
        &[(
            "nodes/look.yaml",
            &body(
                "state.set('found', ['require', 'std', 'os', 'Deno'].filter((name) => name in globalThis).concat(Object.keys(process['env'])))",
            ),
        )],
    );
    assert_eq!(
        CommandOutput::from(project.command(&["run", "w"]).env("KEY", SECRET).output().unwrap())
            .expect(0)
            .stdout,
        "[] []\n"
    );
}

#[test]
fn a_tool_is_called_only_by_grant_and_lends_none_of_its_own() {
    let server = echoing();
    let project = fetchers(&http_grant("probe", &server));
    let call = json!({"name": "js", "input": {"url": server.url}});
    assert_has(failure_of(&project, "probe/call_tool", call.clone(), "denied"), &["tools = [\"js\"]"]);
    let may_call = format!("{PROBE}{}tools = ['js']\n", http_grant("probe", &server));
    assert_has(
        failure_of(project.write("tenon.toml", &may_call), "probe/call_tool", call.clone(), "denied"),
        &["[grants.js]"],
    );
    project.write("tenon.toml", may_call + &http_grant("js", &server));
    assert_eq!(result_of(&project, "probe/call_tool", call)["status"], 200);
}

#[test]
fn a_state_grant_narrows_the_projects_own_node() {
    let code = "const tried = (act) => { try { return act() ?? 'done' } catch (error) { return error.kind } };
        state.set('out', [state.get(), tried(() => state.get('secret')), tried(() => state.set('lead', 1)), tried(() => state.get('__studio_run_id')), tried(() => state.set('__x', 1))]);";
    let project = project("id: a, type: n, next: end", &[("nodes/n.yaml", &body(code))]);
    let state = json!({"lead": {"name": "Ana", "pay": 1}, "secret": "s", "input": ""});
    assert_eq!(
        run(&project, 0, state.clone())["state"]["out"],
        json!([state, "s", "done", "denied", "denied"])
    );
    project.write("tenon.toml", "[grants.n]\nstate = {read = ['lead.name'], write = ['out']}");
    let out = json!([{"lead": {"name": "Ana"}}, "denied", "denied", "denied", "denied"]);
    assert_fields(&run(&project, 0, state.clone()), json!({"state.out": out, "state.lead": state["lead"]}));
}
