//! Rules that meet a value which they cannot compare.

use serde_json::json;

use super::{assert_fields, project, run};
use crate::support::assert_has;

const RULE: &str = "state_key: amount, operator: gt, value: 100";

#[test]
fn a_formatted_amount_fails_its_node_and_other_text_warns() {
    for node in [
        format!("type: condition, data: {{{RULE}}}, next: {{'true': large, 'false': end}}"),
        format!("type: switch, data: {{cases: [{{id: over, {RULE}}}]}}, next: {{over: large, default: end}}"),
        format!("type: loop, data: {{{RULE}}}, next: {{exit: large, continue: end}}"),
    ] {
        let project =
            project(&format!("id: test, {node}\nid: large, type: stop, data: {{reply: large}}"), &[]);
        assert_eq!(run(&project, 0, json!({"amount": "1200.00"}))["reply"], "large");

        let failed = run(&project, 1, json!({"amount": "1,200.00"}));
        assert_fields(&failed, json!({"error.kind": "invalid_input", "error.node_id": "test"}));
        assert_has(failed["error"]["message"].clone(), &["`amount`", "\"1,200.00\""]);

        let warned = run(&project, 0, json!({"amount": "many"}));
        assert_ne!(warned["reply"], "large");
        assert_has(warned["warnings"][0]["message"].clone(), &["`amount`", "\"many\""]);
    }
}

#[test]
fn a_long_number_in_a_definition_keeps_its_digits() {
    for (value, larger) in [
        ("7302145598120334817", "7302145598120334818"),
        ("123456789012345678901234567890", "123456789012345678901234567891"),
        ("0.10000000000000000001", "0.10000000000000000002"),
    ] {
        let nodes = format!(
            "id: test, type: condition, data: {{state_key: n, operator: gt, value: {value}}}, next: {{'true': over, 'false': end}}
             id: over, type: stop, data: {{reply: over}}"
        );
        let project = project(&nodes, &[]);
        let is_over =
            |n: &str| project.json(0, &["run", "w", "--state", &format!("{{\"n\":{n}}}")])["reply"] == "over";
        assert_eq!([is_over(value), is_over(larger)], [false, true], "{value}");
    }
}
