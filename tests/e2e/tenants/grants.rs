//! The grants and credentials that a tenant sets, under its ceiling.

use serde_json::json;

use super::fixture::{FETCH, message};
use crate::agents::fixture::{Fixture, flow};
use crate::serve::fixture::{OPERATOR, Served};
use crate::support::{Response, assert_has};

#[test]
fn each_grant_sends_only_the_credentials_of_whoever_wrote_it() {
    let echo =
        |request: &crate::support::Request| Some(Response::ok(request.header("x-key").unwrap_or("none")));
    let fixture = Fixture::with_servers(
        &[("tools/crm.yaml", FETCH), ("tools/ours.yaml", FETCH)],
        |prompt| prompt.obey(),
        echo,
    );
    let entry = json!({"http": [{"url": fixture.shop.url, "headers": {"X-Key": "{{var.KEY}}"}}]}).to_string();
    let operators = "http = [{url = '$SHOP', headers = {X-Key = '{{var.KEY}}'}}]";
    let tenants = "[tenants.a]\nhttp = ['$SHOP']\nshared = ['ours']\n[tenants.b]\nhttp = ['$SHOP']";
    let settings = format!("[grants.crm]\n{operators}\n[grants.ours]\n{operators}\n");
    fixture.project.json(0, &["var", "set", "KEY", "the-operators-secret"]);
    let (served, url) = (fixture.serve(&format!("{settings}{tenants}")), json!({"url": fixture.shop.url}));
    let (a, b) = (fixture.tenant(&served, "a"), fixture.tenant(&served, "b"));
    let sent = || {
        fixture
            .shop
            .requests()
            .iter()
            .map(|request| request.header("x-key").unwrap().to_owned())
            .collect::<Vec<_>>()
    };

    [&a, &b].iter().for_each(|tenant| _ = tenant.put(200, "tools/crm", FETCH));
    a.put(204, "grants/crm", &entry);
    a.put(204, "grants/ours", "{}");
    a.put(204, "variables/KEY", r#"{"value": "the-secret-of-a"}"#);
    let called = a.call("crm", url.clone());
    assert_eq!(
        (&called["result"], &a.call("ours", url.clone())["result"]),
        (&"[redacted]".into(), &"[redacted]".into())
    );
    assert_has(message(&b.call("crm", url.clone())), &["may not GET", "the tenant's grant for `crm`"]);
    b.put(204, "grants/crm", &entry);
    assert_has(message(&b.call("crm", url.clone())), &["no variable KEY"]);
    served.call("crm", url.clone());
    assert_eq!(sent(), ["the-secret-of-a", "the-operators-secret", "the-operators-secret"]);

    // A lowered ceiling holds for the grants that were set before.
    fixture.accepting(&format!("{settings}[tenants.a]\nhttp = ['$SHOP/v2']"));
    assert_eq!(a.call("crm", url.clone())["error"]["kind"], "denied");
    b.send("GET /api/session", &[], "").json(403);
    fixture.accepting(&format!("{settings}{tenants}"));
    assert_eq!(a.call("crm", url.clone())["ok"], true);
    a.delete(204, "grants/crm");
    assert_eq!((&a.call("crm", url)["error"]["kind"], sent().len()), (&"denied".into(), 4));

    served.stop();
    let found = std::process::Command::new("grep")
        .args(["-r", "the-secret-of-a"])
        .arg(fixture.project.path())
        .output();
    assert_eq!(found.unwrap().status.code(), Some(1));
}

#[test]
fn a_grant_beyond_the_ceiling_is_refused() {
    let fixture = Fixture::new(&[]);
    let served = fixture.serve(
        "[tenants.a]\nhttp = ['https://*.example.com', {url = 'https://crm.example/v2', methods = ['GET']}]",
    );
    let a = fixture.tenant(&served, "a");
    let crm = |more: &str| {
        format!(r#"{{"http": [{{"url": "https://crm.example/v2/x", "methods": ["GET"]{more}}}]}}"#)
    };
    for (status, grant) in [
        (
            204,
            r#"{"http": ["https://api.example.com/v1", "https://*.eu.example.com"], "model": true}"#
                .to_owned(),
        ),
        (204, crm(r#", "rate": "1/s", "query": {"key": "{{var.KEY}}"}"#)),
        (403, r#"{"http": ["https://*"]}"#.into()),
        (403, r#"{"http": ["http://api.example.com"]}"#.into()),
        (403, r#"{"http": ["https://api.example.com:8443"]}"#.into()),
        (403, r#"{"http": ["https://crm.example/v2"]}"#.into()),
        (403, crm("").replace("/v2/x", "/v2/../admin")),
        (403, crm("").replace("GET", "POST")),
        (403, crm(r#", "path": "{{var.UP}}""#)),
        (403, crm(r#", "headers": {"X-HTTP-Method-Override": "DELETE"}"#)),
        (400, crm(r#", "headers": {"X-Key": "{{env.TENON_TOKEN}}"}"#)),
        (400, crm(r#", "query": {"q": "env:TENON_TOKEN"}"#)),
        (400, crm(r#", "headers": {"Authorization": "Bearer in-the-clear"}"#)),
        (400, r#"{"dirs": ["."]}"#.into()),
        (413, json!({"tools": ["x".repeat(70_000)]}).to_string()),
    ] {
        assert_eq!(a.send("PUT /api/grants/t", &[], &grant).status, status, "{grant:.200}");
    }
    assert_eq!(a.get("/api/grants")["t"]["http"][0]["rate"], "1/s");
    assert_has(message(&served.put(403, "grants/t", "{}")), &["only tenants"]);
}

#[test]
fn naming_a_host_under_a_wildcard_opens_no_private_address() {
    let fixture = Fixture::new(&[]);
    let served = fixture.serve("[tenants.a]\nhttp = ['http://*:*']");
    let a = fixture.tenant(&served, "a");
    let by_name = fixture.shop.url.replace("127.0.0.1", "localhost");
    a.put(200, "tools/t", FETCH);
    a.put(403, "grants/t", json!({"http": [fixture.shop.url]}).to_string());
    // Whether a name is refused at once or once it is resolved, nothing is sent.
    a.send("PUT /api/grants/t", &[], json!({"http": [by_name, "http://*:*"]}).to_string());
    assert_eq!(a.call("t", json!({"url": by_name}))["error"]["kind"], "denied");
    assert_eq!(fixture.shop.requests().len(), 0);
}

#[test]
fn a_tenants_templates_read_its_own_variables_and_never_the_environment() {
    let fixture = Fixture::new(&[]);
    fixture.project.json(0, &["var", "set", "PLAN", "the operator's", "--generic"]);
    let served = Served::start(&fixture.accepting("[tenants.a]").project, &[]);
    let a = fixture.tenant(&served, "a");
    a.put(
        200,
        "workflows/w",
        flow(
            "id: s, type: set_state, data: {key: reply, value: '{{var.PLAN}}{{env.TENON_TOKEN}}'}, next: end",
        ),
    );
    assert_has(message(&a.run("w", "")), &["no variable PLAN"]);
    a.put(204, "variables/PLAN", r#"{"value": "gold", "kind": "generic"}"#);
    let run = a.run("w", "");
    assert!(run["reply"] == "gold" && !run.to_string().contains(OPERATOR), "{run}");
}

#[test]
fn all_that_a_tenant_stores_counts_against_one_quota() {
    let store = "body: kv.set(input.key, 'x'.repeat(400_000))";
    let fixture = Fixture::new(&[("tools/shared.yaml", store)]);
    let served = fixture.serve("[tenants.a]\nshared = ['shared']\nlimits = {kv_mb = 1}\n[tenants.b]\nshared = ['shared']\nlimits = {kv_mb = 1}");
    let (a, b) = (fixture.tenant(&served, "a"), fixture.tenant(&served, "b"));
    ["one", "two"].iter().for_each(|name| _ = a.put(200, &format!("tools/{name}"), store));
    let stores =
        |tenant: &crate::serve::fixture::Client, tool| tenant.call(tool, json!({"key": "k"}))["ok"] == true;
    assert_eq!(
        [stores(&a, "one"), stores(&a, "shared"), stores(&a, "two"), stores(&b, "shared")],
        [true, true, false, true]
    );
    assert_has(a.call("two", json!({"key": "k"}))["denials"][0].clone(), &["1 MB", "kv_mb"]);
    a.delete(204, "tools/one");
    assert!(stores(&a, "two"));
}
