//! The routes by which the studio edits the files that bodies import.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::json;

use super::fixture::Served;
use crate::support::{Project, assert_has};

fn line(method: &str, path: &str) -> String {
    format!("{method} /api/modules/{}", path.replace('/', "%2F"))
}

#[test]
fn a_module_is_created_imported_replaced_by_version_and_deleted() {
    let body = "body: |\n  import { rate } from '../lib/money/rates.ts';\n  return rate;";
    let project = Project::new(&[("tools/t.yaml", body)]);
    let studio = Served::start(&project, &["--studio"]);
    let path = "lib/money/rates.ts";
    studio.send(&line("GET", path), &[], "").json(404);

    // A server remembers a failed link, and must forget it once the file is there.
    assert_ne!(studio.send("POST /api/tools/t/call", &[], "{}").status, 200);

    let first = studio.send(&line("PUT", path), &[], "export const rate = 1;").json(200);
    assert_eq!(studio.send(&line("GET", path), &[], "").json(200), first);
    assert_eq!(studio.get("/api/modules"), json!([path]));
    assert_eq!(studio.post(200, "/api/tools/t/call", json!({}))["result"], 1);

    let of_first = [("if-match", first["version"].as_str().unwrap())];
    studio.send(&line("PUT", path), &[], "").json(412);
    let second = studio.send(&line("PUT", path), &of_first, "export const rate = 2;").json(200);
    studio.send(&line("PUT", path), &of_first, "").json(412);
    studio.send(&line("DELETE", path), &of_first, "").json(412);
    assert_eq!(studio.post(200, "/api/tools/t/call", json!({}))["result"], 2);

    let of_second = [("if-match", second["version"].as_str().unwrap())];
    assert_eq!(studio.send(&line("DELETE", path), &of_second, "").status, 204);
    assert_eq!(studio.get("/api/modules"), json!([]));
    Served::start(&project, &[]).send(&line("PUT", path), &[], "").json(403);
}

#[test]
fn only_the_projects_own_source_files_are_modules() {
    let settings = "[grants.t]\ndirs = [{ path = \"lib/out\", write = true }]\n";
    let closed = [
        ("tenon.toml", settings),
        ("server.js", "kept"),
        ("app/main.php", "kept"),
        ("tools/t.json", r#"{"body": "return 1"}"#),
        ("lib/notes.txt", "kept"),
        ("lib/.secret.js", "kept"),
        ("lib/.hidden/a.js", "kept"),
        ("lib/node_modules/p/index.js", "kept"),
        ("lib/out/made.js", "kept"),
    ];
    let project = Project::new(&closed);
    project.write("lib/rates.json", "{}").write("src/Money.php", "<?php").write("tools/t.py", "");
    symlink("../tenon.toml", project.path().join("lib/settings.js")).unwrap();
    symlink("../new.js", project.path().join("lib/dangling.js")).unwrap();
    symlink("../app", project.path().join("lib/app")).unwrap();
    let studio = Served::start(&project, &["--studio"]);
    assert_eq!(studio.get("/api/modules"), json!(["lib/rates.json", "src/Money.php", "tools/t.py"]));

    let long = format!("lib/{}.js", "a".repeat(300));
    let others = [
        "lib/settings.js",
        "lib/dangling.js",
        "lib/app/main.php",
        "lib/../new.js",
        "lib//a.js",
        "lib/a%00.js",
        ".tenon/a.js",
        &long,
    ];
    for path in closed.iter().map(|(path, _)| *path).chain(others) {
        for method in ["GET", "PUT", "DELETE"] {
            studio.send(&line(method, path), &[], "changed").refusal(400);
        }
    }
    assert_has(studio.send(&line("PUT", "money.js"), &[], "").refusal(400), &["lib/money.js"]);
    for (path, text) in closed {
        assert_eq!(fs::read_to_string(project.path().join(path)).unwrap(), text);
    }
    assert!(!project.path().join("new.js").exists());
}

#[test]
fn no_route_changes_code_that_runs_outside_the_sandbox() {
    let project = Project::new(&[
        ("tenon.toml", "[mcp.own]\ncommand = 'python3'\nargs = ['-m', 'src.server']"),
        ("src/helper.py", "pass"),
        ("scripts/deploy.js", "pass"),
        ("tools/served.yaml", "source: ../src/helper.py"),
        ("tools/script.yaml", "source: ../scripts/deploy.js"),
    ]);
    let studio = Served::start(&project, &["--studio"]);
    for (tool, cause) in [("served", "the MCP server `own`"), ("script", "is not under lib/")] {
        let path = format!("/api/tools/{tool}/source");
        let source = studio.get(&path);
        let version = [("if-match", source["version"].as_str().unwrap())];
        assert_has(studio.send(&format!("PUT {path}"), &version, "changed").json(403).to_string(), &[cause]);
        assert_eq!(studio.get(&path), source);
    }
    studio.send(&line("PUT", "src/json.py"), &[], "pass").json(403);
    studio.send(&line("PUT", "lib/json.py"), &[], "pass").json(200);
}
