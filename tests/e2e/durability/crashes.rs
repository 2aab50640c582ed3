//! A process that is killed or interrupted while a request is in flight.

use std::io::{BufRead, BufReader};

use serde_json::json;

use super::rig::{RUN, Rig, column, list};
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
        let rig = Rig::of_body(THREE_POSTS, "");
        let running = rig.run_until("/two");
        assert_eq!(rig.status("r").unwrap(), "running");
        running.kill();
        assert_eq!(rig.status("r").unwrap(), "interrupted");
        assert_has(rig.refusal(2, &["resume", "r", "--retry"]), &["was interrupted", "without an answer"]);

        let (paused, sent) = (rig.resume(3, &[]), rig.server.requests().remove(1));
        let pause = &paused["pauses"][0];
        assert_eq!((&pause["kind"], &pause["node_id"]), (&json!("unknown_outcome"), &json!("a")));
        assert_eq!(
            (&pause["request"]["method"], &pause["request"]["body"]),
            (&json!("POST"), &json!(sent.body))
        );
        assert_has(rig.refusal(3, RUN), &["/two", &sent.body, "--retry", "--done", "--fail"]);
        assert_has(rig.refusal(2, &["resume", "r", "yes"]), &["another kind of answer", "--retry"]);
        assert_has(rig.refusal(2, &["resume", "r", "--done", "{id: 'R1'}"]), &["not valid", "double quotes"]);

        assert_eq!(rig.resume(code, verdict)["state"]["got"], got);
        assert_eq!(rig.paths(), paths);
        assert!(rig.server.requests().iter().all(|request| request.body == sent.body));
        rig.json(0, &["replay", "r"]);
    }
}

#[test]
fn a_safe_request_in_flight_is_sent_again_unasked() {
    for (method, idempotent) in [("GET", false), ("HEAD", false), ("POST", true)] {
        let rig = Rig::of_body("", "");
        let body = format!("await post('/one'); await send('{method}')('/two?hold'); await post('/three');");
        rig.guest("nodes/act", &body, json!({ "idempotent": idempotent }));
        rig.run_until("/two").kill();
        rig.json(0, RUN);
        assert_eq!(rig.paths(), ["/one", "/two", "/two", "/three"], "{method}");
    }
}

#[test]
fn the_second_of_three_requests_is_not_repeated_once_it_has_finished() {
    let body = "kv.set('n', kv.get('n', 0) + 1);
        state.set('got', [await post('/one'), await post('/two'), await get('/three?hold'), kv.get('n')]);";
    let rig = Rig::of_body(body, "");
    rig.run_until("/three").kill();
    assert_eq!(rig.resume(0, &[])["state"]["got"], json!(["/one 1", "/two 1", "/three 2", 1]));
}

#[test]
fn overlapping_posts_in_flight_are_each_settled() {
    let rig = Rig::of_body("state.set('got', await Promise.all([post('/a?hold'), post('/b?hold')]));", "");
    let running = rig.run_until("/a");
    wait_until("both are sent", || rig.count("/b") == 1);
    running.kill();
    assert_eq!(column(list(&rig.resume(3, &[])["pauses"]), "id"), json!(["p1", "p2"]));
    rig.resume(3, &["--pause", "p2", "--retry"]);
    assert_eq!(rig.resume(0, &["--done", "by hand"])["state"]["got"], json!(["by hand", "/b 2"]));
    assert_eq!((rig.count("/a"), rig.count("/b")), (1, 2));
}

#[test]
fn an_interrupt_waits_for_the_post_and_says_how_to_go_on() {
    for signal in ["INT", "TERM"] {
        let rig = Rig::of_body(THREE_POSTS, "");
        let mut running = rig.run_until("/two");
        running.signal(signal);
        let mut said = BufReader::new(running.child().stderr.take().unwrap()).lines().map(Result::unwrap);
        assert!(said.any(|line| line.contains("Waiting for a request")));
        rig.release();
        assert_has(said.collect::<String>(), &["tenon resume r"]);
        running.finish().expect(130);
        assert_eq!((rig.status("r").unwrap(), rig.count("/three")), ("interrupted".to_owned(), 0));
        assert_eq!(rig.resume(0, &[])["state"]["got"], json!(["/one 1", "/two 1", "/three 1"]));
    }
}

#[test]
fn a_second_interrupt_stops_at_once_and_says_how_to_go_on() {
    let rig = Rig::of_body(THREE_POSTS, "");
    let mut running = rig.run_until("/two");
    running.signal("INT");
    let mut said = BufReader::new(running.child().stderr.take().unwrap()).lines().map(Result::unwrap);
    assert!(said.any(|line| line.contains("Ctrl-C again")));
    running.signal("INT");
    running.finish().expect(130);
    assert_eq!(rig.resume(3, &[])["pauses"][0]["kind"], "unknown_outcome");
    assert_has(said.collect::<String>(), &["tenon "]);
}

#[test]
fn an_interrupt_does_not_wait_for_a_get_or_a_spinning_guest() {
    for body in ["await get('/there?hold');", "await get('/there'); for (;;);"] {
        let rig = Rig::of_body(body, "");
        let mut running = rig.run_until("/there");
        running.signal("INT");
        assert_has(running.finish().expect(130).stderr, &["tenon resume r"]);
    }
}

#[test]
fn repeating_an_id_returns_the_result_and_other_input_is_refused() {
    let rig = Rig::of_body("state.set('got', await post('/pay'));", "");
    let first = rig.json(0, RUN);
    assert_eq!((rig.json(0, RUN), rig.resume(0, &[])), (first.clone(), first));
    for other in [&["hello"][..], &["--state", r#"{"x": 1}"#], &["--thread", "t"]] {
        assert_has(rig.refusal(2, &[RUN, other].concat()), &["other input", "new id"]);
    }
    assert_eq!(rig.paths(), ["/pay"]);
}

#[test]
fn time_spent_dead_does_not_run_out_the_timers_of_a_guest() {
    for (method, code) in [("POST", 3), ("GET", 0)] {
        let fetch =
            format!("fetch('URL/slow?hold', {{method: '{method}', signal: AbortSignal.timeout(2000)}})");
        let rig = Rig::of_body(&format!("await {fetch};"), "");
        rig.run_until("/slow").kill();
        std::thread::sleep(std::time::Duration::from_secs(2));
        rig.resume(code, &[]);
    }
}
