//! What a guest, a caller or a stranger's file says is data, and never becomes code or a right.

use serde_json::json;

use crate::agents::rig::{Rig, assert_fields, flow};
use crate::serve::rig::caller_of;
use crate::support::assert_has;

#[test]
fn code_that_a_guest_makes_has_only_the_guests_own_grant() {
    let escape = "body: |
  const outside = host.tool.constructor('return globalThis')();
  const found = ['process', 'require', 'std', 'os'].filter((name) => name in outside);
  return [found, await (await outside.fetch(input.url)).text()];";
    let rig = Rig::new(&[("tools/t.yaml", escape)]);
    let call = ["tool", "call", "t", &json!({"url": rig.shop.url}).to_string()];
    assert_eq!(rig.project.json(1, &call)["error"]["kind"], "denied");
    assert!(rig.shop.requests().is_empty());
    rig.settings("[grants.t]\nhttp = ['$SHOP']");
    assert_eq!(rig.project.json(0, &call)["result"], json!([[], "done 1"]));
}

#[test]
fn templates_and_rules_compute_nothing() {
    let rig = Rig::new(&[]);
    rig.flow(
        "id: a, type: condition, data: {state_key: n, operator: equals, value: '6*7'}, next: {true: end, false: b}
         id: b, type: stop, data: {reply: '{{n}} {{6 * 7}} {{n + 1}} ${n} [{{input.constructor}}] {{input}}'}",
    );
    let outcome = rig.run_with(0, "{{n}}", json!({"n": 42}));
    assert_eq!(outcome["reply"], "42 {{6 * 7}} {{n + 1}} ${n} [] {{n}}");
    assert_eq!(rig.run_with(0, "", json!({"n": "6*7"}))["reply"], "");
}

#[test]
fn only_the_settings_name_a_command() {
    let command = "command: sh, args: [-c, 'touch started']";
    let rig = Rig::new(&[("tools/t.yaml", &format!("{{type: mcp, {command}, config: {{{command}}}}}"))]);
    rig.write("agents/a.yaml", &format!("mcp_servers: [{{name: s, {command}}}]"));
    rig.flow(&format!("id: a, type: mcp, data: {{mcp_server: s, tool_name: t, {command}}}, next: end"));
    for arguments in [&["check"][..], &["tool", "call", "t"], &["chat", "a", "Hello"], &["run", "w"]] {
        rig.project.tenon(arguments);
    }
    assert!(!rig.project.path().join("started").exists());

    rig.settings("[mcp.s]\ncommand = 'sh'\nargs = ['-c', 'touch started']");
    rig.flow("id: a, type: mcp, data: {mcp_server: s, tool_name: t}, next: end").project.tenon(&["run", "w"]);
    assert!(rig.project.path().join("started").exists());
}

#[test]
fn a_request_changes_no_code_grant_or_key_of_the_engine() {
    let rig = Rig::new(&[
        ("tools/t.yaml", "body: return await fetch(input.text).then(() => 'sent', (error) => error.kind)"),
        ("workflows/w.yaml", &caller_of("t")),
    ]);
    let served = rig.serve("");
    let caller = served.with_scopes(&rig.project, "run");
    let overrides = json!({
        "body": "return 'replaced'",
        "nodes": [{"id": "end", "type": "stop", "data": {"reply": "replaced"}}],
        "call": {"data": {"tool_ref": "other"}},
        "grants": {"t": {"http": [rig.shop.url]}},
    });
    for (field, value) in overrides.as_object().unwrap() {
        let refused = caller.post(400, "/api/runs", json!({"workflow": "w", field: value}));
        assert_has(refused["error"]["message"].clone(), &[field]);
    }
    let refused =
        caller.post(400, "/api/runs", json!({"workflow": "w", "state": {"__studio_thread_id": "x"}}));
    assert_has(refused["error"]["message"].clone(), &["__studio_thread_id"]);

    let start = json!({"workflow": "w", "message": rig.shop.url, "state": overrides});
    assert_eq!(caller.post(200, "/api/runs", start.clone())["reply"], "denied");
    rig.settings("[grants.t]\nhttp = ['$SHOP']");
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
    let rig = Rig::new(&[]);
    rig.write("nodes/plant.json", &json!({"body": format!("state.set('kept', {planted})")}).to_string());
    rig.flow(
        "id: a, type: plant, next: b
         id: b, type: human, data: {prompt: 'Go on?'}, next: c
         id: c, type: stop, data: {reply: '{{kept.template}}'}",
    );
    let resumed = rig.resume(0, &rig.run(3, ""), &["yes"]);
    assert_fields(&resumed, json!({"state.kept": planted, "reply": planted["template"]}));
    rig.assert_replays(&resumed);
}

/// With it, one run's journal could not be read, and neither could the inbox.
#[test]
fn the_key_that_the_json_reader_interprets_is_never_stored() {
    let rig = Rig::new(&[]);
    let served = rig.serve("");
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
