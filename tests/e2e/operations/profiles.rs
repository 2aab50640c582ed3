//! Profiles, and variables in addresses.

use std::fs;

use serde_json::{Value, json};

use crate::agents::fixture::{Fixture, flow, text};
use crate::serve::fixture::Served;
use crate::support::postgres::Postgres;
use crate::support::{CommandOutput, Project, Response, Server, assert_has, wait_until};

const PING: (&str, &str) = ("tools/ping.yaml", "type: webhook\nconfig: {url: '{{var.SHOP}}/ping'}");
const GRANT: &str = "[grants.ping]\nhttp = ['{{var.SHOP}}']\n";
const THEN_PING: &str = "id: ping, type: tool, data: {tool_ref: ping}, next: end";

/// The workflow `w` has the node `first`, and then calls `/dev/ping`, or under `prod` `/prod/ping`.
fn shop(first: &str, settings: &str) -> Fixture {
    let shop = Fixture::new(&[PING, ("tenon.prod.toml", "[variables]\nSHOP = '$SHOP/prod/'")]);
    shop.settings(&format!("{settings}\n[variables]\nSHOP = '$SHOP/dev'\n{GRANT}"));
    shop.flow(&format!("id: first, {first}, next: ping\n{THEN_PING}"));
    shop
}

fn asking(settings: &str) -> Fixture {
    shop("type: human, data: {prompt: 'Go on to {{var.SHOP}}?'}", settings)
}

fn paths(server: &Server) -> Vec<String> {
    server.requests().into_iter().map(|request| request.path).collect()
}

fn status(project: &Project, run: &str) -> Value {
    project.json(0, &["runs", "show", run])["status"].take()
}

#[test]
fn tables_merge_and_other_values_replace() {
    let project = Project::new(&[
        ("workflows/w.yaml", &flow("id: say, type: stop, data: {reply: '{{var.A}} {{var.B}}'}")),
        ("tenon.toml", "[variables]\nA = 'a'\nB = 'b'\n[triggers.t]\nworkflow = 'w'\nevery = '1h'"),
        ("tenon.prod.toml", "triggers.t = false\n[variables]\nB = 'prod'"),
    ]);
    let reply = |variable: &str, arguments: &[&str]| {
        let mut command = project.command(&[&["run", "w"], arguments].concat());
        CommandOutput::from(command.env("TENON_PROFILE", variable).output().unwrap()).expect(0).stdout
    };
    assert_eq!(reply("", &[]), "a b\n");
    assert_eq!(reply("prod", &[]), "a prod\n");
    assert_eq!(reply("nowhere", &["--profile", "prod"]), "a prod\n");
    assert_eq!(reply("prod", &["--profile", ""]), "a b\n");
    assert_eq!(project.json(0, &["trigger", "list"])[0]["name"], "t");
    assert_eq!(project.json(0, &["trigger", "list", "--profile", "prod"]), json!([]));
}

#[test]
fn a_missing_or_wrong_profile_is_an_error_with_its_place() {
    let project = Project::new(&[("tenon.toml", "# A\n# B\nlocale = 'pt'"), ("tenon.prod.toml", "")]);
    let error = |profile| project.tenon(&["--profile", profile, "check"]).expect(2).stderr;
    assert_has(error("prdo"), &["no profile `prdo`", "`prod`"]);
    assert_has(error("../prod"), &["cannot name a profile"]);
    let mut command = project.command(&["runs", "list"]);
    CommandOutput::from(command.env("TENON_PROFILE", "gone").output().unwrap()).expect(2);

    project.write("tenon.prod.toml", "\nlocal = 'en'\n[limits]\nmax_steps = 'many'");
    let problems = project.json(2, &["check", "--profile", "prod"])["problems"].take();
    let places =
        problems.as_array().unwrap().iter().map(|it| format!("{}:{}", text(&it["file"]), it["line"]));
    assert_eq!(Vec::from_iter(places), ["tenon.prod.toml:2", "tenon.prod.toml:4"]);
    project.write("tenon.prod.toml", "[plugins.p]\npath = 'p.wasm'");
    assert_has(error("prod"), &["tenon.prod.toml:1", "same plugins"]);
    project.write("tenon.prod.toml", "# Nothing").write("tenon.toml", "# A\nlocale =");
    assert_has(error("prod"), &["tenon.toml:2"]);
}

#[test]
fn a_run_is_resumed_and_forked_under_its_own_profile() {
    let shop = asking("");
    let project = &shop.write("tenon.stage.toml", "[variables]\nSHOP = '$SHOP/stage'").project;
    let paused = project.tenon(&["--profile", "prod", "run", "w", "--id", "p"]).expect(3);
    assert_has(paused.stdout + &paused.stderr, &["/prod/?", "tenon --profile prod resume p"]);
    project.json(3, &["run", "w", "--id", "d"]);

    for (run, profile) in [("p", "stage"), ("p", ""), ("d", "prod")] {
        let refused = project.tenon(&["--profile", profile, "resume", run, "yes"]).expect(2);
        assert_has(refused.stderr, &["began under"]);
        project.tenon(&["--profile", profile, "runs", "fork", run, "--from", "1"]).expect(2);
        project.tenon(&["--profile", profile, "run", "w", "--id", run]).expect(2);
    }
    assert_has(project.json(1, &["runs", "upgrade", "p"])["left"][0]["reason"].take(), &["--profile prod"]);
    // This shell's secrets are not the profile's, so the command does not take the profile by itself.
    assert_has(project.tenon(&["resume", "p", "yes"]).expect(2).stderr, &["use `--profile prod`"]);
    project.json(0, &["--profile", "prod", "resume", "p", "yes"]);
    project.json(0, &["resume", "d", "yes"]);
    project.json(0, &["--profile", "prod", "runs", "fork", "p", "--from", "2"]);
    project.json(0, &["--profile", "stage", "replay", "p"]);
    assert_eq!(paths(&shop.shop), ["/prod/ping", "/dev/ping", "/prod/ping"]);
}

#[test]
fn a_batch_runs_anew_under_another_profile() {
    let shop = shop("type: set_state, data: {key: a, value: 1}", "");
    shop.write("lines", "\"one\"\n");
    for profile in ["", "prod", "prod"] {
        shop.project.tenon(&["--profile", profile, "run", "w", "--each", "lines"]).expect(0);
    }
    assert_eq!(paths(&shop.shop), ["/dev/ping", "/prod/ping"]);
}

#[test]
fn an_event_reaches_only_the_runs_of_its_profile() {
    let shop = shop("type: wait, data: {event: paid, key: k}", "");
    shop.project.json(3, &["--profile", "prod", "run", "w", "--id", "p"]);
    shop.project.json(3, &["run", "w", "--id", "d"]);
    shop.project.json(0, &["send", "paid", "k"]);
    assert_eq!(status(&shop.project, "p"), "paused");
    shop.project.json(0, &["--profile", "prod", "send", "paid", "k"]);
    assert_eq!(paths(&shop.shop), ["/dev/ping", "/prod/ping"]);
}

#[test]
fn a_server_leaves_the_runs_of_other_profiles() {
    for store in ["local".to_owned(), Postgres::shared().database()] {
        let first = "type: human, timeout_ms: 1500, data: {prompt: Go}";
        let shop = shop(first, &format!("store = '{store}'"));
        shop.flow(&format!("id: first, {first}, next: {{default: end, timeout: ping}}\n{THEN_PING}"));
        let dev = Served::start(&shop.project, &[]);
        shop.project.json(3, &["--profile", "prod", "run", "w", "--id", "p"]);
        dev.until("p", "interrupted");
        assert_has(dev.post(409, "/api/runs/p/resume", json!({}))["error"]["message"].take(), &["`prod`"]);
        assert!(shop.shop.requests().is_empty());
        let prod = Served::start(&shop.project, &["--profile", "prod"]);
        prod.until("p", "completed");
        assert_eq!(paths(&shop.shop), ["/prod/ping"]);
    }
}

#[test]
fn each_profile_fires_its_own_triggers() {
    let triggers = "[triggers.tick]\nworkflow = 'w'\nevery = '1s'\n\
                    [triggers.after]\nworkflow = 'next'\non = 'completed'\nwatch = ['w']";
    let shop = shop("type: set_state, data: {key: a, value: 1}", triggers);
    shop.write(
        "workflows/next.yaml",
        &flow("id: say, type: stop, data: {reply: '{{trigger.run_id}} {{var.SHOP}}'}"),
    );
    let (dev, _prod) =
        (Served::start(&shop.project, &[]), Served::start(&shop.project, &["--profile", "prod"]));
    let mut replies = Vec::new();
    wait_until("both servers have followed two runs", || {
        let runs = dev.get("/api/runs?workflow=next&status=completed");
        let reply =
            |run: &Value| text(&dev.get(&format!("/api/runs/{}", text(&run["run_id"])))["reply"]).to_owned();
        replies = runs.as_array().unwrap().iter().map(reply).collect();
        ["/dev", "/prod/"].iter().all(|end| replies.iter().filter(|reply| reply.ends_with(end)).count() >= 2)
    });
    assert!(replies.iter().all(|reply| reply.contains("-prod ") == reply.ends_with("/prod/")), "{replies:?}");
    let times = Vec::from_iter(replies.iter().map(|reply| &reply[..21]));
    assert!(times.iter().any(|time| times.iter().filter(|it| *it == time).count() == 2), "{replies:?}");
}

#[test]
fn a_server_follows_its_profile_and_never_falls_back() {
    let shop = asking("");
    let served = Served::start(&shop.project, &["--profile", "prod"]);
    shop.write("tenon.prod.toml", "[variables]\nSHOP = '$SHOP/moved'");
    served.post(200, "/api/tools/ping/call", json!({ "input": {} }));
    fs::remove_file(shop.project.path().join("tenon.prod.toml")).unwrap();
    assert_has(
        served.post(200, "/api/tools/ping/call", json!({ "input": {} })).to_string(),
        &["the profile's file is gone"],
    );
    assert_eq!(paths(&shop.shop), ["/moved/ping"]);
}

#[test]
fn stored_variables_fill_grants_apis_and_connections() {
    const SPEC: &str =
        "openapi: 3.1.0\ninfo: {title: t, version: '1'}\npaths: {/me: {get: {operationId: me}}}";
    for store in ["local".to_owned(), Postgres::shared().database()] {
        let server = Server::start(|_| Some(Response::ok(json!({ "access_token": "the-access-token" }))));
        let settings = format!(
            "store = '{store}'\n{GRANT}\
             [apis.crm]\nspec = 'crm.yaml'\nbase_url = '{{{{var.SHOP}}}}/v2'\nauth = 'crm'\n\
             [connections.crm]\ntype = 'oauth2'\ngrant = 'client_credentials'\n\
             token_url = '{{{{var.LOGIN}}}}/token'\nclient_id = 'id'\nclient_secret = 'a-client-secret'"
        );
        let project = Project::new(&[PING, ("crm.yaml", SPEC), ("tenon.toml", &settings)]);
        let command = |arguments: &[&str]| {
            let mut command = project.command(arguments);
            command.env("TENON_VAULT_KEY", "0123456789abcdef0123456789abcdef");
            command
        };
        let tenon = |arguments: &[&str]| CommandOutput::from(command(arguments).output().unwrap());
        let set = |name, value: &str| tenon(&["var", "set", name, value, "--generic"]).expect(0);
        assert_has(tenon(&["check"]).expect(0).stderr, &["tenon.toml:3", "variable SHOP", "variable LOGIN"]);
        for tool in ["ping", "api:crm:me"] {
            assert_has(tenon(&["tool", "call", tool]).expect(1).stderr, &["variable SHOP", "tenon var set"]);
        }
        set("SHOP", "http://*");
        assert_has(tenon(&["tool", "call", "ping"]).expect(1).stderr, &["cannot stand in an address"]);
        set("SHOP", &format!("{}/a", server.url));
        assert_has(tenon(&["tool", "call", "api:crm:me"]).expect(1).stderr, &["variable LOGIN"]);
        set("LOGIN", &server.url);
        tenon(&["tool", "call", "api:crm:me"]).expect(0);

        let served = Served::spawn(&mut command(&["serve", "--listen", "0", "--json"]));
        served.post(200, "/api/tools/ping/call", json!({ "input": {} }));
        set("SHOP", &format!("{}/b", server.url));
        served.post(200, "/api/tools/ping/call", json!({ "input": {} }));
        assert_eq!(paths(&server), ["/token", "/a/v2/me", "/a/ping", "/b/ping"]);
    }
}

#[test]
fn an_address_reads_no_credential_and_no_input() {
    let shop = Fixture::new(&[PING]);
    shop.settings(GRANT).flow(THEN_PING);
    shop.project.piped(&["var", "set", "SHOP"], &shop.shop.url).expect(0);
    let state = json!({ "var": { "SHOP": shop.shop.url }, "SHOP": shop.shop.url });
    assert_has(shop.run_with(1, "", state)["error"]["message"].take(), &["SHOP is a credential"]);
    for address in ["{{input}}", "{{env.HOME}}"] {
        shop.write(PING.0, &PING.1.replace("{{var.SHOP}}", address)).settings("");
        assert_has(shop.project.tenon(&["check"]).expect(2).stderr, &["takes no `{{…}}`"]);
        shop.write(PING.0, PING.1).settings(&GRANT.replace("{{var.SHOP}}", address));
        assert_has(shop.project.tenon(&["check"]).expect(2).stderr, &["cannot hold `{{…}}`"]);
    }
    assert!(shop.shop.requests().is_empty());
}

#[test]
fn a_tenant_neither_sets_nor_reads_the_variables_of_addresses() {
    let shop = Fixture::new(&[PING, ("tenon.prod.toml", "[limits.ping]\nmemory_mb = 64")]);
    shop.project.tenon(&["var", "set", "SHOP", &format!("{}/ours", shop.shop.url), "--generic"]).expect(0);
    let tenants = "[variables]\nOURS = 'private'\n[tenants.acme]\nshared = ['tool:ping']\nhttp = ['$SHOP']";
    let served = shop.serve(&format!("{tenants}\n{GRANT}"));
    let acme = shop.tenant(&served, "acme");
    let theirs = json!({ "value": format!("{}/ours/theirs", shop.shop.url), "kind": "generic" });
    assert!(acme.send("PUT /api/variables/SHOP", &[], theirs.to_string()).status < 300);
    acme.call("ping", json!({}));
    assert_eq!(paths(&shop.shop), ["/ours/ping"]);

    let refused = acme.send("PUT /api/tools/own", &[], PING.1);
    assert_has(refused.json(422).to_string(), &["no submitted definition may"]);
    assert_eq!(acme.send("PUT /api/grants/own", &[], r#"{"http": ["{{var.SHOP}}"]}"#).status / 100, 4);
    let workflow = flow("id: say, type: stop, data: {reply: '{{var.OURS}}'}");
    assert!(acme.send("PUT /api/workflows/peek", &[], workflow).status < 300);
    assert_has(acme.run("peek", "")["error"]["message"].take(), &["there is no variable OURS"]);
}

#[test]
fn a_bundles_webhook_reads_only_the_variables_that_it_is_allowed() {
    let shop = shop("type: set_state, data: {key: a, value: 1}", "");
    shop.project.json(0, &["export", "workflow", "w", "-o", "b.tenon"]);
    let settings = "[variables]\nSHOP = '$SHOP/ours'\n[grants.'bundle:b/ping']\nhttp = ['{{var.SHOP}}']\n\
                    [bundles.b]\npath = 'b.tenon'\n";
    let error = shop.settings(settings).project.json(1, &["run", "b"])["error"]["message"].take();
    assert_has(error, &["may not read the variable SHOP"]);
    shop.settings(&format!("{settings}variables = ['SHOP']")).project.json(0, &["run", "b"]);
    assert_eq!(paths(&shop.shop), ["/ours/ping"]);
}

#[test]
fn guests_cannot_read_a_profile() {
    let read = "needs: {dirs: ['.']}\nbody: return require('node:fs').readFileSync(input.file, 'utf8')";
    let project = Project::new(&[
        ("tools/read.yaml", read),
        ("tenon.toml", "[grants.read]\ndirs = ['.']"),
        ("tenon.prod.toml", "# private"),
        ("other.toml", "# public"),
    ]);
    let call = |file| project.tenon(&["tool", "call", "read", &json!({ "file": file }).to_string()]);
    assert_has(call("other.toml").expect(0).stdout, &["public"]);
    call("tenon.prod.toml").expect(1);
    project.write("tools/source.yaml", "source: ../tenon.prod.toml\nlanguage: js");
    assert!(!project.tenon(&["check"]).expect(2).stderr.contains("private"));
}
