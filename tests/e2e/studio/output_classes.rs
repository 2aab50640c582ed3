//! Output classes in schemas/.

use serde_json::{Value, json};

use super::{LEAD, problems};
use crate::agents::fixture::{Fixture, assert_fields};
use crate::support::assert_has;

fn extracting(files: &[(&str, &str)], class: &str) -> Fixture {
    let fixture = Fixture::new(files);
    let data =
        format!("prompt: '{{{{input}}}}', structured: true, output_class: '{class}', output_key: lead");
    fixture.flow(&format!("id: a, type: llm, data: {{{data}}}, next: end"));
    fixture
}

fn schema_sent(fixture: &Fixture) -> Value {
    fixture.last_prompt().0["response_format"]["json_schema"]["schema"].clone()
}

#[test]
fn a_class_becomes_the_schema_and_follows_edits_of_the_classes_in_it() {
    let fixture = extracting(&LEAD, r"App\Neuron\Output\Lead");
    assert_eq!(problems(&fixture.project, 0), "");
    let run = fixture.run(0, r#"{"name": "Ana", "tier": "gold", "home": {"city": "Faro"}}"#);
    let home = json!({"city": "Faro", "floor": 0});
    assert_eq!(
        run["state"]["lead"],
        json!({"name": "Ana", "tier": "gold", "home": home, "offices": [], "score": 0.5, "past": []})
    );
    assert_fields(
        &schema_sent(&fixture),
        json!({
            "required": ["name"],
            "properties.name": {"type": "string", "description": "Who it is", "minLength": 2},
            "properties.seats": {"type": "integer", "description": "How many seats", "minimum": 1},
            "properties.tier.enum": ["gold", "basic", null],
            "properties.home.type": ["object", "null"],
            "properties.home.required": ["city"],
            "properties.offices.items.required": ["city"],
            "properties.past.items.enum": ["gold", "basic"],
            "properties.count": null,
            "properties.secret": null,
        }),
    );
    let silver = r#"{"name": "Ana", "tier": "silver"}"#;
    assert_eq!(fixture.run(1, silver)["error"]["kind"], "model");
    fixture.write(LEAD[1].0, &LEAD[1].1.replace("basic", "silver")).run(0, silver);
}

#[test]
fn a_file_may_hold_several_classes_and_a_class_may_hold_itself() {
    let file = "<?php class Leaf { public bool $ripe; }
                class Tree { public ?self $parent = null; public Leaf $leaf; public int|string $id; }
                enum Unused { case One; }";
    let fixture = extracting(&[("schemas/Tree.php", file)], "Tree");
    fixture.run(0, r#"{"leaf": {"ripe": true}, "id": 3, "parent": {"id": "a"}}"#);
    assert_eq!(schema_sent(&fixture)["required"], json!(["leaf", "id"]));
}

#[test]
fn a_class_that_gives_no_schema_is_reported_on_its_line() {
    for (code, status, words) in [
        ("class Lead {\npublic int $a\n}", 2, &["schemas/Lead.php:4: ", "syntax error"][..]),
        ("class Lead {\npublic Gone $a;\n}", 2, &["schemas/Lead.php:2: ", "Gone"]),
        (r"class Lead extends \Illuminate\Database\Eloquent\Model {}", 2, &["Lead.php:2: ", "no Eloquent"]),
        ("return 1;", 2, &["workflows/w.yaml:", "schemas/Lead.php is not an output class"]),
        (
            r"class Lead { #[App\Rules\Iban] public string $a; }",
            0,
            &["does not check the rule `Iban` of `$a`"],
        ),
    ] {
        let fixture = extracting(&[("schemas/Lead.php", &format!("<?php\n{code}"))], "Lead");
        assert_has(problems(&fixture.project, status), words);
    }
}

#[test]
fn no_class_is_read_where_builder_tools_are_off() {
    let fixture = extracting(&LEAD, "Lead");
    fixture.settings("allow_builder_tools = false");
    assert_has(
        problems(&fixture.project, 2),
        &["schemas/Lead.php:0: `allow_builder_tools` is off", "JSON Schema"],
    );
}
