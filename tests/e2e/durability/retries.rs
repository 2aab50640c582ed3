//! The table of retries in `docs/runs.md`.

use serde_json::json;

use self::Next::{Reused, SentAgain, Unknown};
use super::fixture::{Fixture, RUN};

const RETRY: &str = "retry: {max_attempts: 2, backoff_ms: 1}";
const FAIL_ONCE: &str = "if (context.attempt === 1) throw new Error('not now');";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Next {
    Reused,
    SentAgain,
    Unknown,
}

/// What a second attempt does with the POST of `/pay` in `body`: with `retry`, and after `resume`.
fn second_attempts(body: &str, tool: &str) -> [Next; 2] {
    [RETRY, ""].map(|settings| {
        let fixture = Fixture::of_body(&format!("{body}; {FAIL_ONCE}"), settings);
        fixture.tool("helper", tool);
        let mut outcome = fixture.tenon(&[RUN, &["--json"]].concat()).json();
        if settings.is_empty() {
            assert_eq!(outcome["status"], "failed", "{outcome}");
            outcome = fixture.tenon(&["resume", "r", "--json"]).json();
        }
        fixture.json(0, &["replay", "r"]);
        match (outcome["status"].as_str().unwrap(), fixture.count("/pay")) {
            ("completed", 1) => Reused,
            ("completed", 2) => SentAgain,
            ("paused", 1) if outcome["pauses"][0]["kind"] == "unknown_outcome" => Unknown,
            other => panic!("{body}: {other:?}: {outcome}"),
        }
    })
}

#[track_caller]
fn assert_sent_once(cases: &[(&str, &str)]) {
    let is_repeated = |(body, tool): &&(&str, &str)| second_attempts(body, tool).contains(&SentAgain);
    let repeated: Vec<_> = cases.iter().filter(is_repeated).collect();
    assert!(repeated.is_empty(), "a POST that succeeded was sent again by {repeated:#?}");
}

#[test]
fn each_kind_of_answer_is_treated_as_the_table_says() {
    let table = [
        ("201", [Reused, Reused]),
        ("429", [SentAgain, SentAgain]),
        ("503", [SentAgain, SentAgain]),
        ("401", [Reused, SentAgain]),
        ("500", [Reused, Unknown]),
        ("drop", [Unknown, Unknown]),
    ];
    for (answer, expected) in table {
        let body = format!("await post('/pay?{answer}', crypto.randomUUID() + Date.now())");
        assert_eq!(second_attempts(&body, ""), expected, "{answer}");
    }
}

#[test]
fn no_response_in_time_leaves_the_outcome_unknown() {
    for (retry, code) in [(RETRY, 3), ("", 1)] {
        let fixture = Fixture::of_body("await post('/pay?hold');", &format!("timeout_ms: 2000, {retry}"));
        fixture.json(code, RUN);
        assert_eq!(fixture.resume(3, &[])["pauses"][0]["kind"], "unknown_outcome");
        assert_eq!(fixture.paths(), ["/pay"]);
    }
}

#[test]
fn a_request_that_found_no_connection_is_sent_again() {
    // The near end of a connection holds a port on which nothing can listen.
    let fixture = Fixture::new();
    let holder = std::net::TcpStream::connect(fixture.server.url.trim_start_matches("http://")).unwrap();
    let closed = format!("http://{}", holder.local_addr().unwrap());
    fixture.node("act", &format!("await fetch('{closed}', {{method: 'POST'}});"));
    fixture.flow("w", &format!("- {{id: a, type: act, next: done, {RETRY}}}"));
    fixture.write("tenon.toml", format!("[grants.act]\nhttp = ['{closed}']"));
    fixture.json(1, RUN);
    assert_eq!(fixture.resume(1, &[])["error"]["kind"], "network");
    let shown = fixture.tenon(&["runs", "show", "r"]).stdout;
    assert_eq!((shown.matches("─ POST").count(), shown.matches("reused").count()), (4, 0), "{shown}");
}

#[test]
fn a_new_attempt_sees_what_led_to_the_post() {
    assert_sent_once(&[
        ("await post('/pay', await get('/price'))", ""),
        (
            "await new Promise(go => setTimeout(go, 2));
            await post('/pay', `${Date.now()} ${Math.random()}`)",
            "",
        ),
        ("kv.set('n', kv.get('n', 0) + 1); await post('/pay', `${kv.get('n')}`)", ""),
        ("await post('/pay', context.idempotency_key)", ""),
        ("await Promise.all([post('/pay', crypto.randomUUID()), post('/other?503')])", ""),
        ("await host.tool('helper', {})", "return await post('/pay', crypto.randomUUID());"),
    ]);
}

#[test]
fn a_new_attempt_sees_what_a_tool_gave_before_the_post() {
    let body = "await post('/pay', await host.tool('helper', {}))";
    assert_sent_once(&[(body, "return crypto.randomUUID();"), (body, "return await get('/price');")]);
}

#[test]
fn a_new_attempt_sees_a_read_that_failed_before_the_post() {
    assert_sent_once(&[
        ("await post('/pay', (await send('GET')('/coupon?404')).ok ? '90' : '100')", ""),
        ("await post('/pay', await get('/coupon?drop').catch(() => 'none'))", ""),
    ]);
}

#[test]
fn a_post_that_was_answered_with_a_redirect_is_not_repeated() {
    assert_sent_once(&[
        ("await post('/pay?to/receipt')", ""),
        ("await post('/pay?to/receipt?503')", ""),
        ("await post('/pay?to/receipt?404')", ""),
    ]);
}

#[test]
fn reads_after_the_last_post_and_requests_that_differ_are_new() {
    let body = "await post('/same'); const status = await get('/status'); await post('/other?503', status);";
    let fixture = Fixture::of_body(&[body, FAIL_ONCE].concat(), RETRY);
    fixture.json(0, RUN);
    assert_eq!(fixture.paths(), ["/same", "/status", "/other", "/status", "/other"]);
    assert_eq!(fixture.server.requests()[4].body, "/status 2");
}

#[test]
fn answers_and_stored_writes_are_reused() {
    let body = "kv.set('n', kv.get('n', 0) + 1); state.set('got', [await host.ask('Sure?'), kv.get('n')]);";
    let fixture = Fixture::of_body(&[body, FAIL_ONCE].concat(), RETRY);
    fixture.json(3, RUN);
    assert_eq!(fixture.resume(0, &["yes"])["state"]["got"], json!(["yes", 1]));
}

#[test]
fn a_timer_that_fired_after_the_post_does_not_overtake_its_response() {
    let body = "const late = new Promise(go => setTimeout(go, 1000, 'late'));
        state.set('first', await Promise.race([late, post('/pay')]));
        await late;";
    let fixture = Fixture::of_body(&[body, FAIL_ONCE].concat(), RETRY);
    assert_eq!(fixture.json(0, RUN)["state"]["first"], "/pay 1");
}

#[test]
fn a_post_that_only_waited_for_its_rate_is_not_in_doubt() {
    let fixture = Fixture::of_body("await post('/one'); await post('/two');", "timeout_ms: 1500");
    fixture.write(
        "tenon.toml",
        format!("[grants.act]\nhttp = [{{ url = '{}', rate = '1/h' }}]", fixture.server.url),
    );
    assert_eq!(fixture.json(1, RUN)["error"]["kind"], "timeout");
    fixture.resume(0, &[]);
    assert_eq!(fixture.paths(), ["/one", "/two"]);
}
