//! Comparing what is asked for with what is granted.

use serde_json::{Value, json};
use tenon_access::{Grant, Needs};

use crate::support::{grant, name};

fn needs(value: Value) -> Needs {
    serde_json::from_value(value).unwrap()
}

#[test]
fn each_kind_of_need_is_met_by_its_own_remedy_and_survives_storage() {
    let credential = |placement| json!({"credentials": [{"name": "KEY", "help": "From settings", "host": "a.test", "placement": placement}]});
    for asked in [
        json!({"http": ["https://*.a.test/v1"]}),
        json!({"http": [{"url": "https://a.test", "methods": ["GET", "POST"]}]}),
        json!({"model": true}),
        json!({"tools": ["workflow:triage"]}),
        json!({"state": {"read": ["lead"]}}),
        json!({"state": {"write": ["*"]}}),
        credential("bearer"),
        credential("header:X-Api-Key"),
        credential("query:api.key"),
        credential("path"),
    ] {
        let asked = needs(asked);
        let [unmet] = &asked.unmet(&name("crm"), &Grant::default())[..] else { panic!("{asked:?}") };
        assert!(unmet.what.starts_with("`crm` needs"), "{unmet:?}");
        let line = unmet.remedy.strip_prefix("add under [grants.crm] in tenon.toml: ").unwrap();
        assert_eq!(asked.unmet(&name("crm"), &grant(line)), [], "{line}");
        assert_eq!(needs(serde_json::to_value(&asked).unwrap()), asked);
    }
}

#[test]
fn a_wider_grant_meets_a_need_and_a_narrower_one_does_not() {
    for (asked, granted, met) in [
        (json!("https://a.test/v1"), "'https://a.test'", true),
        (json!("https://a.test"), "'https://a.test/v1'", false),
        (json!("https://*.b.a.test"), "'https://*.a.test'", true),
        (json!("https://*"), "'https://*.a.test'", false),
        (json!("http://a.test"), "'http://*'", true),
        (json!("http://localhost"), "'http://*'", false),
        (json!("https://a.test:*"), "'https://a.test'", false),
        (json!("https://a.test"), "{ url = 'https://a.test', methods = ['GET'] }", true),
        (
            json!({"url": "https://a.test", "methods": ["PUT"]}),
            "{ url = 'https://a.test', methods = ['GET'] }",
            false,
        ),
    ] {
        let unmet =
            needs(json!({"http": [asked]})).unmet(&name("crm"), &grant(&format!("http = [{granted}]")));
        assert_eq!(unmet.is_empty(), met, "{asked} under {granted}");
    }
}

#[test]
fn a_credential_need_is_met_only_by_its_host_and_placement() {
    let asked = needs(json!({"credentials": [{"name": "KEY", "help": "From settings", "host": "a.test"}]}));
    let elsewhere = grant(
        "http = [{ url = 'https://a.test', query = { key = 'x' } }, { url = 'https://b.test', headers = { Authorization = 'x' } }]",
    );
    assert_eq!(
        asked.unmet(&name("crm"), &elsewhere)[0].what,
        "`crm` needs the credential KEY for https://a.test (From settings)"
    );
}

#[test]
fn needs_reject_keys_that_only_grants_have() {
    let asked = json!({"http": [{"url": "https://a.test", "headers": {"A": "{{env.KEY}}"}}]});
    let error = serde_json::from_value::<Needs>(asked).unwrap_err();
    assert!(error.to_string().contains("unknown field `headers`"), "{error}");
}
