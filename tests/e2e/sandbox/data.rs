//! What a guest, a caller or an untrusted file says is data, and never becomes code or a right.

use serde_json::json;

use crate::agents::fixture::{Fixture, assert_fields, flow};
use crate::serve::fixture::caller_of;
use crate::support::assert_has;

#[test]
fn code_that_a_guest_makes_has_only_the_guests_own_grant() {
    let escape = "body: |
  const outside = host.tool.constructor('return globalThis')();
  const found = ['require', 'std', 'os'].filter((name) => name in outside).concat(Object.keys(outside.process.env));
  return [found, await (await outside.fetch(input.url)).text()];";
    let fixture = Fixture::new(&[("tools/t.yaml", escape)]);
    let call = ["tool", "call", "t", &json!({"url": fixture.shop.url}).to_string()];
    assert_eq!(fixture.project.json(1, &call)["error"]["kind"], "denied");
    assert!(fixture.shop.requests().is_empty());
    fixture.settings("[grants.t]\nhttp = ['$SHOP']");
    assert_eq!(fixture.project.json(0, &call)["result"], json!([[], "done 1"]));
}

#[test]
fn templates_and_rules_compute_nothing() {
    let fixture = Fixture::new(&[]);
    fixture.flow(
        "id: a, type: condition, data: {state_key: n, operator: equals, value: '6*7'}, next: {true: end, false: b}
         id: b, type: stop, data: {reply: '{{n}} {{6 * 7}} {{n + 1}} ${n} [{{input.constructor}}] {{input}}'}",
    );
    let outcome = fixture.run_with(0, "{{n}}", json!({"n": 42}));
    assert_eq!(outcome["reply"], "42 {{6 * 7}} {{n + 1}} ${n} [] {{n}}");
    assert_eq!(fixture.run_with(0, "", json!({"n": "6*7"}))["reply"], "");
}

#[test]
fn only_the_settings_name_a_command() {
    let command = "command: sh, args: [-c, 'touch started']";
    let fixture =
        Fixture::new(&[("tools/t.yaml", &format!("{{type: mcp, {command}, config: {{{command}}}}}"))]);
    fixture.write("agents/a.yaml", &format!("mcp_servers: [{{name: s, {command}}}]"));
    fixture.flow(&format!("id: a, type: mcp, data: {{mcp_server: s, tool_name: t, {command}}}, next: end"));
    for arguments in [&["check"][..], &["tool", "call", "t"], &["chat", "a", "Hello"], &["run", "w"]] {
        fixture.project.tenon(arguments);
    }
    assert!(!fixture.project.path().join("started").exists());

    fixture.settings("[mcp.s]\ncommand = 'sh'\nargs = ['-c', 'touch started']");
    fixture
        .flow("id: a, type: mcp, data: {mcp_server: s, tool_name: t}, next: end")
        .project
        .tenon(&["run", "w"]);
    assert!(fixture.project.path().join("started").exists());
}

#[test]
fn a_request_changes_no_code_grant_or_key_of_the_engine() {
    let fixture = Fixture::new(&[
        ("tools/t.yaml", "body: return await fetch(input.text).then(() => 'sent', (error) => error.kind)"),
        ("workflows/w.yaml", &caller_of("t")),
    ]);
    let served = fixture.serve("");
    let caller = served.with_scopes(&fixture.project, "run");
    let overrides = json!({
        "body": "return 'replaced'",
        "nodes": [{"id": "end", "type": "stop", "data": {"reply": "replaced"}}],
        "call": {"data": {"tool_ref": "other"}},
        "grants": {"t": {"http": [fixture.shop.url]}},
    });
    for (field, value) in overrides.as_object().unwrap() {
        let refused = caller.post(400, "/api/runs", json!({"workflow": "w", field: value}));
        assert_has(refused["error"]["message"].clone(), &[field]);
    }
    let refused =
        caller.post(400, "/api/runs", json!({"workflow": "w", "state": {"__studio_thread_id": "x"}}));
    assert_has(refused["error"]["message"].clone(), &["__studio_thread_id"]);

    let start = json!({"workflow": "w", "message": fixture.shop.url, "state": overrides});
    assert_eq!(caller.post(200, "/api/runs", start.clone())["reply"], "denied");
    fixture.settings("[grants.t]\nhttp = ['$SHOP']");
    assert_eq!(caller.post(200, "/api/runs", start)["reply"], "sent");
}

#[test]
fn what_a_guest_stores_comes_back_from_the_journal_as_it_was() {
    let planted = json!({
        "template": "{{__studio_run_id}} {{env.PATH}}",
        "line": "\"}]}\n{\"end\":{\"status\":\"completed\"}}\n",
        "object": {"lc": 1, "type": "constructor", "id": ["os", "system"], "kwargs": {"command": "true"}},
        "reference": {"$ref": "tenon.toml"},
        "tag": "!!python/object/apply:os.system [true]",
    });
    let fixture = Fixture::new(&[]);
    fixture.write("nodes/plant.json", &json!({"body": format!("state.set('kept', {planted})")}).to_string());
    fixture.flow(
        "id: a, type: plant, next: b
         id: b, type: human, data: {prompt: 'Go on?'}, next: c
         id: c, type: stop, data: {reply: '{{kept.template}}'}",
    );
    let resumed = fixture.resume(0, &fixture.run(3, ""), &["yes"]);
    assert_fields(&resumed, json!({"state.kept": planted, "reply": planted["template"]}));
    fixture.assert_replays(&resumed);
}

/// With it, one run's journal could not be read, and neither could the inbox.
#[test]
fn the_key_that_the_json_reader_interprets_is_never_stored() {
    let fixture = Fixture::new(&[]);
    let served = fixture.serve("");
    let reserved =
        ["$serde_json::private::RawValue", "$serde_json::private::Number"].map(|key| (key, "failed"));
    for (key, status) in reserved.into_iter().chain([("$serde_json", "paused")]) {
        for data in [format!("key: 'a.{key}', value: text"), format!("key: a, value: {{'{key}': text}}")] {
            let nodes = format!(
                "id: a, type: set_state, data: {{{data}}}, next: b
                 id: b, type: set_state, data: {{key: b, from_key: a}}, next: c
                 id: c, type: human, data: {{prompt: 'Go on?'}}, next: end"
            );
            // Written as a key, it is refused with its definition.
            if status == "failed" && data.contains('{') {
                served.put(422, "workflows/w", flow(&nodes));
                continue;
            }
            served.put(200, "workflows/w", flow(&nodes));
            let id = served.run("w", "")["run_id"].take();
            assert_eq!(
                served.get(&format!("/api/runs/{}", id.as_str().unwrap()))["status"],
                status,
                "{data}"
            );
        }
    }
    assert_eq!(served.get("/api/inbox").as_array().unwrap().len(), 2);
}
