import assert from "node:assert/strict";
import { chmodSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { eventually, newPage, open, Project, SCRIPTED } from "./support.mjs";

const MARKUP = '<img src="/planted" onerror="document.title=1"><b id="planted">bold</b>';

test("markup from a node, a tool or a model stays text, and the policy would stop it anyway", async (t) => {
  const text = JSON.stringify(MARKUP);
  const node = { label: MARKUP, icon: MARKUP, category: MARKUP, description: MARKUP, body: `console.log(${text})` };
  const schema = { type: "object", properties: { [MARKUP]: { enum: [MARKUP], description: MARKUP }, constructor: { type: "string" } } };
  const files = {
    "tenon.toml": `${SCRIPTED}[[providers.scripted.replies]]\ntext = ${text}\n`,
    "nodes/odd.json": JSON.stringify({ ...node, config_schema: schema }),
    "nodes/odder.yaml": "icon: constructor\nbody: return\n",
    "workflows/w.yaml": `description: ${text}
nodes:
  - {id: start, type: start, next: __proto__}
  - {id: __proto__, type: odd, next: say}
  - {id: say, type: llm, data: {stream: true, prompt: hi}, next: done}
  - {id: done, type: stop}
`,
  };
  const { project, page, choose, button, sees, visit } = await open(t, files, "workflows/w");
  const isInert = async () => assert.equal(await page.locator("#planted, img").count(), 0);
  await button("Add a node").click();
  await button("odder").locator("[data-icon=box]").waitFor();
  await choose("__proto__");
  await sees(MARKUP, page.locator(".field"));
  await isInert();
  await page.keyboard.press("Control+Enter");
  for (const part of [".log", ".said"]) await sees(MARKUP, page.locator(".story").filter({ has: page.locator(part) }));
  await sees(MARKUP, page.getByRole("figure", { name: "Reply" }));
  await isInert();
  await page.getByRole("link", { name: "Open the trace" }).click();
  await sees(MARKUP, page.getByRole("tree"));
  await isInert();
  await visit("workflows");
  await sees(MARKUP);
  await isInert();

  const policy = (await fetch(project.url)).headers.get("content-security-policy");
  assert.match(policy, /^default-src 'none'; script-src 'self'; style-src 'self';/);
  const { page: other } = await newPage(project);
  await other.goto(project.url);
  await assert.rejects(other.evaluate((markup) => (document.body.innerHTML = markup), MARKUP), /TrustedHTML/);
  await other.context().close();
});

test("a link signs in once, and leaves neither its ticket nor a token in an address", async (t) => {
  const project = new Project({ "browser.sh": '#!/bin/sh\necho "$1" > "$0.part" && mv "$0.part" "$0.link"\n' });
  t.after(() => project.close());
  chmodSync(join(project.root, "browser.sh"), 0o755);
  await project.serve([], { BROWSER: join(project.root, "browser.sh"), TENON_TOKEN: "the-operators-own" });
  const link = await eventually(() => project.read("browser.sh.link").trim());

  const [{ page }, { page: late }] = [await newPage(project), await newPage(project)];
  const seen = [];
  page.on("request", (request) => seen.push(request.url(), request.headers().referer ?? ""));
  await page.goto(link);
  await page.getByText("This project is empty").waitFor();
  assert.equal(page.url(), `${project.url}/`);
  assert.doesNotMatch(seen.join(), /tenon_[0-9a-f]{8}/);
  assert.doesNotMatch(await page.evaluate(() => JSON.stringify(localStorage)), /the-operators-own/);
  assert.deepEqual(await page.context().cookies(), []);

  await late.goto(link);
  await late.getByRole("heading", { name: "Sign in" }).waitFor();
  await late.goto(await project.newLink());
  await late.getByText("This project is empty").waitFor();

  const redeem = (headers) => fetch(`${project.url}/studio/session`, { method: "POST", headers, body: project.link.split("=")[1] });
  assert.equal((await redeem({ origin: "https://example.com" })).status, 403);
  assert.equal((await redeem()).status, 200);
  assert.equal((await redeem()).status, 401);
  assert.equal((await fetch(`${project.url}/assets/..%2Ftenon.toml`)).status, 404);
  await Promise.all([page, late].map((open) => open.context().close()));
});

test("a schema that contains itself in every field makes a small form", async (t) => {
  const properties = Object.fromEntries([..."abcdefghijkl"].map((name) => [name, { $ref: "#" }]));
  const files = { "nodes/tree.json": JSON.stringify({ config_schema: { type: "object", properties }, body: "return" }) };
  const { page, button } = await open(t, files, "nodes/tree");
  await button("Save and call").waitFor();
  assert.ok((await page.locator(".field").count()) < 200);
});
