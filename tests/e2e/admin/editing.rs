//! Changes that are made.

use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use super::{Studio, grant, set};
use crate::serve::fixture::column;
use crate::support::assert_has;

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

#[test]
fn a_knowledge_base_gets_its_folder_and_keeps_its_documents_when_its_table_goes() {
    let studio = Studio::start(&[]);
    assert_has(studio.refusal(400, set("knowledge", "faq", json!({ "top_k": 0 }))), &["top_k"]);
    let preview = studio.change(set("knowledge", "faq", json!({ "top_k": 1 })));
    assert_has(preview["effects"].to_string(), &["Makes the folder `knowledge/faq`"]);
    assert_eq!(studio.project.json(0, &["check"])["ok"], true);

    for file in ["a", "b"] {
        studio
            .project
            .write(&format!("knowledge/faq/{file}.md"), format!("Refunds of kind {file} take a week."));
    }
    let hits = || {
        let found = studio.served.post(200, "/api/knowledge/faq/search", json!({ "query": "refunds" }));
        found.to_string().matches("take a week").count()
    };
    let limited = hits();
    studio.change(json!({ "remove": { "section": "knowledge", "name": "faq" } }));
    assert!(limited > 0 && hits() == 2 * limited);

    studio.project.write("tenon.toml", "[knowledge.lost]\ntop_k = 1\n");
    assert_has(studio.project.tenon(&["check"]).expect(2).stderr, &["there is no folder knowledge/lost"]);
}

#[test]
fn a_grant_is_reviewed_again_if_its_guest_is_renamed_or_deleted_meanwhile() {
    for refactoring in [
        json!({ "action": "rename", "kind": "tools", "name": "look", "to": "see" }),
        json!({ "action": "delete", "kind": "tools", "name": "look" }),
    ] {
        let studio = Studio::start(&[("tools/look.yaml", "body: return 1")]);
        let change = grant("look", json!({ "model": true }));
        let preview = studio.preview(&change);
        studio.served.post(200, "/api/refactorings", refactoring);
        studio.apply(412, &change, &preview, json!({}));
        assert_eq!(studio.settings(), "");
        assert_has(studio.preview(&change)["effects"].to_string(), &["has no tool, node or plugin `look`"]);
    }
}

#[test]
fn a_rename_and_a_change_at_once_lose_nothing() {
    let studio =
        Studio::start(&[("tenon.toml", "[grants.t0]\nmodel = true\n"), ("tools/t0.yaml", "body: return 1")]);
    let (client, mut name) = (&*studio.served, "t0".to_owned());
    for round in 1..=10 {
        let (provider, to) = (format!("p{round}"), format!("t{round}"));
        let change = set("providers", &provider, json!({ "base_url": "https://llm.example.com" }));
        let apply = json!({ "change": change, "preview": studio.preview(&change)["id"] });
        let rename = json!({ "action": "rename", "kind": "tools", "name": name, "to": to });
        let send = |line, body: &Value| client.send(line, &[], body.to_string()).status;
        let (changed, renamed) = thread::scope(|scope| {
            let changing = scope.spawn(|| {
                // The rename has more to work out, so the change starts later in each round.
                thread::sleep(Duration::from_millis(round * round));
                send("POST /api/settings/apply", &apply)
            });
            let renamed = send("POST /api/refactorings", &rename);
            (changing.join().unwrap(), renamed)
        });
        assert!(matches!((changed, renamed), (200, 200 | 412) | (412, 200)), "{changed} {renamed}");
        name = if renamed == 200 { to } else { name };
        let tables = studio.served.get("/api/settings")["tables"].take();
        assert_eq!(tables["grants"], json!({ &name: { "model": true } }));
        assert_eq!(tables["providers"][&provider].is_object(), changed == 200);
        assert!(studio.project.path().join(format!("tools/{name}.yaml")).exists());
    }
}

#[test]
fn an_edit_is_checked_against_the_last_valid_settings_while_they_are_broken() {
    let settings = "[mcp.wiki]\nurl = 'https://wiki.example.com'\n";
    let studio = Studio::start(&[("tenon.toml", settings)]);
    studio.served.get("/api/settings");
    studio.project.write("tenon.toml", format!("{settings}bad = 1\n"));
    let checked = studio.served.send("POST /api/agents/a/check", &[], "tools: ['mcp:wiki', 'mcp:absent']");
    let said = json!(["there is no setting `bad`", "there is no MCP server `absent`"]);
    assert_eq!(column(&checked.json(200)["problems"], "message"), said);
}

#[test]
fn each_new_holder_of_a_key_is_named_although_the_address_gets_it_already() {
    let studio = Studio::start(&[("tenon.toml", "# Ours\n")]);
    let (url, headers) = ("https://a.example.com", json!({ "Authorization": "Bearer {{var.A_KEY}}" }));
    let keyed = json!({ "http": [{ "url": url, "headers": headers }] });
    for (holder, change) in [
        ("`look`", grant("look", keyed.clone())),
        ("`pay`", grant("pay", keyed)),
        ("the MCP server `shop`", set("mcp", "shop", json!({ "url": url, "headers": headers }))),
    ] {
        let shown = studio.change(change).to_string();
        assert_eq!(shown.matches("Tenon sends").count(), 1, "{shown}");
        assert_has(shown, &[&format!("For {holder}, Tenon sends the stored key `A_KEY` to `{url}`.")]);
    }
}
