use serde_json::{Value, json};
use tenon_graph::{Condition, Document, Report, TemplateScope};

use crate::support::{render, state_of};

fn cases(json: &str) -> Vec<Value> {
    let cases: Vec<Value> = serde_json::from_str(json).unwrap();
    assert!(!cases.is_empty());
    cases
}

/// Evaluates a condition at noon on 1 March 2024, UTC.
fn holds(data: &Value, state: &Value) -> bool {
    let document = Document::from_value("case", data.clone());
    let report = Report::new(&document);
    let condition = Condition::read(&report);
    assert_eq!(report.finish(), [], "{data}");
    condition.holds(&mut TemplateScope::new(&state_of(state), &|| 1_709_294_400_000)).unwrap()
}

#[test]
fn conditions_agree_with_studio() {
    for case in cases(include_str!("../cases/conditions.json")) {
        assert_eq!(holds(&case["data"], &case["state"]), case["expect"], "{case}");
    }
}

#[test]
fn templates_agree_with_studio() {
    for case in cases(include_str!("../cases/templates.json")) {
        assert_eq!(
            render(case["template"].as_str().unwrap(), &state_of(&case["state"])).0,
            case["expect"],
            "{case}"
        );
    }
}

#[test]
fn rules_do_what_users_expect_where_studio_does_not() {
    let cases = json!([
        ["0", "not_empty", "auto", null, true],
        [null, "equals", "auto", 0, false],
        [null, "equals", "auto", "", false],
        [0, "equals", "auto", null, false],
        [true, "equals", "auto", "abc", false],
        ["007", "equals", "string", "7", false],
        [5, "equals", "number", 5.0, true],
        ["9007199254740993", "equals", "auto", "9007199254740992", false],
        ["1e-3", "gt", "number", 0, true],
        ["all good", "contains", "auto", "false", false],
        ["room 7", "contains", "auto", "007", false],
        [["a", "b"], "contains", "auto", "b", true],
        [["ab"], "contains", "auto", "b", false],
        [{"a": null}, "contains", "auto", "a", true],
        ["2024-03-01T09:00:00+09:00", "equals", "date", "2024-03-01T00:00:00Z", true],
        ["1709251200", "equals", "date", "2024-03-01T00:00:00Z", true],
        ["03/02/2024", "equals", "date", "tomorrow", true],
        // This instant is midnight in Tokyo.
        ["2024-02-29T15:00:00Z", "equals", "date", "today", true],
    ]);
    for case in cases.as_array().unwrap() {
        let rule = json!({"state_key": "v", "operator": case[1], "value_type": case[2], "value": case[3]});
        assert_eq!(
            holds(&rule, &json!({"v": case[0], "__studio_timezone": "Asia/Tokyo"})),
            case[4],
            "{case}"
        );
    }
}
