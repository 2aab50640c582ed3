//! `plugin add`, `inspect`, `list` and `remove`, and what a clone gets.

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use serde_json::json;

use super::{
    assert_refused, clone_of, count, courier, files, get, holding, keyed, last_key, load_error, plain,
    service, text,
};
use crate::support::{CommandOutput, FileServer, Project, Response, Server, assert_has, wait_until};
use crate::workflows::terminal::Terminal;

#[test]
fn flags_grant_what_they_name_and_nothing_is_granted_without_them() {
    let (first, second) = (service(), service());
    let needs = json!({"http": [first.url, {"url": second.url, "methods": ["GET"]}], "model": true});
    let project = holding(courier("1.0.0", json!({"needs": needs})));
    let first_id = format!("http:{}", first.url);
    assert_refused(&project, &["plugin", "add", "c.wasm"], &[&first_id, "--grant all"]);
    assert_refused(&project, &["plugin", "add", "c.wasm", "--grant", "model:x"], &["does not ask for"]);

    let shown = project.tenon(&["plugin", "add", "c.wasm", "--grant", &first_id]).expect(0).stderr;
    assert_has(
        shown,
        &["courier 1.0.0", "get  Fetches `url`.", "http, kv", "call your models, and has no import"],
    );
    assert_eq!(get(&project, 0, "courier", &first.url)["result"], "served");
    assert_eq!(get(&project, 1, "courier", &second.url)["error"]["kind"], "denied");
    let needs = &project.json(0, &["plugin", "inspect", "courier"])["needs"];
    assert_eq!(
        [&needs[0]["granted"], &needs[1]["granted"], &needs[2]],
        [&json!(true), &json!(false), &json!(null)]
    );

    project.json(0, &["plugin", "add", "c.wasm", "--name", "all", "--yes"]);
    project.json(0, &["plugin", "add", "c.wasm", "--name", "none", "--grant", "none"]);
    get(&project, 0, "all", &second.url);
    get(&project, 1, "none", &first.url);
    assert!(!text(&project, "tenon.toml").contains("model"));
    assert_has(project.tenon(&["plugin", "list"]).expect(0).stdout, &["all ", "courier ", "1.0.0", "c.wasm"]);
}

#[test]
fn a_terminal_asks_about_each_need_and_the_credential_goes_into_the_vault() {
    let (server, other) = (service(), service());
    let key = json!({"name": "API_KEY", "host": server.url, "help": "See\n\u{1b}[2JSettings"});
    let project =
        holding(courier("1.0.0", json!({"needs": {"http": [server.url, other.url], "credentials": [key]}})));
    let mut terminal = Terminal::open(&project, "plugin add c.wasm");
    terminal.answer("[y/N]", "\u{4}");
    terminal.end(2);
    assert!(!project.path().join("tenon.toml").exists());

    let mut terminal = Terminal::open(&project, "plugin add c.wasm");
    terminal.answer(&format!("reach {}? [y/N]", server.url), "y\n");
    terminal.answer(&format!("reach {}? [y/N]", other.url), "\n");
    terminal.answer("credential API_KEY? [y/N]", "yes\n");
    terminal.answer("nothing for now): ", "");
    // The terminal drops what is typed before it stops echoing.
    std::thread::sleep(std::time::Duration::from_millis(300));
    terminal.answer("", "s3cret-key\n");
    let screen = terminal.end(0);
    assert!(screen.contains(r"See\n\u{1b}[2JSettings") && !screen.contains("s3cret"), "{screen}");
    get(&project, 0, "courier", &server.url);
    assert_eq!(last_key(&server).unwrap(), "Bearer s3cret-key");
    get(&project, 1, "courier", &other.url);
    assert!(
        files(project.path()).values().all(|content| !String::from_utf8_lossy(content).contains("s3cret"))
    );
}

#[test]
fn one_plugin_is_added_twice_with_its_own_credentials_and_versions_coexist() {
    let server = service();
    let project = holding(keyed("1.0.0", &server));
    project.write("new.wasm", keyed("2.0.0", &server)).write("key.txt", "first-key\n");
    project.json(0, &["plugin", "add", "c.wasm", "--as", "a", "-y", "--credential", "API_KEY=@key.txt"]);
    project.json(0, &["plugin", "add", "c.wasm", "--as", "b", "-y", "--credential", "API_KEY=env:B_KEY"]);
    let added = project.json(0, &["plugin", "add", "new.wasm", "--as", "c", "-y"]);
    let variable = added["warnings"][0].as_str().unwrap().trim_end_matches('`').rsplit(' ').next().unwrap();
    assert_has(get(&project, 1, "c", &server.url)["error"]["message"].clone(), &[variable]);
    project.json(0, &["var", "set", variable, "third-key"]);
    for (name, key) in [("a", "first-key"), ("b", "second-key"), ("c", "third-key")] {
        let mut call = project.command(&[
            "tool",
            "call",
            &format!("{name}/get"),
            &json!({"url": server.url}).to_string(),
        ]);
        CommandOutput::from(call.env("B_KEY", "second-key").output().unwrap()).expect(0);
        assert_eq!(last_key(&server).unwrap(), format!("Bearer {key}"));
    }
    assert_eq!(["a", "a", "b"].map(|name| count(&project, name)), [1, 2, 1]);
    let listed = project.json(0, &["plugin", "list"]);
    assert_eq!([&listed[0]["version"], &listed[2]["version"]], ["1.0.0", "2.0.0"]);
}

#[test]
fn a_component_that_never_heard_of_tenon_is_added_with_its_docs() {
    let wat = r#"(component (core module $m (func (export "f") (result i32) i32.const 42))
        (core instance $i (instantiate $m)) (func (export "answer") (result u32) (canon lift (core func $i "f"))))"#;
    let project = holding(wat::parse_str(wat).unwrap());
    project.write("c.wit", "package test:c;\nworld c {\n/// Knows it.\nexport answer: func() -> u32;\n}");
    assert_has(
        project.tenon(&["plugin", "add", "c.wasm", "--docs", "c.wit"]).expect(0).stderr,
        &["answer  Knows it."],
    );
    assert_eq!(clone_of(&project).json(0, &["tool", "list"])[0]["description"], "Knows it.");
    assert_eq!(project.json(0, &["tool", "call", "c/answer"])["result"], 42);
}

#[test]
fn settings_keep_their_comments_and_layout() {
    let server = service();
    let project = holding(keyed("1.0.0", &server));
    let settings = "# Ours\r\ninvoke_hooks = [ ]   # none\r\n\r\n[grants.own]\r\nmodel=true\r\n\r\n[limits]\r\ntimeout_ms = 5_000\r\n\r\n# [mcp.later]\r\n";
    project.write("tenon.toml", settings).json(0, &["plugin", "add", "c.wasm", "-y"]);
    assert!(text(&project, "tenon.toml").starts_with(settings), "{}", text(&project, "tenon.toml"));
    project.json(0, &["plugin", "remove", "courier"]);
    assert_eq!(text(&project, "tenon.toml"), settings);
    assert!(!project.path().join("tenon.lock").exists());
}

#[test]
fn additions_at_the_same_time_are_all_kept() {
    let project = holding(plain("1.0.0"));
    let adding = ["a", "b", "c", "d"].map(|name| project.spawn(&["plugin", "add", "c.wasm", "--name", name]));
    adding.into_iter().for_each(|child| _ = CommandOutput::from(child.wait_with_output().unwrap()).expect(0));
    assert_eq!(["a", "b", "c", "d"].map(|name| count(&project, name)), [1; 4]);
}

#[test]
fn a_successor_of_the_same_name_inherits_nothing_and_gives_nothing_to_an_old_run() {
    let server = service();
    let project = holding(keyed("1.0.0", &server));
    project.json(0, &["plugin", "add", "c.wasm", "-y", "--credential", "API_KEY=old-secret"]);
    project.write("tenon.toml", text(&project, "tenon.toml") + "[limits.courier]\nmemory_mb = 999\n");
    assert_eq!(count(&project, "courier"), 1);
    let paused = project.json(3, &["tool", "call", "courier/ask"]);
    project.json(0, &["plugin", "remove", "courier"]);
    assert_eq!((text(&project, "tenon.toml"), project.json(0, &["var", "list"])), (String::new(), json!([])));

    project.write("c.wasm", keyed("2.0.0", &server)).json(0, &["plugin", "add", "c.wasm", "--grant", "http"]);
    assert_eq!(count(&project, "courier"), 1);
    get(&project, 0, "courier", &server.url);
    assert_eq!(last_key(&server), None);
    let resumed = project.json(1, &["resume", paused["run_id"].as_str().unwrap(), &server.url]);
    assert_has(resumed["error"]["message"].clone(), &["may not GET", "[grants.\"courier@"]);
}

#[test]
fn a_run_that_is_under_way_gets_nothing_from_a_successor_either() {
    let is_replaced = Arc::new(AtomicBool::new(false));
    let flag = is_replaced.clone();
    let server = Server::start(move |_| {
        wait_until("the plugin is replaced", || flag.load(Ordering::SeqCst));
        Some(Response::ok("served"))
    });
    let project = holding(keyed("1.0.0", &server));
    let fetch =
        format!("type: tool, data: {{tool_class: courier/get, parameters: {{url: '{}'}}}}", server.url);
    let nodes = format!(
        "[{{id: s, type: start, next: a}}, {{id: a, {fetch}, next: w}}, {{id: w, type: delay, data: {{seconds: 1}}, next: b}}, {{id: b, {fetch}, next: e}}, {{id: e, type: stop}}]"
    );
    project
        .write("workflows/w.yaml", format!("nodes: {nodes}"))
        .json(0, &["plugin", "add", "c.wasm", "--grant", "http"]);
    let running = project.spawn(&["run", "w"]);
    wait_until("the first request is in", || !server.requests().is_empty());
    project.json(0, &["plugin", "remove", "courier"]);
    project.json(0, &["plugin", "add", "c.wasm", "-y", "--credential", "API_KEY=the-successors"]);
    is_replaced.store(true, Ordering::SeqCst);
    assert_has(
        CommandOutput::from(running.wait_with_output().unwrap()).expect(1).stderr,
        &["[grants.\"courier@"],
    );
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn a_clone_fetches_the_locked_bytes_once_and_refuses_others() {
    let served = Arc::new(Mutex::new(plain("1.0.0")));
    let content = served.clone();
    let server = FileServer::start(move |path| (path == "/c.wasm").then(|| content.lock().unwrap().clone()));
    let project = Project::new(&[]);
    project.json(0, &["plugin", "add", &format!("{}/c.wasm", server.url)]);
    let (clone, before) = (clone_of(&project), server.requests());
    assert_eq!([count(&clone, "courier"), count(&clone, "courier")], [1, 2]);
    assert_eq!(server.requests() - before, 1);

    // A damaged copy is fetched again when its bytes are wanted.
    let shelf = files(&project.path().join(".tenon/plugins"));
    shelf.keys().for_each(|copy| fs::write(copy, plain("2.0.0")).unwrap());
    assert_eq!(project.json(0, &["plugin", "inspect", "courier"])["version"], "1.0.0");

    *served.lock().unwrap() = plain("2.0.0");
    assert_eq!(count(&clone, "courier"), 3);
    assert_has(load_error(&clone_of(&project), "courier"), &["has changed", "tenon plugin update courier"]);
}

#[test]
fn a_changed_file_source_or_lock_is_refused_until_it_is_reviewed() {
    let server = service();
    let project = holding(plain("1.0.0"));
    project.json(0, &["plugin", "add", "c.wasm"]);
    assert_eq!(count(&project, "courier"), 1);
    let (settings, lock) = (text(&project, "tenon.toml"), text(&project, "tenon.lock"));
    project.write("c.wasm", keyed("2.0.0", &server));
    assert_has(load_error(&project, "courier"), &["c.wasm has changed", "tenon plugin update courier"]);

    let digest =
        |plugin| project.json(0, &["plugin", "inspect", plugin])["digest"].as_str().unwrap().to_owned();
    let old = project.json(0, &["plugin", "list"])[0]["digest"].as_str().unwrap().to_owned();
    project.write("tenon.lock", lock.replace(&old, &digest("c.wasm")));
    assert_has(load_error(&project, "courier"), &["needs are not those that tenon.lock records"]);
    project.write("tenon.lock", "format = 2");
    assert_has(load_error(&project, "courier"), &["format 2", "upgrade Tenon"]);
    project.write("tenon.lock", &lock).write("tenon.toml", settings.replace("c.wasm", "d.wasm"));
    assert_has(load_error(&project, "courier"), &["tenon.lock has it from c.wasm"]);
    project.write("tenon.toml", settings);
    fs::remove_file(project.path().join("tenon.lock")).unwrap();
    assert_has(load_error(&project, "courier"), &["not in tenon.lock"]);

    project.json(0, &["plugin", "update", "courier", "--grant", "http"]);
    fs::remove_file(project.path().join("c.wasm")).unwrap();
    assert_eq!(count(&project, "courier"), 2);
}

#[test]
fn a_plugin_that_was_written_in_by_hand_keeps_its_data_when_it_is_locked() {
    let project = holding(plain("1.0.0"));
    project.write("tenon.toml", "plugins = { mine = { path = 'c.wasm' } } # by hand\n");
    assert_eq!(count(&project, "mine"), 1);
    assert_has(project.tenon(&["plugin", "list"]).stdout, &["not locked"]);
    project.json(0, &["plugin", "update"]);
    project.json(0, &["plugin", "add", "c.wasm"]);
    assert_eq!([count(&project, "mine"), count(&project, "courier")], [2, 1]);
    project.write("c.wasm", plain("2.0.0"));
    assert_has(load_error(&project, "mine"), &["has changed"]);
}
