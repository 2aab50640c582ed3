//! Tools that are one HTTP request.

use serde_json::{Value, json};

use super::fixture::{Fixture, text};
use super::model::Prompt;
use crate::support::{Request, Response, assert_has};

/// The agent's one tool is `hook`, and the shop's `/orders/` is granted to it.
fn hooked(config: &str, shop: impl Fn(&Request) -> Response + Send + Sync + 'static) -> Fixture {
    let tool = format!(
        "type: webhook\ninput_schema: [{{name: id, type: string, required: true}}]\nconfig: {config}"
    );
    let fixture = Fixture::with_servers(&[("tools/hook.yaml", &tool)], Prompt::obey, move |request| {
        Some(shop(request))
    });
    fixture.settings("[grants.hook]\nhttp = ['$SHOP/orders/']").agent("tools: [hook]");
    fixture
}

#[track_caller]
fn call(fixture: &Fixture, arguments: Value) -> String {
    text(&fixture.run(0, &format!("call hook {arguments}"))["reply"]).to_owned()
}

#[test]
fn arguments_are_escaped_in_the_address_and_repeated_in_the_query() {
    let fixture =
        hooked("{method: GET, url: '$SHOP/orders/{id}?v=1'}", |request| Response::ok(&request.path));
    assert_eq!(
        call(&fixture, json!({"id": "a b?c#é"})),
        "/orders/a%20b%3Fc%23%C3%A9?v=1&id=a+b%3Fc%23%C3%A9"
    );
    assert_eq!(call(&fixture, json!({"id": "{id}", "v": 2})), "/orders/%7Bid%7D?v=1&id=%7Bid%7D");
    for id in ["..", "../admin"] {
        assert_has(call(&fixture, json!({"id": id})), &["Error: "]);
    }
    assert_eq!(fixture.shop.requests().len(), 2);
}

#[test]
fn an_argument_that_is_not_declared_is_not_sent() {
    let fixture = hooked("{method: GET, url: '$SHOP/orders/find'}", |_| Response::ok("found"));
    call(&fixture, json!({"id": "7", "role": "admin"}));
    assert!(fixture.shop.requests().iter().all(|request| !request.path.contains("admin")));
}

#[test]
fn headers_take_arguments_or_secrets_and_the_body_is_json() {
    let config =
        "{url: '$SHOP/orders/new', headers: {X-Order: 'no. {id}', Authorization: 'Bearer {{var.SHOP_KEY}}'}}";
    let fixture = hooked(config, |request| Response::ok(request.header("authorization").unwrap()));
    assert_has(call(&fixture, json!({"id": "7"})), &["Error: ", "SHOP_KEY"]);
    fixture.project.tenon(&["var", "set", "SHOP_KEY", "shop-key-4711"]).expect(0);
    assert_has(call(&fixture, json!({"id": "7\r\nX-Role: admin"})), &["Error: "]);
    assert_eq!(call(&fixture, json!({"id": "{{var.SHOP_KEY}}"})), "Bearer [redacted]");

    let [request] = &fixture.shop.requests()[..] else { panic!("{:?}", fixture.shop.requests()) };
    assert_eq!((&*request.method, &*request.body), ("POST", r#"{"id":"{{var.SHOP_KEY}}"}"#));
    assert_eq!(
        ["x-order", "authorization", "content-type"].map(|name| request.header(name).unwrap()),
        ["no. {{var.SHOP_KEY}}", "Bearer shop-key-4711", "application/json"]
    );
}

#[test]
fn a_webhook_reaches_only_what_it_is_granted() {
    let fixture = hooked("{url: '$SHOP/{id}/new'}", |_| Response::ok("made"));
    assert_has(call(&fixture, json!({"id": "users"})), &["Error: ", "[grants.hook]"]);
    fixture.settings("");
    assert_has(fixture.project.tenon(&["check"]).expect(0).stderr, &["warning", "[grants.hook]"]);
    assert_eq!(
        fixture.project.json(1, &["tool", "call", "hook", r#"{"id":"orders"}"#])["error"]["kind"],
        "denied"
    );
    assert_eq!(fixture.shop.requests().len(), 0);
}

#[test]
fn a_failure_is_an_error_and_a_long_response_is_cut_between_characters() {
    let fixture =
        hooked("{method: GET, url: '$SHOP/orders/{id}'}", |request| match request.path.contains("long") {
            true => Response::ok("€".repeat(5000)),
            false => Response { status: 404, ..Response::ok("no such order") },
        });
    assert_has(call(&fixture, json!({"id": "7"})), &["Error: HTTP 404", "no such order"]);
    assert_eq!(call(&fixture, json!({"id": "long"})), "€".repeat(2666) + "…");

    fixture.flow("id: t, type: tool, data: {tool_ref: hook, parameters: {id: '7'}}, next: end");
    assert_eq!(fixture.run(1, "")["error"]["kind"], "tool_error");
}
