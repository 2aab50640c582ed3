//! What one guest may ask for, and what all may hold together.

use serde_json::json;

use crate::agents::fixture::{Fixture, assert_fields, column};
use crate::support::assert_has;

/// Gives `ok`, or the kind of each failure.
const TRY: &str =
    "const attempt = async work => { try { await work(); return 'ok' } catch (e) { return e.kind } };";

fn with_node(body: &str, settings: &str) -> Fixture {
    let fixture = Fixture::new(&[("nodes/n.yaml", &format!("body: |\n  {TRY}\n  {body}"))]);
    fixture.flow("id: n, type: n, next: end").settings(settings);
    fixture
}

#[test]
fn requests_past_the_quota_are_not_sent_and_show_in_the_trace() {
    let body = "const got = []; for (let i = 0; i < 4; i++) got.push(await attempt(() => fetch('$SHOP'))); state.set('got', got)";
    let fixture = with_node(body, "[limits.n]\nmax_requests = 2\n[grants.n]\nhttp = ['$SHOP']");
    let run = fixture.run(0, "");
    assert_eq!(
        (&run["state"]["got"], fixture.shop.requests().len()),
        (&json!(["ok", "ok", "denied", "denied"]), 2)
    );
    assert_has(
        fixture.spans(&run, "effect", "http")[3]["error"]["message"].clone(),
        &["2 requests", "max_requests"],
    );
    fixture.assert_replays(&run);
}

#[test]
fn denials_of_state_that_a_guest_catches_show_in_the_trace() {
    let body = "const got = [await attempt(() => state.set('big', 'x'.repeat(2000))), await attempt(() => state.get('secret'))];
  for (let i = 0; i < 100; i++) await attempt(() => state.set('other', 1));
  state.set('got', got)";
    let fixture = with_node(body, "[limits]\nstate_kb = 1\n[grants.n]\nstate = {write = ['got', 'big']}");
    let run = fixture.run(0, "");
    assert_fields(&run, json!({"state.got": ["denied", "denied"], "state.big": null}));
    let denials = column(&fixture.spans(&run, "error_kind", "denied").into(), "name");
    assert_has(denials[0].clone(), &["1 KB", "state_kb"]);
    assert_has(denials[1].clone(), &["may not read the state at `secret`"]);
    assert_eq!(denials.as_array().unwrap().len(), 20);
    fixture.assert_replays(&run);
}

#[test]
fn key_value_data_is_held_to_its_quota_across_processes() {
    let body = "const got = [], value = 'x'.repeat(400_000);
  for (const [verb, key] of state.get('steps'))
    got.push(await attempt(() => verb == 'set' ? kv.set(key, value) : verb == 'miss' ? kv.swap(key, 1, undefined) : kv.delete(key)));
  state.set('got', got)";
    let fixture = with_node(body, "[limits.n]\nkv_mb = 1");
    let got = |steps| fixture.run_with(0, "", json!({"steps": steps}))["state"]["got"].clone();
    assert_eq!(
        got(json!([["set", "a"], ["set", "b"], ["set", "a"], ["set", "c"]])),
        json!(["ok", "ok", "ok", "denied"])
    );
    // A deletion that does not happen frees nothing.
    let steps = json!([["miss", "a"], ["set", "c"], ["delete", "a"], ["set", "c"], ["set", "d"]]);
    assert_eq!(got(steps), json!(["ok", "denied", "ok", "ok", "denied"]));
}

#[test]
fn guests_together_get_no_more_than_the_total_memory() {
    let hold = "body: |
  const held = new Uint8Array(input.mb << 20);
  return input.inner ? await host.tool('hold', input.inner) : held.length >> 20";
    let fixture = Fixture::new(&[("tools/hold.yaml", hold)]);
    fixture.settings("[capacity]\nguest_memory_mb = 128\n[grants.hold]\ntools = ['hold']");
    let call = |code, input: &str| fixture.project.json(code, &["tool", "call", "hold", input]);
    let refused = call(1, r#"{"mb": 60, "inner": {"mb": 60}}"#);
    assert_eq!(refused["error"]["kind"], "memory");
    assert_has(refused["error"]["message"].clone(), &["128 MB", "guest_memory_mb"]);
    assert_eq!(call(0, r#"{"mb": 60, "inner": {"mb": 20}}"#)["result"], 20);
}

#[test]
fn wrong_terms_are_reported_at_their_line() {
    let fixture = Fixture::new(&[("tools/weather.yaml", "body: return 1")]);
    for (settings, code, parts) in [
        ("[tenants.'a/b']", 2, ["tenon.toml:1", "cannot name a tenant"]),
        ("[capacity]\nmax_instances = 500", 2, ["tenon.toml:1", "128 or less"]),
        ("[submissions]\nhttp = ['https://*']", 2, ["tenon.toml:1", "are for tenants"]),
        (
            "[tenants.a]\nhttp = [{url = 'https://a.example', rate = '1/s'}]",
            2,
            ["tenon.toml:2", "no setting `rate`"],
        ),
        ("[tenants.a]\nshared = ['weather', 'wether']", 0, ["tenon.toml:2", "did you mean `tool:weather`"]),
    ] {
        fixture.settings(settings);
        assert_has(fixture.project.tenon(&["check"]).expect(code).stderr, &parts);
    }
}
