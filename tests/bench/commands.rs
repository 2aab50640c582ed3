//! Whole processes.

use std::fs;

use crate::measure::{
    Target, WEATHER, WEATHER_TOOL, folder, in_turns, python, report, report_memory, resident_mb,
    sample_process, tenon,
};

pub const SMALL_WORKFLOW: &str = r#"nodes:
  - {id: start, type: start, next: weather}
  - {id: weather, type: tool, data: {tool_ref: weather, parameters: {city: "{{input}}"}}, next: end}
  - {id: end, type: stop, data: {reply: "{{tool_result.result}}"}}"#;
pub const RUN: &[&str] = &["run", "small", "Lisbon"];

pub fn all() {
    let folder = folder(&[("tools/weather.yaml", WEATHER_TOOL), ("workflows/small.yaml", SMALL_WORKFLOW)]);
    let project = folder.path();
    let script = || {
        let mut script = python("small_workflow.py");
        script.arg("Lisbon").current_dir(project);
        script
    };
    let [ours, theirs] = in_turns([&mut || sample_process(41, WEATHER, || tenon(project, RUN)), &mut || {
        sample_process(3, WEATHER, script)
    }]);
    report("Whole `tenon run` with a JS tool", ours, ("The LangGraph script", theirs), Target::Faster(30.0));
    report_memory("Its peak memory", resident_mb(project, RUN), 60.0);

    let call = || tenon(project, &["tool", "call", "weather", r#"{"city":"Lisbon"}"#]);
    let edit_and_call = || {
        let edited = WEATHER_TOOL.replace("return", &format!("const edit = {}; return", fastrand::u64(..)));
        fs::write(project.join("tools/weather.yaml"), edited).unwrap();
        call()
    };
    let [edited, unedited] = in_turns([&mut || sample_process(21, WEATHER, edit_and_call), &mut || {
        sample_process(21, WEATHER, call)
    }]);
    report("Edit a JS body, then `tool call`", edited, ("unedited", unedited), Target::Within(4.0));
}
