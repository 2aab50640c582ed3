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
