//! Commands on a store of 100,000 runs, of which 10,000 are paused, beside the same on a new store.

use std::path::Path;
use std::process::Command;

use futures_util::{StreamExt, stream};
use tenon::{Input, Project};

use crate::commands::{RUN, SMALL_WORKFLOW};
use crate::measure::{
    Target, WEATHER, WEATHER_TOOL, block_on, folder, in_turns, report, report_memory, resident_mb,
    sample_process, tenon,
};

const RUNS: usize = 100_000;
const ASK: &str =
    "nodes: [{id: start, type: start, next: ask}, {id: ask, type: human, next: end}, {id: end, type: stop}]";

pub fn all() {
    let files = [
        ("tools/weather.yaml", WEATHER_TOOL),
        ("workflows/small.yaml", SMALL_WORKFLOW),
        ("workflows/ask.yaml", ASK),
    ];
    let (new, full) = (folder(&files), folder(&files));
    fill(full.path());
    type CommandIn = fn(&Path) -> Command;
    let commands: [(&str, &str, CommandIn); 3] = [
        ("run", WEATHER, |project| tenon(project, RUN)),
        ("resume", "yes", |project| tenon(project, &["resume", &pause(project), "yes"])),
        ("runs list", "completed", |project| tenon(project, &["runs", "list"])),
    ];
    for (name, expected, command) in commands {
        let time = |project| sample_process(11, expected, || command(project));
        let [beside, alone] = in_turns([&mut || time(full.path()), &mut || time(new.path())]);
        report(&format!("`{name}` beside 100,000 runs"), beside, ("a new store", alone), Target::Within(3.0));
    }
    let peaks = [RUN, &["resume", &pause(full.path()), "yes"], &["runs", "list"]]
        .map(|arguments| resident_mb(full.path(), arguments));
    report_memory("The highest peak of the three", peaks.into_iter().fold(0.0, f64::max), 150.0);
}

fn fill(folder: &Path) {
    let project = Project::open(folder).unwrap();
    block_on(async move {
        let workflows = [project.workflow("small").await.unwrap(), project.workflow("ask").await.unwrap()];
        let runs = stream::iter(0..RUNS).map(|index| {
            let workflow = workflows[usize::from(index % 10 == 0)].clone();
            tokio::spawn(async move {
                assert_eq!(workflow.run(Input::message("Lisbon")).await.unwrap().error, None)
            })
        });
        runs.buffer_unordered(32).for_each(async |run| run.unwrap()).await;
        project.close().await;
    });
}

/// The id of a new run that waits for an answer.
fn pause(project: &Path) -> String {
    let id = tenon::new_id();
    assert_eq!(tenon(project, &["run", "ask", "--id", &id]).output().unwrap().status.code(), Some(3));
    id
}
