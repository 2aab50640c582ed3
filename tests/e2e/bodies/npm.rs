//! Popular npm packages, each doing its usual job in a body. The bodies are in `tests/npm/tools`.

use std::path::PathBuf;
use std::sync::LazyLock;
use std::{env, fs};

use serde_json::{Value, json};

use crate::support::{CommandOutput, Project, Response, Server, assert_has, repository, target_dir};

/// A folder in which `tenon install` has fetched the locked packages.
static INSTALLED: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = target_dir().join("npm-packages");
    fs::create_dir_all(&folder).unwrap();
    for file in ["package.json", "package-lock.json"] {
        fs::copy(repository().join("tests/npm").join(file), folder.join(file)).unwrap();
    }
    install(&Project::new(&[]), &["-C", folder.to_str().unwrap()]).expect(0);
    folder
});

/// Runs `tenon install` with this machine's settings for npm.
fn install(project: &Project, arguments: &[&str]) -> CommandOutput {
    let mut command = project.command(&[&["install"], arguments].concat());
    command.envs(env::vars_os().filter(|(name, _)| !name.to_string_lossy().starts_with("TENON_")));
    command.output().unwrap().into()
}

fn assert_does_its_job(name: &str) {
    let server = Server::start(|request| {
        let (content_type, body) = if request.body.contains(r#""stream":true"#) {
            let chunk =
                |text| format!("data: {}\n\n", json!({ "choices": [{ "delta": { "content": text } }] }));
            ("text/event-stream", chunk("Hel") + &chunk("lo") + "data: [DONE]\n\n")
        } else {
            ("application/json", json!({ "path": request.path, "body": request.body }).to_string())
        };
        Some(Response { status: 200, headers: vec![("content-type", content_type.to_owned())], body })
    });
    // The project is where the packages are, since a link to them would lead out of it.
    let (folder, cases) = (INSTALLED.as_path(), repository().join("tests/npm"));
    fs::create_dir_all(folder.join("tools")).unwrap();
    fs::copy(cases.join(format!("tools/{name}.js")), folder.join(format!("tools/{name}.js"))).unwrap();
    fs::write(folder.join(format!("tools/{name}.yaml")), format!("source: {name}.js")).unwrap();
    static SETTINGS: std::sync::Once = std::sync::Once::new();
    let expected: Value = serde_json::from_slice(&fs::read(cases.join("expected.json")).unwrap()).unwrap();
    SETTINGS.call_once(|| {
        let grant = |name: &String| format!("[grants.{name}]\nhttp = ['http://127.0.0.1:*']\n");
        fs::write(
            folder.join("tenon.toml"),
            expected.as_object().unwrap().keys().map(grant).collect::<String>(),
        )
        .unwrap();
    });
    let input = json!({ "url": server.url }).to_string();
    let called = Project::new(&[]).json(0, &["-C", folder.to_str().unwrap(), "tool", "call", name, &input]);
    assert_eq!(called["result"], expected[name]);
}

macro_rules! packages {
    ($($test:ident)*) => {$(
        #[test]
        fn $test() {
            assert_does_its_job(&stringify!($test).replace('_', "-"));
        }
    )*};
}

packages!(
    zod lodash luxon dayjs cheerio marked papaparse yaml jose jsonwebtoken jszip xlsx pdf_lib axios stripe openai
    octokit aws4fetch uuid decimal
);

#[test]
fn install_adds_and_locks_a_package_and_runs_no_script() {
    let scripts = json!({ "preinstall": "touch ran", "postinstall": "touch ran", "prepare": "touch ran" });
    let project = Project::new(&[
        ("package.json", &json!({ "scripts": scripts, "dependencies": { "own": "file:own" } }).to_string()),
        ("own/package.json", &json!({ "name": "own", "version": "1.0.0", "scripts": scripts }).to_string()),
        ("own/index.js", "module.exports = 'own'"),
        ("tools/t.yaml", "body: |\n  import ms from 'ms'\n  return [ms('2s'), require('own')]"),
    ]);
    assert_has(project.tenon(&["check"]).expect(2).stderr, &["tools/t.yaml:2", "`tenon install ms`"]);
    assert_has(install(&project, &["ms@2.1.3"]).expect(0).stderr, &["package-lock.json"]);
    assert_eq!(project.json(0, &["tool", "call", "t"])["result"], json!([2000, "own"]));
    assert!(!project.path().join("ran").exists() && !project.path().join("own/ran").exists());
    let lock = fs::read_to_string(project.path().join("package-lock.json")).unwrap();
    assert!(lock.contains("sha512-") && !lock.contains("https://"), "{lock}");
}
