// Text in a JSON field that cannot be read is kept, and nothing is saved or sent in its place.
import assert from "node:assert/strict";
import { test } from "node:test";
import { eventually, holds, open, postsTo, SCRIPTED } from "./support.mjs";

const WORKFLOW = `nodes:
  - {id: start, type: start, next: set}
  - {id: set, type: set_state, data: {key: a, value: 1}, next: done}
  - {id: done, type: stop, data: {reply: "paid {{amount}}"}}
`;
const TYPO = '{"amount": 5,}';

test("a typo in a test input, a state or an initial state sends nothing", async (t) => {
  const files = {
    "tenon.toml": SCRIPTED,
    "tools/pay.yaml": "input_schema: {type: object, properties: {amount: {type: number}}}\nbody: return `paid ${input.amount}`\n",
    "nodes/step.yaml": "body: return 'default'\n",
    "workflows/w.yaml": WORKFLOW,
    "agents/clerk.yaml": "instructions: Be brief.\n",
  };
  const { page, visit, tab, field, button, sees } = await open(t, files, "tools/pay");
  const sent = postsTo(page, /(call|runs|chat)$/);
  const box = (name) => page.getByRole("textbox", { name, exact: true });
  const mistype = async (name, action, path, typo = TYPO) => {
    await box(name).fill('{"amount": 500}');
    await box(name).fill(typo);
    await button(action).click();
    await sees(`Nothing was sent: ${path} is not valid JSON`);
  };
  await tab("JSON");
  await mistype("Input", "Test", "input");
  await visit("nodes/step");
  await mistype("State", "Save and call", "state", "[5]");
  await visit("agents/clerk");
  await field("Message").fill("Hello");
  await button("State for tools").click();
  await mistype("State", "Send", "state");
  await holds(field("Message"), "Hello");
  await visit("workflows/w");
  await button("Run").click();
  await page.getByText("Initial state").click();
  await mistype("Initial state", "Start the run", "state");
  assert.deepEqual(sent, []);

  await visit("tools/pay");
  await holds(box("Input"), TYPO);
  await box("Input").fill('{"amount": 5}');
  await button("Test").click();
  await sees("paid 5");
});

test("a typo in headers or a schema is kept and marked unsaved, also across a reload", async (t) => {
  const text = "type: webhook\ninput_schema:\n  type: object\nconfig:\n  url: https://shop.example.com/\n  headers: {X-A: one}\n";
  const { project, page, tab, field, write, sees, save } = await open(t, { "tools/hook.yaml": text }, "tools/hook");
  await field("Headers").fill('{"X-A": two}');
  await page.keyboard.press("Control+s");
  await sees("Not saved: config.headers is not valid JSON");
  await tab("Schema");
  await tab("JSON");
  await write("Input, as JSON Schema", '{"type": "object", "title": Hook}');
  await tab("Settings");
  await page.reload();
  await sees("Unsaved");
  await holds(field("Headers"), '{"X-A": two}');
  await field("Headers").fill('{"X-A": "two"}');
  await page.keyboard.press("Control+Enter");
  await sees("Not saved: input_schema is not valid JSON");
  assert.equal(project.read("tools/hook.yaml"), text);

  await tab("Schema");
  await sees('"title": Hook', page.getByRole("textbox", { name: "Input, as JSON Schema" }));
  await write("Input, as JSON Schema", '{"type": "object", "title": "Hook"}');
  await save();
  assert.equal(project.read("tools/hook.yaml"), text.replace("one", "two").replace("object\n", "object\n  title: Hook\n"));
});

test("a typo in a node's data or in a value is not run, exported or duplicated, and can be undone", async (t) => {
  const { project, page, choose, tab, field, button, menu, write, sees } = await open(t, { "workflows/w.yaml": WORKFLOW }, "workflows/w");
  await choose("set");
  await field("Value").fill(TYPO);
  await menu("Export as Studio JSON");
  await sees("Not exported: nodes.1.data.value is not valid JSON");
  await menu("Duplicate");
  await button("Create").click();
  await sees("Not copied");
  await page.keyboard.press("Escape");
  await button("Undo").click();
  await holds(field("Value"), "1");

  await tab("JSON");
  await write("The node’s data", TYPO);
  await choose("done");
  await page.keyboard.press("Control+Enter");
  await sees("Not saved: nodes.1.data is not valid JSON");
  await choose("set");
  await eventually(async () => assert.equal(await page.getByRole("textbox", { name: "The node’s data" }).innerText(), TYPO));
  assert.deepEqual([project.files(), project.read("workflows/w.yaml"), project.tenon("runs", "list")], [["workflows/w.yaml"], WORKFLOW, []]);
});
