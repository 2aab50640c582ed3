use serde_json::json;
use tenon_base::FaultKind;
use tenon_graph::{Template, TemplateScope, ValueTemplate};

use crate::support::{render, seeds, state_of, text, value};

/// Tries every stretch of the text as a placeholder. Only `a` and `é` hold a value.
fn render_slowly(template: &str, inserted: &str) -> (String, Vec<String>) {
    let (mut rendered, mut missing, mut rest) = (String::new(), Vec::new(), template);
    while let Some(first) = rest.chars().next() {
        let placeholder = (0..=rest.len()).find_map(|end| {
            let path = rest.get(..end)?.strip_prefix("{{")?.strip_suffix("}}")?.trim();
            (!path.is_empty() && path.chars().all(|c| "aé.-".contains(c))).then_some((path, end))
        });
        match placeholder {
            Some(("a" | "é", _)) => rendered += inserted,
            Some((path, _)) => missing.push(path.to_owned()),
            None => rendered.push(first),
        }
        rest = &rest[placeholder.map_or(first.len_utf8(), |(_, end)| end)..];
    }
    (rendered, missing)
}

#[test]
fn the_parser_agrees_with_a_slow_one_and_never_rescans() {
    let pieces = ["{{", "{{", "}}", "}}", "{", "}", "a", "é", ".", "-", " ", "\n", "\u{a0}", "|", "{{a}}"];
    for mut rng in seeds(5000) {
        let (template, inserted) = (text(&mut rng, &pieces, 12), text(&mut rng, &pieces, 4));
        let state = state_of(&json!({"a": inserted, "é": inserted}));
        assert_eq!(render(&template, &state), render_slowly(&template, &inserted), "{template:?}");
    }
}

#[test]
fn a_lone_placeholder_keeps_its_type_and_a_missing_one_is_left_out() {
    let template =
        ValueTemplate::parse(&json!({"kept": "{{v}}", "gone": "{{w}}", "list": ["{{ v }}", "{{w}}", 1]}));
    for mut rng in seeds(300) {
        let value = value(&mut rng, 3);
        let rendered = template.render(&mut TemplateScope::new(&state_of(&json!({"v": value})), &|| 0));
        assert_eq!(rendered.unwrap(), json!({"kept": value, "list": [value, null, 1]}));
    }
}

#[test]
fn a_text_may_have_64_mb_and_no_more() {
    let state = state_of(&json!({"v": "x".repeat(32 << 20)}));
    assert_eq!(render("{{v}}{{v}}", &state).0.len(), 64 << 20);
    let refused = Template::parse("{{v}}{{v}}.").render(&mut TemplateScope::new(&state, &|| 0));
    assert_eq!(refused.err().map(|fault| fault.kind), Some(FaultKind::OutputLimit));
}
