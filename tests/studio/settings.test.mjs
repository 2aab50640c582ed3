// Providers, MCP servers, APIs, connections, packages and triggers, from the page.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { text as textOf } from "node:stream/consumers";
import { test } from "node:test";
import { newPage, open, openShop, parts, Project, SCRIPTED } from "./support.mjs";

const NOTE = 'nodes:\n  - {id: start, type: start, next: end}\n  - {id: end, type: stop, data: {reply: "Got {{trigger.body.ref}}"}}\n';

/** Fills the open dialog, reviews it, types the keys that it asks for, and applies it. */
async function submit(page, fields, keys = {}, action = "Apply") {
  const [{ button, field }, dialog] = [parts(page), page.getByRole("dialog")];
  for (const [label, value] of Object.entries(fields)) {
    const control = field(label, dialog);
    await ((await control.evaluate((it) => it.tagName)) === "SELECT" ? control.selectOption(value) : control.fill(value));
  }
  await button("Review").click();
  for (const [name, secret] of Object.entries(keys)) await field(name, dialog).fill(secret);
  await button(action, dialog).click();
  await dialog.waitFor({ state: "detached" });
}

async function listen(t, answer) {
  const server = createServer(answer);
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close());
  return `http://127.0.0.1:${server.address().port}`;
}

const sendJson = (response, value) => response.setHeader("content-type", "application/json").end(JSON.stringify(value));

test("a provider is added with its key, and becomes the default", async (t) => {
  const model = await openShop(t);
  const { project, page, button, sees } = await open(t, { "agents/a.yaml": "{}" }, "settings");
  await button("New provider").click();
  await submit(page, { Name: "gateway", Address: model.url, "Default model": "small" }, { GATEWAY_API_KEY: "sk-for-the-gateway" });
  await button("Choose").click();
  await submit(page, { Provider: "gateway" });
  await sees("use gateway/small");
  await project.api("POST", "chat", { agent: "a", message: "Hello" });
  assert.equal(model.requests[0].authorization, "Bearer sk-for-the-gateway");

  await button("Remove gateway").click();
  await sees(/Other settings use gateway/, page.getByRole("dialog").getByRole("alert"));
  assert.match(project.read("tenon.toml"), /\[providers\.gateway\]/);
});

test("an MCP server's command is never shown, and two tabs keep each other's edits", async (t) => {
  const settings = '[mcp.files]\ncommand = "serve-files"\n\n[mcp.tracker]\nurl = "https://tracker.example.com/mcp"\nheaders = { X-Key = "sk-written-out" }\n';
  const { project, page, button, sees } = await open(t, { "tenon.toml": settings }, "settings", { viewport: { width: 390, height: 800 } });
  await sees("Runs a program");
  assert.equal(await button("Change files").count(), 0);
  await button("Change tracker").click();

  const { page: other } = await newPage(project);
  await other.goto(await project.newLink());
  await other.getByRole("link", { name: "Settings" }).click();
  await parts(other).button("Change tracker").click();
  await submit(other, { "Time limit in ms": "5000" });
  await other.context().close();

  await submit(page, { "Only these tools": "find, list" });
  assert.equal(project.read("tenon.toml"), `${settings}timeout_ms = 5000\nonly_tools = ["find", "list"]\n`);
  assert.doesNotMatch(await page.content(), /serve-files|sk-written-out/);
  assert.ok(await page.locator(".page").evaluate((it) => it.scrollWidth <= it.clientWidth));

  await button("New MCP server").click();
  await submit(page, { Name: "docs", Address: "https://docs.example.com/mcp", "Authenticate with": "A stored key" });
  assert.match(project.read("tenon.toml"), /\[mcp\.docs\]\nurl = .*\nheaders = \{ Authorization = "Bearer \{\{var\.DOCS_KEY\}\}" \}/);
});

test("a person signs in to a connection, and an uploaded API uses it", async (t) => {
  const shop = await openShop(t);
  const login = await listen(t, async (request, response) => {
    const query = new URL(request.url, "http://login").searchParams;
    if (request.method === "POST") {
      const isRight = new URLSearchParams(await textOf(request)).get("code") === "the-code";
      return sendJson(response, isRight ? { access_token: "the-access-token", token_type: "bearer" } : {});
    }
    response.writeHead(302, { location: `${query.get("redirect_uri")}?code=the-code&state=${query.get("state")}` }).end();
  });
  const { project, page, button, sees } = await open(t, {}, "settings");
  await button("New connection").click();
  await submit(page, {
    Name: "shop",
    "The first token comes from": "A person, in a browser",
    "Sign-in page": `${login}/authorize`,
    "Token address": `${login}/token`,
    "Client id": "tenon",
  });
  await button("Sign in").click();
  await fetch(await page.getByRole("link", { name: /^Sign in at/ }).getAttribute("href"));
  await sees("The connection is ready");
  await button("Done").click();

  const spec = "openapi: 3.1.0\ninfo: {title: Shop, version: '1'}\npaths:\n  /orders: {get: {operationId: orders, responses: {}}}\n";
  await button("New API").click();
  const [chooser] = await Promise.all([page.waitForEvent("filechooser"), button("Choose the OpenAPI file").click()]);
  await chooser.setFiles({ name: "openapi.yaml", mimeType: "text/yaml", buffer: Buffer.from(spec) });
  await sees("openapi.yaml");
  await submit(page, { Name: "orders", Address: shop.url, "Authenticate with": "A connection", Connection: "shop" });
  assert.equal(project.read("apis/orders.yaml"), spec);
  const call = async () => JSON.parse((await project.api("POST", "tools/api:orders:orders/call", {})).text).ok;
  assert.equal(await call(), true);
  assert.equal(shop.requests[0].authorization, "Bearer the-access-token");

  await button("Sign out of shop").click();
  await button("Sign out").click();
  await page.getByRole("dialog").waitFor({ state: "detached" });
  assert.equal(await call(), false);
});

test("a package is added from npm's registry, and its script does not run", async (t) => {
  const project = new Project({ "tools/twice.yaml": 'body: return require("twice")(21)\n' });
  const manifest = { name: "twice", version: "1.0.0", scripts: { postinstall: "touch ../../ran" } };
  project.write("../package/package.json", JSON.stringify(manifest));
  project.write("../package/index.js", "module.exports = (n) => n * 2;\n");
  execFileSync("tar", ["czf", "twice.tgz", "package"], { cwd: project.scratch });
  const registry = await listen(t, (request, response) => {
    if (request.url.endsWith(".tgz")) return response.end(readFileSync(join(project.scratch, "twice.tgz")));
    const version = { ...manifest, dist: { tarball: `${registry}/twice/-/twice-1.0.0.tgz` } };
    sendJson(response, { name: "twice", "dist-tags": { latest: "1.0.0" }, versions: { "1.0.0": version } });
  });
  Object.keys(project.env).forEach((name) => /^npm_config_/i.test(name) && delete project.env[name]);
  const npm = { registry, cache: join(project.scratch, "npm"), noproxy: "127.0.0.1", update_notifier: "false" };
  Object.entries(npm).forEach(([name, value]) => (project.env[`npm_config_${name}`] = value));

  const { page, button, sees } = await open(t, project, "settings/packages");
  await button("Add packages").click();
  await submit(page, { Names: "twice" }, {}, "Install");
  await sees("twice@^1.0.0");
  assert.equal(JSON.parse((await project.api("POST", "tools/twice/call", {})).text).result, 42);
  assert.deepEqual([project.has("package-lock.json"), project.has("ran")], [true, false]);
});

test("triggers are added, show their next times and deliveries, and are fired", async (t) => {
  const { project, page, visit, button, field, sees } = await open(t, { "workflows/note.yaml": NOTE }, "triggers");
  const card = (name) => page.getByRole("article", { name });
  await button("New trigger").click();
  await submit(page, { Name: "morning", Schedule: "0 8 * * *", Workflow: "note" });
  await card("morning").locator("time").nth(2).waitFor();
  for (const time of await card("morning").locator("time").all()) assert.match(await time.getAttribute("datetime"), /T08:00:00Z$/);

  await button("Change morning").click();
  await submit(page, { Fires: "On a webhook", Verify: "GitHub" }, { MORNING_SECRET: "shared-with-github" });
  assert.equal(project.read("tenon.toml"), '[triggers.morning]\nworkflow = "note"\nverify = { scheme = "github", secret = "{{var.MORNING_SECRET}}" }\n');
  await sees("POST /hooks/morning");

  await button("Fire now").click();
  await field("Body").fill('{"ref": "main"}');
  await button("Fire").dblclick();
  await page.waitForURL(/#\/runs\/morning/);
  await visit("triggers");
  const deliveries = page.getByRole("region", { name: "Deliveries" });
  await sees("Completed", deliveries);
  const [run, ...others] = JSON.parse((await project.api("GET", "triggers")).text)[0].recent_runs;
  assert.deepEqual([JSON.parse((await project.api("GET", `runs/${run.run_id}`)).text).reply, others], ["Got main", []]);
});

test("a broken tenon.toml is named on every page, and other errors are still found", async (t) => {
  const files = { "tenon.toml": SCRIPTED, "tools/t.yaml": "body: return (\n" };
  const { project, page, sees } = await open(t, files, "tools/t");
  project.write("tenon.toml", `${SCRIPTED}provder = 1\n`);
  await sees(/tenon\.toml:3.*provder.*nothing runs/);
  await page.reload();
  await sees("tenon.toml:3", page.getByRole("list", { name: "Problems" }));
  await page.locator(".cm-lintRange-error, .cm-lintPoint-error").first().waitFor({ state: "attached" });
  project.write("tenon.toml", SCRIPTED);
  await page.getByText("nothing runs").waitFor({ state: "detached" });
});
