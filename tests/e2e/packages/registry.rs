//! Against a real registry on loopback, with `oras` as an independent client.

use std::env;
use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command};
use std::sync::{Arc, OnceLock};

use serde_json::{Value, json};

use super::signatures::keygen;
use super::{assert_refused, clone_of, count, holding, plain, text};
use crate::support::{CommandOutput, Project, Response, Server, assert_has, wait_until};

/// The user `ana`, whose password is `open sesame`.
const HTPASSWD: &str = "ana:$2y$04$abcdefghijklmnopqrstuu/LVz6MZlItEy42I2juLihZ66HnQx/cy\n";

struct Registry {
    host: String,
    process: Child,
    _folder: Project,
}

/// As `scripts/install-registry` leaves it, or else on the PATH.
fn program(path: &str) -> Command {
    let cache =
        env::var_os("XDG_CACHE_HOME").map_or_else(|| env::home_dir().unwrap().join(".cache"), PathBuf::from);
    let file = cache.join("tenon-dev/registry").join(path);
    if file.exists() { Command::new(file) } else { Command::new(file.file_name().unwrap()) }
}

impl Registry {
    fn start(more: &str) -> Self {
        let settings = format!(
            "version: 0.1\nstorage: {{filesystem: {{rootdirectory: data}}}}\nhttp: {{addr: '127.0.0.1:0'}}\n{more}"
        );
        let folder = Project::new(&[("config.yml", &settings), ("htpasswd", HTPASSWD)]);
        let log = File::create(folder.path().join("log")).unwrap();
        let mut command = program("debian/usr/bin/docker-registry");
        command
            .args(["serve", "config.yml"])
            .current_dir(folder.path())
            .stdout(log.try_clone().unwrap())
            .stderr(log);
        let process = command.spawn().expect("scripts/install-registry has been run");
        let host = || Some(text(&folder, "log").split_once("listening on ")?.1.split_once('"')?.0.to_owned());
        wait_until("the registry listens", || host().is_some());
        Self { host: host().unwrap(), process, _folder: folder }
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

#[track_caller]
fn oras(project: &Project, arguments: &[&str]) -> CommandOutput {
    let mut command = program("oras/bin/oras");
    command.args(arguments).arg("--plain-http").current_dir(project.path()).env_clear();
    command.env("PATH", env::var_os("PATH").unwrap()).env("HOME", project.path());
    CommandOutput::from(command.output().expect("scripts/install-registry has been run")).expect(0)
}

#[test]
fn a_signed_plugin_is_published_and_a_clone_gets_its_bytes_after_the_tag_has_moved() {
    let (registry, author) = (Registry::start(""), holding(plain("1.0.0")));
    let (repository, key) = (format!("{}/acme/courier", registry.host), keygen(&author, "k"));
    let publish = |reference: &str| {
        author.json(0, &["plugin", "sign", "c.wasm", "--key", "k"]);
        author.json(0, &["plugin", "publish", "c.wasm", reference])
    };
    let (published, tagged) = (publish(&repository), format!("{repository}:1.0.0"));
    assert_eq!(published["reference"], format!("oci://{tagged}"));

    let manifest = oras(&author, &["manifest", "fetch", &tagged]).json();
    assert_eq!(manifest["config"]["mediaType"], "application/vnd.wasm.config.v0+json");
    assert_eq!(manifest["layers"][0]["mediaType"], "application/wasm");
    let config = oras(&author, &["manifest", "fetch-config", &tagged]).json();
    assert_eq!(
        (&config["architecture"], &config["layerDigests"]),
        (&json!("wasm"), &json!([published["digest"]]))
    );
    oras(&author, &["pull", &tagged]);
    assert!(fs::read(author.path().join("courier.wasm")).unwrap() == plain("1.0.0"));

    let project =
        Project::new(&[("tenon.toml", &format!("require_signatures = true\n[signers]\nacme = '{key}'\n"))]);
    project.json(0, &["plugin", "add", &tagged]);
    author.write("c.wasm", plain("2.0.0"));
    assert_refused(&author, &["plugin", "publish", "c.wasm", &tagged], &["signed again"]);
    publish(&tagged);
    let clone = clone_of(&project);
    assert_eq!(count(&clone, "courier"), 1);
    assert_eq!(clone.json(0, &["plugin", "inspect", "courier"])["version"], "1.0.0");
    assert_has(clone.tenon(&["plugin", "update"]).expect(0).stderr, &["1.0.0 -> 2.0.0"]);
    let by_digest = format!("oci://{repository}@{}", published["manifest_digest"].as_str().unwrap());
    assert_eq!(clone.json(0, &["plugin", "add", &by_digest, "--name", "old"])["plugin"]["version"], "1.0.0");
    assert_refused(
        &clone,
        &["plugin", "add", &format!("{repository}:9")],
        &["404", "check the repository and the tag"],
    );
    assert_refused(
        &clone,
        &["plugin", "inspect", &format!("oci://{repository}")],
        &["`latest`", "name a version"],
    );
}

#[test]
fn what_oras_pushed_is_added_with_the_login_that_oras_stored() {
    let registry = Registry::start("auth: {htpasswd: {realm: test, path: htpasswd}}");
    let project = holding(plain("1.0.0"));
    let [layout, bare, other] =
        ["layout", "bare", "other"].map(|tag| format!("{}/courier:{tag}", registry.host));
    assert_refused(&project, &["plugin", "publish", "c.wasm", &layout], &["401", "docker login"]);
    oras(&project, &["login", &registry.host, "-u", "ana", "-p", "open sesame"]);
    project.write("config.json", r#"{"architecture": "wasm", "os": "wasip1"}"#);
    oras(
        &project,
        &[
            "push",
            &layout,
            "--config",
            "config.json:application/vnd.wasm.config.v0+json",
            "c.wasm:application/wasm",
        ],
    );
    oras(&project, &["push", &bare, "c.wasm"]);
    oras(&project, &["push", &other, "config.json"]);
    assert_refused(&project, &["plugin", "add", &other], &["not a wasm artifact"]);
    project.json(0, &["plugin", "add", &layout, "--name", "a"]);
    project.json(0, &["plugin", "add", &bare, "--name", "b"]);
    assert_eq!([count(&project, "a"), count(&project, "b")], [1, 1]);
    assert_refused(&Project::new(&[]), &["plugin", "add", &layout], &["401", "docker login"]);

    project.write("tools/own.yaml", "body: return 1").json(0, &["export", "tool", "own", "-o", "own.wasm"]);
    project.json(0, &["plugin", "publish", "own.wasm", &other]);
    let config = oras(&project, &["manifest", "fetch-config", &other]).json();
    assert_eq!(
        (&config["os"], &config["component"]["exports"]),
        (&json!("wasip2"), &json!(["tenon:plugin/guest@0.1.0"]))
    );
}

#[test]
fn a_token_is_fetched_as_the_challenge_says_and_what_comes_is_checked() {
    let (digest, url) = (format!("sha256:{}", "0".repeat(64)), Arc::new(OnceLock::<String>::new()));
    let own = url.clone();
    let server = Server::start(move |request| {
        let manifest = |size: u64| json!({"layers": [{"mediaType": "application/wasm", "digest": digest, "size": size}]});
        let challenge = format!("Bearer realm=\"{}/token\",service=\"a, b\"", own.get().unwrap());
        Some(match request.path.rsplit('/').next().unwrap() {
            end if end.starts_with("token") => Response::ok(json!({"access_token": "t0ken"})),
            _ if request.header("authorization") != Some("Bearer t0ken") => {
                Response { status: 401, headers: vec![("www-authenticate", challenge)], body: String::new() }
            }
            "swapped" => Response::ok(manifest(5)),
            "heavy" => Response::ok(manifest(1 << 40)),
            "wordy" => Response::ok(" ".repeat(5 << 20)),
            _ => Response::ok("other"),
        })
    });
    let host = url.get_or_init(|| server.url.clone()).trim_start_matches("http://");
    let project = Project::new(&[]);
    let log_in =
        |login: Value| project.write(".docker/config.json", json!({"auths": {host: login}}).to_string());
    log_in(json!({"auth": "YW5hOnB3"}));
    for (tag, cause) in [("swapped", "does not have the digest"), ("heavy", "256 MB"), ("wordy", "4 MB")] {
        assert_refused(&project, &["plugin", "add", &format!("oci://{host}/p:{tag}")], &[cause]);
    }
    let asked = &server.requests()[1];
    assert_eq!(asked.path, "/token?scope=repository%3Ap%3Apull&service=a%2C+b");
    assert_eq!(asked.header("authorization"), Some("Basic YW5hOnB3"));

    log_in(json!({"identitytoken": "r3fresh"}));
    assert_refused(&project, &["plugin", "add", &format!("oci://{host}/p:heavy")], &["256 MB"]);
    let posted = server.requests().into_iter().find(|request| request.method == "POST").unwrap();
    assert_has(posted.body, &["grant_type=refresh_token", "refresh_token=r3fresh", "scope=repository"]);
}
