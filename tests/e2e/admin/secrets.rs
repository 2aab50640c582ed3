//! Keys that are written in `tenon.toml` stay there. No test contacts an address.

use serde_json::json;

use super::{Studio, grant, set};
use crate::support::assert_has;

const SETTINGS: &str = r#"
providers.dotted.base_url = "https://llm.example.com"

[providers.own] # was sk-in-a-heading
base_url = "https://llm.example.com/v1?key=sk-in-a-query"
# api_key = "sk-in-a-comment"
api_key = "sk-written-out" # before May: sk-after-a-value

[grants.look] # sk-of-a-grant
http = [{ url = "https://a.example.com", headers = { Authorization = "Bearer sk-inline", X-Key = "{{var.OLD}}" } }]

[mcp.wiki]
url = "https://robot:sk-in-a-login@wiki.example.com/mcp"

[connections.crm]
type = "oauth2"
grant = "client_credentials"
client_id = "a"
client_secret = "sk-of-a-client"
token_url = "https://crm.example.com/token?api_key=sk-of-a-gateway"
params = { api_key = "sk-in-a-parameter", audience = "https://crm.example.com" }
"#;

#[test]
fn no_table_or_review_shows_a_key() {
    let studio = Studio::start(&[("tenon.toml", SETTINGS), ("tools/look.yaml", "body: return 1")]);
    studio.project.piped(&["var", "set", "OLD"], "a-stored-key").expect(0);
    let tables = studio.served.get("/api/settings")["tables"].take();
    assert_eq!(tables["connections"]["crm"]["params"]["audience"], "https://crm.example.com");
    assert_eq!(tables["mcp"]["wiki"]["url"], "https://(hidden)@wiki.example.com/mcp");
    let remove = |section, name| json!({ "remove": { "section": section, "name": name } });
    let previews = [
        set("providers", "dotted", json!({ "max_retries": 5 })),
        set("providers", "own", json!({ "max_retries": 5 })),
        set("providers", "own", json!({ "api_key": "{{var.NEW}}" })),
        set("connections", "crm", json!({ "client_secret": "{{var.NEW}}" })),
        grant("look", json!({ "http": [{ "url": "https://crm.example.com", "auth": "crm" }] })),
        remove("providers", "own"),
        remove("mcp", "wiki"),
        remove("connections", "crm"),
    ];
    let plans = [
        json!({ "action": "delete", "kind": "tools", "name": "look" }),
        json!({ "action": "delete", "kind": "variables", "name": "OLD" }),
        json!({ "action": "rename", "kind": "variables", "name": "OLD", "to": "NEW" }),
    ];
    let plans = plans.map(|refactoring| studio.served.post(200, "/api/refactorings/plan", refactoring));
    plans.iter().for_each(|plan| assert_has(plan.to_string(), &["{{var.OLD}}"]));
    for shown in previews.iter().map(|change| studio.preview(change)).chain(plans).chain([tables]) {
        assert!(!shown.to_string().contains("sk-"), "{shown}");
    }
}

#[test]
fn no_problem_quotes_a_key_that_is_in_the_wrong_place() {
    let studio = Studio::start(&[]);
    for (settings, cause) in [
        ("[mcp.a]\nurl = 'https://a.example.com'\nheaders = 'Bearer sk-1'", "cannot be text"),
        ("[providers]\nopenai = 'sk-2'", "cannot be text"),
        ("[providers.openai]\napikey = 'sk-3'", "`apikey`"),
        ("[providers.openai]\napi_key = sk-4", "tenon.toml"),
    ] {
        studio.project.write("tenon.toml", settings);
        let refusal =
            studio.served.send("POST /api/settings/preview", &[], grant("a", json!({})).to_string());
        let shown = json!([studio.served.get("/api/settings"), String::from_utf8(refusal.bytes()).unwrap()]);
        assert!(!shown.to_string().contains("sk-"), "{shown}");
        assert_has(shown[0]["problems"].to_string(), &[cause]);
    }
}
