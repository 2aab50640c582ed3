use serde_json::{Value, json};
use tenon_base::{Fault, FaultKind};
use tenon_graph::{Condition, Document, Report, TemplateScope};

use crate::support::{pick, seeds, state_of, text};

/// Whether the rule holds for `left`, and its warnings.
fn test(left: Value, mut rule: Value) -> Result<(bool, Vec<String>), Fault> {
    rule["state_key"] = "v".into();
    let (document, state) = (Document::from_value("rule", rule), state_of(&json!({"v": left})));
    let mut scope = TemplateScope::new(&state, &|| 0);
    Ok((Condition::read(&Report::new(&document)).holds(&mut scope)?, scope.warnings))
}

fn holds(left: &Value, operator: &str, right: &Value) -> bool {
    test(left.clone(), json!({"operator": operator, "value": right, "value_type": "number"})).unwrap().0
}

#[test]
fn numbers_compare_by_all_their_digits() {
    let ascending: &[&[&str]] = &[
        &["-1e400"],
        &["-7302145598120334818"],
        &["-7302145598120334817", "-7302145598120334817.0"],
        &["0", "-0", "0.00", "0e9"],
        &["1e-400"],
        &["0.1", "0.10", "1e-1"],
        &["0.10000000000000000001"],
        &["1", "1.0", "1.00", "100e-2"],
        &["7302145598120334817", "7302145598120334817.0", "7.302145598120334817e18"],
        &["7302145598120334817.5"],
        &["7302145598120334818"],
        &["1234567890123456789012345678901234567890123"],
        &["1234567890123456789012345678901234567890124"],
    ];
    let ranked = ascending.iter().enumerate().flat_map(|(rank, texts)| {
        texts.iter().flat_map(move |text| [(rank, json!(text)), (rank, text.parse::<Value>().unwrap())])
    });
    for (left_rank, left) in ranked.clone() {
        for (right_rank, right) in ranked.clone() {
            let found = ["lt", "equals", "gt"].map(|operator| holds(&left, operator, &right));
            assert_eq!(
                found,
                [left_rank < right_rank, left_rank == right_rank, left_rank > right_rank],
                "{left} {right}"
            );
        }
    }
    assert!(test("1e-400".parse().unwrap(), json!({"operator": "not_empty"})).unwrap().0);
}

#[test]
fn short_text_is_a_number_and_is_ordered_just_as_a_float_is() {
    let mut compared = 0;
    for mut rng in seeds(5000) {
        let left = text(&mut rng, &["0", "0", "1", "7", ".", "-", "+", "e", " "], 4);
        let right = pick(&mut rng, &[-1.0, 0.0, 0.1, 1.0, 7.1, 10.0]);
        let found = test(json!(left), json!({"operator": "gt", "value": right}));
        match left.trim().parse::<f64>() {
            Ok(float) => {
                assert_eq!(found, Ok((float > right, Vec::new())), "{left} > {right}");
                compared += 1;
            }
            Err(_) => assert_eq!(found.is_err(), left.contains(['0', '1', '7']), "{left}"),
        }
    }
    assert!(compared > 1000);
}

#[test]
fn text_with_digits_that_cannot_be_ordered_fails_by_name() {
    let number = json!({"operator": "gt", "value": 100});
    let date = json!({"operator": "lte", "value": "2024-01-01", "value_type": "date"});
    let amounts =
        ["1,200.00", "$250", "250 EUR", "1 200", "12%", "0x1F", "２５０"].map(|text| (text, &number));
    for (left, rule) in
        amounts.into_iter().chain(["2024-02-30", "31.12.2024", "2024"].map(|text| (text, &date)))
    {
        let fault = test(json!(left), rule.clone()).unwrap_err();
        assert_eq!(fault.kind, FaultKind::InvalidInput);
        assert!(fault.message.contains(&format!("at `v`, and found \"{left}\"")), "{fault}");
    }
    assert!(test(json!("1,".repeat(100_000)), number).unwrap_err().message.len() < 300);
}

#[test]
fn any_other_value_that_cannot_be_ordered_is_false_and_warns() {
    for (left, named) in [
        (json!("many"), "\"many\""),
        (json!(""), "\"\""),
        (json!("NaN"), "\"NaN\""),
        (json!(null), "nothing"),
        (json!(true), "true"),
        (json!([5]), "a list"),
    ] {
        let warning = format!("a rule needs a number at `v`, and found {named}, so the rule is false");
        assert_eq!(test(left, json!({"operator": "lt", "value": 100})), Ok((false, vec![warning])));
    }
}

#[test]
fn a_rule_after_the_one_that_decides_is_not_tested() {
    let rule = |operator| json!({"state_key": "v", "operator": operator, "value": 1});
    let both = json!({"rules": [rule("is_null"), rule("gt")]});
    assert_eq!(test(json!("1,200"), both), Ok((false, Vec::new())));
}
