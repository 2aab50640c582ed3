//! Components that jco and componentize-py built from one plain WIT world, as an agent's toolkit.

use std::fs;

use serde_json::{Value, json};

use super::fixture::{Fixture, assert_fields, meeting_point, text};
use super::model::Prompt;
use crate::support::{Response, assert_has, repository};

/// One test for each, since each takes long to compile.
#[test]
fn a_component_by_jco_is_a_toolkit() {
    check_atlas("atlas-js", &[]);
}

#[test]
fn a_component_by_componentize_py_is_a_toolkit() {
    let fixture = check_atlas("atlas-py", &["copy", "dial"]);
    let call = |code, tool: &str, input: Value| {
        fixture.project.json(code, &["tool", "call", tool, &input.to_string()])
    };

    // Its search for its own source is not taken for the cause.
    let raised = call(1, "atlas/post-all", json!({"urls": ["http://["], "note": ""}))["error"].take();
    assert_eq!(raised["kind"], "guest_error", "{raised}");
    assert_has(text(&raised["message"]), &["ValueError"]);

    let port: u16 = fixture.shop.url.rsplit(':').next().unwrap().parse().unwrap();
    assert_has(call(1, "atlas/dial", json!({"port": port}))["error"]["message"].take(), &["PermissionError"]);

    let (content, files) = ("zoë\n".repeat(100_000), json!({"source": "data/a", "target": "data/b"}));
    fixture.project.write("data/a", &content);
    assert_eq!(call(1, "atlas/copy", files.clone())["error"]["kind"], "denied");
    fixture.settings(
        "[plugins.atlas]\npath = 'atlas-py.wasm'\n[grants.atlas]\ndirs = [{ path = 'data', write = true }]",
    );
    call(0, "atlas/copy", files);
    assert!(fs::read_to_string(fixture.project.path().join("data/b")).unwrap() == content);
}

fn check_atlas(guest: &str, further_tools: &[&str]) -> Fixture {
    let both = meeting_point(2);
    let fixture = Fixture::with_servers(&[], Prompt::obey, move |request| {
        both();
        let key = request.header("x-api-key").unwrap_or_default();
        Some(Response::ok(format!("{} {} {key}", request.path, request.body)))
    });
    let wit = fs::read(repository().join("tests/guests/foreign/atlas.wit")).unwrap();
    fixture.project.add_guest(guest).write("atlas.wit", wit);
    let plugin = format!("[plugins.atlas]\npath = '{guest}.wasm'\ndocs = 'atlas.wit'\n");
    fixture.settings(&plugin).agent("tools: ['toolkit:atlas']");

    check_types(&fixture);
    let prompt = fixture.last_prompt();
    let mut names = prompt.tool_names();
    names.sort_unstable();
    assert_eq!(names, [further_tools, &["most-polar", "post-all", "reverse"]].concat());
    check_requests(&fixture, &plugin);
    fixture
}

fn check_types(fixture: &Fixture) {
    let places = r#"[{"name":"Quito","latitude":-0.2},{"name":"Ushuaia","latitude":-54.8,"tags":["port"]}]"#;
    let calls = [
        format!(r#"call most-polar {{"places":{places}}}"#),
        r#"call most-polar {"places":[{"name":"Oz","latitude":100}]}"#.to_owned(),
        r#"call most-polar {"places":[{"name":"Oz"}]}"#.to_owned(),
        r#"call reverse {"data":"AAH/"}"#.to_owned(),
    ];
    fixture.run(0, &calls.join("\n"));
    let prompt = fixture.last_prompt();
    let [found, trouble, misfit, reversed] = prompt.results()[..] else { panic!("{}", prompt.0) };
    let place = json!({"name": "Ushuaia", "latitude": -54.8, "tags": ["port"]});
    assert_eq!(found.parse::<Value>().unwrap(), json!({"place": place, "hemisphere": "south"}));
    assert_has(trouble, &["off-the-globe", "Oz"]);
    assert_has(misfit, &["latitude"]);
    assert_eq!(reversed, "/wEA");

    assert_eq!(prompt.tool("reverse")["description"], "Reverses bytes.");
    assert_fields(
        prompt.tool("most-polar"),
        json!({
            "description": "Picks the place that is nearest to a pole.",
            "parameters.required": ["places"],
            "parameters.properties.places.items.description": "A point on the globe.",
            "parameters.properties.places.items.required": ["name", "latitude"],
            "parameters.properties.places.items.properties.name.description": "What people call it.",
        }),
    );
}

fn check_requests(fixture: &Fixture, plugin: &str) {
    let input = json!({"urls": (["/a", "/b"].map(|path| fixture.shop.url.clone() + path)), "note": "hello"});
    let refused = fixture.project.json(1, &["tool", "call", "atlas/post-all", &input.to_string()]);
    assert_eq!(refused["error"]["kind"], "denied", "{refused}");
    let line = format!("add under [grants.atlas] in tenon.toml: http = [\"{}\"]", fixture.shop.url);
    assert_has(text(&refused["error"]["message"]), &[&line]);
    assert!(fixture.shop.requests().is_empty());

    let grant = "[grants.atlas]\nhttp = [{ url = '$SHOP', headers = { X-Api-Key = 'sesame-123' } }]";
    let run = fixture.settings(&format!("{plugin}{grant}")).run(0, &format!("call post-all {input}"));
    let answers = json!(["200 /a hello [redacted]", "200 /b hello [redacted]"]);
    assert_eq!(fixture.last_prompt().results(), [answers.to_string()]);
    let keys: Vec<_> =
        fixture.shop.requests().iter().map(|it| it.header("x-api-key").map(str::to_owned)).collect();
    assert_eq!(json!(keys), json!(["sesame-123", "sesame-123"]));
    assert_eq!(fixture.spans(&run, "name", &format!("POST {}/b", fixture.shop.url)).len(), 1);
    fixture.assert_replays(&run);
}
