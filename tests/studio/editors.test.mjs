import assert from "node:assert/strict";
import { test } from "node:test";
import { eventually, open, Project, SCRIPTED } from "./support.mjs";

test("a compile error is marked on its line, whether the body is in YAML, JSON or a file", async (t) => {
  const files = {
    "tools/block.yaml": "description: A\nbody: |\n  return 1;\n",
    "tools/quoted.json": '{"description": "B", "body": "return 1;"}\n',
    "tools/apart.yaml": "description: C\nsource: apart.js\n",
    "tools/apart.js": "return 1;\n",
  };
  const { project, page, visit, write, sees, save } = await open(t, files);
  for (const name of ["block", "quoted", "apart"]) {
    await visit(`tools/${name}`);
    await page.getByRole("heading", { name }).waitFor();
    await write("Body", "const a = 1;\n\nconst b = 2 +* 3;\nreturn a;\n");
    await sees("Line 3", page.getByRole("list", { name: "Problems" }));
    await sees("const b", page.locator(".cm-line", { has: page.locator(".cm-lintRange-error") }));
    await write("Body", "return 2;\n");
    await page.getByRole("list", { name: "Problems" }).waitFor({ state: "detached" });
    await save();
    assert.equal(project.tenon("tool", "call", name).result, 2);
  }
  assert.equal(project.read("tools/apart.yaml"), files["tools/apart.yaml"]);
});

test("the PHP of NeuronAI Studio is edited where it stands", async (t) => {
  const files = {
    "tools/record.json": '{"type": "builder", "config": {"invoke_body": "return 1;"}}\n',
    "schemas/Tier.php": "<?php enum Tier: string { case Gold = 'gold'; }\n",
  };
  const { project, page, visit, write, sees, save } = await open(t, files, "tools/record");
  const problems = page.getByRole("list", { name: "Problems" });
  await sees("return 1;");
  await write("Body", "$a = 1;\nreturn $a +* 2;\n");
  await sees("Line 2", problems);
  await write("Body", "return $this->contextGet('a', 2);");
  await problems.waitFor({ state: "detached" });
  await save();
  assert.equal(project.tenon("tool", "call", "record").result, 2);

  await visit("schemas/Tier");
  await write("schemas/Tier.php", "<?php class Tier { public Gone $a; }");
  await sees("Gone", problems);
  await write("schemas/Tier.php", "<?php class Tier { public int $a; }");
  await problems.waitFor({ state: "detached" });
  await save();
  assert.equal(project.read("schemas/Tier.php"), "<?php class Tier { public int $a; }");
});

test("a test call has a form from the schema, and shows a denial that the body caught", async (t) => {
  const body = 'try { await host.tool("other", {}); } catch {}\n  return input.times * 2;';
  const files = { "tools/twice.yaml": `body: |\n  ${body}\n`, "tools/other.yaml": "body: return 1\n" };
  const { project, page, tab, button, field, sees } = await open(t, files, "tools/twice");
  await tab("Schema");
  await button("Add a field").click();
  await field("Name").fill("times");
  await field("Type").selectOption("integer");
  await field("Required").check();
  await tab("Test");
  await button("Save and call").click();
  await sees("invalid_input");
  await field("Times").fill("21");
  await page.keyboard.press("Control+Enter");
  await sees("42", page.getByRole("figure", { name: "Result" }));
  await sees(/Denied: .*grants\.twice/s);
  assert.match(project.read("tools/twice.yaml"), /times: \{type: integer\}[^]*required: \[times\]/);
});

test("a new tool or node runs as it is in each language, and a tool can be a search or a webhook", async (t) => {
  const { project, page, button, field, sees, visit, save } = await open(t, { "knowledge/notes/a.md": "Oak is hard." });
  // The first body of a language may have to build its engine.
  const firstBuild = { timeout: 180_000 };
  const create = async (noun, name, sort) => {
    await visit(`${noun}s`);
    await button(`New ${noun}`).click();
    await field("Name").fill(name);
    await field("Written as").selectOption(sort);
    await button("Create").click();
    await page.getByRole("heading", { name, exact: true }).waitFor(firstBuild);
  };
  const call = async (input, value, result) => {
    await field(input).fill(value);
    await button("Save and call").click();
    await page.getByRole("figure", { name: "Result" }).or(page.getByRole("alert")).first().waitFor(firstBuild);
    await sees(result, page.getByRole("figure", { name: "Result" }));
  };
  for (const language of ["TypeScript", "Python", "Rust"]) {
    await create("tool", `greet_${language}`, language);
    await call("Name", "oak", "Hello, oak!");
    await create("node", `compare_${language}`, language);
    await call("Bar", "-15", /high[^]*"margin": 15/);
  }
  await create("tool", "found", "A knowledge search, with no code");
  await call("Query", "oak", "Oak is hard");
  await create("tool", "hook", "A webhook, with no code");
  await field("Method").selectOption("PUT");
  await save();
  assert.match(project.read("tools/hook.yaml"), /\n {2}method: PUT\n/);
});

test("a language is recognised by each of its names", async (t) => {
  const files = { "tools/short.yaml": "language: py\nbody: return 1\n" };
  const { field } = await open(t, files, "tools/short");
  // Checking the body may have to build Python's engine.
  assert.equal(await field("Language").locator("option:checked").textContent({ timeout: 180_000 }), "Python");
});

test("a node's form has a control for each sort of field in its schema", async (t) => {
  const files = {
    "nodes/echo.yaml": `config_schema:
  type: object
  $defs: {Tier: {enum: [gold, tin]}}
  properties:
    tier: {anyOf: [{$ref: "#/$defs/Tier"}, {type: "null"}]}
    loud: {type: boolean, default: true}
    limit: {type: number}
    tags: {type: array, items: {type: string}}
    owner: {type: object, properties: {mail: {type: string}}}
    extra: {type: object}
body: state.set("got", data)
`,
    "workflows/w.yaml": "nodes:\n  - {id: s, type: start, next: e}\n  - {id: e, type: echo, next: d}\n  - {id: d, type: stop}\n",
  };
  const { project, field, choose, button, save } = await open(t, files, "workflows/w");
  await choose("e");
  await field("Tier").selectOption("tin");
  await field("Loud").uncheck();
  await field("Limit").pressSequentially("{{n}}");
  await button("Add").click();
  await field("Item 1").fill("007");
  await field("Mail").fill("true");
  await field("Extra").pressSequentially('{"a": 1.50}');
  await save();
  const expected = { tier: "tin", loud: false, limit: 3, tags: ["007"], owner: { mail: "true" }, extra: { a: 1.5 } };
  assert.deepEqual(project.tenon("run", "w", "--state", '{"n": 3}').state.got, expected);
});

test("the agent's form writes filters, servers, memory and budgets where the file keeps them", async (t) => {
  const file = "agents/a.json";
  const files = { "tenon.toml": SCRIPTED, [file]: JSON.stringify({ meta: { id: "a" }, definition: { context_window: 9 } }, null, 2) };
  const { project, page, field, button, save } = await open(t, files, "agents/a");
  // An arrow opens the list, and adds nothing.
  await field("Tools").press("ArrowDown");
  await page.keyboard.press("Escape");
  await field("Tools").selectOption("toolkit:calculator");
  await page.locator("summary", { hasText: "toolkit:calculator" }).click();
  await button("Add", field("Only these tools")).click();
  await field("Item 1").selectOption("multiply");
  await button("Add", field("MCP servers")).click();
  await field("Server").fill("files");
  await field("Context window").fill("4000");
  await field("Budget for state").fill("200");
  await save();
  assert.deepEqual(JSON.parse(project.read(file)).definition, {
    context_window: 4000,
    tools: [{ ref: "toolkit:calculator", only: ["multiply"] }],
    mcp_bindings: [{ mcp_server_slug: "files" }],
    memory_config: { budget_state: 200 },
  });
});

test("the playground shows tool calls, takes attachments and rejections, and reopens threads", async (t) => {
  const project = new Project();
  project.tenon("init", "--template", "support");
  const { page, field, button, sees } = await open(t, project, "agents/support");
  const playground = page.getByRole("complementary", { name: "Playground" });
  const send = async (message) => {
    await field("Message").fill(message);
    await page.keyboard.press("Enter");
  };
  const [chooser] = await Promise.all([page.waitForEvent("filechooser"), button("Attach files").click()]);
  await chooser.setFiles({ name: "receipt.txt", mimeType: "text/plain", buffer: Buffer.from("paid") });
  await button("Remove receipt.txt").waitFor();
  await send("Where is order 4821?");
  await playground.locator("summary", { hasText: "find_order" }).click();
  await sees("189.9", playground.getByRole("figure", { name: "Result" }));
  await sees("Completed", playground);
  await send("Please refund order 4821");
  await button("Reject").click();
  await sees("that refund was not approved");

  await eventually(async () => assert.equal(await playground.getByText("Completed").count(), 2));
  await button("New thread").click();
  await sees("Try this agent");
  await field("Thread").selectOption({ index: 1 });
  for (const text of ["Where is order 4821?", "receipt.txt", "issue_refund", "was not approved"]) {
    await playground.getByText(text).filter({ visible: true }).first().waitFor();
  }
});
