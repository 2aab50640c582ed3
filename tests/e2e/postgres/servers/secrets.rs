//! Tokens, variables, submissions and grants hold on every server, from the next request.

use std::fs;

use serde_json::json;

use super::fleet::{Fleet, KEY, KEY_FILE, Member};
use crate::agents::fixture::Fixture;
use crate::serve::fixture::{ASK, Client, column};
use crate::support::postgres::Postgres;
use crate::support::{Project, assert_has};

const TENANTS: &str =
    "accept_submissions = true\n[tenants.a]\nhttp = ['$SHOP']\n[tenants.b]\nhttp = ['$SHOP']";
const SAY: (&str, &str) = (
    "workflows/say.yaml",
    "nodes: [{id: start, type: start, next: end}, {id: end, type: stop, data: {reply: '{{var.WORD}}'}}]",
);

fn token_of(project: &Project, tenant: &str) -> String {
    let added = project.json(0, &["token", "add", tenant, "--scope", "run,author", "--tenant", tenant]);
    added["token"].as_str().unwrap().to_owned()
}

fn set(client: &Client, status: u16, name: &str, value: &str) -> serde_json::Value {
    client.put(status, &format!("variables/{name}"), json!({ "value": value }).to_string())
}

#[test]
fn a_token_holds_on_every_server_until_it_is_removed() {
    let fleet = Fleet::new(&[ASK], "");
    let servers: [_; 2] = fleet.servers();
    let token = servers[0].with_scopes(&fleet.project, "run").token;
    let clients = servers.each_ref().map(|server| server.with_token(&token));
    clients.iter().for_each(|client| assert_eq!(client.get("/api/session")["scopes"], json!(["run"])));
    assert_has(servers[1].project.tenon(&["token", "add", "run"]).expect(2).stderr, &["already a token"]);
    assert_eq!(column(&servers[1].project.json(0, &["token", "list"]), "name"), json!(["run"]));

    let changes = clients[0].send("GET /api/changes", &[crate::serve::fixture::STREAM], "");
    servers[1].project.json(0, &["token", "remove", "run"]);
    clients.iter().for_each(|client| _ = client.send("GET /api/session", &[], "").json(401));
    assert_eq!(changes.count(), 1);
    fleet.project.json(2, &["token", "remove", "run"]);
}

#[test]
fn what_a_tenant_sets_on_one_server_holds_on_the_next_and_no_secret_is_stored_in_clear() {
    let fleet = Fleet::new(&[SAY], TENANTS);
    let (servers, token): ([_; 3], _) = (fleet.servers(), token_of(&fleet.project, "a"));
    let clients = servers.each_ref().map(|server| server.with_token(&token));
    let mut turns = clients.iter().cycle();
    let mut next = || turns.next().unwrap();
    let grant = json!({ "http": [{ "url": fleet.shop.url, "headers": { "X-Key": "{{var.KEY}}" } }] });
    let input = json!({ "url": fleet.shop.url });

    next().put(200, "tools/crm", "body: return (await fetch(input.url)).status");
    assert_eq!(next().call("crm", input.clone())["error"]["kind"], "denied");
    next().put(204, "grants/crm", grant.to_string());
    for secret in ["first-secret-of-a", "second-secret-of-a"] {
        set(next(), 204, "KEY", secret);
        assert_eq!(next().call("crm", input.clone())["result"], 200);
        assert_eq!(fleet.shop.requests().pop().unwrap().header("x-key"), Some(secret));
    }
    assert_eq!(servers[0].with_token(&token_of(&fleet.project, "b")).get("/api/variables"), json!([]));
    fleet.project.json(0, &["var", "set", "WORD", "the-operators-word", "--generic"]);

    let stored = Postgres::shared().sql(&fleet.url, "SELECT encode(key || value, 'escape') FROM tenon.kv");
    assert_has(&*stored, &["tenon-vault 1", "sha256"]);
    for secret in ["secret-of-a", "the-operators-word", &token, KEY] {
        assert!(!stored.contains(secret), "{secret}");
    }
    servers.iter().for_each(|server| assert_eq!(server.run("say", "")["reply"], "the-operators-word"));

    next().delete(204, "variables/KEY");
    assert_has(next().call("crm", input.clone())["error"]["message"].take(), &["no variable KEY"]);
    next().delete(204, "grants/crm");
    assert_eq!(next().call("crm", input)["error"]["kind"], "denied");

    // Changes that cross lose nothing.
    std::thread::scope(|scope| {
        for (number, client) in clients.iter().enumerate() {
            scope.spawn(move || {
                (0..10).for_each(|index| _ = set(client, 204, &format!("V{number}{index}"), "v"))
            });
        }
    });
    assert_eq!(next().get("/api/variables").as_array().unwrap().len(), 30);
}

#[test]
fn a_tenants_call_of_a_shared_tool_has_the_operators_present_secret() {
    let settings = "[tenants.a]\nshared = ['crm']\n\
                    [grants.crm]\nhttp = [{url = '$SHOP', headers = {X-Key = '{{var.KEY}}'}}]";
    let fleet = Fleet::new(&[("tools/crm.yaml", "body: return (await fetch('$SHOP')).status")], settings);
    // An embedder that uses only the tenant's handle. It has no key, so it can open only an empty vault.
    let called = tokio::runtime::Runtime::new().unwrap().block_on(async {
        let tenant = tenon::Project::open(fleet.project.path()).unwrap().tenant("a").unwrap();
        let called = tenant.tool("crm").await.unwrap().call(json!({})).await.unwrap();
        tenant.close().await;
        format!("{called:?}")
    });
    assert_has(called, &["no variable KEY"]);

    let [server] = fleet.servers();
    let tenant = server.with_token(&token_of(&fleet.project, "a"));
    for secret in (0..10).map(|number| format!("the-operators-secret-{number}")) {
        fleet.project.json(0, &["var", "set", "KEY", &secret]);
        assert_eq!(tenant.call("crm", json!({}))["result"], 200);
        assert_eq!(fleet.shop.requests().pop().unwrap().header("x-key"), Some(&*secret));
    }
}

#[test]
fn servers_without_a_common_key_are_refused_with_the_remedy() {
    let fleet = Fleet::new(&[], TENANTS);
    let (keyless, remedy) = (fleet.folder("keyless"), "the same TENON_VAULT_KEY");
    fs::remove_file(keyless.path().join(KEY_FILE)).unwrap();
    let (keyless, token) = (Member::start(keyless, &[]), token_of(&fleet.project, "a"));
    assert_has(set(&keyless.with_token(&token), 400, "KEY", "v")["error"]["message"].take(), &[remedy]);
    assert!(!keyless.project.path().join(KEY_FILE).exists());

    let [keyed] = fleet.servers();
    set(&keyed.with_token(&token), 204, "KEY", "v");
    assert_has(keyless.with_token(&token).send("GET /api/variables", &[], "").refusal(400), &[remedy]);
    let outsider = fleet.folder("outsider");
    outsider.write(KEY_FILE, KEY.replace("all", "none of"));
    for (project, cause) in [(&outsider, "was not written with"), (&keyless.project, "has no key")] {
        assert_has(project.tenon(&["serve", "--listen", "0"]).expect(2).stderr, &[cause, remedy]);
        assert_has(project.tenon(&["var", "set", "OTHER", "v"]).expect(2).stderr, &[cause, remedy]);
    }

    // As the manual says to do when the key is lost.
    Postgres::shared().sql(&fleet.url, "DELETE FROM tenon.kv WHERE scope = 'vault'");
    outsider.json(0, &["var", "set", "OTHER", "v"]);
}

#[test]
fn a_move_takes_tokens_and_vaults_along_and_leaves_their_files() {
    let fixture = Fixture::new(&[SAY]);
    fixture.settings(TENANTS).write(KEY_FILE, KEY);
    let token = token_of(&fixture.project, "a");
    fixture.project.json(0, &["var", "set", "WORD", "moved", "--generic"]);
    let local = crate::serve::fixture::Served::start(&fixture.project, &[]);
    set(&local.with_token(&token), 204, "KEY", "v");
    local.run("say", "");
    local.stop();

    let fleet = Fleet::of(fixture, Postgres::shared(), 600, TENANTS);
    let files = || {
        ["tokens.json", "vault", "tenants/61/vault"]
            .map(|file| fs::read(fleet.project.path().join(".tenon").join(file)).unwrap())
    };
    // A server that has only been started leaves the database fit for a move.
    let (before, [server]) = (files(), fleet.servers());
    let mut wrong_key = fleet.project.command(&["runs", "move"]);
    let refused = crate::support::CommandOutput::from(
        wrong_key.env("TENON_VAULT_KEY", KEY.repeat(2)).output().unwrap(),
    );
    assert_has(refused.expect(2).stderr, &["use the key that wrote it"]);
    assert_eq!(fleet.project.json(0, &["runs", "move"])["runs"], 1);
    assert_eq!(fleet.project.json(0, &["runs", "move"])["was_done"], true);

    assert_eq!(server.run("say", "")["reply"], "moved");
    assert_eq!(column(&server.with_token(&token).get("/api/variables"), "name"), json!(["KEY"]));
    fleet.project.json(0, &["token", "remove", "a"]);
    server.with_token(&token).send("GET /api/session", &[], "").json(401);
    assert_eq!(files(), before);
}
