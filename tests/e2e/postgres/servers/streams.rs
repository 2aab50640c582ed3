//! Following a run through a server that does not have it.

use super::fleet::{Fleet, TWICE, order};
use crate::serve::fixture::{STREAM, Sent};

/// Those that a journal keeps, each by its node or else its name.
pub fn milestones(events: impl IntoIterator<Item = Sent>) -> Vec<String> {
    let is_kept = |sent: &Sent| sent.event == "step_completed" || sent.event.starts_with("trace_");
    let name = |sent: Sent| sent.data["node_id"].as_str().map_or(sent.event, str::to_owned);
    events.into_iter().filter(is_kept).map(name).collect()
}

#[test]
fn a_run_streams_from_another_server_as_it_goes_and_every_id_holds_on_both() {
    let fleet = Fleet::new(&[TWICE], "");
    let [holder, other] = fleet.servers();
    fleet.gate.shut();
    let live = holder.send("POST /api/runs", &[STREAM], order("twice", "r"));
    let mut following = other.follow("r", "");
    let mut stored = following.through("step_completed");
    assert_eq!(other.get("/api/runs/r")["status"], "running");
    fleet.gate.open();
    stored.extend(following);
    let live: Vec<_> = live.collect();

    for told in [live, stored] {
        let all = ["trace_started", "note", "first", "second", "end", "trace_completed"];
        assert_eq!(milestones(told.clone()), all);
        for (server, seen) in
            [&holder, &other].into_iter().flat_map(|server| (1..=told.len()).map(move |seen| (server, seen)))
        {
            let rest = server.follow("r", &told[seen - 1].id);
            let rest = if rest.status == 204 { Vec::new() } else { rest.collect() };
            assert_eq!(milestones([&told[..seen], &rest].concat()), all, "after {:?}", told[seen - 1]);
        }
    }
}
