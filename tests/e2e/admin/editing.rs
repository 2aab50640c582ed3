//! Changes that are made.

use serde_json::{Value, json};

use super::{Studio, grant, set};
use crate::support::{Response, Server, assert_has};

#[test]
fn each_kind_of_denial_offers_the_grant_that_lifts_it() {
    let shop = Server::start(|_| Some(Response::ok("ok")));
    let fetch = format!("body: await fetch('{}/a')", shop.url);
    let settings = "[model]\nprovider = 'scripted'\n[connections.pay]\ntype = 'hmac'\nsecret = 'a-shared-secret'\n\
                    [grants.state]\nstate = {}\n[grants.write]\ndirs = ['data']\n";
    let studio = Studio::start(&[
        ("tenon.toml", settings),
        ("tools/http.yaml", &fetch),
        ("tools/other.yaml", "body: return 1"),
        ("tools/tool.yaml", "body: await host.tool('other', {})"),
        ("tools/model.yaml", "body: |\n  await host.model({prompt: 'Hello'})"),
        ("tools/sign.yaml", "body: await host.sign('pay', 'x')"),
        ("data/a.txt", "x"),
        ("tools/read.yaml", "body: require('node:fs').readFileSync('data/a.txt')"),
        ("tools/write.yaml", "body: require('node:fs').writeFileSync('/out/a.txt', 'x')"),
        ("nodes/state.yaml", "body: state.set('lead', 1)"),
    ]);
    for guest in
        ["tools/http", "tools/tool", "tools/model", "tools/sign", "tools/read", "tools/write", "nodes/state"]
    {
        let call = || studio.served.post(200, &format!("/api/{guest}/call"), json!({}));
        let denied = call();
        assert!(denied["denials"][0].is_string(), "{guest}: {denied}");
        let found =
            studio.served.post(200, "/api/settings/offer", json!({ "message": denied["denials"][0] }));
        studio.change(json!({ "grant": found["offer"] }));
        let allowed = call();
        assert_eq!((&allowed["ok"], &allowed["denials"]), (&json!(true), &json!([])), "{guest}: {allowed}");
    }
    let unrelated = studio.served.post(200, "/api/settings/offer", json!({ "message": "it broke" }));
    assert_eq!(unrelated["offer"], Value::Null);

    // Without the empty table, the node would get all of the state.
    studio.change(json!({ "revoke": { "name": "state", "key": "state.write", "index": 0 } }));
    assert_eq!(studio.served.post(200, "/api/nodes/state/call", json!({}))["ok"], false);
}

#[test]
fn a_change_keeps_comments_line_endings_and_what_it_cannot_see() {
    let before = "# Ours\n[providers.own] # the gateway\nbase_url = 'https://llm.example.com'\n\
                  api_key = 'sk-written-out' # rotate in May\n# api_key = 'sk-old-one'\nmax_retries = 1\n\n\
                  [mcp.files]\ncommand = 'serve-files'\nargs = ['sk-argument']\n\n\
                  [grants.look]\nhttp = [\n  'https://a.example.com', # orders\n  'https://b.example.com', # stock\n]\n";
    let studio = Studio::start(&[("tenon.toml", &before.replace('\n', "\r\n"))]);
    let keyed = json!({ "url": "https://a.example.com", "query": { "key": "{{var.A_KEY}}" } });
    let shown = [
        studio.served.get("/api/settings"),
        studio.change(set("providers", "own", json!({ "max_retries": 5 }))),
        studio.change(set("mcp", "files", json!({ "enabled": false }))),
        studio.change(grant("look", json!({ "http": [keyed, "https://c.example.com"] }))),
        studio.change(json!({ "revoke": { "name": "look", "key": "http", "index": 1 } })),
    ];
    let shown = json!(shown).to_string();
    assert!(!shown.contains("sk-") && !shown.contains("serve-files"), "{shown}");
    assert_has(shown, &["Tenon sends the stored key `A_KEY` to `https://a.example.com`", "(hidden)"]);
    let after = before
        .replace("retries = 1", "retries = 5")
        .replace("argument']\n", "argument']\nenabled = false\n")
        .replace(
            "'https://a.example.com'",
            r#"{ url = "https://a.example.com", query = { key = "{{var.A_KEY}}" } }"#,
        )
        .replace("'https://b.example.com', # stock", r#""https://c.example.com","#);
    assert_eq!(studio.settings(), after.replace('\n', "\r\n"));
}

#[test]
fn only_what_was_previewed_is_written() {
    let studio = Studio::start(&[("tenon.toml", "# First\n")]);
    let change =
        set("providers", "own", json!({ "base_url": "https://llm.example.com", "api_key": "{{var.OWN}}" }));
    let (preview, keys) = (studio.preview(&change), json!({ "OWN": "the-secret" }));
    assert_eq!(preview["missing_keys"], json!(["OWN"]));

    let other =
        set("providers", "own", json!({ "base_url": "https://other.example.com", "api_key": "{{var.OWN}}" }));
    studio.apply(412, &other, &preview, keys.clone());
    studio.apply(400, &change, &preview, json!({ "OWN": "the-secret", "OTHER": "x" }));
    studio.apply(400, &change, &preview, json!({ "OWN": " " }));
    studio.project.write("tenon.toml", "# Second\n");
    studio.apply(412, &change, &preview, keys.clone());
    assert_eq!((studio.settings().as_str(), studio.served.get("/api/variables")), ("# Second\n", json!([])));

    let preview = studio.preview(&change);
    studio.apply(200, &change, &preview, keys.clone());
    studio.apply(412, &change, &preview, keys);
    assert_eq!(studio.served.get("/api/variables")[0]["name"], "OWN");
}

#[test]
fn a_connection_whose_address_holds_a_stored_variable_can_be_granted() {
    let settings = "[connections.crm]\ntype = 'oauth2'\ngrant = 'client_credentials'\nclient_id = 'a'\n\
                    client_secret = '{{var.SECRET}}'\ntoken_url = 'https://{{var.LOGIN}}/token'\n";
    let studio = Studio::start(&[("tenon.toml", settings)]);
    studio.project.piped(&["var", "set", "LOGIN", "--generic"], "login.example.com").expect(0);
    studio.change(grant("look", json!({ "http": [{ "url": "https://crm.example.com", "auth": "crm" }] })));
    assert!(studio.settings().starts_with(settings) && !studio.settings().contains("[variables]"));
}

#[test]
fn removing_the_last_table_leaves_settings_that_load() {
    let studio = Studio::start(&[("tenon.toml", "[providers.own]\nbase_url = 'https://llm.example.com'\n")]);
    studio.change(json!({ "remove": { "section": "providers", "name": "own" } }));
    assert_eq!(studio.served.get("/api/settings")["problems"], json!([]));
    assert!(!studio.settings().contains("own"));
}

#[test]
fn all_templates_run_beside_each_other_in_a_project_with_its_own_settings() {
    let own = "# Ours\n[[providers.scripted.replies]]\ntext = 'Our own reply'\n";
    let studio = Studio::start(&[("tenon.toml", own), ("agents/own.yaml", "provider: scripted")]);
    for id in ["support", "extract", "team", "data-analyst", "starter", "support"] {
        studio.change(json!({ "add_template": { "id": id } }));
    }
    let chat =
        |agent, message| studio.served.post(200, "/api/chat", json!({ "agent": agent, "message": message }));
    assert_eq!(chat("support", "Please refund order 4821")["pauses"][0]["kind"], "approval");
    assert_eq!(chat("own", "Please refund order 4821")["reply"], "Our own reply");
    assert_has(studio.served.run("inbox", "I am Ana, and we need 40 seats")["reply"].take(), &["Ana"]);
    assert_has(studio.served.run("quote", "12 chairs at 45 each")["reply"].take(), &["486"]);
    assert_eq!(studio.settings().matches("refund was not approved").count(), 1);
    assert!(studio.settings().contains(own), "{}", studio.settings());
}

#[test]
fn a_template_leaves_a_real_model_in_place() {
    let own = "[model]\nprovider = 'anthropic'\n";
    let studio = Studio::start(&[("tenon.toml", own)]);
    let preview = studio.change(json!({ "add_template": { "id": "support" } }));
    assert_has(preview["effects"].to_string(), &["your model from `anthropic`, which cannot be called yet"]);
    assert_eq!(studio.settings(), own);
}
