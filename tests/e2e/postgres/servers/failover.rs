//! Servers that die, stall or stop, and a database that goes away.

use serde_json::json;

use super::fleet::{Fleet, Member, THINK, TWICE, order};
use super::streams::milestones;
use crate::serve::fixture::{Reply, STREAM, sleeper};
use crate::support::postgres::Postgres;
use crate::support::{assert_has, wait_until};

const LEASE_SECONDS: u16 = 3;

#[test]
fn a_dead_servers_runs_go_on_under_the_rules_of_a_crash() {
    let fleet = Fleet::on(Postgres::shared(), LEASE_SECONDS, &[TWICE, THINK], "");
    let [doomed, heir] = fleet.servers();
    fleet.gate.shut();
    let runs = [("twice", "pay"), ("think", "idea"), ("think", "unwanted")];
    let _clients = runs.map(|(workflow, id)| doomed.write("POST /api/runs", &[], order(workflow, id)));
    fleet.until_posts(1);
    fleet.until_prompts(2);
    drop(doomed);

    assert_eq!(heir.post(200, "/api/runs/unwanted/cancel", json!({}))["status"], "cancelled");
    fleet.gate.open();
    assert_eq!(heir.until("idea", "completed")["reply"], "idea");
    assert_eq!(heir.until("pay", "paused")["pauses"][0]["kind"], "unknown_outcome");
    assert_eq!(heir.post(200, "/api/runs/pay/resume", json!({ "done": "" }))["reply"], "pay second");
    assert_eq!(fleet.posts(), ["pay first from 0", "idea from 1", "pay second from 1"]);
}

#[test]
fn a_tenants_run_moves_to_a_server_that_the_tenant_has_never_used() {
    let fleet = Fleet::on(Postgres::shared(), LEASE_SECONDS, &[], "accept_submissions = true\n[tenants.a]");
    let [doomed, heir] = fleet.servers();
    let token = fleet.tenant(&doomed, "a");
    token.put(200, "workflows/nap", sleeper(4.0));
    token.begin("nap", "nap");
    drop(doomed);
    heir.until_metric("runs_recovered_total 1");
    assert_eq!(heir.with_token(&token.token).until("nap", "completed")["reply"], "woke");
    heir.send("GET /api/runs/nap", &[], "").json(404);
}

#[test]
fn runs_move_only_to_servers_with_capacity() {
    let fleet = Fleet::on(Postgres::shared(), LEASE_SECONDS, &[THINK], "[capacity]\nmax_runs = 6");
    let [doomed, busy, idle] = fleet.servers();
    fleet.gate.shut();
    let begin = |server: &Member, id: String| server.write("POST /api/runs", &[], order("think", &id));
    let _clients: Vec<_> =
        (0..11).map(|id| begin(if id < 6 { &doomed } else { &busy }, id.to_string())).collect();
    fleet.until_prompts(11);
    drop(doomed);
    fleet.until_prompts(17);
    let taken = || [&busy, &idle].map(|server| server.metric("runs_recovered_total"));
    wait_until("both have counted theirs", || taken().iter().sum::<usize>() == 6);
    assert!(taken()[0] <= 1, "{:?}", taken());
    fleet.gate.open();
    (0..11).for_each(|id| drop(idle.until(&id.to_string(), "completed")));
    assert_eq!(fleet.posts().len(), 11);
}

#[test]
fn a_server_that_wakes_after_its_lease_sends_nothing_and_tells_its_clients_the_truth() {
    let fleet = Fleet::on(Postgres::shared(), LEASE_SECONDS, &[THINK], "");
    let [frozen, heir] = fleet.servers();
    fleet.gate.shut();
    let waiting = frozen.write("POST /api/runs", &[], order("think", "waited"));
    let streaming = frozen.send("POST /api/runs", &[STREAM], order("think", "streamed"));
    fleet.until_prompts(2);
    frozen.freeze();
    // The model's answers are there for it when it wakes.
    fleet.gate.open();
    ["waited", "streamed"].iter().for_each(|id| drop(heir.until(id, "completed")));
    frozen.signal("CONT");

    assert_eq!(Reply::read(waiting).json(200), heir.get("/api/runs/waited"));
    let events: Vec<_> = streaming.collect();
    assert!(events.is_sorted_by(|earlier, later| earlier.id < later.id), "{events:?}");
    let told = ["trace_started", "note", "trace_started", "think", "post", "end", "trace_completed"];
    assert_eq!(milestones(events), told);
    assert_eq!(milestones(frozen.follow("streamed", "")), told);
    let mut posts = fleet.posts();
    posts.sort();
    assert_eq!(posts, ["streamed from 1", "waited from 1"]);
    assert_eq!((frozen.metric("runs_fenced_total"), frozen.metric("runs_active")), (2, 0));
    // The lost lease is the only trouble with the run that the operator is told of.
    let log = frozen.log();
    let entries: Vec<_> = log.lines().filter(|line| line.contains("waited")).collect();
    assert!(entries.len() <= 1 && entries.iter().all(|line| line.starts_with("warning: the lease")), "{log}");
    assert_eq!(frozen.run("think", "more")["reply"], "more");
}

#[test]
fn a_server_that_drains_says_so_and_hands_its_runs_over_within_the_lease() {
    let fleet = Fleet::new(&[TWICE, THINK], "");
    let (leaving, [heir]) = (Member::start(fleet.folder("leaving"), &["--grace", "1"]), fleet.servers());
    fleet.gate.shut();
    let [idea, pay] = [("think", "idea"), ("twice", "pay")]
        .map(|(workflow, id)| leaving.write("POST /api/runs", &[], order(workflow, id)));
    fleet.until_posts(1);
    fleet.until_prompts(1);
    leaving.signal("TERM");

    leaving.until_health("draining");
    assert_has(leaving.send("POST /api/runs", &[], order("think", "late")).refusal(503), &["try another"]);
    assert_eq!(Reply::read(idea).json(200)["status"], "interrupted");
    fleet.until_prompts(2);
    // It stays for the answer to its POST.
    leaving.until_health("draining");
    fleet.gate.open();
    Reply::read(pay).json(200);
    leaving.finish();
    assert_eq!(heir.until("idea", "completed")["reply"], "idea");
    assert_eq!(heir.until("pay", "completed")["reply"], "pay second");
    assert_eq!(fleet.posts().len(), 3);
}

#[test]
fn a_server_that_is_stopped_at_once_hands_its_runs_over_within_the_lease() {
    let fleet = Fleet::new(&[TWICE], "");
    let [leaving, heir] = fleet.servers();
    fleet.gate.shut();
    let _client = leaving.write("POST /api/runs", &[], order("twice", "pay"));
    fleet.until_posts(1);
    leaving.signal("TERM");
    leaving.until_health("draining");
    leaving.signal("TERM");
    assert_eq!(heir.until("pay", "paused")["pauses"][0]["kind"], "unknown_outcome");
    fleet.gate.open();
    assert_eq!(fleet.posts().len(), 1);
}

#[test]
fn in_an_outage_nothing_leaves_and_afterwards_runs_go_on_by_themselves() {
    let (postgres, nap) =
        (Postgres::new(), sleeper(600.0).replace("next: end}", "next: end, timeout_ms: 700000}"));
    let fleet = Fleet::on(&postgres, LEASE_SECONDS, &[TWICE, THINK, ("workflows/nap.yaml", &nap)], "");
    let [holder, other] = fleet.servers();
    let leaving = Member::start(fleet.folder("leaving"), &["--grace", "0"]);
    let token = holder.with_scopes(&fleet.project, "run");
    fleet.gate.shut();
    let waiting = [("twice", "pay"), ("think", "idea")]
        .map(|(workflow, id)| holder.write("POST /api/runs", &[], order(workflow, id)));
    fleet.until_posts(1);
    fleet.until_prompts(1);
    let following = other.with_token(&token.token).follow("idea", "");
    leaving.begin("nap", "nap");
    postgres.stop();
    fleet.gate.open();

    [&holder, &other].iter().for_each(|server| server.until_health("store_unreachable"));
    assert_has(token.send("POST /api/runs", &[], order("think", "late")).refusal(503), &["PostgreSQL"]);
    assert_has(fleet.project.tenon(&["serve", "--listen", "0"]).expect(1).stderr, &["PostgreSQL"]);
    // This takes longer than the lease.
    leaving.signal("TERM");
    assert_has(leaving.finish(), &["the store does not answer"]);
    assert_eq!(fleet.posts(), ["pay first from 0"]);

    postgres.start();
    assert_eq!(waiting.map(|stream| Reply::read(stream).json(200)["reply"].take()), ["pay second", "idea"]);
    assert_eq!(following.last().unwrap().event, "trace_completed");
    [&holder, &other].iter().for_each(|server| server.until_health("ok"));
    wait_until("the run of the server that left is taken up", || {
        holder.metric("runs_active") + other.metric("runs_active") == 1
    });
    assert_eq!(fleet.posts().len(), 3);
}
