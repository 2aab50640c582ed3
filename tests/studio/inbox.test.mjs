// Who asked, who decided, and by when.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { test } from "node:test";
import { eventually, open, openShop, postsTo, Project, SCRIPTED, TENON } from "./support.mjs";

const workflow = (step) => `nodes:\n  - {id: start, type: start, next: step}\n  - {id: step, ${step}, next: done}\n  - {id: done, type: stop}\n`;
const refund = (more = "") => workflow(`type: tool, data: {tool_ref: refund, parameters: {order: "{{input}}"}}${more}`);

async function start(t, prepare, options) {
  const shop = await openShop(t);
  const project = new Project({
    "tenon.toml": `${SCRIPTED}[grants.refund]\nhttp = ["${shop.url}"]\n`,
    "tools/refund.yaml": `type: webhook\nrequire_approval: true\nconfig: {url: "${shop.url}/refunds"}\n`,
    "workflows/w.yaml": refund(),
    "workflows/ask.yaml": workflow('type: human, data: {prompt: "Which colour?"}'),
  });
  prepare?.(project);
  const studio = await open(t, project, "inbox", options);
  const card = (id) => studio.page.getByRole("article").filter({ has: studio.page.locator(`a[href$="runs/${id}"]`) });
  const refunded = (...expected) => eventually(() => assert.deepEqual(shop.bodies().map((body) => JSON.parse(body).order), expected));
  return { ...studio, card, refunded };
}

const arrive = (...orders) => (project) => orders.forEach((order) => project.tenon("run", "w", order, "--id", order));

function callerWith(project, name, scope) {
  const { token } = project.tenon("token", "add", name, "--scope", scope);
  const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
  return async (path, body) => assert.equal((await fetch(`${project.url}/api/${path}`, { method: "POST", headers, body: JSON.stringify(body) })).status, 200);
}

test("a card says who asked for what in which thread, and the trace says who decided", async (t) => {
  const { project, page, card, button, sees, visit, refunded } = await start(t, arrive("B", "C", "D"));
  const [shop, ana] = [callerWith(project, "shop-app", "run"), callerWith(project, "ana", "approve")];
  await shop("runs", { workflow: "w", id: "A", message: "Order 4821 never came", thread: "customer-7" });
  for (const text of ["the token “shop-app”", "customer-7", /^Order 4821 never came$/]) await sees(text, card("A"));
  await sees("the command line", card("B"));

  await ana("runs/A/resume", { approve: true, arguments: { 1: { order: "4821" } } });
  await sees("The answer came from the token “ana”", card("A"));
  await button("Approve", card("B")).click();
  await refunded("4821", "B");
  project.tenon("resume", "C", "--reject");
  await sees("The answer came from the command line", card("C"));
  await project.api("POST", "runs/D/resume", { reject: true });

  await card("A").getByRole("link", { name: "customer-7" }).click();
  await eventually(async () => assert.match((await page.locator("tbody tr").allTextContents()).join("|"), /^[^|]*Order 4821 never came[^|]*$/));

  // The record is in the store, and not in the server or the page.
  await project.stop();
  await project.serve();
  await page.goto("about:blank");
  await page.goto(project.link);
  await page.getByRole("navigation").waitFor();
  const records = {
    D: /Rejected refund\s*by the operator's token/,
    C: /Rejected refund\s*by the command line/,
    B: /Approved refund\s*by the studio/,
    A: /Approved refund as edited\s*by the token “ana”/,
  };
  for (const [id, record] of Object.entries(records)) {
    await visit(`runs/${id}`);
    await sees(record, page.getByRole("figure", { name: "Decisions" }));
  }
  assert.match(execFileSync(TENON, ["-C", project.root, "runs", "show", "A"], { env: project.env, encoding: "utf8" }), /answered by: the token `ana`, \d/);
  await page.getByRole("treeitem", { name: "approval" }).click();
  await sees(/the token “ana”, \w+ \d/);
});

test("the inbox is worked through on a phone by keyboard alone, and an empty answer is not sent", async (t) => {
  const prepare = (project) => [project.tenon("run", "ask", "x".repeat(900), "--id", "Q", "--thread", "t".repeat(150)), arrive("A", "B")(project)];
  const { project, page, card, button, sees, refunded } = await start(t, prepare, { viewport: { width: 390, height: 760 } });
  const resumed = postsTo(page, /resume$/);
  await button("Answer").waitFor();
  for (const control of await page.getByRole("main").locator("button, textarea, a").all()) {
    const { x, width } = await control.boundingBox();
    assert.ok(x >= 0 && x + width <= 390, await control.evaluate((element) => element.outerHTML));
  }
  const press = async (...keys) => {
    for (const key of keys) await page.keyboard.press(key);
  };
  await press("j", "j", "k", "Tab", "Tab", "Tab", "Tab", "Enter");
  await sees("You approved this", card("B"));
  await press("j", "Tab", "Tab", "Tab", "Enter");
  await sees("You rejected this", card("A"));
  await press("j", "Tab", "Space", "Control+Enter");
  assert.ok(await button("Answer").isDisabled());
  await press("Backspace", "j", "k", "Control+Enter");
  await sees("You answered this", card("Q"));
  await refunded("B");
  assert.equal(resumed.length, 3);
  await eventually(() => assert.equal(project.tenon("runs", "show", "Q").reply, "jk"));
});

test("no card moves when an answer fails or the server goes away, and the answer can be given again", async (t) => {
  const { project, page, card, button, sees, refunded } = await start(t, arrive("A", "B", "C"));
  await button("Approve", card("A")).waitFor();
  const places = () => Promise.all(["A", "B", "C"].map((id) => button("Approve", card(id)).boundingBox()));
  const before = await places();
  await page.route("**/resume", (route) => route.fulfill({ status: 503, json: { error: { message: "the store is away" } } }), { times: 1 });
  await button("Approve", card("C")).click();
  await sees("The store is away", card("C"));
  assert.deepEqual(await places(), before);
  await button("Approve", card("C")).click();
  await refunded("C");

  const last = await button("Approve", card("A")).boundingBox();
  await project.stop();
  await sees("The connection is lost");
  assert.deepEqual(await button("Approve", card("A")).boundingBox(), last);
});

test("the nearest deadline comes first and counts down, and an expired approval sends nothing", async (t) => {
  const prepare = (project) => {
    project.write("workflows/hours.yaml", refund(", approval_timeout_ms: 10830000"));
    project.write("workflows/soon.yaml", refund(", approval_timeout_ms: 8000"));
    project.tenon("run", "hours", "H", "--id", "H");
    arrive("A")(project);
  };
  const { project, page, card, button, sees, refunded } = await start(t, prepare);
  await sees("Expires in 3 h", page.getByRole("article").first());
  await project.api("POST", "runs", { workflow: "soon", id: "S", message: "S" });
  await sees(/Expires in \d s/, card("S"));
  await sees("The deadline has passed, so nothing was sent", card("S"));
  assert.equal(await button("Approve", card("S")).count(), 0);
  await refunded();
});

test("beside the canvas, a card stays under the pointer while other branches go on and ask", async (t) => {
  const branches = `nodes:
  - {id: start, type: start, next: split}
  - {id: split, type: fork, next: {a: first, b: wait, default: merge}}
  - {id: first, type: tool, data: {tool_ref: refund, parameters: {order: A}, output_key: a}, next: merge}
  - {id: wait, type: wait, data: {event: go, key: k}, next: second}
  - {id: second, type: tool, data: {tool_ref: refund, parameters: {order: B}, output_key: b}, next: merge}
  - {id: merge, type: join, next: done}
  - {id: done, type: stop}
`;
  const { project, page, visit, node, button, refunded } = await start(t, (project) => project.write("workflows/two.yaml", branches));
  await visit("workflows/two");
  await node("first").waitFor();
  await page.keyboard.press("Control+Enter");
  await page.getByRole("log").getByText("Waiting", { exact: true }).waitFor();
  await button("Approve").hover();
  const before = await button("Approve").boundingBox();
  await project.api("POST", "events", { event: "go", key: "k" });
  await button("Approve").nth(1).waitFor();
  assert.deepEqual(await button("Approve").first().boundingBox(), before);
  await page.mouse.down();
  await page.mouse.up();
  await refunded("A");
});

test("a card spells out what cannot be seen, and survives arguments that only look like a file", async (t) => {
  const prepare = (project) => {
    project.write("workflows/odd.yaml", workflow("type: tool, data: {tool_ref: refund, parameters: {order: {storage_key: k, name: n, mime_type: 5}}}"));
    project.tenon("run", "odd", "--id", "odd");
    project.tenon("run", "w", "a\u202eb\u3164c\u2028d\u{e0100}e\u0085f", "--id", "A");
  };
  const { card, button, field, refunded } = await start(t, prepare);
  await button("Approve", card("odd")).waitFor();
  assert.ok((await field("Arguments of refund", card("A")).inputValue()).includes(String.raw`a\u202eb\u3164c\u2028d\udb40\udd00e\u0085f`));
  await button("Approve", card("A")).click();
  await refunded("a\u202eb\u3164c\u2028d\u{e0100}e\u0085f");
});
