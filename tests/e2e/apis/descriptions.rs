//! Files that are large, or wrong in whole or in part.

use std::fs;

use serde_json::json;

use super::{call, node, sent, shop, table};
use crate::agents::fixture::{column, text};
use crate::serve::fixture::named;
use crate::support::{assert_has, repository};

const MIXED: &str = "openapi: 3.1.0
paths:
  /pets/{pet id}:
    get:
      summary: See issue #12
      parameters: [{name: pet id, in: path, schema: {$ref: '#/components/schemas/Id'}}]
  /a: {get: {operationId: remote, parameters: [{$ref: '$SHOP/parameter.json'}]}}
  /b: {post: {operationId: local, requestBody: {content: {application/json: {schema: {$ref: 'schema.json'}}}}}}
  /c: {get: {operationId: circle, parameters: [{$ref: '#/paths/~1c/get/parameters/0'}]}}
  /d/{id}: {get: {operationId: undeclared}}
  /../admin: {get: {operationId: above}}
  /e: {get: {operationId: twice}, put: {operationId: twice}, trace: {operationId: echo}}
components:
  schemas:
    Id: {type: [integer, string]}";

#[test]
fn an_operation_that_cannot_be_used_is_named_and_blocks_no_other() {
    let fixture = shop("");
    fixture.write("shop.yaml", MIXED).write("schema.json", "{}");
    let warnings = [
        "`api:shop:remote` cannot be used",
        "\"schema.json\", which is outside the file",
        "`api:shop:circle` cannot be used",
        "does not declare the path parameter \"id\"",
        "`api:shop:above` cannot be used",
        "an earlier operation has the id `twice`",
        "TRACE",
    ];
    assert_has(fixture.project.tenon(&["check"]).expect(0).stderr, &warnings);
    let listed = fixture.project.json(0, &["tool", "list"]);
    assert_eq!(column(&listed, "name"), json!(["api:shop:get_pets_pet_id", "api:shop:twice"]));
    assert_has(
        fixture.project.tenon(&["tool", "call", "api:shop:remote", "{}"]).expect(2).stderr,
        &warnings[..1],
    );
    call(&fixture, 0, "get_pets_pet_id", json!({"pet id": 7}));
    assert_eq!(sent(&fixture), ["GET /v2/pets/7"]);
}

#[test]
fn a_file_that_cannot_be_read_blocks_only_its_own_tools() {
    let fixture = shop("");
    fixture
        .write("tools/t.yaml", "body: return 1")
        .settings(&format!("require_approval = ['api:shop:pay']\n{}", table("")));
    for (content, said) in
        [("swagger: '2.0'", "Swagger 2"), ("a: [", "not valid YAML"), ("openapi: 3.1.0", "no operations")]
    {
        assert_has(
            fixture.write("shop.yaml", content).project.tenon(&["check"]).expect(2).stderr,
            &["shop.yaml", said],
        );
        fixture.project.tenon(&["tool", "call", "t", "{}"]).expect(0);
    }
    fixture.write("data/shop.yaml", super::SHOP);
    fixture.settings(
        &table("[grants.t]\ndirs = [{ path = 'data', write = true }]").replace("shop.yaml", "data/shop.yaml"),
    );
    assert_has(
        fixture.project.tenon(&["tool", "call", "api:shop:listOrders", "{}"]).expect(2).stderr,
        &["a guest may write"],
    );
}

#[test]
fn broken_settings_do_not_make_an_api_look_missing() {
    let fixture = shop("only = 7");
    fixture.flow(&node("listOrders", ""));
    fixture.write("agents/a.yaml", "instructions: Help\ntools: ['api:shop', 'mcp:wiki', missing]");
    let problems = fixture.project.json(2, &["check"])["problems"].take();
    let said = json!(["this setting cannot be the integer `7`", "there is no tool `missing`"]);
    assert_eq!(column(&problems, "message"), said);
}

#[test]
fn the_whole_of_githubs_description_loads_and_is_not_pinned() {
    let (fixture, package) = (shop(""), repository().join("tests/apis/node_modules/@octokit/openapi"));
    let spec = package.join("generated/api.github.com.json");
    fixture.settings(&table("").replace("shop.yaml", spec.to_str().unwrap()));
    // That is every operation of the version in the lock file.
    let listed = fixture.project.json(0, &["tool", "list"]);
    assert_eq!(listed.as_array().unwrap().len(), 1234);
    let gated = |id| named(&listed, &format!("api:shop:{id}"))["require_approval"].clone();
    assert_eq!([gated("repos/get"), gated("repos/delete")], [false, true]);
    assert_has(fixture.project.tenon(&["tool", "list"]).stdout, &[" Get a repository\n"]);

    // Later commands read the cached operations.
    let cache =
        fs::read_dir(fixture.project.path().join(".tenon/apis")).unwrap().next().unwrap().unwrap().path();
    let written = || fs::metadata(&cache).unwrap().modified().unwrap();
    let before = written();
    fixture.flow(&node("issues/create", "owner: acme, repo: app, body: {title: Broken}"));
    let run = fixture.resume(0, &fixture.run(3, ""), &["--approve"]);
    assert_eq!(written(), before);
    assert_eq!(sent(&fixture), ["POST /v2/repos/acme/app/issues"]);
    assert_eq!(fixture.orders(), json!([{"title": "Broken"}]));
    fixture.project.tenon(&["runs", "export", text(&run["run_id"]), "-o", "run.json"]).expect(0);
    assert!(fs::metadata(fixture.project.path().join("run.json")).unwrap().len() < 32 << 10);
}
