//! The refs `api:NAME` and `api:NAME:OPERATION_ID`, wherever tools are named, and who may call them.

use std::fs;

use serde_json::json;

use super::{SHOP, call, node, sent, shop, table};
use crate::agents::fixture::{agent, flow, text};
use crate::support::assert_has;

const PAUSED: i32 = 3;

#[test]
fn an_agent_gets_what_both_the_operator_and_its_binding_let_through() {
    let fixture = shop("only = ['*Order*', 'invoices/get']\nexclude = ['deleteOrder']");
    fixture.agent("tools: [{ref: 'api:shop', exclude: [listOrders]}]");
    let run = fixture.run(PAUSED, "call getOrder {\"id\":7}\n\ncall createOrder {\"body\":{\"item\":\"a\"}}");
    let prompt = fixture.last_prompt();
    assert_eq!(prompt.tool_names(), ["createOrder", "getOrder", "invoices_get"]);
    assert_eq!(prompt.parameter_names("getOrder"), ["id", "query_id"]);
    assert_eq!(sent(&fixture), ["GET /v2/orders/7"]);
    let run = fixture.resume(0, &run, &["--approve"]);
    assert_eq!(sent(&fixture), ["GET /v2/orders/7", "POST /v2/orders"]);
    fixture.assert_replays(&run);

    for (tools, said) in [
        ("'api:shop:deleteOrder'", "leaves out `deleteOrder`"),
        ("'api:shop:getOrdr'", "did you mean `getOrder`?"),
        ("{ref: 'api:shop', exclude: [createOrdr]}", "did you mean `createOrder`?"),
        ("'api:shp'", "did you mean `shop`?"),
    ] {
        assert_has(
            fixture.agent(&format!("tools: [{tools}]")).project.tenon(&["check"]).expect(2).stderr,
            &[said],
        );
    }
}

#[test]
fn approval_goes_by_method() {
    let fixture = shop("");
    for (above, keys, get, delete) in [
        ("", "", 0, PAUSED),
        ("", "require_approval = ['get']", PAUSED, 0),
        ("", "skip_approval = ['delete*']", 0, 0),
        ("require_approval = ['api:shop:getOrder']", "require_approval = []", PAUSED, 0),
        ("require_approval = ['api:shop']", "skip_approval = ['*']", PAUSED, PAUSED),
    ] {
        fixture.settings(&format!("{above}\n{}", table(keys)));
        let before = sent(&fixture).len();
        call(&fixture, get, "getOrder", json!({"id": "1"}));
        call(&fixture, delete, "deleteOrder", json!({"id": "1"}));
        assert_eq!(sent(&fixture).len() - before, usize::from(get == 0) + usize::from(delete == 0));
    }
    for (settings, said) in [
        (table("require_approval = ['DELET']"), "did you mean `DELETE`?"),
        (table("exclude = ['deleteOrdr']"), "did you mean `deleteOrder`?"),
        (format!("require_approval = ['api:shop:getOrdr']\n{}", table("")), "did you mean `getOrder`?"),
        (table("").replace("$SHOP/v2", "$SHOP/*"), "`base_url` is one address"),
    ] {
        let output = fixture.settings(&settings).project.tenon(&[
            "tool",
            "call",
            "api:shop:getOrder",
            r#"{"id":"1"}"#,
        ]);
        assert_has(output.expect(2).stderr, &[said]);
    }
}

#[test]
fn a_guest_calls_only_the_operations_of_its_grant() {
    let fixture = shop("[grants.t]\ntools = ['api:shop:getOrder']");
    fixture.write("tools/t.yaml", "body: |\n  return await host.tool(input.tool, {id: '1'})");
    let through = |code, id: &str| {
        fixture
            .project
            .json(code, &["tool", "call", "t", &json!({"tool": format!("api:shop:{id}")}).to_string()])
    };
    assert_eq!(through(0, "getOrder")["result"], "done 1");
    assert_eq!(through(1, "deleteOrder")["error"]["kind"], "denied");
    fixture.settings(&table("[grants.t]\ntools = ['api:shop']"));
    assert_eq!(fixture.project.tenon(&["check"]).expect(0).stderr.matches("warning").count(), 0);
    let paused = through(PAUSED, "deleteOrder");
    fixture.resume(0, &paused, &["--approve"]);
    assert_eq!(sent(&fixture), ["GET /v2/orders/1", "DELETE /v2/orders/1"]);
}

#[test]
fn a_paused_run_keeps_its_operation_and_obeys_the_present_settings() {
    let fixture = shop("");
    fixture.flow(&node("deleteOrder", "id: '{{input}}'"));
    let [first, second] = ["1", "2"].map(|id| fixture.run(PAUSED, id));
    fs::remove_file(fixture.project.path().join("shop.yaml")).unwrap();
    fixture.settings(&table("").replace("/v2", "/v3"));
    let first = fixture.resume(0, &first, &["--approve"]);
    fixture.settings(&table("exclude = ['deleteOrder']"));
    assert_eq!(fixture.resume(1, &second, &["--approve"])["error"]["kind"], "denied");
    assert_eq!(sent(&fixture), ["DELETE /v3/orders/1"]);
    fixture.settings("").assert_replays(&first);
}

#[test]
fn a_bundle_needs_permission_and_cannot_redefine_an_operation() {
    let fixture = shop("");
    fixture.flow(&node("getOrder", "id: '1'"));
    fixture.project.tenon(&["export", "workflow", "w", "-o", "b.tenon"]).expect(0);
    let run = |code| fixture.project.json(code, &["run", "b.tenon"]);
    fixture.settings(&table("[bundles.b]\npath = 'b.tenon'"));
    assert_has(text(&run(1)["error"]["message"]), &[r#"apis = ["shop"]"#]);
    fixture.settings(&table("[bundles.b]\npath = 'b.tenon'\napis = ['shop']"));
    run(0);
    fixture.write("shop.yaml", &SHOP.replace("/orders/{id}:", "/public/{id}:"));
    assert_has(text(&run(1)["error"]["message"]), &["is not the operation"]);
    assert_eq!(sent(&fixture), ["GET /v2/orders/1"]);
}

#[test]
fn a_tenant_sees_and_calls_only_what_is_shared() {
    let fixture = shop("");
    let served = fixture.serve(&table(
        "[tenants.friend]\nshared = ['api:shop:getOrder']\nmodels = ['*']\n[tenants.outsider]",
    ));
    let (friend, outsider) = (fixture.tenant(&served, "friend"), fixture.tenant(&served, "outsider"));
    for (client, status, nodes) in [
        (&outsider, 422, node("getOrder", "id: '1'")),
        (&friend, 422, node("listOrders", "")),
        (&friend, 422, agent("tools: ['api:shop']")),
        (&friend, 200, agent("tools: [{ref: 'api:shop', only: [getOrder]}]")),
        (&friend, 200, node("getOrder", "id: '1'")),
    ] {
        assert!(!client.put(status, "workflows/w", flow(&nodes)).to_string().contains("deleteOrder"));
    }
    assert_eq!(friend.run("w", "")["status"], "completed");
    assert_eq!(fixture.shop.requests()[0].header("x-key"), Some("key-of-the-shop"));
    let listed =
        [&friend, &outsider].map(|client| client.get("/api/tools").to_string().matches("api:shop").count());
    assert_eq!(listed, [1, 0]);
}

#[test]
fn a_server_exposes_operations_over_mcp_and_follows_edits_of_the_file() {
    let fixture = shop("");
    let served =
        fixture.serve(&table("only = ['getOrder', 'invoices/get']\n[mcp_server]\nexpose = ['api:shop']"));
    let ask = |method: &str, params| {
        let headers =
            [("accept", "application/json, text/event-stream"), ("content-type", "application/json")];
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        String::from_utf8(served.send("POST /mcp", &headers, request.to_string()).bytes()).unwrap()
    };
    assert_has(ask("tools/list", json!({})), &["api_shop_getOrder", "api_shop_invoices_get"]);
    let get = || ask("tools/call", json!({"name": "api_shop_getOrder", "arguments": {"id": "1"}}));
    assert_has(get(), &["done 1"]);
    fixture.write("shop.yaml", &SHOP.replace("/orders/{id}:", "/sales/{id}:"));
    assert_has(get(), &["done 2"]);
    assert_eq!(sent(&fixture), ["GET /v2/orders/1", "GET /v2/sales/1"]);
}

const USERS: &str = "openapi: 3.1.0
paths:
  /users/{id}: {get: {operationId: one, parameters: [{name: id, in: path}]}}
  /users/export: {get: {operationId: all}}
  /users/purge: {delete: {operationId: purge}}
  /rpc?action=list: {get: {operationId: list, parameters: [{name: filter, in: query, schema: {}}]}}";

#[test]
fn arguments_cannot_spell_another_operation() {
    let fixture = shop("exclude = ['all']");
    fixture.write("shop.yaml", USERS);
    for (id, arguments, said) in [
        ("one", json!({"id": "export"}), "another operation's"),
        ("one", json!({"id": "Export"}), "another operation's"),
        ("list", json!({"filter": {"action": "delete"}}), "a parameter of its own"),
    ] {
        assert_has(text(&call(&fixture, 1, id, arguments)["error"]["message"]), &[said]);
    }
    call(&fixture, 0, "one", json!({"id": "purge"}));
    assert_eq!(sent(&fixture), ["GET /v2/users/purge"]);
}

#[test]
fn a_bundle_sends_only_what_the_projects_own_file_allows() {
    let fixture = shop("[bundles.b]\npath = 'b.tenon'\napis = ['shop']");
    for (id, parameters, said) in
        [("one", "id: export", "another operation's"), ("list", "filter: {sudo: root}", "string")]
    {
        fixture.write("shop.yaml", &USERS.replace("/users/export", "/export"));
        fixture.flow(&node(id, parameters));
        fixture.project.tenon(&["export", "workflow", "w", "-o", "b.tenon"]).expect(0);
        fixture.write("shop.yaml", &USERS.replace("schema: {}", "schema: {type: string}"));
        assert_has(text(&fixture.project.json(1, &["run", "b.tenon"])["error"]["message"]), &[said]);
    }
    assert!(sent(&fixture).is_empty());
}
