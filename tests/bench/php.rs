//! PHP bodies: one call in a fresh instance, beside a JS call and beside starting `php`.

use std::fs;
use std::process::Command;

use tenon::Project;

use crate::guests::call;
use crate::measure::{
    Target, WEATHER, WEATHER_TOOL, block_on, folder, in_turns, report, report_time, sample_process, tenon,
};

const TOOL: &str = "\
input_schema: {type: object, properties: {city: {type: string}}, required: [city]}
source: sunny.php
";
const BODY: &str = r#"<?php return "Weather in $city: sunny, 21 degrees";"#;
const SCRIPT: &str = r#"<?php
$city = json_decode($argv[1], true)['city'];
echo json_encode("Weather in $city: sunny, 21 degrees");
"#;
const INPUT: &str = r#"{"city":"Lisbon"}"#;

pub fn all() {
    block_on(tenon::build_php_engine(None)).unwrap();
    let folder = folder(&[
        ("tools/weather.yaml", WEATHER_TOOL),
        ("tools/sunny.yaml", TOOL),
        ("tools/sunny.php", BODY),
        ("script.php", SCRIPT),
    ]);
    let (root, project) = (folder.path(), Project::open(folder.path()).unwrap());
    // With `-n`, PHP reads no settings and loads no extensions, which is its fastest start.
    let php = || {
        let mut php = Command::new("php");
        php.args(["-n", "script.php", INPUT]).current_dir(root);
        php
    };
    let [ours, js, started] =
        in_turns([&mut || call(&project, "sunny"), &mut || call(&project, "weather"), &mut || {
            sample_process(51, WEATHER, php)
        }]);
    report("PHP tool call, fresh instance", ours, ("Tenon's JS call", js), Target::Within(4.0));
    report("The same PHP call", ours, ("Starting `php -n`", started), Target::Faster(50.0));

    let edit_and_call = || {
        fs::write(root.join("tools/sunny.php"), format!("{BODY} // {}", fastrand::u64(..))).unwrap();
        tenon(root, &["tool", "call", "sunny", INPUT])
    };
    report_time("Edit a PHP body, then `tool call`", sample_process(9, WEATHER, edit_and_call), 300_000.0);
}
