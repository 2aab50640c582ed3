//! Changes that only an editor may make, and those that would not be valid. None contacts an address.

use serde_json::json;

use super::{Studio, grant, set};
use crate::serve::fixture::Served;
use crate::support::{Project, assert_has};

const SETTINGS: &str = r#"
[mcp.files]
command = "node"
args = ["servers/files.js"]
enabled = false

[mcp.tracker]
url = "https://tracker.example.com/mcp"
token_env = "TRACKER_TOKEN"

[providers.own]
base_url = "https://llm.example.com"
api_key = "{{env.OWN_KEY}}"

[providers.written]
base_url = "https://llm.example.com"
api_key = "sk-written-out"

[connections.wiki]
type = "basic"
username = "robot"

[grants.look]
http = [{ url = "https://wiki.example.com", auth = "wiki" }]
"#;
const ELSEWHERE: &str = "https://elsewhere.example.com";

#[test]
fn no_change_runs_a_program_or_lets_out_what_its_preview_would_not_show() {
    let profile = "[providers.staged]\napi_key = '{{env.STAGE_KEY}}'\n";
    let studio = Studio::start(&[("tenon.toml", SETTINGS), ("tenon.stage.toml", profile)]);
    let outside = Project::new(&[]);
    std::os::unix::fs::symlink(outside.path(), studio.project.path().join("linked")).unwrap();
    let header =
        |value| grant("look", json!({ "http": [{ "url": ELSEWHERE, "headers": { "X-Key": value } }] }));
    let address = |url| grant("look", json!({ "http": [url] }));
    let folder = |path, write| grant("look", json!({ "dirs": [{ "path": path, "write": write }] }));
    let package = |registry: &str, name| json!({ "install_packages": { registry: [name] } });
    let cases = [
        (set("mcp", "new", json!({ "command": "true" })), "cannot set `command`"),
        (set("mcp", "files", json!({ "args": ["other.js"] })), "cannot set `args`"),
        (set("mcp", "files", json!({ "env": { "A": "b" } })), "cannot set `env`"),
        (set("mcp", "files", json!({ "enabled": true })), "runs a program"),
        (set("mcp", "files", json!({ "enabled": null })), "runs a program"),
        (set("mcp", "new", json!({ "url": ELSEWHERE, "token_env": "HOME" })), "cannot set `token_env`"),
        (set("mcp", "tracker", json!({ "url": ELSEWHERE })), "variable `TRACKER_TOKEN` to https://elsewhere"),
        (
            set("providers", "own", json!({ "base_url": ELSEWHERE })),
            "variable `OWN_KEY` to https://elsewhere",
        ),
        (set("providers", "own", json!({ "base_url": null })), "variable `OWN_KEY` to the address of"),
        (set("providers", "written", json!({ "base_url": ELSEWHERE })), "key that is written under"),
        (set("providers", "openai", json!({ "base_url": ELSEWHERE })), "your usual key for `openai`"),
        (set("providers", "bedrock", json!({ "region": "example.com/" })), "is not a region"),
        (set("providers", "staged", json!({ "base_url": ELSEWHERE })), "tenon.stage.toml also sets"),
        (set("providers", "new", json!({ "api_key": "sk-typed-here" })), "looks like a key"),
        (set("connections", "new", json!({ "type": "gcp_metadata" })), "cloud identity"),
        (
            set("connections", "new", json!({ "type": "aws_sigv4", "metadata": "ec2" })),
            "cannot set `metadata`",
        ),
        (set("connections", "wiki", json!({ "password": "env:HOME" })), "names an environment variable"),
        (set("apis", "new", json!({ "spec": "../a.yaml", "base_url": ELSEWHERE })), "outside the project"),
        (header("{{ env.HOME }}"), "names an environment variable"),
        (header("sk-typed-here"), "looks like a key"),
        (address("https://{{var.HOST}}/a"), "does not plainly name its host"),
        (address("https:///{{var.HOST}}"), "does not plainly name its host"),
        (address("https://shop.example.com@elsewhere.example.com"), "does not plainly name its host"),
        (address("https://ехample.com"), "does not plainly name its host"),
        (grant("look", json!({ "tools": ["a\u{202e}b"] })), "cannot be seen"),
        (folder(outside.path().to_str().unwrap(), false), "outside the project"),
        (folder("linked/new", false), "outside the project"),
        (folder("data/../..", false), "outside the project"),
        (folder(".git", false), "hidden"),
        (folder(".", true), "may hold programs"),
        (folder("servers", true), "may hold programs"),
        (folder("node_modules/a", true), "may hold programs"),
        (json!({ "add_plugin": { "source": "linked/a.wasm", "needs": [] } }), "outside the project"),
        (package("npm", "../a"), "not the name of a package"),
        (package("npm", "someone/repository"), "not the name of a package"),
        (package("npm", "a@file:b"), "not the name of a package"),
        (package("npm", "a.tgz"), "not the name of a package"),
        (package("python", "--no-binary=a"), "not the name of a package"),
        (package("python", "a @ file:b"), "not the name of a package"),
        (package("php", "--dev"), "not the name of a package"),
    ];
    for (change, cause) in cases {
        let message = studio.refusal(403, change.clone());
        assert!(!message.to_string().contains("sk-"), "{message}");
        assert_has(message, &[cause]);
        // Applying checks again, and takes no caller's word for a preview.
        studio.apply(403, &change, &json!({ "id": "0".repeat(72) }), json!({}));
    }
    studio.refusal(400, set("trusted_builds", "look", json!({})));
    assert_eq!(studio.settings(), SETTINGS);

    let moved = set("providers", "own", json!({ "base_url": ELSEWHERE, "api_key": "{{var.NEW}}" }));
    assert_has(
        studio.preview(&moved)["effects"].to_string(),
        &["the stored key `NEW` to `https://elsewhere"],
    );
    let keyed = set("connections", "wiki", json!({ "password": "{{var.NEW}}" }));
    assert_has(
        studio.preview(&keyed)["effects"].to_string(),
        &["stored key `NEW`) to `https://wiki.example.com`"],
    );
}

#[test]
fn a_change_whose_result_is_not_valid_is_refused_with_the_cause() {
    let studio = Studio::start(&[("tenon.toml", SETTINGS)]);
    let api =
        json!({ "section": "apis", "name": "a", "values": { "base_url": ELSEWHERE }, "spec_text": "a: b" });
    for (change, cause) in [
        (set("triggers", "t", json!({ "workflow": "absent", "every": "1h" })), "absent"),
        (set("triggers", "t", json!({ "workflow": "absent", "cron": "soon" })), "cron"),
        (set("mcp", "a b", json!({ "url": ELSEWHERE })), "cannot name"),
        (set("mcp", "new", json!({ "url": ELSEWHERE, "timeout_ms": "long" })), "long"),
        (json!({ "remove": { "section": "connections", "name": "wiki" } }), "wiki"),
        (json!({ "set": { "section": "model", "values": { "provider": "absent" } } }), "absent"),
        (
            grant("look", json!({ "http": [{ "url": ELSEWHERE, "query": { "k": "{{var.lower}}" } }] })),
            "capital",
        ),
        (json!({ "set": api }), "OpenAPI"),
    ] {
        assert_has(studio.refusal(400, change), &[cause]);
    }
    assert_eq!(studio.settings(), SETTINGS);
    assert!(!studio.project.path().join("apis").exists());
}

#[test]
fn a_server_that_is_no_studio_changes_nothing_even_for_the_operator() {
    let project = Project::new(&[]);
    let served = Served::start(&project, &[]);
    served.post(403, "/api/settings/preview", grant("a", json!({ "model": true })));
    served.send("GET /api/settings", &[], "").refusal(403);
}
