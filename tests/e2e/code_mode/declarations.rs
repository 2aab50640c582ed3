//! The model sees every kind of tool as a typed function.

use serde_json::json;

use super::{DOUBLE, program, result_of};
use crate::agents::fixture::{Fixture, REFUND, text};
use crate::agents::mcp::program as mcp_program;
use crate::support::assert_has;

const PETS: &str = "openapi: 3.0.3
paths:
  /pets/{id}:
    get:
      operationId: pets/get-one
      parameters: [{name: id, in: path, schema: {type: integer}}]
      responses:
        200: {content: {application/json: {schema: {$ref: '#/components/schemas/Pet'}}}}
components:
  schemas:
    Pet: {type: object, required: [name], properties: {name: {type: string}, age: {type: integer, nullable: true}}}";

#[test]
fn every_kind_of_tool_is_declared_and_can_be_called() {
    let fixture = Fixture::new(&[
        DOUBLE,
        REFUND,
        ("pets.yaml", PETS),
        ("agents/writer.yaml", "description: Writes"),
        ("agents/rater.yaml", "output_schema: {type: object, properties: {stars: {type: integer}}}"),
        (
            "workflows/echo.yaml",
            "nodes: [{id: start, type: start, next: end}, {id: end, type: stop, data: {reply: 'echo {{input}}'}}]",
        ),
    ]);
    fixture.project.add_guest("csv");
    let everything = json!(mcp_program("mcp-server-everything"));
    fixture.settings(&format!(
        "[plugins.csv]\npath = 'csv.wasm'\n[mcp.all]\ncommand = {everything}\n[apis.pets]\nspec = 'pets.yaml'\nbase_url = '$SHOP'"
    ));
    let mcp = "{ref: 'mcp:all', only: [get-structured-content]}";
    fixture.agent(&format!(
        "code_mode: true, tools: [double, refund, 'toolkit:csv', {mcp}, 'api:pets', 'agent:writer', 'agent:rater', 'workflow:echo']"
    ));
    let code = "return [await tools.pets_get_one({id: 1}), await tools.writer({input: 'hi'}), await tools.echo({input: 'x'}),
        typeof (await tools.get_structured_content({location: 'Chicago'})).temperature]";
    assert_eq!(result_of(&fixture, code), r#"["done 1","hi","echo x","number"]"#);

    let prompt = fixture.last_prompt();
    let description = text(&prompt.tool("run_code")["description"]);
    assert_has(
        description,
        &[
            "/** Doubles a number */\n  double(args: {n: number}): Promise<number>;",
            "refund(args: {amount: number, order?: string}): Promise<unknown>;",
            "pets_get_one(args: {id: number}): Promise<{name: string, age?: number | null}>;",
            "input: string}): Promise<string>;",
            "Promise<{stars?: number}>;",
            "temperature: number",
        ],
    );
    let write = description.lines().find(|line| line.starts_with("  write(")).unwrap();
    assert!(write.ends_with("Promise<string>;"), "{write}");
    // A TypeScript parser accepts the whole text.
    let declarations = &description[description.find("declare const").unwrap()..];
    fixture
        .write("tools/typed.ts", &format!("{declarations}\nreturn 1"))
        .write("tools/typed.yaml", "source: typed.ts");
    fixture.project.tenon(&["tool", "call", "typed"]).expect(0);
}

#[test]
fn a_result_that_does_not_fit_its_schema_is_a_warning() {
    let fixture =
        Fixture::new(&[("tools/count.yaml", "output_schema: {type: integer}\nbody: return 'three'")]);
    let run = fixture.agent("code_mode: true, tools: [count]").run(0, &program("return tools.count()"));
    assert_eq!(run["reply"], "three");
    assert_has(run["warnings"][0]["message"].clone(), &["the result of `count` does not fit its schema"]);
}
