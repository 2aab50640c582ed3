//! A body that imports zod and luxon, beside Node.js with the same code.

use std::fs;
use std::process::Command;

use tenon::Project;

use crate::guests::call;
use crate::measure::{Target, WEATHER, folder, in_turns, report, report_time, sample_process, tenon};

const CODE: &str = r#"import { DateTime } from "luxon";
import { z } from "zod";
const { city } = z.object({ city: z.string().min(1) }).parse(INPUT);
const day = DateTime.fromISO("2026-03-20T12:00:00Z", { zone: "Europe/Lisbon" }).plus({ days: 1 }).day;
RETURN(`Weather in ${city}: sunny, ${day} degrees`);
"#;
/// This body imports the packages, and leaves their own speed out of the figure.
const ONLY_IMPORTS: &str = r#"import { DateTime } from "luxon";
import { z } from "zod";
return DateTime && z && `Weather in ${input.city}: sunny, 21 degrees`;
"#;
const INPUT: &str = r#"{"city":"Lisbon"}"#;

pub fn all() {
    let body = CODE.replace("INPUT", "input").replace("RETURN", "return ");
    let folder = folder(&[
        ("package.json", include_str!("../npm/package.json")),
        ("package-lock.json", include_str!("../npm/package-lock.json")),
        ("tools/weather.yaml", "source: weather.js"),
        ("tools/weather.js", &body),
        ("tools/imports.yaml", "source: imports.js"),
        ("tools/imports.js", ONLY_IMPORTS),
        (
            "imports.mjs",
            &ONLY_IMPORTS
                .replace("return ", "const input = { city: 'Lisbon' }; console.log(")
                .replace("`;", "`);"),
        ),
        ("weather.mjs", &CODE.replace("INPUT", INPUT).replace("RETURN", "console.log")),
    ]);
    let root = folder.path();
    assert!(tenon(root, &["install"]).output().unwrap().status.success());
    let node = |script: &str| {
        sample_process(11, WEATHER, || {
            let mut node = Command::new("node");
            node.arg(script).current_dir(root);
            node
        })
    };
    let project = Project::open(root).unwrap();
    let command = || tenon(root, &["tool", "call", "weather", INPUT]);
    let edit_and_call = || {
        fs::write(root.join("tools/weather.js"), format!("{body}// {}", fastrand::u64(..))).unwrap();
        command()
    };
    let [called, started] = in_turns([&mut || call(&project, "imports"), &mut || node("imports.mjs")]);
    report(
        "A call of a body that imports zod and luxon",
        called,
        ("Node.js, started with them", started),
        Target::Faster(100.0),
    );
    let [called, whole, edited, started] = in_turns([
        &mut || call(&project, "weather"),
        &mut || sample_process(11, WEATHER, command),
        &mut || sample_process(7, WEATHER, edit_and_call),
        &mut || node("weather.mjs"),
    ]);
    let peer = ("Node.js, started for that work", started);
    report("A call of a body that uses both, with a time zone", called, peer, Target::Faster(100.0));
    report("A whole `tool call` of that body", whole, peer, Target::Faster(2.0));
    report_time("Edit that body, then `tool call`", edited, 300_000.0);
}
