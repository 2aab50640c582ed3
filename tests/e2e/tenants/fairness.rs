//! Limits on runs and instances, and guests that spin beside those that do not.

use std::time::{Duration, Instant};

use serde_json::json;

use super::fixture::message;
use crate::agents::fixture::Fixture;
use crate::serve::fixture::{ASK, Client, Reply, Served, caller_of, resident_sleeper, sleeper};
use crate::support::assert_has;

fn start(client: &Client, workflow: &str, id: &str) -> std::net::TcpStream {
    client.write(
        "POST /api/runs",
        &[],
        json!({"workflow": workflow, "id": id, "background": true}).to_string(),
    )
}

#[test]
fn runs_past_a_limit_wait_in_a_bounded_queue_and_are_then_refused() {
    let fixture = Fixture::new(&[("workflows/long.yaml", &resident_sleeper()), ASK]);
    let settings = |queue_ms| {
        format!(
            "[capacity]\nmax_runs = 3\nmax_queue = 2\nqueue_ms = {queue_ms}
[tenants.a]\nshared = ['*']\ncapacity = {{max_runs = 2}}\n[tenants.b]\nshared = ['*']\ncapacity = {{max_runs = 2}}"
        )
    };
    let served = fixture.serve(&settings(60_000));
    let (a, b) = (fixture.tenant(&served, "a"), fixture.tenant(&served, "b"));
    a.post(200, "/api/runs", json!({"workflow": "ask", "id": "paused"}));
    ["a1", "a2"].iter().for_each(|id| a.begin("long", id));
    let queued_by_a = start(&a, "long", "a3");
    served.until_metric("runs_queued 1");
    let refused = Reply::read(start(&a, "long", "a4"));
    assert_eq!(refused.header("retry-after"), "1");
    assert_has(refused.refusal(429), &["the tenant `a`", "try again"]);
    a.send("GET /api/runs/a4", &[], "").json(404);
    a.post(429, "/api/runs/paused/resume", json!({"message": "Ann"}));

    b.begin("long", "b1");
    let queued_by_operator = start(&served, "long", "o1");
    served.until_metric("runs_queued 2");
    assert_has(Reply::read(start(&b, "long", "b2")).refusal(503), &["the server"]);

    // The place goes to whoever holds the fewest, and not to the first in line.
    a.post(200, "/api/runs/a1/cancel", json!({}));
    Reply::read(queued_by_operator).json(202);
    served.until_metric("runs_queued 1");
    b.post(200, "/api/runs/b1/cancel", json!({}));
    Reply::read(queued_by_a).json(202);

    fixture.accepting(&settings(50));
    assert_has(message(&Reply::read(start(&b, "long", "b3")).json(503)), &["runs under way"]);
    a.post(200, "/api/runs/a2/cancel", json!({}));
    assert_eq!(a.post(200, "/api/runs/paused/resume", json!({"message": "Ann"}))["reply"], "Hello Ann");
}

#[test]
fn a_tenant_cannot_take_all_instances_or_all_memory() {
    let hold = "body: |
  const held = new Uint8Array(Number(input.text || 0) << 20);
  if (input.wait !== false) await new Promise(done => { console.log('holding'); setTimeout(done, 25_000) });
  return held.length >> 20";
    let fixture = Fixture::new(&[("tools/hold.yaml", hold), ("workflows/w.yaml", &caller_of("hold"))]);
    let terms = "shared = ['*']\ncapacity = {max_instances = 2, max_queue = 1, guest_memory_mb = 128}";
    let served = fixture.serve(&format!("[tenants.a]\n{terms}\n[tenants.b]\n{terms}"));
    let (a, b) = (fixture.tenant(&served, "a"), fixture.tenant(&served, "b"));
    let briefly = |mb: &str| json!({"text": mb, "wait": false});
    a.post(202, "/api/runs", json!({"workflow": "w", "id": "large", "message": "70", "background": true}));
    a.follow("large", "").through("log");
    assert_has(message(&a.call("hold", briefly("70"))), &["guest_memory_mb"]);
    assert_eq!(
        (&a.call("hold", briefly("0"))["result"], &b.call("hold", briefly("70"))["result"]),
        (&0.into(), &70.into())
    );

    for (id, metric) in
        [("second", "instances 2"), ("third", "instances_queued 1"), ("fourth", "instances_queued 2")]
    {
        a.begin("w", id);
        served.until_metric(metric);
    }
    assert_has(Reply::read(start(&a, "w", "fifth")).refusal(429), &["waiting for an instance"]);
    assert_eq!(b.call("hold", briefly("1"))["result"], 1);
    for id in ["large", "second", "third", "fourth"] {
        a.post(200, &format!("/api/runs/{id}/cancel"), json!({}));
    }
    assert_eq!(a.call("hold", briefly("70"))["result"], 70);
}

/// The benchmark holds the figure. This holds the order of magnitude, on a machine that may be busy.
#[test]
fn work_keeps_its_pace_beside_guests_that_spin() {
    let work = "body: let sum = 0; for (let i = 0; i < 200_000; i++) sum += i; return sum";
    let fixture = Fixture::new(&[("tools/spin.yaml", "body: for (;;) {}"), ("tools/work.yaml", work)]);
    fixture.write("workflows/spin.yaml", &caller_of("spin")).write("workflows/work.yaml", &caller_of("work"));
    let served = fixture
        .serve("[tenants.a]\nshared = ['*']\ncapacity = {max_instances = 60, guest_memory_mb = 2048}\n[tenants.b]\nshared = ['*']");
    let (a, b) = (fixture.tenant(&served, "a"), fixture.tenant(&served, "b"));
    let median = || {
        let mut times: [Duration; 9] = std::array::from_fn(|_| {
            let began = Instant::now();
            assert_eq!(b.run("work", "")["reply"], "19999900000");
            began.elapsed()
        });
        times.sort();
        times[4]
    };
    let alone = median();
    (0..60).for_each(|id| a.begin("spin", &id.to_string()));
    served.until_metric("instances 60");
    let beside = median();
    assert!(beside < alone * 8 + Duration::from_millis(100), "{beside:?} beside them, and {alone:?} alone");
    assert_eq!(a.post(200, "/api/runs/0/cancel", json!({}))["status"], "cancelled");
}

#[test]
fn a_tenants_interrupted_runs_go_on_by_themselves() {
    let fixture = Fixture::new(&[]);
    let served = fixture.serve("[tenants.a]");
    let a = fixture.tenant(&served, "a");
    a.put(200, "workflows/nap", sleeper(0.5));
    a.begin("nap", "r");
    drop(served);
    let served = Served::start(&fixture.project, &[]);
    served.until_metric("runs_total{status=\"completed\"} 1");
    assert_eq!(served.with_token(&a.token).get("/api/runs/r")["reply"], "woke");
}
