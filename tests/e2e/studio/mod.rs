//! The PHP files of NeuronAI Studio, run as they are.

mod builder_tools;
mod classes;
mod laravel;
mod mistakes;
mod output_classes;

use serde_json::Value;

use crate::support::Project;

/// An output class with a nested class, a list of classes and an enum, each in a file of its own.
const LEAD: [(&str, &str); 3] = [
    ("schemas/Lead.php", include_str!("Lead.php")),
    (
        "schemas/Tier.php",
        r"<?php namespace App\Neuron\Output; enum Tier: string { case Gold = 'gold'; case Basic = 'basic'; }",
    ),
    (
        "schemas/Address.php",
        r"<?php namespace App\Values; class Address { public function __construct(public string $city, public int $floor = 0) {} }",
    ),
];

/// The problems that `tenon check` reports, each as `FILE:LINE: message; help`.
#[track_caller]
fn problems(project: &Project, code: i32) -> String {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let line = |problem: &Value| {
        let [file, message, help] = ["file", "message", "help"].map(|key| text(&problem[key]));
        format!("{file}:{}: {message}; {help}\n", problem["line"])
    };
    project.json(code, &["check"])["problems"].as_array().unwrap().iter().map(line).collect()
}

#[track_caller]
fn call(project: &Project, code: i32, tool: &str, input: Value) -> Value {
    project.json(code, &["tool", "call", tool, &input.to_string()])
}
