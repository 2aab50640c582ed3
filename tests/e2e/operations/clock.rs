//! Event ids when the machine's clock is set back.

use std::process::Command;

use serde_json::json;

use crate::serve::fixture::{OPERATOR, STREAM, Sent, Served};
use crate::support::{CommandOutput, Project};

const TWO_QUESTIONS: &str = "nodes:
  - {id: start, type: start, next: first}
  - {id: first, type: human, data: {prompt: 'One?'}, next: second}
  - {id: second, type: human, data: {prompt: 'Two?'}, next: end}
  - {id: end, type: stop}";

/// Sets the clock of one process back by a day for as long as the file `behind` exists.
const SLOW_CLOCK: &str = r#"
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
int clock_gettime(clockid_t clock, struct timespec *time) {
    int status = syscall(SYS_clock_gettime, clock, time);
    if (clock == CLOCK_REALTIME && access("behind", F_OK) == 0) time->tv_sec -= 86400;
    return status;
}"#;

fn with_clock(workflow: &str) -> Project {
    let project = Project::new(&[("workflows/w.yaml", workflow)]);
    build_clock(&project, SLOW_CLOCK);
    project
}

/// A command whose clock is ahead by this many seconds.
pub fn in_future(project: &Project, seconds: u32, arguments: &[&str]) -> CommandOutput {
    let source = SLOW_CLOCK.replace(r#" && access("behind", F_OK) == 0"#, "");
    build_clock(project, &source.replace("-= 86400", &format!("+= {seconds}")));
    project.command(arguments).env("LD_PRELOAD", "./clock.so").output().unwrap().into()
}

fn build_clock(project: &Project, source: &str) {
    project.write("clock.c", source);
    let mut cc = Command::new("cc");
    cc.args(["-shared", "-fPIC", "-o", "clock.so", "clock.c"]).current_dir(project.path());
    CommandOutput::from(cc.output().unwrap()).expect(0);
}

fn serve(project: &Project) -> Served {
    let mut command = project.command(&["serve", "--listen", "0", "--json"]);
    Served::spawn(command.env("TENON_TOKEN", OPERATOR).env("LD_PRELOAD", "./clock.so"))
}

fn names(events: &[Sent]) -> Vec<&str> {
    events.iter().map(|sent| sent.event.as_str()).collect()
}

#[test]
fn ids_grow_across_a_restart_with_the_clock_set_back() {
    let project = with_clock(TWO_QUESTIONS);
    let stream = |server: &Served, path: &str, body: serde_json::Value| -> Vec<Sent> {
        server.send(&format!("POST /api/runs{path}"), &[STREAM], body.to_string()).collect()
    };
    let server = serve(&project);
    let first = stream(&server, "", json!({"workflow": "w", "id": "r"}));
    server.stop();
    project.write("behind", "");

    let server = serve(&project);
    let second = stream(&server, "/r/resume", json!({"message": "a"}));
    assert_eq!(server.follow("r", &first.last().unwrap().id).collect::<Vec<_>>(), second);
    server.stop();
    let server = serve(&project);
    let third = stream(&server, "/r/resume", json!({"message": "b"}));
    let ids = [&first, &second, &third].into_iter().flatten().map(|sent| sent.id.parse::<u64>().unwrap());
    assert!(ids.is_sorted_by(|a, b| a < b));
    server.stop();

    let server = serve(&project);
    let stored: Vec<_> = server.follow("r", &second.last().unwrap().id).collect();
    assert_eq!(names(&stored), ["trace_started", "step_completed", "step_completed", "trace_completed"]);
    assert_eq!(server.follow("r", &third.last().unwrap().id).status, 204);
}

#[test]
fn the_end_is_not_lost_if_the_clock_is_set_back_during_a_run() {
    let project = with_clock(&crate::serve::fixture::sleeper(2.0));
    let server = serve(&project);
    let mut live = server.send("POST /api/runs", &[STREAM], json!({"workflow": "w", "id": "r"}).to_string());
    live.through("step_completed");
    let napping = live.through("step_started").pop().unwrap();
    project.write("behind", "");
    live.through("trace_completed");
    server.stop();
    assert_eq!(serve(&project).follow("r", &napping.id).last().unwrap().event, "trace_completed");
}
