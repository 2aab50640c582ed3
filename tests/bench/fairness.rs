//! A well-behaved client of a server on which other guests spin until their timeout.

use std::thread;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::commands::SMALL_WORKFLOW;
use crate::measure::{WEATHER_TOOL, folder, report_time};
use crate::served::Served;

const SPINNERS: usize = 20;
/// Long enough for each spinner to time out, and begin again, three times.
const SAMPLING: Duration = Duration::from_secs(7);
const PAUSE: Duration = Duration::from_millis(5);

pub fn all() {
    let folder = folder(&[
        ("tenon.toml", "[limits.spin]\ntimeout_ms = 2000"),
        ("tools/weather.yaml", WEATHER_TOOL),
        ("tools/spin.yaml", "body: for (;;) {}"),
        ("workflows/small.yaml", SMALL_WORKFLOW),
    ]);
    let served = Served::tenon(folder.path());
    let (began, mut times) = (Instant::now(), Vec::new());
    let spin = || {
        let mut client = served.client();
        while began.elapsed() < SAMPLING {
            let called = client.call("POST /api/tools/spin/call", &json!({ "input": {} }));
            assert_eq!(called["error"]["kind"], "timeout", "{called}");
        }
    };
    thread::scope(|scope| {
        (0..SPINNERS).for_each(|_| drop(scope.spawn(spin)));
        let mut client = served.client();
        while began.elapsed() < SAMPLING {
            thread::sleep(PAUSE);
            let asked = Instant::now();
            client.ask("small");
            client.expect_weather();
            times.push(asked.elapsed().as_secs_f64() * 1e6);
        }
    });
    times.sort_by(f64::total_cmp);
    let work = format!("A stored run over HTTP beside {SPINNERS} spinning guests, p99 of {}", times.len());
    report_time(&work, times[times.len() * 99 / 100], 50_000.0);
}
