// What is approved is what was read, and what became of it is said.
import assert from "node:assert/strict";
import { test } from "node:test";
import { eventually, open, openShop, postsTo, Project } from "./support.mjs";

const REFUND = "{id: refund, type: tool, data: {tool_ref: refund, parameters: PARAMETERS}, next: done}";
const workflow = (...nodes) => `nodes:\n${[...nodes, "{id: done, type: stop}"].map((node) => `  - ${node}\n`).join("")}`;

/** Each of `orders` is a run that waits for the approval of its refund. */
async function start(t, orders, parameters = '{order: "{{input}}", amount: 100}', path = "inbox") {
  const shop = await openShop(t);
  const project = new Project({
    "tenon.toml": `[grants.refund]\nhttp = ["${shop.url}"]\n`,
    "tools/refund.yaml": `type: webhook\nrequire_approval: true\nconfig: {url: "${shop.url}/refunds"}\n`,
    "workflows/w.yaml": workflow("{id: start, type: start, next: refund}", REFUND.replace("PARAMETERS", parameters)),
  });
  const arrive = (order) => assert.equal(project.tenon("run", "w", order, "--id", order).status, "paused");
  orders.forEach(arrive);
  const studio = await open(t, project, path);
  const card = (order) => studio.page.getByRole("article").filter({ has: studio.page.locator(`a[href$="/${order}"]`) });
  const refunded = (...expected) => eventually(() => assert.deepEqual(shop.bodies().map((body) => JSON.parse(body).order), expected));
  return { ...studio, shop, arrive, card, refunded };
}

for (const path of ["inbox", "runs/A"]) {
  test(`an argument that is deleted on a card is not sent, at /${path}`, async (t) => {
    const { shop, field, button } = await start(t, ["A"], undefined, path);
    await field("Arguments of refund").fill('{"order": "A"}');
    await button("Approve as edited").click();
    await eventually(() => assert.deepEqual(shop.bodies(), ['{"order":"A"}']));
  });
}

test("a card shows and sends every digit, and keys in their order", async (t) => {
  const written = '{"id":1234567890123456789,"card":123456789012345678901234,"amount":12.50,"rate":0.1000000000000000055511,"lines":{"2":1,"1":1}}';
  const { shop, field, button } = await start(t, ["A"], written);
  const shown = await field("Arguments of refund").inputValue();
  assert.equal(shown.replace(/\s/g, ""), written);
  await field("Arguments of refund").fill(shown.replace("789,", "788,"));
  await button("Approve as edited").click();
  await eventually(() => assert.deepEqual(shop.bodies(), [written.replace("789,", "788,")]));
});

test("a double click approves one call, and no card moves", async (t) => {
  const { page, card, button, sees, refunded } = await start(t, ["A", "B", "C"]);
  const resumed = postsTo(page, /resume$/);
  await button("Approve", card("A")).waitFor();
  const places = () => Promise.all(["A", "B", "C"].map((order) => card(order).boundingBox()));
  const before = await places();
  const { x, y } = await button("Approve", card("C")).boundingBox();
  await page.mouse.click(x + 9, y + 9);
  await sees("You approved this, so the call may run", card("C"));
  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });
  await button("Approve", card("B")).dblclick();
  await sees("You approved this", card("B"));
  await refunded("C", "B");
  assert.deepEqual([resumed.length, await places()], [2, before]);
});

test("a click reaches the card that was read, though others come and go", async (t) => {
  const { project, page, arrive, card, button, sees, refunded } = await start(t, ["A", "B"]);
  await button("Approve", card("A")).hover();
  arrive("C");
  arrive("D");
  await button("Approve", card("D")).waitFor();
  project.tenon("resume", "B", "--reject");
  await sees("This was rejected elsewhere, so nothing was sent", card("B"));
  await page.mouse.down();
  await page.mouse.up();
  await refunded("A");
});

for (const path of ["inbox", "runs/A"]) {
  test(`a rejection that comes too late says for good that the call was approved, at /${path}`, async (t) => {
    const { project, page, button, refunded } = await start(t, ["A"], undefined, path);
    await page.route("**/resume", (route) => project.api("POST", "runs/A/resume", { approve: true }).then(() => route.continue()));
    await button("Reject").click();
    const notice = page.getByRole("alert").getByText("Your answer came too late. This was approved elsewhere, so the call may run.");
    await notice.waitFor();
    await refunded("A");
    await page.waitForResponse("**/api/inbox*");
    await page.waitForResponse("**/api/inbox*");
    assert.ok(await notice.isVisible());
  });
}

test("Ctrl Enter sends an answer, and on an approval starts no run", async (t) => {
  const { project, page, visit, node, field, sees } = await start(t, [], undefined, "");
  const ask = "{id: ask, type: human, data: {output_key: order}, next: refund}";
  project.write("workflows/ask.yaml", workflow("{id: start, type: start, next: ask}", ask, REFUND.replace("PARAMETERS", "{order: $order}")));
  const started = postsTo(page, /api\/runs$/);
  await visit("workflows/ask");
  await node("ask").waitFor();
  await page.keyboard.press("Control+Enter");
  await field("Your answer").fill("A-17");
  await page.keyboard.press("Control+Enter");
  assert.match(await field("Arguments of refund").inputValue(), /A-17/);
  await field("Arguments of refund").press("Control+Enter");
  await page.getByRole("button", { name: "Reject" }).click();
  await sees("Failed", page.getByRole("log"));
  assert.equal(started.length, 1);
});
