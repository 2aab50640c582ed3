//! Schedules on the real clock. `tenon-trigger` tests their rules on a simulated one.

use std::thread::sleep;
use std::time::Duration;

use serde_json::{Value, json};

use super::{NOTHING, assert_consecutive, now};
use crate::serve::fixture::{Served, sleeper};
use crate::support::{Project, wait_until};

const TICK: &str = "[triggers.tick]\nworkflow = 'w'\nevery = '1s'\n";

#[test]
fn each_time_fires_once_on_two_servers_and_across_a_crash_of_both() {
    let settings = format!("{TICK}state = {{ region = 'eu' }}");
    let project = Project::new(&[("tenon.toml", &settings), ("workflows/w.yaml", NOTHING)]);
    let servers = [(); 2].map(|()| Served::start(&project, &[]));
    servers[0].triggers_of("w", 2);
    drop(servers);
    sleep(Duration::from_secs(2));

    let (restarted, served) = (now(), Served::start(&project, &[]));
    wait_until("it has caught up", || served.scheduled_seconds("w", 1).last() > Some(&restarted));
    assert_consecutive(&served.scheduled_seconds("w", 5));
    let triggers = served.triggers_of("w", 2);
    assert_eq!((&triggers[0]["name"], &triggers[0]["previous"]), (&json!("tick"), &Value::Null));
    assert_eq!(triggers[1]["previous"], triggers[0]["scheduled_for"]);
    let first = served.runs_of("w")[0]["run_id"].clone();
    assert_eq!(served.until(first.as_str().unwrap(), "completed")["state"]["region"], "eu");
}

#[test]
fn a_time_that_comes_during_the_last_run_waits_or_is_skipped_or_runs_beside_it() {
    let (project, mut settings) = (Project::new(&[]), String::new());
    for overlap in ["wait", "skip", "allow"] {
        project.write(
            &format!("workflows/{overlap}.yaml"),
            sleeper(if overlap == "allow" { 600.0 } else { 2.0 }),
        );
        settings +=
            &format!("[triggers.{overlap}]\nworkflow = '{overlap}'\nevery = '1s'\noverlap = '{overlap}'\n");
    }
    let served = Served::start(project.write("tenon.toml", settings), &[]);
    let [waited, skipped, allowed] = ["wait", "skip", "allow"].map(|name| served.scheduled_seconds(name, 3));
    assert_consecutive(&waited);
    assert_consecutive(&allowed);
    assert!(skipped[2] - skipped[0] > 2, "{skipped:?}");
    for name in ["wait", "skip"] {
        for pair in served.runs_of(name).windows(2) {
            assert_eq!(pair[0]["status"], "completed");
            assert!(
                pair[0]["updated_ms"].as_u64().unwrap() <= pair[1]["started_ms"].as_u64().unwrap(),
                "{pair:?}"
            );
        }
    }
}

#[test]
fn the_times_of_a_workflow_that_is_missing_fire_once_it_is_there_and_the_studio_fires_none() {
    let project = Project::new(&[("tenon.toml", TICK), ("workflows/w.yaml", NOTHING)]);
    let studio = Served::start(&project, &["--studio"]);
    sleep(Duration::from_millis(2500));
    assert_eq!(studio.runs_of("w"), [] as [Value; 0]);

    let served = Served::start(project.write("tenon.toml", TICK.replace("'w'", "'late'")), &[]);
    sleep(Duration::from_secs(3));
    let written = now();
    project.write("workflows/late.yaml", NOTHING);
    let seconds = served.scheduled_seconds("late", 3);
    assert!(seconds[0] < written, "{seconds:?}");
    assert_consecutive(&seconds);
    assert!(served.stop().stderr.contains("the trigger `tick` cannot start its run"));
}
