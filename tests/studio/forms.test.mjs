// Every field has a place in a form, and what a form shows is what is saved or sent.
import assert from "node:assert/strict";
import { test } from "node:test";
import { eventually, holds, open, SCRIPTED } from "./support.mjs";

const FILE = "workflows/w.yaml";
const EMPTY = "nodes:\n  - {id: start, type: start, next: done}\n  - {id: done, type: stop}\n";
const URGENT = "{type: object, properties: {urgent: {type: boolean}}, required: [urgent]}";

test("a required switch that is left off is false: in a test, a run's state and a node's data", async (t) => {
  const files = {
    "tools/t.yaml": `input_schema: ${URGENT}\nbody: return input\n`,
    "nodes/flag.yaml": `config_schema: ${URGENT}\nbody: state.set("seen", data.urgent)\n`,
    [FILE]: `input_schema: ${URGENT}\n${EMPTY.replace("stop", 'stop, data: {reply: "{{urgent}} and {{seen}}"}')}`,
  };
  const { page, button, sees, visit, choose } = await open(t, files, "tools/t");
  await button("Test").click();
  await sees('"urgent": false', page.getByRole("figure", { name: "Result" }));
  await visit("workflows/w");
  await choose("start");
  await button("flag").click();
  await page.keyboard.press("Control+Enter");
  await sees("false and false", page.getByRole("figure", { name: "Reply" }));
});

test("the test form follows the schema's renamed and removed fields, and a list says what it holds", async (t) => {
  const text = "input_schema: {type: object, properties: {city: {type: string}, days: {type: string}}}\nbody: return input\n";
  const { project, page, button, field, tab, sees } = await open(t, { "tools/t.yaml": text }, "tools/t");
  await field("City").fill("Porto");
  await field("Days").fill("3");
  await tab("Schema");
  await field("Name").first().fill("days");
  await page.keyboard.press("Enter");
  await sees("Another field has the name");
  await field("Name").first().fill("town");
  await button("Remove days").click();
  await button("Add a field").click();
  await field("Type").last().selectOption("array");
  await field("Type of the items").selectOption("object");
  await page.getByText("Its fields").click();
  // The inner button appears a moment after its section opens.
  await button("Add a field", page.getByRole("group", { name: "Field 2", exact: true })).click();
  await button("Add a field").last().click();
  await tab("Test");
  await holds(field("Town"), "Porto");
  await button("Test").click();
  await eventually(async () => assert.deepEqual(JSON.parse(await page.getByRole("figure", { name: "Result" }).locator("pre").textContent()), { town: "Porto" }));
  const { properties } = JSON.parse((await project.api("GET", "tools/t")).text).value.input_schema;
  assert.deepEqual(properties.field, { type: "array", items: { type: "object", properties: { field: { type: "string" } } } });
});

test("an agent's form has code mode, reasoning, fallback, provider options, a schema and APIs", async (t) => {
  const files = {
    "tenon.toml": `${SCRIPTED}[apis.crm]\nspec = "apis/crm.yaml"\nbase_url = "https://crm.example.com"\n`,
    "apis/crm.yaml": 'openapi: 3.1.0\ninfo: {title: CRM, version: "1"}\npaths: {/contacts: {get: {operationId: listContacts}}}\n',
    "agents/a.yaml": "instructions: Help.\n",
  };
  const { project, page, field, button, save } = await open(t, files, "agents/a");
  await page.getByText("Sampling, key and structured answer").click();
  await field("Output schema").fill('{"type": "object"}');
  await page.getByText("Reasoning, fallback and provider options").click();
  await field("Reasoning").selectOption("high");
  await button("Add", field("Fallback")).click();
  await field("Item 1", field("Fallback")).fill("scripted/other");
  await field("Provider options").fill('{"seed": 7}');
  await field("Tools").selectOption("api:crm");
  await page.locator("summary", { hasText: "api:crm" }).click();
  await button("Add", field("Only these tools")).click();
  await field("Code mode").selectOption("JavaScript");
  await field("Most tool calls in a program").fill("20");
  await field("The model sees").selectOption("A search for its tools");
  await save();
  assert.deepEqual(JSON.parse((await project.api("GET", "agents/a")).text).value, {
    instructions: "Help.",
    output_schema: { type: "object" },
    reasoning: "high",
    fallback: ["scripted/other"],
    provider_options: { seed: 7 },
    tools: [{ ref: "api:crm", only: ["listContacts"] }],
    code_mode: { language: "js", max_calls: 20 },
    find_tools: true,
  });
  assert.deepEqual(project.tenon("check").problems, []);
});

test("a wait gets its deadline and its timeout handle, and an approval its time", async (t) => {
  const text = `${EMPTY}  - {id: late, type: stop, data: {reply: Not paid}}\n  - {id: pay, type: tool, data: {tool_ref: "tool:pay"}, next: done}\n`;
  const { project, field, button, choose, save, drag, handle, page } = await open(t, { [FILE]: text, "tools/pay.yaml": "body: return 1\n" }, "workflows/w");
  await choose("start");
  await button("Add a node").click();
  await button("Wait for an event").click();
  await field("Event").fill("paid");
  await field("Key").fill("17");
  await field("Deadline, in ms").fill("60000");
  await field("default leads to").selectOption("pay");
  await field("timeout leads to").selectOption("late");
  await choose("pay");
  await page.getByText("Title, retries and time limit").click();
  await field("Time for an approval, in ms").fill("5000");
  await drag(handle("pay", "timeout"), handle("late", "in"));
  await save();
  const nodes = new Map(JSON.parse((await project.api("GET", "workflows/w")).text).value.nodes.map((node) => [node.id, node]));
  assert.deepEqual([nodes.get("wait").timeout_ms, nodes.get("wait").next], [60000, { default: "pay", timeout: "late" }]);
  assert.deepEqual([nodes.get("pay").approval_timeout_ms, nodes.get("pay").next], [5000, { default: "done", timeout: "late" }]);
  assert.ok(project.tenon("run", "w").pauses[0].deadline_ms > Date.now());
});

test("a fork, its branches and a join can be added in that order, and a branch takes no reserved name", async (t) => {
  const { project, page, field, button, choose, save, sees } = await open(t, { [FILE]: EMPTY }, "workflows/w");
  const addBranch = async (value) => {
    await choose("fork");
    await button("Set state").click();
    await field("Value").fill(value);
  };
  await choose("start");
  await button("Fork").click();
  await addBranch("1");
  await addBranch("2");
  await button("Join").click();
  await addBranch("3");

  await choose("fork");
  for (const name of ["error", "toolset", "default", "branch_2"]) {
    await field("Name of branch_1").fill(name);
    await page.keyboard.press("Enter");
    await sees(name, page.locator(".toasts"));
    await holds(field("Name of branch_1"), "branch_1");
  }
  await save();
  assert.deepEqual(project.tenon("check").problems, []);
  assert.deepEqual(project.tenon("run", "w").state.parallel_results, { branch_1: 1, branch_2: 2, branch_3: 3 });
});

test("a case keeps its edge when its id is cleared or taken, and Backspace in a menu deletes no node", async (t) => {
  const pick = "  - {id: pick, type: switch, data: {cases: [{id: hot}, {id: cold}]}, next: {hot: done, cold: done, default: done}}\n";
  const text = EMPTY.replace("next: done", "next: pick") + pick;
  const { project, page, field, button, choose, save, sees, node } = await open(t, { [FILE]: text }, "workflows/w");
  await choose("pick");
  const firstCase = field("Id", field("Cases")).first();
  for (const id of ["", "cold", "error"]) {
    await firstCase.fill(id);
    await page.keyboard.press("Enter");
    await holds(firstCase, "hot");
  }
  await sees("has a meaning of its own");
  await firstCase.fill("");
  await button("Remove item 1").click();

  await button("More").click();
  await page.getByRole("menuitem").first().press("Backspace");
  await page.keyboard.press("Delete");
  await page.keyboard.press("Escape");
  await save();
  assert.equal(project.read(FILE), text.replace("{id: hot}, ", "").replace("hot: done, ", ""));
  await node("pick").press("Backspace");
  await node("pick").waitFor({ state: "detached" });
});

test("a custom node's repeated handle is reported at its field", async (t) => {
  const { field, tab, sees, page } = await open(t, { "nodes/n.yaml": "handles: [hot, cold]\nbody: return 'hot'\n" }, "nodes/n");
  await tab("Settings");
  await field("Item 2", field("Handles")).fill("hot");
  await sees("is listed twice", page.getByRole("complementary", { name: "Panel" }));
});

test("a long workflow opens at its start, large enough to read, and F shows all of it", async (t) => {
  const steps = Array.from({ length: 14 }, (_, at) => `  - {id: n${at}, type: set_state, next: ${at < 13 ? `n${at + 1}` : "done"}}\n`);
  const { page, node } = await open(t, { [FILE]: EMPTY.replace("next: done", "next: n0") + steps.join("") }, "workflows/w");
  const isInSight = async (id) => {
    const [box, canvas] = [await node(id).boundingBox(), await page.locator(".react-flow").boundingBox()];
    return box.x >= canvas.x && box.x + box.width <= canvas.x + canvas.width;
  };
  await page.getByRole("img", { name: "Map" }).waitFor();
  await eventually(async () => assert.deepEqual([await isInSight("start"), await isInSight("done")], [true, false]));
  assert.ok((await node("start").boundingBox()).width > 140);
  await page.keyboard.press("f");
  await eventually(async () => assert.deepEqual([await isInSight("start"), await isInSight("done")], [true, true]));
});
