//! The clock that skips delays.

use std::time::{Duration, Instant};

use super::{FETCH, passes};
use crate::support::{Project, repository};

fn with_race(nodes: &str) -> Project {
    let race = std::fs::read_to_string(repository().join("examples/fan-out/nodes/race.yaml")).unwrap();
    let workflow = format!(
        "nodes:
  - {{id: start, type: start, next: race}}
  - {{id: race, type: race, next: {{a: a, b: b, default: done}}}}
  - {{id: done, type: stop, data: {{reply: '{{{{winner.handle}}}} {{{{__studio_today}}}}'}}}}{nodes}"
    );
    Project::new(&[("nodes/race.yaml", &race), ("workflows/w.yaml", &workflow)])
}

#[test]
fn timers_end_in_their_real_order_even_if_the_first_is_set_late() {
    let project = with_race(
        "
  - {id: a, type: delay, data: {seconds: 259200}}
  - {id: b, type: tool, data: {tool_ref: think}, next: short}
  - {id: short, type: delay, data: {seconds: 172800}}",
    );
    project
        .write("tools/think.yaml", "body: let sum = 0; for (let n = 0; n < 2e5; n++) sum += n; return sum");
    let cases = "\n  - expect: {reply: b 2026-03-04}".repeat(24);
    passes(&project, &format!("workflow: w\nnow: 2026-03-02T08:00:00Z\ncases:{cases}"));
}

#[test]
fn an_answer_or_an_event_comes_before_a_delay_ends() {
    let tests = |given: &str| {
        format!(
            "workflow: w\nnow: 2026-03-02T08:00:00Z\ncases:
  - {{{given}, expect: {{reply: b 2026-03-02}}}}
  - expect: {{reply: a 2026-03-03}}"
        )
    };
    let delay = "\n  - {id: a, type: delay, data: {seconds: 86400}}";
    passes(
        &with_race(&format!("{delay}\n  - {{id: b, type: human, data: {{prompt: Well}}}}")),
        &tests("answers: [ok]"),
    );
    let wait = format!("{delay}\n  - {{id: b, type: wait, data: {{event: paid, key: '7'}}}}");
    passes(&with_race(&wait), &tests("events: [{name: paid, key: 7}]"));
}

#[test]
fn retries_and_guests_timers_are_skipped_and_count_towards_limits() {
    let project = Project::new(&[
        ("tenon.toml", "grants.get.http = ['https://a.example']\ngrants.patient.http = ['https://a.example']"),
        ("tools/get.yaml", FETCH),
        (
            "tools/nap.yaml",
            "body: const began = Date.now(); await new Promise((wake) => setTimeout(wake, input.ms)); return Date.now() - began",
        ),
        (
            "tools/patient.yaml",
            "body: |
  const signal = AbortSignal.timeout(20000);
  for (let n = 0; n < 20; n++) await Promise.all([fetch('https://a.example', { signal }), kv.set('n', n)]);
  return signal.aborted;",
        ),
        (
            "workflows/retry.yaml",
            "nodes:
  - {id: start, type: start, next: get}
  - {id: get, type: tool, retry: {max_attempts: 3, backoff_ms: 60000}, data: {tool_ref: get, parameters: {url: 'https://a.example'}}, next: nap}
  - {id: nap, type: tool, timeout_ms: 10000, data: {tool_ref: nap, parameters: {ms: 15000}}, next: done}
  - {id: done, type: stop}",
        ),
    ]);
    project.tenon(&["check"]).expect(0);
    let began = Instant::now();
    passes(
        &project,
        "cases:
  - {tool: nap, input: {ms: 25000}, expect: {result: {$gte: 25000, $lt: 35000}}}
  - {tool: nap, input: {ms: 3600000}, expect: {error: {kind: timeout}}}
  - {tool: patient, http: [{url: 'https://a.example'}], expect: {result: false, requests: {$length: 20}}}
  - workflow: retry
    http: [{url: 'https://a.example', error: refused}, {url: 'https://a.example', status: 503}, {url: 'https://a.example'}]
    expect: {requests: {$length: 3}, error: {kind: timeout, node_id: nap}}",
    );
    assert!(began.elapsed() < Duration::from_secs(10));
}
