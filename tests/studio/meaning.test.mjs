// An edit changes what it is meant to, and nothing else.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { eventually, open } from "./support.mjs";

const FILE = "workflows/w.yaml";
const LONG = "1234567890123456789";

test("a code with a leading zero and a long id keep their digits, in forms, exports and approvals", async (t) => {
  const text = `nodes:
  - {id: start, type: start, next: pay}
  - {id: pay, type: tool, data: {tool_ref: pay, parameters: {zip: 01234, account: ${LONG}, amount: 1}}, next: done}
  - {id: done, type: stop}
`;
  const files = { [FILE]: text, "tools/pay.yaml": "require_approval: true\nbody: return 1\n" };
  const { project, page, choose, field, menu, button, sees } = await open(t, files, "workflows/w");
  const [download] = await Promise.all([page.waitForEvent("download"), menu("Export as Studio JSON")]);
  assert.match(readFileSync(await download.path(), "utf8"), new RegExp(`"zip": "01234",\\s+"account": ${LONG},`));

  await choose("pay");
  await field("Parameters").fill((await field("Parameters").inputValue()).replace('"amount": 1', '"amount": 2'));
  await page.keyboard.press("Control+Enter");
  const shown = await field("Arguments of pay").inputValue();
  assert.equal(project.read(FILE), text.replace("amount: 1", "amount: 2"));
  assert.ok(shown.includes(LONG), shown);
  await field("Arguments of pay").fill(shown.replace('"amount": 2', '"amount": 3'));
  const [request] = await Promise.all([page.waitForRequest("**/resume"), button("Approve as edited").click()]);
  assert.ok(request.postData().includes(`"account":${LONG}`));
  await sees("Completed");
});

test("renaming a loop, a branch or a case takes along what depends on it", async (t) => {
  const text = `nodes:
  - {id: start, type: start, next: again}
  - {id: again, type: loop, next: {continue: both, exit: pick}}
  - {id: both, type: fork, next: {first: a, second: b, default: merge}}
  - {id: a, type: set_state, data: {value: "{{__loop_iterations.again}}"}, next: merge}
  - {id: b, type: set_state, data: {value: 2}, next: merge}
  - {id: merge, type: join, next: again}
  - {id: pick, type: switch, data: {cases: [{id: hot}, {id: cold}]}, next: {hot: done, cold: done, default: done}}
  - {id: done, type: stop}
`;
  const { project, page, choose, field, button, save, node } = await open(t, { [FILE]: text }, "workflows/w");
  // Neither name is confirmed with Enter.
  await choose("again");
  await field("Id").fill("twice");
  await choose("both");
  await field("Name of first").fill("early");
  await page.keyboard.press("Control+s");
  const renamed = text.replaceAll("again", "twice").replace("first", "early");
  await eventually(() => assert.equal(project.read(FILE), renamed));

  await choose("pick");
  const firstCase = field("Id", field("Cases")).first();
  await firstCase.fill("");
  await firstCase.pressSequentially("colder");
  await button("Remove item 2").click();
  // A click that slips writes no positions.
  await node("done").hover();
  const { x, y, width, height } = await node("done").boundingBox();
  await page.mouse.down();
  await page.mouse.move(x + width / 2 + 2, y + height / 2);
  await page.mouse.move(x + width / 2 + 4, y + height / 2);
  await page.mouse.up();
  await save();
  assert.equal(project.read(FILE), renamed.replace(", {id: cold}", "").replace(" cold: done,", "").replaceAll("hot", "colder"));
});

test("a pasted loop counts its own passes, and a pasted agent has the copy of its tool", async (t) => {
  const text = `nodes:
  - {id: start, type: start, next: loop}
  - {id: loop, type: loop, data: {max_steps: 3, on_limit: exit}, next: {continue: count, exit: done}}
  - {id: count, type: set_state, data: {key: pass, value: "{{__loop_iterations.loop}}"}, next: keep}
  - {id: keep, type: set_state, data: {key: passes, append_from_key: pass}, next: loop}
  - {id: done, type: stop, data: {reply: "{{passes}}"}}
`;
  const bound = `nodes:
  - {id: clerk, type: agent, data: {tools: [{ref: "node:helper", parameters: {input: hi}}]}}
  - {id: helper, type: agent, data: {tool_mode: true}}
`;
  const permissions = ["clipboard-read", "clipboard-write"];
  const { project, page, visit, choose, node, save } = await open(t, { [FILE]: text, "workflows/bound.yaml": bound }, "workflows/w", { permissions });
  const duplicate = async (id) => {
    await choose(id);
    for (const keys of ["Control+a", "Control+c", "Control+v"]) await page.keyboard.press(keys);
    await node(`${id}_2`).waitFor();
  };
  await duplicate("loop");
  await save();
  project.write(FILE, project.read(FILE).replace("exit: done}", "exit: loop_2}"));
  assert.deepEqual(project.tenon("run", "w").reply.trim().split("\n"), ["1", "2", "3", "1", "2", "3"]);

  await visit("workflows/bound");
  await duplicate("clerk");
  await save();
  assert.deepEqual(project.read("workflows/bound.yaml").match(/node:\w+/g), ["node:helper", "node:helper_2"]);
});

test("branches with numbers for names keep their order when exported or renamed", async (t) => {
  const text = `nodes:
  - {id: start, type: start, next: both}
  - {id: both, type: fork, next: {"2": a, "1": b, default: merge}}
  - {id: a, type: set_state, data: {key: winner, value: a}, next: merge}
  - {id: b, type: set_state, data: {key: winner, value: b}, next: merge}
  - {id: merge, type: join, next: done}
  - {id: done, type: stop, data: {reply: "{{winner}}"}}
`;
  const { project, page, menu, choose, field, save } = await open(t, { [FILE]: text }, "workflows/w");
  const exported = async (name) => {
    const [download] = await Promise.all([page.waitForEvent("download"), menu("Export as Studio JSON")]);
    project.write(`workflows/${name}.json`, readFileSync(await download.path()));
    return project.tenon("run", name).reply;
  };
  assert.deepEqual([project.tenon("run", "w").reply, await exported("copy")], ["b", "b"]);

  await choose("both");
  await field("Name of 1").fill("0");
  await field("Name of 1").press("Enter");
  await save();
  assert.equal(project.read(FILE), text.replace('"1"', '"0"'));
  assert.equal(await exported("renamed"), "b");
});
