//! Builder tools, in the format in which Studio stores them.

use std::sync::mpsc;
use std::thread;

use serde_json::{Value, json};

use super::{call, problems};
use crate::agents::fixture::{Fixture, assert_fields, first_time};
use crate::support::{Project, assert_has, wait_until};

fn record(fields: Value, body: &str) -> String {
    let config = json!({
        "tool_name": "issue_refund",
        "class_name": "IssueRefundTool",
        "class_path": r"App\Neuron\Tools\IssueRefundTool",
        "invoke_body": body,
    });
    let record = json!({
        "id": 3, "name": "Issue refund", "slug": "issue-refund", "type": "builder", "description": "Pays money back",
        "input_schema": fields, "config": config, "metadata": null,
        "created_at": "2026-03-01T10:00:00.000000Z", "updated_at": "2026-03-01T10:00:00.000000Z",
    });
    format!("{record:#}")
}

#[test]
fn an_agent_calls_an_untouched_builder_tool_through_an_approval_and_a_kill() {
    let body = r#"        $http = \Illuminate\Support\Facades\Http::baseUrl('$SHOP');
        $paid = $http->post('/refunds', ['amount' => $amount, 'account' => $this->contextGet('account.id')]);
        $receipt = \Illuminate\Support\Str::random(12) . now()->format('U.u');
        $http->get('/receipts', ['id' => $receipt])->throw();
        return "Refunded {$input['amount']} for {$this->contextGet('account.name')}: {$paid->body()} $receipt";"#;
    let fields = json!([{"name": "amount", "type": "number", "description": "In euros", "required": true}]);
    let ((sender, reached), is_first) = (mpsc::channel(), first_time());
    let fixture = Fixture::with_servers(
        &[("tools/refunds.json", &record(fields, body))],
        |prompt| prompt.obey(),
        move |request| {
            if request.method == "GET" && is_first() {
                sender.send(()).unwrap();
                loop {
                    thread::park();
                }
            }
            Some(crate::support::Response::ok("paid"))
        },
    );
    fixture.settings("[grants.refunds]\nhttp = ['$SHOP']");
    fixture.agent(r"tools: [{ref: 'class:App\Neuron\Tools\IssueRefundTool'}], require_tool_approval: true");
    let state = json!({"account": {"id": 68, "name": "Ana"}});
    let paused = fixture.run_with(3, r#"call issue_refund {"amount":12.5}"#, state);
    assert!(fixture.shop.requests().is_empty());

    let mut child = fixture.project.spawn(&["resume", paused["run_id"].as_str().unwrap(), "--approve"]);
    wait_until("the tool is between its two requests", || reached.try_recv().is_ok());
    child.kill().unwrap();
    child.wait().unwrap();

    // The payment and the model's first answer come from the journal. Only the unanswered read is sent again.
    let run = fixture.resume(0, &paused, &[]);
    let requests = fixture.shop.requests();
    assert_eq!(fixture.orders(), json!([{"amount": 12.5, "account": 68}, null, null]));
    assert_eq!(requests[1].path, requests[2].path);
    assert_eq!(fixture.prompts().len(), 2);
    let receipt = requests[1].path.trim_start_matches("/receipts?id=");
    assert_eq!(run["reply"], format!("Refunded 12.5 for Ana: paid {receipt}"));
    fixture.assert_replays(&run);
}

#[test]
fn fields_are_typed_variables_and_the_id_and_the_class_are_aliases() {
    let types = [("a", "integer"), ("b", "number"), ("c", "boolean"), ("d", "string"), ("input", "string")];
    let fields = types.map(|(name, kind)| json!({"name": name, "type": kind, "required": false}));
    let body = "return array_map('get_debug_type', [$a, $b, $c, $d, $input]);";
    let project = Project::new(&[("tools/t.json", &record(json!(fields), body))]);
    assert_eq!(problems(&project, 0), "");
    for name in ["t", "tool:db:3", r"class:App\Neuron\Tools\IssueRefundTool"] {
        let called = call(&project, 0, name, json!({"a": 2.0, "b": 2, "c": true, "input": "x"}));
        assert_fields(&called, json!({"result": ["int", "float", "bool", "null", "string"]}));
    }
}

#[test]
fn a_field_called_input_can_be_read_as_the_guide_has_it() {
    let fields = json!([{"name": "input", "type": "string"}]);
    let project = Project::new(&[("tools/t.json", &record(fields, "return $input['input'];"))]);
    assert_eq!(call(&project, 0, "t", json!({"input": "x"}))["result"], "x");
}

#[test]
fn an_exported_builder_tool_keeps_this_and_its_types() {
    let fields = json!([{"name": "rate", "type": "number"}]);
    let body = "return [get_debug_type($rate), $this->contextGet('absent', 'none')];";
    let project = Project::new(&[("tools/t.json", &record(fields, body))]);
    project.tenon(&["export", "tool", "t", "-o", "t.wasm"]).expect(0);
    project.write("tenon.toml", "[plugins.shop]\npath = 't.wasm'");
    assert_eq!(
        call(&project, 0, "shop/issue_refund", json!({"rate": 2}))["result"],
        json!(["float", "none"])
    );
}

#[test]
fn a_record_needs_its_code_in_exactly_one_place() {
    let without_body = record(json!([]), "");
    let project = Project::new(&[("tools/t.json", &without_body)]);
    assert_has(
        problems(&project, 2),
        &[r"in the class App\Neuron\Tools\IssueRefundTool; put the class's file"],
    );

    let with_source = |record: &str| record.replacen('{', r#"{"source": "t.php","#, 1);
    project.write("tools/t.php", "return 7;").write("tools/t.json", with_source(&without_body));
    assert_eq!(call(&project, 0, "db:3", json!({}))["result"], 7);
    project.write("tools/t.json", with_source(&record(json!([]), "return 1;")));
    assert_has(problems(&project, 2), &["both an `invoke_body` and", "keep one"]);
}

#[test]
fn an_error_names_the_line_within_the_body() {
    let project = Project::new(&[(
        "tools/t.json",
        &record(json!([]), "$a = $this->contextGet('a', 0);\r\nreturn 1 / $a;"),
    )]);
    let message = call(&project, 1, "t", json!({}))["error"]["message"].clone();
    assert_has(message, &["tools/t.json:12:", "Division by zero", "line 2 of the body"]);
}
