use serde_json::{Value, json};
use tenon_base::{Problem, ProblemKind};
use tenon_graph::{Document, HostTool, MAX_PROBLEMS_PER_FILE, Report, WebhookPart, webhook_parts};

use crate::support::{seeds, text};

fn problems(schema: &Value, config: Value) -> Vec<Problem> {
    let document =
        Document::from_value("t", json!({"type": "webhook", "input_schema": schema, "config": config}));
    let report = Report::new(&document);
    HostTool::read("t", &report).unwrap();
    report.finish()
}

#[test]
fn webhook_parts_join_into_the_original_text() {
    for mut rng in seeds(2000) {
        let template = text(&mut rng, &["{", "}", "{id}", "a", "é", ".", " ", "/"], 8);
        let written = |piece| match piece {
            WebhookPart::Text(text) => text.to_owned(),
            WebhookPart::Placeholder(name) => format!("{{{name}}}"),
        };
        assert_eq!(webhook_parts(&template).into_iter().map(written).collect::<String>(), template);
    }
    assert_eq!(
        webhook_parts(r#"{{var.A}}{"a":{b}}"#)[1..],
        [WebhookPart::Placeholder("b"), WebhookPart::Text("}")]
    );
}

#[test]
fn a_placeholder_must_name_an_argument_that_a_caller_could_give() {
    let listed = json!({"properties": {"order_id": {}}});
    let with = |extra: bool| json!({"properties": {"order_id": {}}, "additionalProperties": extra});
    for (schema, config, said) in [
        (&listed, json!({"url": "http://a/{orderId}"}), "did you mean `{order_id}`?"),
        (&with(true), json!({"url": "http://a/{orderId}"}), "did you mean `{order_id}`?"),
        (&with(false), json!({"url": "http://a/?q={query}"}), "`{query}` names no argument"),
        (&listed, json!({"url": "http://a/{order.number}"}), "`{order.number}` names no argument"),
        (&listed, json!({"url": "http://a/{ order_id }"}), "a brace"),
        (&listed, json!({"url": "http://a/", "headers": {"X-For": "{user}"}}), "`{user}` names no argument"),
        (&listed, json!({"url": "http://a/", "headers": {"X-For": "{{var.A}} {order_id}"}}), "or secrets"),
    ] {
        let [problem] = &problems(schema, config.clone())[..] else { panic!("{config}") };
        assert!(problem.is_error() && problem.to_string().contains(said), "{problem}");
    }
    let config = json!({"url": "http://a/{id}?f={\"a\":1}", "headers": {"X-Key": "{{var.A}}"}});
    for schema in [Value::Null, with(true), json!({"properties": {}, "required": ["id"]})] {
        assert_eq!(problems(&schema, config.clone()), []);
    }
}

#[test]
fn formerly_accepted_errors_do_not_crowd_out_real_errors() {
    let bad = |index: usize| (format!("f{index}"), json!({"type": "string", "default": 1}));
    let schema = json!({"properties": (0..2 * MAX_PROBLEMS_PER_FILE).map(bad).collect::<Value>()});
    let found = problems(&schema, json!({"url": "http://a/", "method": "FETCH"}));
    assert!(found.iter().any(|problem| problem.is_error() && problem.kind == ProblemKind::General));
}
