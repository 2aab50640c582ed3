//! GitHub's whole OpenAPI description as a project's API.

use std::fs;
use std::path::Path;

use crate::measure::{folder, in_turns, report_memory, report_time, resident_mb, sample_process, tenon};
use crate::server::{Response, Server};

const SPEC: &str = "../../tests/apis/node_modules/@octokit/openapi/generated/api.github.com.json";
const WEBHOOK: &str = "type: webhook\nconfig: {method: GET, url: '$URL/repos/{owner}/{repo}'}";
const CALLER: &str = "body: |\n  return await host.tool(input.tool, {owner: 'acme', repo: 'app'})";
const ARGUMENTS: &str = r#"{"owner":"acme","repo":"app"}"#;
const MOST_ADDED: f64 = 100_000.0;

pub fn all() {
    let server = Server::start(|_| Some(Response::ok("answered")));
    let (url, spec) = (&server.url, Path::new(env!("CARGO_MANIFEST_DIR")).join(SPEC));
    let plain = folder(&[
        ("tools/get.yaml", &WEBHOOK.replace("$URL", url)),
        ("tools/caller.yaml", CALLER),
        ("tenon.toml", &format!("grants.get.http = ['{url}']\ngrants.caller.tools = ['get']")),
    ]);
    let settings =
        format!("grants.caller.tools = ['api:github']\n[apis.github]\nspec = {spec:?}\nbase_url = '{url}'");
    let github = folder(&[("tools/caller.yaml", CALLER), ("tenon.toml", &settings)]);
    let (plain, github) = (plain.path(), github.path());

    let direct = ["tool", "call", "api:github:repos/get", ARGUMENTS];
    let first = sample_process(3, "answered", || {
        let _ = fs::remove_dir_all(github.join(".tenon/apis"));
        tenon(github, &direct)
    });
    report_time("The first `tool call` with GitHub's description", first, 3e6);
    let added = |work: &str, expected: [&str; 2], ours: &[&str], theirs: &[&str]| {
        let [with, without] =
            in_turns([&mut || sample_process(11, expected[0], || tenon(github, ours)), &mut || {
                sample_process(11, expected[1], || tenon(plain, theirs))
            }]);
        report_time(work, (with - without).max(0.0), MOST_ADDED);
    };
    added(
        "What it adds to a later one, beside a webhook tool",
        ["answered"; 2],
        &direct,
        &["tool", "call", "get", ARGUMENTS],
    );
    added(
        "What it adds to a guest that is granted all of it",
        ["answered"; 2],
        &["tool", "call", "caller", r#"{"tool":"api:github:repos/get"}"#],
        &["tool", "call", "caller", r#"{"tool":"get"}"#],
    );
    added("What it adds to `tool list`", ["repos/get", "caller"], &["tool", "list"], &["tool", "list"]);
    report_memory("The peak memory of a later `tool call`", resident_mb(github, &direct), 60.0);
}
