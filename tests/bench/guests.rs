//! One call of a tool, in a fresh instance, through the library.

use serde_json::json;
use tenon::{Called, Project};

use crate::measure::{
    Target, WEATHER, WEATHER_TOOL, block_on, folder, in_turns, peer, report, sample, target_dir,
};

pub fn all() {
    let folder = folder(&[("tools/weather.yaml", WEATHER_TOOL)]);
    let project = Project::with_plugins(
        &folder,
        [("bench", std::fs::read(target_dir().join("guests/bench.wasm")).unwrap())],
    )
    .unwrap();
    let extism_guest = target_dir().join("guests/extism_weather.wasm");

    let [ours, theirs] = in_turns([&mut || call(&project, "bench/weather"), &mut || {
        peer(&["extism", extism_guest.to_str().unwrap()])
    }]);
    report("Rust tool call, fresh instance", ours, ("Extism", theirs), Target::Faster(10.0));
    let [ours, theirs] = in_turns([&mut || call(&project, "weather"), &mut || peer(&["monty"])]);
    report("JS tool call, fresh instance", ours, ("Monty", theirs), Target::Faster(2.0));
}

pub fn call(project: &Project, name: &'static str) -> f64 {
    let project = project.clone();
    block_on(async move {
        let (tool, expected) = (project.tool(name).await.unwrap(), Called::Returned(WEATHER.into()));
        sample(|| async { assert_eq!(tool.call(json!({ "city": "Lisbon" })).await.unwrap(), expected) }).await
    })
}
