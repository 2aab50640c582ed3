//! `export workflow|agent`, and running what it writes.

use std::fs;

use serde_json::{Value, json};
use tenon_package::Bundle;

use super::signatures::keygen;
use super::{assert_refused, keyed, last_key, service, text};
use crate::support::{CommandOutput, Project, Response, Server, assert_has};

/// All tests share this body, since each different one is compiled to machine code.
const WEATHER: &str = "needs: {tools: [courier/count]}
body: |
  const calls = ((await kv.get('calls')) ?? 0) + 1;
  await kv.set('calls', calls);
  if (input.input === 'fail') throw new Error('no sky');
  if (input.input === 'nest') return await host.tool('courier/count', {});
  return input.input ? await (await fetch(input.input)).text() : calls;
";

fn flow(nodes: &[&str]) -> String {
    let line = |(index, node)| format!("- {{id: n{index}, {node}, next: n{}}}\n", index + 1);
    let middle: String = nodes.iter().enumerate().map(line).collect();
    let end = format!("- {{id: n{}, type: stop, data: {{reply: '{{{{out}}}}'}}}}\n", nodes.len());
    format!("nodes:\n- {{id: start, type: start, next: n0}}\n{middle}{end}")
}

/// Exports the workflow `w` as `w.tenon`.
fn export(project: &Project) -> Vec<u8> {
    project.json(0, &["export", "workflow", "w", "-o", "w.tenon"]);
    fs::read(project.path().join("w.tenon")).unwrap()
}

fn production(bundle: Vec<u8>, settings: &str) -> Project {
    let project = Project::new(&[("tenon.toml", &format!("allow_builder_tools = false\n{settings}"))]);
    project.write("w.tenon", bundle);
    project
}

/// Writes into tenon.toml the table and the line that a refusal names.
#[track_caller]
fn follow_remedy(project: &Project, failed: &Value) {
    assert_eq!(failed["error"]["kind"], "denied", "{failed}");
    let remedy =
        failed["error"]["message"].as_str().unwrap().split_once("to allow it, add under ").unwrap().1;
    let (table, line) = remedy.lines().next().unwrap().split_once(" in tenon.toml: ").unwrap();
    let settings = text(project, "tenon.toml");
    let settings = if settings.contains(table) { settings } else { format!("{settings}\n{table}\n") };
    project.write("tenon.toml", settings.replace(table, &format!("{table}\n{line}")));
}

fn run_id(outcome: &Value) -> &str {
    outcome["run_id"].as_str().unwrap()
}

fn weather_project(server: &Server) -> Project {
    let project = Project::new(&[
        ("tools/weather.yaml", WEATHER),
        ("workflows/w.yaml", &flow(&["type: invoke, data: {hook_class: weather, output_key: out}"])),
        ("tenon.toml", &format!("invoke_hooks = ['weather']\n[grants.weather]\nhttp = ['{}']\n", server.url)),
    ]);
    project.write("c.wasm", keyed("1.0.0", server)).json(0, &["plugin", "add", "c.wasm", "-y"]);
    project
}

#[test]
fn a_bundle_runs_pauses_and_resumes_as_its_source_does_with_nothing_else_there() {
    let author = weather_project(&service());
    let nodes = [
        "type: human, data: {prompt: 'Topic?', output_key: topic}",
        "type: rag, data: {query: '{{topic}}', output_key: found}",
        "type: tool, data: {tool_ref: courier/count, output_key: counted}",
        "type: run_workflow, data: {workflow_ref: child, message: '', output_key: out}",
    ];
    author
        .write("workflows/child.yaml", text(&author, "workflows/w.yaml"))
        .write("workflows/w.yaml", flow(&nodes));
    author
        .write("knowledge/notes/deep/saws.md", "Saws cut wood.")
        .write("knowledge/notes/glue.md", "Glue holds wood.");
    author.write("tools/unused.yaml", "body: return 'not-needed'");
    let settings = text(&author, "tenon.toml") + "[knowledge.notes]\ntop_k = 1\n";
    author.write("tenon.toml", format!("require_approval = ['courier/count']\n{settings}"));
    let bundle = export(&author);
    assert!(bundle == export(&author) && !String::from_utf8_lossy(&bundle).contains("not-needed"));

    let server = production(bundle, "");
    let [expected, got] = [(&author, "w"), (&server, "w.tenon")].map(|(project, name)| {
        let mut start = project.command(&["run", name, "--json"]);
        let asked = CommandOutput::from(start.env("PATH", "").output().unwrap()).expect(3).json();
        fs::remove_file(project.path().join("w.tenon")).unwrap();
        let _ = fs::remove_dir_all(project.path().join(".tenon/bundles"));
        assert_eq!(
            project.json(3, &["resume", run_id(&asked), "saws and wood"])["pauses"][0]["kind"],
            "approval"
        );
        let done = project.json(0, &["resume", run_id(&asked), "--approve"]);
        project.json(0, &["replay", run_id(&asked)]);
        done["state"].clone()
    });
    assert_eq!(got, expected);
    assert_has(got["found"].to_string(), &["Saws cut wood."]);
}

#[test]
fn a_bundles_tool_has_neither_the_grants_nor_the_data_of_its_namesake() {
    let server = service();
    let project = weather_project(&server);
    export(&project);
    let reply = |name, message| project.json(0, &["run", name, message])["reply"].take();
    assert_eq!(
        [reply("w", ""), reply("w", ""), reply("w.tenon", ""), reply("w.tenon", "")],
        ["1", "2", "1", "2"]
    );
    assert_eq!(reply("w", &server.url), "served");
    assert_has(
        project.json(1, &["run", "w.tenon", "fail"])["error"]["message"].clone(),
        &["tools/weather.yaml:5: ", "no sky"],
    );
    for (message, expected) in [(&*server.url, "served"), ("nest", "1")] {
        let failed = project.json(1, &["run", "w.tenon", message]);
        assert_refused(&project, &["resume", run_id(&failed), "--latest"], &["no later version"]);
        follow_remedy(&project, &failed);
        assert_eq!(project.json(0, &["resume", run_id(&failed)])["reply"], expected);
    }
    assert_eq!(project.json(0, &["tool", "call", "courier/count"])["result"], 1);

    // Another bundle of the same name, in the same file, is another untrusted author.
    project.write("workflows/w.yaml", text(&project, "workflows/w.yaml") + "# Changed\n");
    export(&project);
    assert_eq!(project.json(1, &["run", "w.tenon", &server.url])["error"]["kind"], "denied");
}

#[test]
fn a_bundle_that_the_operator_names_keeps_its_grants_and_data_from_version_to_version() {
    let server = service();
    let author = weather_project(&server);
    let project = production(export(&author), "[bundles.sky]\npath = 'w.tenon'\n");
    let checked = project.json(0, &["check"])["problems"].to_string();
    assert_has(checked, &["w.tenon:tools/weather.yaml", r#"[grants.\"bundle:sky/weather\"]"#]);
    follow_remedy(&project, &project.json(1, &["run", "w.tenon", &server.url]));
    let failed = project.json(1, &["run", "w.tenon", "fail"]);
    let fixed = flow(&["type: tool, data: {tool_class: weather, parameters: {}, output_key: out}"]);
    project.write("w.tenon", export(author.write("workflows/w.yaml", fixed)));
    assert_eq!(project.json(0, &["resume", run_id(&failed), "--latest"])["reply"], "2");
    assert_eq!(project.json(0, &["run", "w.tenon"])["reply"], "3");
    assert!(!project.json(0, &["check"])["problems"].to_string().contains("no tool, node type"));
    assert_has(project.write("w.tenon", "").json(2, &["check"])["problems"].to_string(), &["not a bundle"]);
}

#[test]
fn a_bundle_holds_no_secret_and_borrows_no_model_variable_or_server() {
    let answer =
        json!({"choices": [{"message": {"role": "assistant", "content": "Hello"}, "finish_reason": "stop"}]});
    let (hook, model) = (service(), Server::start(move |_| Some(Response::ok(&answer))));
    let headers =
        "{X-Api-Key: literal-hook-key, Authorization: 'Bearer {{env.HOOK_KEY}}', Accept: text/plain}";
    let nodes = [
        "type: tool, data: {tool_class: hook, parameters: {}}",
        "type: llm, data: {prompt: 'In {{var.REGION}}', provider: local, model: m, api_key: literal-model-key, output_key: out}",
        "type: tool, data: {tool_class: 'mcp:files:read', parameters: {}}",
    ];
    let settings = format!(
        "[providers.local]\nbase_url = '{}'\napi_key = 'the-operators-key'\n[mcp.files]\ncommand = './no-such-server'\n[grants.hook]\nhttp = ['{}']\n",
        model.url, hook.url
    );
    let project = Project::new(&[
        ("tools/hook.yaml", &format!("type: webhook\nconfig: {{url: '{}', headers: {headers}}}", hook.url)),
        ("workflows/w.yaml", &flow(&nodes)),
        ("tenon.toml", &settings),
    ]);
    project.json(0, &["var", "set", "REGION", "Lisbon", "--generic"]);
    let warned = project.tenon(&["export", "workflow", "w", "-o", "w.tenon"]).expect(0).stderr;
    assert_has(
        warned,
        &["tools/hook.yaml: left out `X-Api-Key`, `Authorization`", "w.yaml: left out `api_key`"],
    );
    let held = String::from_utf8_lossy(&export(&project)).into_owned();
    assert!(
        ["literal-", "HOOK_KEY", "withheld", "operators-key", "Lisbon"]
            .iter()
            .all(|secret| !held.contains(secret))
    );

    let mut outcome = project.json(1, &["run", "w.tenon"]);
    for (refused, sent) in
        [("may not POST", 0), ("read the variable REGION", 1), ("call a model", 1), ("MCP server `files`", 2)]
    {
        assert_has(outcome["error"]["message"].clone(), &[refused]);
        assert_eq!(hook.requests().len() + model.requests().len(), sent);
        follow_remedy(&project, &outcome);
        outcome = project.json(1, &["resume", run_id(&outcome)]);
    }
    assert_has(outcome["error"]["message"].clone(), &["no-such-server"]);
    assert_eq!((last_key(&hook), hook.requests()[0].header("accept")), (None, Some("text/plain")));
    assert_eq!(last_key(&model).unwrap(), "Bearer the-operators-key");
}

#[test]
fn an_agents_bundle_chats_with_a_memory_of_its_own() {
    let project = Project::new(&[("agents/helper.yaml", "provider: scripted\ninstructions: Help")]);
    project.json(0, &["export", "agent", "helper", "-o", "out/helper"]);
    project.json(0, &["chat", "helper", "ours", "--thread", "t"]);
    assert_eq!(project.json(0, &["chat", "out/helper", "first", "--thread", "t"])["status"], "completed");
    project.json(0, &["run", "out/helper", "second", "--thread", "t"]);
    let conversations = project.json(0, &["transcript", "t"]);
    let turns = |conversation: &Value| conversation["turns"].as_array().unwrap().len();
    assert_eq!(conversations.as_array().unwrap().iter().map(turns).collect::<Vec<_>>(), [1, 2]);
}

#[test]
fn a_bad_bundle_is_refused_by_name() {
    let author = Project::new(&[
        ("workflows/w.yaml", &flow(&["type: rag, data: {query: wood}"])),
        ("knowledge/notes/0+0saws.md", "Wood."),
    ]);
    let (good, project) = (export(&author), Project::new(&[]));
    let replaced = |bytes: &[u8], from: &str, to: &str| {
        let at = bytes.windows(from.len()).position(|window| window == from.as_bytes()).unwrap();
        [&bytes[..at], to.as_bytes(), &bytes[at + from.len()..]].concat()
    };
    // With its digests made right again.
    let remade = |change: &dyn Fn(&mut Value, &mut Bundle)| {
        let mut bundle = Bundle::unpack(&good).unwrap();
        let mut index = serde_json::from_slice(&bundle.index).unwrap();
        change(&mut index, &mut bundle);
        Bundle { index: index.to_string().into(), ..bundle }.pack().unwrap()
    };
    let with_file = |file: &str, text: &str| remade(&|index, _| index["files"][file] = text.into());
    let with_key = flow(&["type: llm, data: {prompt: x, provider: scripted, api_key: '{{env.HOME}}'}"]);
    for (bundle, cause) in [
        (b"nodes: []".to_vec(), "not a bundle"),
        (good[..good.len() / 2].to_vec(), "truncated"),
        (good[..good.len() - 1].to_vec(), "truncated"),
        (replaced(&good, "query: wood", "query: wool"), "tampered with, as bundle.json"),
        (replaced(&good, "Wood.", "Wool."), "does not match its digest"),
        (replaced(&good, "format 1", "format 3"), "format 3, and this Tenon reads 2"),
        (with_file("../tenon.toml", ""), "not a plain path"),
        (with_file("/tools/x.yaml", ""), "not a plain path"),
        (with_file("workflows/w.yaml", &with_key), "may not hold a key, or name a secret"),
        (remade(&|_, bundle| bundle.blobs.clear()), "blobs are not those"),
        (remade(&|index, _| index["main"] = 1.into()), "index is wrong"),
    ] {
        assert_has(
            project.write("w.tenon", bundle).json(2, &["run", "w.tenon"])["error"]["message"].clone(),
            &[cause],
        );
    }
    let climbing = remade(&|index, bundle| {
        let (_, documents) = bundle.blobs.pop_first().unwrap();
        // The bytes of these two names have the same sum, which is all that tar checks.
        let moved = bundle.add(replaced(&documents, "0+0saws.md", "../saws.md").into());
        index["contents"]["bases"]["notes"]["documents"] = json!(moved);
    });
    assert_has(
        project.write("w.tenon", climbing).json(2, &["run", "w.tenon"])["error"]["message"].clone(),
        &["not a plain path"],
    );
    fs::File::create(project.path().join("w.tenon")).unwrap().set_len(2 << 30).unwrap();
    assert_refused(&project, &["run", "w.tenon"], &["larger than the limit of 1024 MB"]);
    assert_eq!(project.json(0, &["runs", "list"]), json!([]));
}

#[test]
fn a_large_component_is_compressed_and_still_checked() {
    let author = Project::new(&[
        ("workflows/w.yaml", &flow(&["type: tool, data: {tool_ref: t}"])),
        ("tools/t.yaml", "language: php\nbody: return strrev('desserts');"),
    ]);
    let mut file = export(&author);
    let inflated: usize = Bundle::unpack(&file).unwrap().blobs.values().map(|blob| blob.len()).sum();
    assert!(file.len() < inflated / 2, "{} of {inflated}", file.len());
    let middle = file.len() / 2;
    file[middle] ^= 1;
    assert_refused(&production(file, ""), &["run", "w.tenon"], &["does not match its digest"]);
}

#[test]
fn where_signatures_are_required_a_bundle_needs_one_too() {
    let author = Project::new(&[("workflows/w.yaml", &flow(&["type: human, data: {output_key: out}"]))]);
    let project = production(
        export(&author),
        &format!("require_signatures = true\nsigners.acme = '{}'", keygen(&author, "k")),
    );
    assert_refused(&project, &["run", "w.tenon"], &["no signature"]);
    author.json(0, &["plugin", "sign", "w.tenon", "--key", "k"]);
    project.write("w.tenon.sig", text(&author, "w.tenon.sig")).json(3, &["run", "w.tenon"]);
    project.write("w.tenon", export(author.write("workflows/w.yaml", flow(&["type: human"]))));
    assert_refused(&project, &["run", "w.tenon"], &["its signature is for sha256:"]);
}

#[test]
fn the_operator_can_require_approval_of_a_bundles_tool() {
    let author = weather_project(&service());
    author.write("workflows/w.yaml", flow(&["type: tool, data: {tool_ref: weather, output_key: out}"]));
    let gated =
        |name: &str| format!("require_approval = ['bundle:w/{name}']\n[bundles.w]\npath = 'w.tenon'\n");
    let server = production(export(&author), &gated("weather"));
    server.tenon(&["check"]).expect(0);
    assert_eq!(server.json(3, &["run", "w.tenon"])["pauses"][0]["kind"], "approval");

    server.write("tenon.toml", gated("wether"));
    assert_has(server.tenon(&["run", "w.tenon"]).expect(2).stderr, &["`wether` to approve"]);
}

#[test]
fn a_key_beside_an_argument_is_left_out() {
    let hook = "{type: webhook, config: {url: 'https://a.example.com', headers: {Authorization: 'Key k3y-0f-ours {x}'}}}";
    let calling = flow(&["type: tool, data: {tool_ref: hook}"]);
    let author = Project::new(&[("tools/hook.yaml", hook), ("workflows/w.yaml", &calling)]);
    assert!(!String::from_utf8_lossy(&export(&author)).contains("k3y-0f-ours"));
}
