//! Tenants' own connections.

use serde_json::{Value, json};

use super::{CALL, Fixture};
use crate::agents::fixture::Fixture as Host;
use crate::support::{Response, Server, assert_has};
use crate::tenants::fixture::message;

#[test]
fn a_tenant_uses_only_its_own_connections_and_only_under_its_ceiling() {
    let (server, host) = (Fixture::new(3600), Host::new(&[]));
    let url = &server.url;
    let operators =
        "connections.crm = { type = 'basic', username = 'operator', password = 'made-up-password' }";
    let ceilings = |a: &str| format!("{operators}\ntenants.a.http = ['{a}']\ntenants.b.http = ['{url}/api']");
    let served = host.serve(&ceilings(url));
    let [a, b] = ["a", "b"].map(|name| host.tenant(&served, name));
    for tenant in [&a, &b] {
        tenant.put(200, "tools/call", CALL);
        tenant.put(200, "tools/sign", "body: return host.sign('crm', 'x').length");
        tenant.put(
            204,
            "grants/call",
            json!({"http": [{"url": format!("{url}/api"), "auth": "crm"}]}).to_string(),
        );
        tenant.put(204, "grants/sign", r#"{"sign": ["crm"]}"#);
    }
    let input = json!({ "url": format!("{url}/api") });
    let crm = |changes: Value| {
        let mut settings = json!({
            "type": "oauth2", "grant": "client_credentials", "token_url": format!("{url}/token"),
            "client_id": "basic", "client_secret": "{{var.SECRET}}",
        });
        settings.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        settings.to_string()
    };
    for changes in [
        json!({"client_secret": "in-the-clear"}),
        json!({"client_secret": "{{env.SECRET}}"}),
        json!({"client_id": "env:SECRET"}),
        json!({"grant": "device_code", "device_url": format!("{url}/device/auth")}),
    ] {
        a.put(400, "connections/crm", crm(changes));
    }
    assert_has(message(&b.put(403, "connections/crm", crm(json!({})))), &["/token reaches beyond"]);
    assert_has(message(&served.put(403, "connections/crm", crm(json!({})))), &["only tenants"]);

    // A refusal does not hold back a corrected secret.
    a.put(204, "variables/SECRET", r#"{"value": "a-wrong-secret"}"#);
    a.put(204, "connections/crm", crm(json!({})));
    assert_has(message(&a.call("call", input.clone())), &["invalid_client"]);
    a.put(204, "variables/SECRET", json!({ "value": server.variables["SECRET"] }).to_string());
    assert_eq!(a.get("/api/connections")["crm"]["client_secret"], "{{var.SECRET}}");
    let result = a.call("call", input.clone())["result"].take();
    assert_eq!((&result["who"], &result["echo"]), (&json!("basic"), &json!("Bearer [redacted]")));
    assert_has(message(&b.call("call", input.clone())), &["there is no connection `crm`"]);
    assert_has(message(&b.call("sign", json!({}))), &["there is no connection `crm`"]);
    b.put(204, "variables/KEY", r#"{"value": "made-up-key"}"#);
    b.put(204, "connections/crm", r#"{"type": "hmac", "secret": "{{var.KEY}}"}"#);
    assert_eq!(b.result("sign"), 32);

    // A lowered ceiling holds for the next token.
    host.accepting(&ceilings(&format!("{url}/api")));
    server.control("revoke");
    assert_has(message(&a.call("call", input.clone())), &["/token reaches beyond"]);
    a.delete(204, "connections/crm");
    assert_has(message(&a.call("call", input)), &["there is no connection `crm`"]);
    assert_eq!(server.grants(), json!(["invalid_client", "client_credentials"]));
}

#[test]
fn removing_a_connection_keeps_the_refresh_token_that_another_shares() {
    let tokens =
        Server::start(|_| Some(Response::ok(r#"{"access_token": "made-up", "refresh_token": "second"}"#)));
    let (host, url) = (Host::new(&[]), &tokens.url);
    let served = host.serve(&format!("tenants.a.http = ['{url}']"));
    let tenant = host.tenant(&served, "a");
    tenant.put(200, "tools/call", CALL);
    tenant.put(204, "variables/FIRST", r#"{"value": "first"}"#);
    for name in ["read", "write"] {
        let settings = json!({
            "type": "oauth2", "grant": "refresh_token", "token_url": format!("{url}/token"), "client_id": "c",
            "refresh_token": "{{var.FIRST}}", "scopes": [name],
        });
        tenant.put(204, &format!("connections/{name}"), settings.to_string());
    }
    for name in ["read", "write"] {
        tenant.put(204, "grants/call", json!({"http": [{"url": url, "auth": name}]}).to_string());
        tenant.call("call", json!({ "url": url }));
        tenant.delete(204, &format!("connections/{name}"));
    }
    let forms: Vec<_> = tokens.requests().into_iter().filter(|request| request.path == "/token").collect();
    assert_has(forms[1].body.clone(), &["refresh_token=second&scope=write"]);
}
