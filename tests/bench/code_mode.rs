//! A model's program: compiling a new one and running it with ten tool calls, beside Monty.

use std::sync::atomic::{AtomicU64, Ordering};

use serde_json::json;
use tenon::{Called, Input, Project};

use crate::componentize_py::COMPONENTIZE_PY;
use crate::measure::{Target, block_on, folder, in_turns, peer, report, report_time, sample, tenon};

const JS: &str = "let total = 0;\nfor (let n = 1; n <= 10; n++) total = await tools.sum({number1: total, number2: n});\nreturn total // ";
const PYTHON: &str = "total = 0\nfor n in range(1, 11):\n    total = await tools.sum(number1=total, number2=n)\nreturn total  # ";
const PROGRAMS_A_RUN: usize = 100;
const HOSTS_SUM: &str = "tools: [{ref: 'toolkit:calculator', only: [sum]}]";

pub fn all() {
    let folder = folder(&[
        ("agents/js.yaml", &format!("code_mode: js\n{HOSTS_SUM}")),
        ("agents/python.yaml", &format!("code_mode: python\n{HOSTS_SUM}")),
        ("agents/sandboxed.yaml", "code_mode: js\ntools: [sum]"),
        ("tools/sum.yaml", "body: return input.number1 + input.number2"),
        ("workflows/js.json", &repeating("js", JS)),
        ("workflows/python.json", &repeating("python", PYTHON)),
        ("workflows/sandboxed.json", &repeating("sandboxed", JS)),
    ]);
    // This builds the Python engine, for which this process does not know the toolchain.
    assert!(
        tenon(folder.path(), &["check"])
            .env("COMPONENTIZE_PY", &*COMPONENTIZE_PY)
            .output()
            .unwrap()
            .status
            .success()
    );
    let project = Project::open(&folder).unwrap();
    let [js, python, sandboxed, alone, theirs] = in_turns([
        &mut || within_a_run(&project, "js"),
        &mut || within_a_run(&project, "python"),
        &mut || within_a_run(&project, "sandboxed"),
        &mut || as_a_run(&project),
        &mut || peer(&["monty-calls"]),
    ]);
    report("A new JS program with ten calls, stored", js, ("Monty, not stored", theirs), Target::Faster(2.0));
    report(
        "A new Python program with ten calls, stored",
        python,
        ("Monty, not stored", theirs),
        Target::Faster(2.0),
    );
    report_time("The JS program, with each tool in a fresh JS instance", sandboxed, 1000.0);
    report_time("The JS program as a synced run of its own", alone, 1000.0);
}

/// A workflow that runs programs, each of which differs from all before it.
fn repeating(agent: &str, code: &str) -> String {
    let parameters = json!({ "code": format!("{code}{{{{input}}}} {{{{__loop_iterations.again}}}}") });
    let data = json!({"tool_ref": format!("agent:{agent}:run_code"), "parameters": parameters, "output_key": "total"});
    let nodes = json!([
        {"id": "start", "type": "start", "next": "again"},
        {"id": "again", "type": "loop", "data": {"max_steps": PROGRAMS_A_RUN, "state_key": "__loop_iterations.again", "operator": "gte", "value": PROGRAMS_A_RUN}, "next": {"continue": "run", "exit": "end"}},
        {"id": "run", "type": "tool", "data": data, "next": "again"},
        {"id": "end", "type": "stop"},
    ]);
    json!({ "nodes": nodes }).to_string()
}

fn unique() -> String {
    static COUNT: AtomicU64 = AtomicU64::new(0);
    COUNT.fetch_add(1, Ordering::Relaxed).to_string()
}

fn within_a_run(project: &Project, name: &'static str) -> f64 {
    let project = project.clone();
    block_on(async move {
        let workflow = project.workflow(name).await.unwrap();
        let run = || async {
            let outcome = workflow.run(Input::message(unique())).await.unwrap();
            assert_eq!(outcome.state["total"]["result"], 55, "{outcome:?}");
        };
        sample(run).await / PROGRAMS_A_RUN as f64
    })
}

fn as_a_run(project: &Project) -> f64 {
    let project = project.clone();
    block_on(async move {
        let tool = project.tool("agent:js:run_code").await.unwrap();
        let call = || tool.call(json!({ "code": JS.to_owned() + &unique() }));
        sample(|| async { assert_eq!(call().await.unwrap(), Called::Returned(55.into())) }).await
    })
}
