//! The operations of OpenAPI files, as tools.

mod descriptions;
mod paging;
mod refs;
mod requests;

use serde_json::Value;

use crate::agents::fixture::Fixture;

pub const SHOP: &str = include_str!("../../apis/shop.yaml");

/// `[apis.shop]`, with the fixture's own server as its base URL.
pub fn table(keys: &str) -> String {
    let headers = "headers = { X-Key = 'key-of-the-shop' }";
    format!("[apis.shop]\nspec = 'shop.yaml'\nbase_url = '$SHOP/v2'\n{headers}\n{keys}\n")
}

fn shop(keys: &str) -> Fixture {
    let fixture = Fixture::new(&[("shop.yaml", SHOP)]);
    fixture.settings(&table(keys));
    fixture
}

#[track_caller]
fn call(fixture: &Fixture, code: i32, id: &str, arguments: Value) -> Value {
    fixture.project.json(code, &["tool", "call", &format!("api:shop:{id}"), &arguments.to_string()])
}

/// The method and the path of each request so far.
fn sent(fixture: &Fixture) -> Vec<String> {
    fixture.shop.requests().iter().map(|request| format!("{} {}", request.method, request.path)).collect()
}

/// The line of a tool node that ends the workflow.
fn node(id: &str, parameters: &str) -> String {
    format!("id: n, type: tool, data: {{tool_ref: 'api:shop:{id}', parameters: {{{parameters}}}}}, next: end")
}
