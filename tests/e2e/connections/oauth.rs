//! Obtaining, keeping and renewing tokens.

use std::process::Command;
use std::sync::Mutex;
use std::thread::sleep;
use std::time::Duration;

use serde_json::json;

use super::{Fixture, finish};
use crate::support::postgres::Postgres;
use crate::support::{Project, Response, Server, assert_has, wait_until};

pub const MACHINE: &str =
    "type = 'oauth2'\ngrant = 'client_credentials'\ntoken_url = 'URL/token'\nscopes = ['contacts']";
pub const WITH_SECRET: &str = "client_id = 'basic'\nclient_secret = '{{env.SECRET}}'";
const PERSON: &str =
    "type = 'oauth2'\ntoken_url = 'URL/token'\nclient_id = 'person'\nscopes = ['openid', 'offline_access']";
const IN_BROWSER: &str = "grant = 'authorization_code'\nauthorization_url = 'URL/auth?prompt=consent'";

fn signed_in(token_seconds: u32) -> Fixture {
    let fixture = Fixture::new(token_seconds);
    fixture.connect_with(&format!("{PERSON}\n{IN_BROWSER}"));
    fixture.sign_in().expect(0);
    fixture
}

#[test]
fn a_client_gets_one_token_for_many_commands_and_a_new_one_after_a_401() {
    let fixture = Fixture::new(3600);
    fixture.connect_with(&format!("{MACHINE}\n{WITH_SECRET}"));
    let expected = json!({"status": 200, "who": "basic", "body": "chá", "echo": "Bearer [redacted]", "secret": "[redacted]"});
    assert_eq!([fixture.call("/api"), fixture.call("/api")], [expected.clone(), expected.clone()]);
    assert_eq!(fixture.grants(), json!(["client_credentials"]));

    fixture.control("revoke");
    assert_eq!(fixture.call("/api"), expected);
    let log = fixture.control("log");
    assert_eq!((log["grants"].as_array().unwrap().len(), &log["calls"]), (2, &json!(4)));

    // A URL that refuses every token gets its 401 through, and does not spend a token for each request.
    let urls = format!("Array(5).fill('{}/closed')", fixture.url);
    let body = format!(
        "body: 'const all = []; for (const url of {}) all.push((await fetch(url)).status); return all'",
        urls.replace('\'', "\"")
    );
    fixture.project.write("tools/call.yaml", body);
    assert_eq!(fixture.call(""), json!([401, 401, 401, 401, 401]));
    assert!(fixture.grants().as_array().unwrap().len() <= 3);
    fixture.assert_nothing_leaked();
}

#[test]
fn a_client_may_post_its_secret_or_sign_with_a_key() {
    let fixture = Fixture::new(3600);
    for (id, credential) in
        [("post", "client_secret = '{{env.SECRET}}'\nclient_auth = 'post'"), ("keyed", "key = '{{env.RSA}}'")]
    {
        fixture.connect_with(&format!("{MACHINE}\nclient_id = '{id}'\n{credential}"));
        assert_eq!(fixture.call("/api")["who"], id);
    }
    fixture.connect_with(&format!("{MACHINE}\nclient_id = 'basic'\nclient_secret = 'a-wrong-secret'"));
    assert_has(fixture.failure("/api"), &["connection `crm`", "401 invalid_client", "check its `client_id`"]);
    assert_has(fixture.tenon(&["connect", "crm"]).expect(2).stderr, &["invalid_client"]);
    assert_eq!(fixture.control("log")["calls"], 2);
}

#[test]
fn a_person_signs_in_with_a_browser_and_the_token_is_renewed_as_it_expires() {
    let fixture = Fixture::new(4);
    fixture
        .connect_with(&format!("{PERSON}\n{}", IN_BROWSER.replace("prompt=", "login_hint=nobody&prompt=")));
    assert_has(fixture.failure("/api"), &["nobody has signed in", "tenon connect crm"]);
    assert_has(fixture.sign_in().expect(2).stderr, &["refused", "access_denied"]);

    let settings = format!("{PERSON}\n{IN_BROWSER}");
    fixture.connect_with(&settings);
    fixture.sign_in().expect(0);
    sleep(Duration::from_secs(4));
    assert_eq!(fixture.call("/api")["who"], "ana");
    let log = fixture.control("log");
    assert_eq!((&log["grants"], &log["calls"]), (&json!(["authorization_code", "refresh_token"]), &json!(1)));

    // The tokens go to no other address, and a mistake in the settings loses nothing.
    fixture.connect_with(&settings.replace("URL/token", "URL/api"));
    assert_has(fixture.failure("/api"), &["nobody has signed in"]);
    fixture.connect_with(&settings);
    let mut with_another_key =
        fixture.command(&["tool", "call", "call", &json!({ "url": fixture.url }).to_string()]);
    let refused = with_another_key.env("TENON_VAULT_KEY", "k".repeat(32)).output().unwrap();
    assert_has(String::from_utf8(refused.stderr).unwrap(), &["not written with this vault key"]);
    assert_eq!(fixture.call("/api")["who"], "ana");
    fixture.assert_nothing_leaked();

    fixture.tenon(&["connect", "crm", "--forget"]).expect(0);
    assert_has(fixture.failure("/api"), &["nobody has signed in"]);
}

#[test]
fn a_person_signs_in_with_a_device_code() {
    let fixture = Fixture::new(3600);
    fixture.connect_with(&format!("{PERSON}\ngrant = 'device_code'\ndevice_url = 'URL/device/auth'"));
    fixture.sign_in().expect(0);
    assert_eq!(fixture.call("/api")["who"], "ana");
}

/// The server holds its answer back, so all the processes want a new token while one is on its way.
fn assert_one_renewal_serves_all(fixture: &Fixture) {
    fixture.control("revoke");
    fixture.control("slow");
    for call in [(); 4].map(|()| fixture.start_call("/api")) {
        assert_eq!(finish(call, 0)["result"]["who"], "ana");
    }
    assert_eq!(fixture.grants(), json!(["authorization_code", "refresh_token"]));
}

#[test]
fn processes_that_share_a_folder_use_a_refresh_token_once() {
    let fixture = signed_in(3600);
    let body = "body: |\n  const one = async () => (await fetch(input.url)).json();\n  \
                const all = await Promise.all(Array.from({ length: 8 }, one));\n  \
                return all.find((answer) => !answer.who) ?? all[0];";
    fixture.project.write("tools/call.yaml", body);
    assert_one_renewal_serves_all(&fixture);
}

#[test]
fn processes_that_share_a_database_use_a_refresh_token_once() {
    let mut fixture = Fixture::new(3600);
    fixture.variables.insert("TENON_STORE".into(), Postgres::shared().database());
    fixture.connect_with(&format!("{PERSON}\n{IN_BROWSER}"));
    assert_has(fixture.tenon(&["connect", "crm", "--no-open"]).expect(2).stderr, &["TENON_VAULT_KEY"]);
    fixture.variables.insert("TENON_VAULT_KEY".into(), "k".repeat(32));
    fixture.sign_in().expect(0);
    assert_one_renewal_serves_all(&fixture);
    assert_eq!(fixture.tenon(&["runs", "list", "--json"]).expect(0).json().as_array().unwrap().len(), 4);
}

#[test]
fn a_given_refresh_token_is_replaced_by_its_successor_which_survives_a_kill() {
    let mut fixture = signed_in(3600);
    let first = fixture.control("log")["tokens"][1].as_str().unwrap().to_owned();
    fixture.variables.insert("FIRST".into(), first);
    fixture.connect_with(&format!("{PERSON}\ngrant = 'refresh_token'\nrefresh_token = '{{{{env.FIRST}}}}'"));
    fixture.project.write("tools/call.yaml", "body: await fetch(input.url); for (;;);");
    let mut call = fixture.start_call("/api");
    wait_until("the token has been used", || fixture.control("log")["calls"] == 1);
    call.kill().unwrap();
    call.wait().unwrap();

    fixture.control("revoke");
    fixture.project.write("tools/call.yaml", super::CALL);
    assert_eq!(fixture.call("/api")["who"], "ana");
    assert_eq!(fixture.grants(), json!(["authorization_code", "refresh_token", "refresh_token"]));
}

#[test]
fn a_renewal_outlives_the_call_that_began_it() {
    let fixture = signed_in(3600);
    fixture.control("revoke");
    fixture.control("slow");
    fixture.connect_with(&format!("{PERSON}\n{IN_BROWSER}\n[limits.call]\ntimeout_ms = 2000"));
    fixture.project.write("tools/call.yaml", "body: await fetch(input.url)");
    assert_eq!(finish(fixture.start_call("/api"), 1)["error"]["kind"], "timeout");

    fixture.connect_with(&format!("{PERSON}\n{IN_BROWSER}"));
    fixture.project.write("tools/call.yaml", super::CALL);
    assert_eq!(fixture.call("/api")["who"], "ana");
    assert_eq!(fixture.grants(), json!(["authorization_code", "refresh_token"]));
}

#[test]
fn a_signal_waits_for_the_refresh_token_that_is_on_its_way() {
    let fixture = signed_in(3600);
    fixture.control("revoke");
    fixture.control("slow");
    let mut call = fixture.start_call("/api");
    wait_until("the refresh token has been spent", || fixture.grants()[1] == "refresh_token");
    assert!(
        Command::new("sh").args(["-c", &format!("kill -TERM {}", call.id())]).status().unwrap().success()
    );
    call.wait().unwrap();
    assert_eq!(fixture.call("/api")["who"], "ana");
    assert_eq!(fixture.grants(), json!(["authorization_code", "refresh_token"]));
}

#[test]
fn connections_that_share_a_refresh_token_spend_it_once_and_keep_their_own_scopes() {
    let mut fixture = signed_in(3600);
    let first = fixture.control("log")["tokens"][1].as_str().unwrap().to_owned();
    fixture.variables.insert("FIRST".into(), first);
    for scope in ["'openid', 'offline_access'", "'openid'"].repeat(2) {
        let person = PERSON.replace("'openid', 'offline_access'", scope);
        fixture
            .connect_with(&format!("{person}\ngrant = 'refresh_token'\nrefresh_token = '{{{{env.FIRST}}}}'"));
        fixture.call("/api");
        assert_eq!(fixture.control("log")["scope"], scope.replace(['\'', ','], ""));
    }
    assert_eq!(fixture.grants(), json!(["authorization_code", "refresh_token", "refresh_token"]));
}

#[test]
fn a_process_that_dies_while_it_renews_blocks_nobody() {
    let fixture = Fixture::new(3600);
    fixture.connect_with(&format!("{MACHINE}\n{WITH_SECRET}"));
    fixture.control("slow");
    let mut call = fixture.start_call("/api");
    wait_until("a token has been asked for", || fixture.grants() != json!([]));
    call.kill().unwrap();
    call.wait().unwrap();
    assert_eq!(fixture.call("/api")["who"], "basic");
}

#[test]
fn a_refused_refresh_token_is_not_sent_again_at_once() {
    let server =
        Server::start(|_| Some(Response { status: 400, ..Response::ok(r#"{"error": "invalid_grant"}"#) }));
    let url = &server.url;
    let body = "body: |\n  const all = [];\n  \
                for (let i = 0; i < 20; i++) all.push(await fetch(input.url).catch((error) => error.message));\n  \
                return [...new Set(all)];";
    let settings = format!(
        "grants.call.http = [{{ url = '{url}', auth = 'crm' }}]\n[connections.crm]\n{}\ngrant = 'refresh_token'\n\
         refresh_token = 'made-up-token'",
        PERSON.replace("URL", url)
    );
    let project = Project::new(&[("tools/call.yaml", body), ("tenon.toml", &settings)]);
    let said =
        project.json(0, &["tool", "call", "call", &json!({ "url": url }).to_string()])["result"].take();
    assert_has(said.to_string(), &["400 invalid_grant", "give it a new `refresh_token`"]);
    assert_eq!(said.as_array().unwrap().len(), 1);
    // On a busy machine, the first wait may end during the call.
    assert!(server.requests().len() <= 2, "{}", server.requests().len());
}

/// A project whose tool `call` may use all of `server`, with a connection that has these further settings.
fn calling(server: &Server, settings: &str) -> Project {
    let url = &server.url;
    let settings = format!(
        "grants.call.http = [{{ url = '{url}', auth = 'crm' }}]\n[connections.crm]\ntype = 'oauth2'\n\
         token_url = '{url}/token'\nclient_id = 'a'\n{settings}"
    );
    let body = format!(
        "body: |\n  const one = () => fetch('{url}/api').then((it) => it.text(), (error) => error.message);\n  \
         return [await one(), await one(), await one()].join();"
    );
    Project::new(&[("tools/call.yaml", &body), ("tenon.toml", &settings)])
}

#[test]
fn a_clients_secret_is_masked_as_its_basic_header_spells_it() {
    for is_refused in [true, false] {
        let last = Mutex::new(String::new());
        let server = Server::start(move |request| {
            let mut header = last.lock().unwrap();
            if request.path == "/api" {
                return Some(Response::ok(&*header));
            }
            *header = request.header("authorization").unwrap().to_owned();
            Some(Response::ok(match is_refused {
                true => json!({ "error": "invalid_client", "error_description": *header }),
                false => json!({ "access_token": "made-up-token" }),
            }))
        });
        let project =
            calling(&server, "grant = 'client_credentials'\nclient_secret = 'cli/ent+SECRET~12345='");
        let said = project.json(0, &["tool", "call", "call"])["result"].to_string();
        assert_has(
            said.as_str(),
            &[if is_refused { "invalid_client Basic [redacted]" } else { "[redacted]" }],
        );
        let mut texts = vec![said];
        super::read_all(project.path(), &mut texts);
        let sent = server.requests()[0].header("authorization").unwrap().to_owned();
        assert!(!texts.iter().any(|text| text.contains(&sent[12..24])), "{}", texts[0]);
    }
}

#[test]
fn a_rotated_refresh_token_is_kept_when_its_answer_has_no_usable_access_token() {
    let server = Server::start(|request| {
        let spent = request.body.split_once("refresh_token=token-").map(|(_, rest)| &rest[..1]);
        Some(Response::ok(match spent {
            Some("1") => json!({ "refresh_token": "token-2" }),
            Some("2") => json!({ "refresh_token": "token-3", "access_token": "has a space" }),
            Some(_) => json!({ "refresh_token": "token-4", "access_token": "made-up-token" }),
            None => json!("served"),
        }))
    });
    let project = calling(&server, "grant = 'refresh_token'\nrefresh_token = 'token-1'");
    // The three requests of one call spend one token, as the failure makes the later ones wait.
    for said in ["no `access_token`", "no `access_token`", "served"] {
        assert_has(project.json(0, &["tool", "call", "call"])["result"].to_string(), &[said]);
    }
    let renewals = server.requests().into_iter().filter(|request| request.path == "/token");
    let spent: Vec<_> =
        renewals.map(|request| request.body.split(['=', '&']).nth(3).unwrap().to_owned()).collect();
    assert_eq!(spent, ["token-1", "token-2", "token-3"]);
}
