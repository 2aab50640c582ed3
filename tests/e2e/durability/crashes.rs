//! A process that is killed or interrupted while a request is in flight.

use std::io::{BufRead, BufReader};

use serde_json::json;

use super::fixture::{Fixture, RUN, column, list};
use crate::support::{assert_has, wait_until};

const THREE_POSTS: &str = "const id = crypto.randomUUID();
    state.set('got', [await post('/one', id), await post('/two?hold', id), await post('/three', id)]);";

#[test]
fn a_post_in_flight_waits_for_a_verdict_and_its_neighbours_are_sent_once() {
    let cases = [
        (
            &["--retry"][..],
            0,
            json!(["/one 1", "/two 2", "/three 1"]),
            &["/one", "/two", "/two", "/three"][..],
        ),
        (&["--done", "by hand"], 0, json!(["/one 1", "by hand", "/three 1"]), &["/one", "/two", "/three"]),
        (&["--fail"], 1, json!(null), &["/one", "/two"]),
    ];
    for (verdict, code, got, paths) in cases {
        let fixture = Fixture::of_body(THREE_POSTS, "");
        let running = fixture.run_until("/two");
        assert_eq!(fixture.status("r").unwrap(), "running");
        running.kill();
        assert_eq!(fixture.status("r").unwrap(), "interrupted");
        assert_has(
            fixture.refusal(2, &["resume", "r", "--retry"]),
            &["was interrupted", "without an answer"],
        );

        let (paused, sent) = (fixture.resume(3, &[]), fixture.server.requests().remove(1));
        let pause = &paused["pauses"][0];
        assert_eq!((&pause["kind"], &pause["node_id"]), (&json!("unknown_outcome"), &json!("a")));
        assert_eq!(
            (&pause["request"]["method"], &pause["request"]["body"]),
            (&json!("POST"), &json!(sent.body))
        );
        assert_has(fixture.refusal(3, RUN), &["/two", &sent.body, "--retry", "--done", "--fail"]);
        assert_has(fixture.refusal(2, &["resume", "r", "yes"]), &["another kind of answer", "--retry"]);
        assert_has(
            fixture.refusal(2, &["resume", "r", "--done", "{id: 'R1'}"]),
            &["not valid", "double quotes"],
        );

        assert_eq!(fixture.resume(code, verdict)["state"]["got"], got);
        assert_eq!(fixture.paths(), paths);
        assert!(fixture.server.requests().iter().all(|request| request.body == sent.body));
        fixture.json(0, &["replay", "r"]);
    }
}

#[test]
fn a_safe_request_in_flight_is_sent_again_unasked() {
    for (method, idempotent) in [("GET", false), ("HEAD", false), ("POST", true)] {
        let fixture = Fixture::of_body("", "");
        let body = format!("await post('/one'); await send('{method}')('/two?hold'); await post('/three');");
        fixture.guest("nodes/act", &body, json!({ "idempotent": idempotent }));
        fixture.run_until("/two").kill();
        fixture.json(0, RUN);
        assert_eq!(fixture.paths(), ["/one", "/two", "/two", "/three"], "{method}");
    }
}

#[test]
fn the_second_of_three_requests_is_not_repeated_once_it_has_finished() {
    let body = "kv.set('n', kv.get('n', 0) + 1);
        state.set('got', [await post('/one'), await post('/two'), await get('/three?hold'), kv.get('n')]);";
    let fixture = Fixture::of_body(body, "");
    fixture.run_until("/three").kill();
    assert_eq!(fixture.resume(0, &[])["state"]["got"], json!(["/one 1", "/two 1", "/three 2", 1]));
}

#[test]
fn overlapping_posts_in_flight_are_each_settled() {
    let fixture =
        Fixture::of_body("state.set('got', await Promise.all([post('/a?hold'), post('/b?hold')]));", "");
    let running = fixture.run_until("/a");
    wait_until("both are sent", || fixture.count("/b") == 1);
    running.kill();
    assert_eq!(column(list(&fixture.resume(3, &[])["pauses"]), "id"), json!(["p1", "p2"]));
    fixture.resume(3, &["--pause", "p2", "--retry"]);
    assert_eq!(fixture.resume(0, &["--done", "by hand"])["state"]["got"], json!(["by hand", "/b 2"]));
    assert_eq!((fixture.count("/a"), fixture.count("/b")), (1, 2));
}

#[test]
fn an_interrupt_waits_for_the_post_and_says_how_to_go_on() {
    for signal in ["INT", "TERM"] {
        let fixture = Fixture::of_body(THREE_POSTS, "");
        let mut running = fixture.run_until("/two");
        running.signal(signal);
        let mut said = BufReader::new(running.child().stderr.take().unwrap()).lines().map(Result::unwrap);
        assert!(said.any(|line| line.contains("Waiting for a request")));
        fixture.release();
        assert_has(said.collect::<String>(), &["tenon resume r"]);
        running.finish().expect(130);
        assert_eq!((fixture.status("r").unwrap(), fixture.count("/three")), ("interrupted".to_owned(), 0));
        assert_eq!(fixture.resume(0, &[])["state"]["got"], json!(["/one 1", "/two 1", "/three 1"]));
    }
}

#[test]
fn a_second_interrupt_stops_at_once_and_says_how_to_go_on() {
    let fixture = Fixture::of_body(THREE_POSTS, "");
    let mut running = fixture.run_until("/two");
    running.signal("INT");
    let mut said = BufReader::new(running.child().stderr.take().unwrap()).lines().map(Result::unwrap);
    assert!(said.any(|line| line.contains("Ctrl-C again")));
    running.signal("INT");
    running.finish().expect(130);
    assert_eq!(fixture.resume(3, &[])["pauses"][0]["kind"], "unknown_outcome");
    assert_has(said.collect::<String>(), &["tenon "]);
}

#[test]
fn an_interrupt_does_not_wait_for_a_get_or_a_spinning_guest() {
    for body in ["await get('/there?hold');", "await get('/there'); for (;;);"] {
        let fixture = Fixture::of_body(body, "");
        let mut running = fixture.run_until("/there");
        running.signal("INT");
        assert_has(running.finish().expect(130).stderr, &["tenon resume r"]);
    }
}

#[test]
fn repeating_an_id_returns_the_result_and_other_input_is_refused() {
    let fixture = Fixture::of_body("state.set('got', await post('/pay'));", "");
    let first = fixture.json(0, RUN);
    assert_eq!((fixture.json(0, RUN), fixture.resume(0, &[])), (first.clone(), first));
    for other in [&["hello"][..], &["--state", r#"{"x": 1}"#], &["--thread", "t"]] {
        assert_has(fixture.refusal(2, &[RUN, other].concat()), &["other input", "new id"]);
    }
    assert_eq!(fixture.paths(), ["/pay"]);
}

#[test]
fn time_spent_dead_does_not_run_out_the_timers_of_a_guest() {
    for (method, code) in [("POST", 3), ("GET", 0)] {
        let fetch =
            format!("fetch('URL/slow?hold', {{method: '{method}', signal: AbortSignal.timeout(2000)}})");
        let fixture = Fixture::of_body(&format!("await {fetch};"), "");
        fixture.run_until("/slow").kill();
        std::thread::sleep(std::time::Duration::from_secs(2));
        fixture.resume(code, &[]);
    }
}
