//! Updating a plugin, and adding a Python package.

use std::env;
use std::process::Command;

use serde_json::{Value, json};

use super::Studio;
use crate::bodies::python::with_python;
use crate::serve::fixture::{OPERATOR, Served, column};
use crate::support::{Project, assert_has};

#[test]
fn an_update_asks_about_new_needs_and_installs_only_the_bytes_that_were_reviewed() {
    let (studio, author) = (Studio::start(&[]), Project::new(&[]));
    let publish = |needs: &str, result: u8| {
        author.write("tools/rate.yaml", format!("needs: {{{needs}}}\nbody: return {result}"));
        let file = studio.project.path().join("rate.wasm");
        author.tenon(&["export", "tool", "rate", "-o", file.to_str().unwrap()]).expect(0);
    };
    let result = || studio.served.post(200, "/api/tools/rate%2Frate/call", json!({}))["result"].take();
    let ids = |preview: &Value| column(&preview["plugin"]["questions"], "id");
    publish("model: true", 1);
    studio.change(json!({ "add_plugin": { "source": "rate.wasm", "needs": ["model"] } }));
    assert_eq!(result(), 1);

    let more = "model: true, http: ['https://a.example.com', 'https://b.example.com']";
    publish(more, 2);
    let asked = ids(&studio.preview(&json!({ "update_plugin": { "name": "rate", "needs": [] } })));
    assert_eq!(asked, json!(["http:https://a.example.com", "http:https://b.example.com"]));
    let update = json!({ "update_plugin": { "name": "rate", "needs": [asked[0]] } });
    let (preview, before) = (studio.preview(&update), studio.settings());
    publish(more, 3);
    studio.apply(412, &update, &preview, json!({}));
    assert_eq!(studio.settings(), before);

    studio.change(update);
    assert_eq!(result(), 3);
    let access = studio.served.get("/api/plugins/rate/access");
    assert_eq!(access["grant"], json!({ "model": true, "http": ["https://a.example.com"] }));
}

#[test]
fn a_python_package_is_added_and_a_missing_one_changes_nothing() {
    let project =
        Project::new(&[("tools/t.yaml", "language: python\nbody: |\n  import twice\n  return twice.of(21)")]);
    let wheels = Project::new(&[
        ("twice.py", "def of(n): return 2 * n\n"),
        ("twice-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: twice\nVersion: 1.0\n"),
        ("twice-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"),
        ("twice-1.0.dist-info/RECORD", "twice.py,,\n"),
    ]);
    let zip = "-m zipfile -c twice-1.0-py3-none-any.whl twice.py twice-1.0.dist-info".split(' ');
    assert!(Command::new("python3").args(zip).current_dir(wheels.path()).status().unwrap().success());
    let mut serve = with_python(&project, &["serve", "--listen", "0", "--json", "--studio"]);
    serve.env("TENON_TOKEN", OPERATOR).env("PATH", env::var_os("PATH").unwrap());
    let folder = format!("file://{}", wheels.path().display()).replace(' ', "%20");
    serve.env("PIP_NO_INDEX", "1").env("PIP_FIND_LINKS", folder);
    let studio = Studio { served: Served::spawn(&mut serve), project };
    let install = |name| json!({ "install_packages": { "python": [name] } });
    let listed = || studio.served.get("/api/settings")["packages"]["python"].take();

    studio.served.post(422, "/api/tools/t/call", json!({}));
    studio.change(install("twice"));
    assert_eq!(studio.served.post(200, "/api/tools/t/call", json!({}))["result"], 42);
    let before = listed();
    assert_has(before.to_string(), &["twice"]);

    let apply = json!({ "change": install("absent"), "preview": studio.preview(&install("absent"))["id"] });
    let refusal = studio.served.send("POST /api/settings/apply", &[], apply.to_string());
    assert_ne!(refusal.status, 200);
    assert_has(String::from_utf8(refusal.bytes()).unwrap(), &["absent"]);
    assert_eq!(listed(), before);
}
