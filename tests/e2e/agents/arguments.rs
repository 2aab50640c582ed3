//! What a model writes, as it reaches a tool, the state, or a tool that is served over MCP.

use serde_json::Value;

use super::fixture::{Fixture, text};
use crate::serve::fixture::Served;
use crate::support::assert_has;

const SCHEMA: &str = "{type: object, required: [id], properties: {
  id: {type: integer}, dry_run: {type: boolean}, limit: {type: integer, default: 10},
  assignee: {type: [string, 'null']}, title: {type: string}, tags: {type: array, items: {type: string}},
  page: {type: object, properties: {after: {type: string}, before: {type: [string, 'null']}}}}}";
const WRITTEN: &str = r#"{"id":"7302145598120334817","assignee":null,"title":null,"tags":"[\"a\", 2]","page":{"after":null,"before":null},"limit":null}"#;
const MEANT: &str =
    r#"{"id":7302145598120334817,"assignee":null,"tags":["a","2"],"page":{"before":null},"limit":10}"#;

fn with_update() -> Fixture {
    let tool = format!("type: webhook\nconfig: {{url: '$SHOP/update'}}\ninput_schema: {SCHEMA}");
    let fixture = Fixture::new(&[("tools/update.yaml", &tool)]);
    fixture.settings("[grants.update]\nhttp = ['$SHOP']\n[mcp_server]\nexpose = ['update', 'workflow:w']");
    fixture
}

fn bodies(fixture: &Fixture) -> Vec<String> {
    fixture.shop.requests().into_iter().map(|request| request.body).collect()
}

#[test]
fn nulls_and_mistyped_values_reach_a_tool_as_they_were_meant() {
    let fixture = with_update();
    let twice = Value::from(WRITTEN);
    let run = fixture.agent("tools: [update]").run(0, &format!("call update {WRITTEN}\ncall update {twice}"));
    assert_eq!(bodies(&fixture), [MEANT; 2]);
    fixture.assert_replays(&run);

    fixture.run(0, r#"call update {"id":1,"dryRun":true}"#);
    assert_eq!(bodies(&fixture)[2], r#"{"id":1,"dry_run":true,"limit":10}"#);
    for (id, cause) in [("null", "required"), (r#""1,200""#, "1,200"), (r#""1.5""#, "1.5")] {
        assert_has(
            text(&fixture.run(0, &format!(r#"call update {{"id":{id}}}"#))["reply"]),
            &["Error: ", cause],
        );
    }
    assert_eq!(bodies(&fixture).len(), 3);
}

#[test]
fn a_person_approves_the_repaired_call() {
    let fixture = with_update();
    let paused = fixture
        .agent("tools: [update], require_tool_approval: true")
        .run(3, &format!("call update {WRITTEN}"));
    assert_eq!(paused["pauses"][0]["pending_tools"][0]["arguments"].to_string(), MEANT);
    fixture.resume(0, &paused, &["--approve"]);
    assert_eq!(bodies(&fixture), [MEANT]);
}

#[test]
fn a_fixed_argument_whose_value_is_missing_clears_no_field() {
    let fixture = with_update();
    fixture.agent("tools: [{ref: update, parameters: {assignee: '{{nobody}}'}}]");
    fixture.run(0, r#"call update {"id":1,"assignee":"eve","Assignee":"eve"}"#);
    assert_eq!(bodies(&fixture), [r#"{"id":1,"limit":10}"#]);
}

#[test]
fn a_structured_answer_is_repaired_without_asking_again() {
    let fixture = Fixture::new(&[("schemas/Update.yaml", SCHEMA)]);
    assert_eq!(fixture.agent("output_class: Update").run(0, WRITTEN)["state"]["reply"].to_string(), MEANT);
    assert_eq!(fixture.prompts().len(), 1);
}

#[test]
fn an_mcp_clients_arguments_are_repaired_and_a_misnamed_one_is_refused() {
    let fixture = with_update();
    fixture.flow("id: say, type: stop, data: {reply: 'Got {{input}}'}");
    let served = Served::start(&fixture.project, &[]);
    let call = |name: &str, arguments: &str| {
        let params = format!(r#"{{"name":"{name}","arguments":{arguments}}}"#);
        let headers =
            [("accept", "application/json, text/event-stream"), ("content-type", "application/json")];
        let body = format!(r#"{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{params}}}"#);
        served.send("POST /mcp", &headers, body).json(200)["result"].take()
    };
    assert_eq!(call("update", WRITTEN)["content"][0]["text"], "done 1");
    assert_eq!(call("workflow_w", r#"{"input":"it"}"#)["content"][0]["text"], "Got it");
    for (name, arguments, said) in [
        ("workflow_w", r#"{"message":"it"}"#, ["no argument `message`", "`input`"]),
        ("update", r#"{"id":1,"dry_rn":true}"#, ["no argument `dry_rn`", "`dry_run`"]),
    ] {
        let refused = call(name, arguments);
        assert_eq!(refused["structuredContent"]["error"]["kind"], "invalid_input", "{refused}");
        assert_has(text(&refused["content"][0]["text"]), &said);
    }
    assert_eq!(bodies(&fixture), [MEANT]);
}
