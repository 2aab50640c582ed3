//! A well-behaved run beside guests that spin until their timeout.

use std::time::{Duration, Instant};

use serde_json::json;
use tenon::{Called, FaultKind, Input, Project, Status};
use tokio::task::JoinSet;

use crate::measure::{WEATHER, WEATHER_TOOL, block_on, folder, report_time};

const SPINNERS: usize = 20;
/// Long enough for each spinner to time out, and begin again, three times.
const SAMPLING: Duration = Duration::from_secs(7);
const SETTINGS: &str = "[limits.spin]\ntimeout_ms = 2000";
const WORKFLOW: &str = "
nodes:
- {id: start, type: start, next: weather}
- {id: weather, type: tool, data: {tool_ref: weather, parameters: {city: Lisbon}, output_key: weather}, next: stop}
- {id: stop, type: stop}";

pub fn all() {
    let folder = folder(&[
        ("tenon.toml", SETTINGS),
        ("tools/weather.yaml", WEATHER_TOOL),
        ("tools/spin.yaml", "body: for (;;) {}"),
        ("workflows/w.yaml", WORKFLOW),
    ]);
    let project = Project::open(&folder).unwrap();
    let mut times = block_on(async move {
        let (spin, workflow) = (project.tool("spin").await.unwrap(), project.workflow("w").await.unwrap());
        let (began, mut spinners, mut times) = (Instant::now(), JoinSet::new(), Vec::new());
        for spin in std::iter::repeat_n(spin, SPINNERS) {
            spinners.spawn(async move {
                while began.elapsed() < SAMPLING {
                    let called = spin.call(json!({})).await.unwrap();
                    assert!(matches!(called, Called::Failed(failure) if failure.kind == FaultKind::Timeout));
                }
            });
        }
        while began.elapsed() < SAMPLING {
            // The wait for a thread after the pause counts too.
            let due = tokio::time::Instant::now() + Duration::from_millis(5);
            tokio::time::sleep_until(due).await;
            let outcome = workflow.run(Input::default()).await.unwrap();
            times.push(due.elapsed().as_secs_f64() * 1e6);
            assert_eq!(
                (outcome.status, &outcome.state["weather"]["result"]),
                (Status::Completed, &WEATHER.into())
            );
        }
        spinners.join_all().await;
        times
    });
    times.sort_by(f64::total_cmp);
    let work = format!("Stored run with a JS tool beside {SPINNERS} spinning guests, p99 of {}", times.len());
    report_time(&work, times[times.len() * 99 / 100], 50_000.0);
}
