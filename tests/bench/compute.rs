//! JS programs that only compute, beside `node --jitless`.

use std::process::Command;

use serde_json::{Value, json};
use tenon::{Called, Project};

use crate::measure::{Target, block_on, figure, folder, in_turns, report, sample};

const PROGRAMS: [(&str, &str); 6] = [
    ("An arithmetic loop", include_str!("programs/arithmetic.js")),
    ("An edit distance", include_str!("programs/distance.js")),
    ("Grouping and sorting records", include_str!("programs/group.js")),
    ("Writing and parsing JSON", include_str!("programs/json.js")),
    ("Building, splitting and replacing text", include_str!("programs/text.js")),
    ("Making and walking a tree", include_str!("programs/tree.js")),
];

pub fn all() {
    for (work, body) in PROGRAMS {
        let folder = folder(&[("tools/work.yaml", "source: work.js"), ("tools/work.js", body)]);
        let project = Project::open(folder.path()).unwrap();
        let tool = block_on(async move { project.tool("work").await.unwrap() });
        let expected: Value = serde_json::from_slice(&node(body).output().unwrap().stdout).unwrap();
        let mut ours = || {
            let (tool, expected) = (tool.clone(), Called::Returned(expected["result"].clone()));
            block_on(async move {
                sample(|| async { assert_eq!(tool.call(json!({})).await.unwrap(), expected) }).await
            })
        };
        let [ours, theirs] = in_turns([&mut ours, &mut || figure(&mut node(body), "microseconds")]);
        report(work, ours, ("`node --jitless`", theirs), Target::Within(1.0));
    }
}

/// Node times the body itself, so that its start does not count.
fn node(body: &str) -> Command {
    let script = format!(
        "const began = performance.now(), result = (() => {{ {body} }})();
         console.log(JSON.stringify({{ result, microseconds: (performance.now() - began) * 1000 }}))"
    );
    let mut node = Command::new("node");
    node.args(["--jitless", "--eval", &script]);
    node
}
