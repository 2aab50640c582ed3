use serde_json::{Value, json};
use tenon_base::{Problem, ProblemKind};
use tenon_graph::{Document, Report, Schema};

use crate::support::{seeds, value};

fn repaired(schema: &Value, mut value: Value) -> Value {
    let mut unchecked = value.clone();
    Schema::compile(schema).unwrap().repair(&mut value);
    Schema::unchecked(schema.clone()).repair(&mut unchecked);
    assert_eq!(value, unchecked);
    value
}

fn with_field(schema: &Value) -> Value {
    let definitions = json!({"text": {"type": "string"}, "maybe": {"type": ["integer", "null"]}});
    json!({"properties": {"v": schema}, "$defs": definitions})
}

fn refusal(schema: &Value, mut value: Value) -> Option<String> {
    Schema::compile(schema).unwrap().validate(&mut value, "it").err().map(|fault| fault.to_string())
}

#[test]
fn a_null_is_kept_exactly_where_the_schema_allows_it() {
    for field in [
        json!({}),
        json!(false),
        json!({"type": "string"}),
        json!({"type": ["string", "null"]}),
        json!({"type": ["string", "null"], "enum": ["a"]}),
        json!({"enum": ["a", null]}),
        json!({"const": null}),
        json!({"not": {"type": "null"}}),
        json!({"anyOf": [{"$ref": "#/$defs/text"}, {"type": "null"}]}),
        json!({"oneOf": [{"type": "string"}, {"type": "integer"}]}),
        json!({"allOf": [{"$ref": "#/$defs/maybe"}, {"type": "integer"}]}),
        json!({"$ref": "#/$defs/maybe"}),
        json!({"$ref": "#/$defs/text"}),
    ] {
        let is_allowed = refusal(&with_field(&field), json!({"v": null})).is_none();
        let expected = if is_allowed { json!({"x": null}) } else { json!({}) };
        let nested = with_field(&json!({"items": {"properties": {"x": field}}}));
        assert_eq!(repaired(&nested, json!({"v": [{"x": null}]})), json!({"v": [expected]}), "{field}");
    }
}

#[test]
fn a_null_element_stays_so_that_the_others_keep_their_places() {
    let list = json!({"v": ["a", null, "c"]});
    assert_eq!(repaired(&with_field(&json!({"items": {"type": "string"}})), list.clone()), list);
}

#[test]
fn nullable_counts_only_for_a_server_that_checks_for_itself() {
    let schema = with_field(&json!({"type": "string", "nullable": true}));
    let (mut ours, mut theirs) = (json!({"v": null}), json!({"v": null}));
    Schema::compile(&schema).unwrap().repair(&mut ours);
    Schema::unchecked(schema).repair(&mut theirs);
    assert_eq!((ours, theirs), (json!({}), json!({"v": null})));
}

#[test]
fn a_wrong_type_is_repaired_only_if_the_conversion_is_unambiguous() {
    let cases: Vec<(Value, Value, Value)> = serde_json::from_str(
        r##"[
        [{"type": "integer"}, "7302145598120334817", 7302145598120334817],
        [{"type": "number"}, "0.12345678901234567890123", 0.12345678901234567890123],
        [{"$ref": "#/$defs/text"}, 123456789012345678901234567890, "123456789012345678901234567890"],
        [{"type": "string"}, 1.10, "1.10"],
        [{"type": "boolean"}, "False", false],
        [{"enum": [1, 2]}, "2", 2],
        [{"$ref": "#/$defs/maybe"}, "null", null],
        [{"type": "array", "items": {"type": "integer"}}, "[1, \"2\"]", [1, 2]],
        [{"type": "object", "additionalProperties": {"type": "integer"}}, "{\"a\": \"1\", \"b\": null}", {"a": 1}],
        [{"prefixItems": [{"type": "string"}], "items": {"type": "integer"}}, [1, "2"], ["1", 2]],
        [{"type": ["string", "integer"]}, "5", "5"],
        [{"type": "string"}, "[1]", "[1]"],
        [{}, "true", "true"],
        [{"type": "integer"}, "007", "007"],
        [{"type": "integer"}, "1.5", "1.5"],
        [{"type": "number"}, "1,200", "1,200"],
        [{"type": "boolean"}, 1, 1],
        [{"type": "array"}, "a, b", "a, b"],
        [{"type": "array"}, "{}", "{}"],
        [{"type": "string"}, {"a": 1}, {"a": 1}]
    ]"##,
    )
    .unwrap();
    for (field, written, meant) in cases {
        assert_eq!(repaired(&with_field(&field), json!({"v": written}))["v"], meant, "{field}");
    }
}

#[test]
fn repair_follows_the_alternative_that_matches() {
    let tagged = |kind, id| json!({"properties": {"kind": {"const": kind}, "id": {"type": id}}});
    let other = json!({"required": ["other"]});
    let schema = with_field(
        &json!({"oneOf": [tagged("a", "integer"), tagged("b", "string"), other, {"type": "null"}]}),
    );
    assert_eq!(repaired(&schema, json!({"v": {"kind": "a", "id": "5"}}))["v"]["id"], 5);
    assert_eq!(repaired(&schema, json!({"v": {"kind": "b", "id": 5}}))["v"]["id"], "5");
    assert_eq!(repaired(&schema, json!({"v": {"id": "5"}}))["v"]["id"], "5");
}

#[test]
fn a_field_in_another_case_gets_its_declared_name() {
    let schema = json!({"properties": {"dry_run": {"type": "boolean"}}});
    assert_eq!(repaired(&schema, json!({"dryRun": "true", "x": 1})), json!({"dry_run": true, "x": 1}));
    let both = json!({"dryRun": true, "dry_run": false});
    assert_eq!(repaired(&schema, both.clone()), both);
}

#[test]
fn a_value_that_fits_is_never_changed() {
    fn schema(rng: &mut fastrand::Rng, depth: usize) -> Value {
        let types = ["null", "boolean", "integer", "number", "string", "array", "object"];
        let kind = rng.usize(..if depth == 0 { 3 } else { 9 });
        let mut inner = || schema(rng, depth.saturating_sub(1));
        match kind {
            3 => json!({"anyOf": [inner(), inner()]}),
            4 => json!({"oneOf": [inner(), inner()]}),
            5 => json!({"allOf": [inner(), inner()]}),
            6 => json!({"not": inner()}),
            7 => json!({"prefixItems": [inner()], "items": inner()}),
            8 => json!({"properties": {"a": inner()}, "additionalProperties": inner()}),
            2 => json!({"enum": [value(rng, 1), null, true]}),
            _ => {
                json!({"type": types.into_iter().filter(|kind| *kind == "array" || rng.bool()).collect::<Vec<_>>()})
            }
        }
    }
    let mut fitting = 0;
    for mut rng in seeds(3000) {
        let (schema, value) = (schema(&mut rng, 3), value(&mut rng, 3));
        if refusal(&schema, value.clone()).is_none() {
            assert_eq!(repaired(&schema, value.clone()), value, "{schema}");
            fitting += 1;
        }
    }
    assert!(fitting > 1000, "{fitting}");
}

#[test]
fn repairing_ends_however_references_branch_and_recur() {
    let again = json!({"$ref": "#"});
    let mut value = json!({"a": "1"});
    Schema::unchecked(json!({"anyOf": [again, again, again], "additionalProperties": again}))
        .repair(&mut value);
    assert_eq!(value, json!({"a": "1"}));

    let tree = json!({"type": "object", "properties": {"n": {"type": "integer"}, "next": again}});
    let nest = |leaf| (0..90).fold(leaf, |next, _| json!({"next": next}));
    assert_eq!(repaired(&tree, nest(json!({"n": "1", "next": null}))), nest(json!({"n": 1})));
}

#[test]
fn a_ref_key_inside_enum_or_const_is_not_a_reference() {
    let data = json!({"$ref": "#/$defs/text"});
    for field in [json!({"enum": [data]}), json!({"const": data}), json!({"allOf": [{"enum": [1, data]}]})] {
        assert_eq!(refusal(&with_field(&field), json!({"v": data})), None, "{field}");
        let message = refusal(&with_field(&field), json!({"v": 5})).unwrap();
        assert!(message.contains(&data.to_string()) && !message.contains("x-tenon"), "{message}");
    }
}

#[test]
fn a_reference_is_metered_even_under_a_data_keyword() {
    let wide = json!({"items": {"allOf": vec![json!({"minimum": 0}); 1000]}});
    let (to_wide, definitions) = (json!({"$ref": "#/$defs/wide"}), json!({"wide": wide}));
    let hidden =
        json!({"properties": {"v": {"$ref": "#/default"}}, "default": to_wide, "$defs": definitions});
    let named = json!({"properties": {"enum": to_wide}, "$defs": definitions});
    for (schema, value) in
        [(hidden, json!({"v": vec![0; 10_000]})), (named, json!({"enum": vec![0; 10_000]}))]
    {
        assert!(refusal(&schema, value).unwrap().contains("would take too long"));
    }
}

#[test]
fn errors_quote_a_schema_as_it_was_written() {
    let text = json!({"$ref": "#/$defs/text"});
    let messages = [
        refusal(&with_field(&json!({"not": text})), json!({"v": "a"})).unwrap(),
        refusal(&with_field(&json!({"propertyNames": {"not": text}})), json!({"v": {"a": 1}})).unwrap(),
        Schema::compile(&with_field(&json!({"items": [{"$ref": "#"}]}))).unwrap_err(),
    ];
    for message in messages {
        assert!(message.contains(r##"{"$ref":"#"##) && !message.contains("allOf"), "{message}");
    }
    let message = Schema::compile(&with_field(&json!({"$ref": "#/nowhere"}))).unwrap_err();
    assert!(
        message.contains("/nowhere") && !message.contains("allOf") && !message.contains("x-tenon"),
        "{message}"
    );
}

fn problems(schema: &Value) -> Vec<Problem> {
    let document = Document::parse("s.json", &format!("{schema:#}")).unwrap();
    let report = Report::new(&document);
    Schema::read_file(&report);
    report.finish()
}

#[test]
fn a_default_must_fit_the_schema_of_its_field() {
    for (field, place) in [
        (json!({"type": "integer", "default": "ten"}), ""),
        (json!({"enum": ["a"], "default": "b"}), ""),
        (json!({"$ref": "#/$defs/text", "default": 5}), ""),
        (json!({"required": ["a"], "default": {}}), ""),
        (json!({"items": {"type": "string"}, "default": [1]}), ""),
        (
            json!({"properties": {"n": {"maximum": 5, "default": 6}}, "additionalProperties": false}),
            "/properties/n",
        ),
        (
            json!({"type": "array", "items": {"properties": {"n": {"minimum": 1, "default": 0}}}}),
            "/items/properties/n",
        ),
    ] {
        let [problem] = &problems(&with_field(&field))[..] else { panic!("{field}") };
        assert_eq!(problem.pointer.as_deref(), Some(&*format!("/properties/v{place}/default")));
        assert!(problem.is_error() && problem.kind == ProblemKind::FormerlyAccepted, "{problem}");
    }
    assert_eq!(problems(&json!([{"name": "n", "type": "number", "default": "x"}])).len(), 1);
    let fields = json!({"a": {"type": "string", "default": null}, "b": {"minimum": 1, "default": 1}});
    assert_eq!(problems(&json!({"properties": fields, "required": ["c"], "minProperties": 3})), []);
}
