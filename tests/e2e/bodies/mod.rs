//! Bodies in TypeScript, Python and Rust, and the confinement of their builds.

mod composer;
mod confinement;
mod crypto;
mod imports;
mod npm;
mod php;
mod php_imports;
mod pypi;
pub mod python;
mod python_imports;
mod python_library;
mod rust;
mod typescript;
mod values;

use std::process::Command;
use std::sync::Once;

use serde_json::{Value, json};

use crate::support::{self, CommandOutput, Project, Response, Server, assert_has};

/// A definition whose code begins on line 3.
fn definition(language: &str, code: &str) -> String {
    format!("language: {language}\nbody: |\n  {}\n", code.replace('\n', "\n  "))
}

/// A Rust definition that no earlier run of the tests has left in the cache.
fn fresh_rust(code: &str) -> String {
    definition("rust", &format!("{code}\n// {}", fastrand::u64(..)))
}

/// The binary, with a Rust toolchain at hand.
fn with_rust(project: &Project, arguments: &[&str]) -> Command {
    let command = |project: &Project, arguments: &[&str]| {
        let mut command = project.command(arguments);
        command.envs(support::rust::variables());
        command
    };
    // On an empty cache, this is the test of several first builds at once.
    static LIBRARIES: Once = Once::new();
    LIBRARIES.call_once(|| {
        let projects = [0, 1, 2].map(|n| Project::new(&[("tools/t.yaml", &fresh_rust(&format!("Ok({n})")))]));
        let children =
            projects.each_ref().map(|project| command(project, &["tool", "call", "t"]).spawn().unwrap());
        for (n, child) in children.into_iter().enumerate() {
            assert_eq!(CommandOutput::from(child.wait_with_output().unwrap()).expect(0).json(), n);
        }
    });
    command(project, arguments)
}

/// Runs with `--json`, expects this exit status, and returns what was printed.
#[track_caller]
fn json_of(command: &mut Command, code: i32) -> Value {
    CommandOutput::from(command.arg("--json").output().unwrap()).expect(code).json()
}

#[track_caller]
fn assert_error(failed: &Value, kind: &str, parts: &[&str]) {
    assert_eq!(failed["error"]["kind"], kind, "{failed}");
    assert_has(failed["error"]["message"].clone(), parts);
}

/// `node` must do what the assertions here say, with every ability that a body has.
fn assert_has_every_ability(node: &str, tenon: impl Fn(&Project, &[&str]) -> Command) {
    let server = Server::start(|request| Some(Response::ok(json!({ "path": request.path }))));
    let config = format!(
        "[model]\nprovider = 'scripted'\n[[providers.scripted.replies]]\ntext = 'from the model'\n\
         [grants.able]\nhttp = ['{}']\ntools = ['double']\nmodel = true\n",
        server.url
    );
    let project = Project::new(&[
        ("tenon.toml", &config),
        ("tools/double.yaml", "body: return input.n * 2"),
        ("nodes/able.yaml", &format!("{node}handles: [done]\n")),
    ]);
    let data = json!({ "url": format!("{}/city", server.url) }).to_string();
    let paused =
        json_of(&mut tenon(&project, &["node", "call", "able", &data, "--state", r#"{"n": 21}"#]), 3);
    assert_eq!(paused["pauses"][0]["prompt"], "Go on?", "{paused}");
    let run = paused["run_id"].as_str().unwrap();
    let done = json_of(&mut tenon(&project, &["resume", run, "yes"]), 0);
    let expected = json!(["/city", 42, "from the model", "yes", 1, run]);
    assert_eq!((&done["state"]["seen"], server.requests().len()), (&expected, 1), "{done}");
    assert_has(project.json(0, &["runs", "show", run]).to_string(), &["logged 21"]);
}

/// Starts a tool and a node in `language`, calls them, and calls their exports where nothing can compile.
fn assert_starts_and_exports(language: &str, tenon: impl Fn(&Project, &[&str]) -> Command) {
    let plugins = "allow_builder_tools = false\n[plugins.a]\npath = 'tool.wasm'\n[plugins.b]\npath = 'node.wasm'\n\
                   [grants.b]\nstate = {read = ['score'], write = ['margin']}";
    let (project, production) = (Project::new(&[]), Project::new(&[("tenon.toml", plugins)]));
    for (kind, name) in [("tool", "greet"), ("node", "judge")] {
        project.tenon(&[kind, "new", name, "--lang", language]).expect(0);
        let file = production.path().join(format!("{kind}.wasm"));
        json_of(&mut tenon(&project, &["export", kind, name, "-o", file.to_str().unwrap()]), 0);
    }
    for (project, tool, node) in [(&project, "greet", "judge"), (&production, "a/greet", "b/judge")] {
        // With no `PATH`, there is no toolchain.
        let call = |arguments: &[&str], code| json_of(project.command(arguments).env_remove("PATH"), code);
        assert_eq!(call(&["tool", "call", tool, r#"{"name": "Ana"}"#], 0)["result"], "Hello, Ana!");
        assert_error(&call(&["tool", "call", tool, "{}"], 1), "invalid_input", &["name"]);
        let called = call(&["node", "call", node, "--state", r#"{"score": 12}"#], 0);
        assert_eq!(called["handle"], "high", "{called}");
        assert_eq!(called["state"]["margin"].as_f64(), Some(2.0));
    }
}

#[test]
fn an_unknown_language_is_refused_with_the_nearest_one() {
    let project = Project::new(&[("tools/t.yaml", &definition("rusty", "Ok(1)"))]);
    assert_has(project.tenon(&["check"]).expect(2).stderr, &["tools/t.yaml:1", "`rusty`", "`rust`"]);
    assert_has(project.tenon(&["tool", "new", "u", "--lang", "rusty"]).expect(2).stderr, &["`rust`"]);
}

#[test]
fn there_can_be_more_bodies_than_stay_resident_or_than_the_limit_on_open_files() {
    let names: Vec<_> = (0..140).map(|n| format!("t{n}")).collect();
    let twice_each = "let sum = 0; for (let n = 0; n < 280; n++) sum += host.tool(`t${n % 140}`); return sum";
    let project = Project::new(&[
        ("tenon.toml", &format!("[grants.all]\ntools = {names:?}")),
        ("tools/all.yaml", &definition("js", twice_each)),
    ]);
    for (n, name) in names.iter().enumerate() {
        project.write(&format!("tools/{name}.yaml"), format!("body: return {n}"));
    }
    let (model, mut command) = (project.command(&[]), Command::new("/bin/sh"));
    command.args(["-c", r#"ulimit -Sn 64 && exec "$0" tool call all "$1""#, support::TENON]);
    command
        .current_dir(project.path())
        .envs(model.get_envs().filter_map(|(name, value)| Some((name, value?))));
    assert_eq!(json_of(&mut command, 0)["result"], 139 * 140);
}
