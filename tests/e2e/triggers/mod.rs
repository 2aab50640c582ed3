//! Runs that start by themselves.

mod commands;
mod examples;
mod schedules;
mod stopped_runs;
mod webhooks;

use std::time::SystemTime;

use serde_json::Value;

use crate::serve::fixture::Client;
use crate::support::wait_until;

/// A workflow that does nothing, so that its state is what it began with.
pub const NOTHING: &str = "nodes: [{id: start, type: start, next: end}, {id: end, type: stop}]";

pub fn now() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs().cast_signed()
}

impl Client {
    /// The summaries of a workflow's runs, oldest first.
    pub fn runs_of(&self, workflow: &str) -> Vec<Value> {
        let listed = self.get(&format!("/api/runs?workflow={workflow}&limit=1000"));
        listed.as_array().unwrap().iter().rev().cloned().collect()
    }

    /// The `trigger` in the state of each run of a workflow, once there are at least `count` runs.
    pub fn triggers_of(&self, workflow: &str, count: usize) -> Vec<Value> {
        wait_until(&format!("`{workflow}` has {count} runs"), || self.runs_of(workflow).len() >= count);
        let state =
            |run: &Value| self.get(&format!("/api/runs/{}", run["run_id"].as_str().unwrap()))["state"].take();
        self.runs_of(workflow).iter().map(|run| state(run)["trigger"].take()).collect()
    }

    /// The seconds for which a workflow's runs were scheduled, in order.
    pub fn scheduled_seconds(&self, workflow: &str, count: usize) -> Vec<i64> {
        let second = |trigger: &Value| {
            trigger["scheduled_for"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap().as_second()
        };
        let mut seconds: Vec<_> = self.triggers_of(workflow, count).iter().map(second).collect();
        seconds.sort_unstable();
        seconds
    }
}

#[track_caller]
pub fn assert_consecutive(seconds: &[i64]) {
    assert_eq!(seconds, Vec::from_iter((seconds[0]..).take(seconds.len())));
}
