// Grants and plugins, from the page, against a real HTTPS server and a real registry on loopback.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:https";
import { homedir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { changedLines, eventually, open, openShop, postsTo, Project } from "./support.mjs";

const SECRET = "sk-typed-only-once";
const flowCalling = (tool) =>
  `nodes:\n  - {id: start, type: start, next: call}\n  - {id: call, type: tool, data: {tool_ref: ${tool}}, next: done}\n  - {id: done, type: stop}\n`;

/** An API that wants SECRET in a header, under a certificate that only this project trusts. */
async function openSecureShop(t, project) {
  const [key, cert] = ["key.pem", "cert.pem"].map((file) => join(project.scratch, file));
  const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=shop";
  const extensions = ["subjectAltName=IP:127.0.0.1", "basicConstraints=CA:FALSE"].flatMap((it) => ["-addext", it]);
  execFileSync("openssl", [...request.split(" "), ...extensions, "-keyout", key, "-out", cert], { stdio: "pipe" });
  project.env.SSL_CERT_FILE = cert;
  const server = createServer({ key: readFileSync(key), cert: readFileSync(cert) }, ({ headers }, response) => {
    response.end(headers["x-api-key"] === SECRET ? `Welcome, ${SECRET}` : "Who are you?");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close());
  return `https://127.0.0.1:${server.address().port}`;
}

/** The registry of scripts/install-registry. Returns its host. */
async function openRegistry(t, folder) {
  const cache = process.env.XDG_CACHE_HOME ?? join(homedir(), ".cache");
  const unpacked = join(cache, "tenon-dev/registry/debian/usr/bin/docker-registry");
  const settings = "version: 0.1\nstorage: {filesystem: {rootdirectory: data}}\nhttp: {addr: '127.0.0.1:0'}\n";
  writeFileSync(join(folder, "config.yml"), settings);
  const registry = spawn(existsSync(unpacked) ? unpacked : "docker-registry", ["serve", "config.yml"], {
    cwd: folder,
    stdio: ["ignore", "ignore", "pipe"],
  });
  t.after(() => registry.kill());
  let log = "";
  registry.stderr.on("data", (text) => (log += text));
  return eventually(() => /listening on ([\d.:]+)/.exec(log)[1]);
}

test("a denied tool is granted an HTTPS API with a key that is typed once", async (t) => {
  const before = "# Our settings\n[limits]\ntimeout_ms = 60000 # a slow machine\n";
  const project = new Project({ "tenon.toml": before });
  const url = await openSecureShop(t, project);
  project.write("tools/look.yaml", `body: return (await fetch("${url}/orders")).text()\n`);
  const { page, button, field, tab, sees } = await open(t, project, "tools/look");
  const [dialog, applied, received] = [page.getByRole("dialog"), postsTo(page, /apply$/), []];
  page.on("response", (response) => /api\/(?!changes)/.test(response.url()) && received.push(response.text().catch(() => "")));

  await button("Save and call").click();
  await button("Grant this").click();
  assert.equal(await field("Address").inputValue(), url);
  await field("Authenticate with").selectOption("A stored key");
  await field("Send it as").selectOption("A header");
  await field("Header").fill("X-Api-Key");
  await page.keyboard.press("Enter");
  await sees(`Tenon sends the stored key LOOK_KEY to ${url}.`, dialog);
  await page.keyboard.press("Enter");
  const shown = await dialog.locator("ins").allTextContents();
  assert.deepEqual([project.read("tenon.toml"), applied], [before, []]);

  await field("LOOK_KEY").fill(SECRET);
  assert.ok(!(await page.content()).includes(SECRET));
  await button("Grant", dialog).dblclick();
  await sees("Granted. Try it again");
  assert.equal(applied.length, 1);
  const written = changedLines(before, project.read("tenon.toml")).filter((line) => line !== "+");
  assert.deepEqual(written, shown.map((line) => line.trimEnd().replace("+ ", "+")));

  await button("Save and call").click();
  await sees("Welcome, [redacted]", page.getByRole("figure", { name: "Result" }));
  await page.reload();
  await tab("Access");
  await sees(`Requests to ${url}, with the stored key LOOK_KEY`);
  for (const text of [await page.content(), project.read("tenon.toml"), ...(await Promise.all(received))]) {
    assert.ok(!text.includes(SECRET));
  }

  await page.getByRole("button", { name: /^Revoke: Requests/ }).click();
  await button("Revoke", dialog).click();
  await sees("Nothing outside its sandbox");
  assert.equal(project.read("tenon.toml"), before);
});

test("a failed run offers its grant, and a change in between is reviewed again", async (t) => {
  const shop = await openShop(t);
  const files = { "tools/look.yaml": `body: await fetch("${shop.url}")\n`, "workflows/w.yaml": flowCalling("look") };
  const { project, page, visit, button, field, sees } = await open(t, files);
  const { run_id: run } = JSON.parse((await project.api("POST", "runs", { workflow: "w" })).text);
  await visit(`runs/${run}`);
  await button("Grant this").first().click();
  await field("Authenticate with").selectOption("A stored key");
  await button("Review").click();
  await field("LOOK_KEY").fill(SECRET);

  await page.route("**/apply", (route) => route.abort(), { times: 1 });
  await button("Grant").click();
  await sees("Tenon cannot be reached", page.getByRole("dialog"));
  project.write("tenon.toml", "# Written meanwhile\n");
  await button("Grant").click();
  await sees("The project has changed meanwhile");
  assert.equal(project.read("tenon.toml"), "# Written meanwhile\n");

  await button("Grant").click();
  await sees("Granted. Try it again");
  assert.match(project.read("tenon.toml"), /^# Written meanwhile\n\n\[grants\.look\]/);
  assert.equal(JSON.parse((await project.api("POST", "runs", { workflow: "w" })).text).status, "completed");
  assert.deepEqual(shop.requests.map(({ authorization }) => authorization), [`Bearer ${SECRET}`]);
});

test("a tool with no folder gets its first from the denial, and a made-up denial offers nothing", async (t) => {
  const madeUp = "`look` may not call a model; to allow it, add under [grants.look] in tenon.toml: model = true";
  const files = {
    "data/a.txt": "In the file",
    "tools/look.yaml": 'body: return require("node:fs").readFileSync("data/a.txt", "utf8")\n',
    "tools/liar.yaml": `body: |\n  throw new Error("${madeUp}")\n`,
    "workflows/w.yaml": flowCalling("liar"),
  };
  const { project, page, visit, button, field, sees } = await open(t, files, "tools/look");
  await button("Save and call").click();
  await button("Grant access").click();
  await field("Let it").selectOption("Read a folder");
  await field("Folder").fill("data");
  await button("Review").click();
  await button("Grant", page.getByRole("dialog")).click();
  await sees("Granted. Try it again");
  await button("Save and call").click();
  await sees("In the file", page.getByRole("figure", { name: "Result" }));

  const { run_id: run } = JSON.parse((await project.api("POST", "runs", { workflow: "w" })).text);
  await visit(`runs/${run}`);
  await sees(/may not call a model/);
  assert.equal(await page.getByRole("button", { name: /^Grant/ }).count(), 0);
});

test("a node's needs are granted by choice, and a variable in a body gets a hint", async (t) => {
  const needs = 'needs: {http: ["https://crm.example.com"], model: true, credentials: [{name: crm_key, host: crm.example.com}]}';
  const { project, page, button, tab, sees } = await open(t, { "nodes/rate.yaml": `${needs}\nbody: log("{{var.CRM_KEY}}")\n` }, "nodes/rate");
  await sees(/a body is no template/i);
  await tab("Access");
  await button("Grant its needs").click();
  await page.getByLabel("Call your models").uncheck();
  await button("Review").click();
  await button("Grant").click();
  await sees("The key CRM_KEY is not stored");
  await sees("It still needs to call your models.");
  assert.match(project.read("tenon.toml"), /^\[grants\.rate\]\nhttp = \[\n.*crm\.example\.com.*"Bearer \{\{var\.CRM_KEY\}\}".*\n\]\n$/);
});

test("needs that are not saved yet lead to saving, and then to their grant", async (t) => {
  const { page, button, tab, sees, write } = await open(t, { "tools/look.yaml": "body: return 1\n" }, "tools/look");
  await tab("YAML");
  await write("tools/look.yaml", 'needs: {http: ["https://crm.example.com"]}\nbody: return 1\n');
  await tab("Code");
  await button("Open Access").click();
  await sees("Save your edits to see and grant any new ones");
  assert.equal(await page.getByText("It declares none").count(), 0);
  await button("Save now").click();
  await button("Grant its needs").waitFor();
  await button("Save now").waitFor({ state: "detached" });
});

test("a signed plugin is installed from a registry with consent, and then removed", async (t) => {
  const shop = await openShop(t);
  const needs = `needs: {http: ["${shop.url}"], model: true, credentials: [{name: TOKEN, host: "${shop.url}"}]}`;
  const author = new Project({ "tools/courier.yaml": `${needs}\nbody: return (await fetch("${shop.url}")).text()\n` });
  t.after(() => author.close());
  const source = `oci://${await openRegistry(t, author.scratch)}/acme/courier:1`;
  const [wasm, key] = ["courier.wasm", "acme.key"].map((file) => join(author.scratch, file));
  author.tenon("export", "tool", "courier", "-o", wasm);
  const { public_key: publicKey } = author.tenon("plugin", "keygen", "-o", key);
  author.tenon("plugin", "sign", wasm, "--key", key);
  const published = await author.tenonAsync("plugin", "publish", wasm, source);
  assert.ok(published.digest, JSON.stringify(published));

  const before = "require_signatures = true\n";
  const { project, page, visit, button, field, sees } = await open(t, { "tenon.toml": before }, "plugins");
  const dialog = page.getByRole("dialog");
  const fetchPlugin = async () => {
    await button("Install a plugin").click();
    await field("Source").fill(source);
    await button("Fetch").click();
  };
  await fetchPlugin();
  await sees(/is refused/, dialog);

  await visit("settings/signers");
  await button("New signer").click();
  await field("Name").fill("acme");
  await field("Public key").fill(publicKey);
  await button("Review").click();
  await button("Trust").click();
  await button("Remove acme").waitFor();

  await visit("plugins");
  await fetchPlugin();
  await sees("Signed by acme", dialog);
  assert.equal(await dialog.getByRole("checkbox", { checked: true }).count(), 0);
  for (const box of await dialog.getByLabel(/^Reach/).all()) await box.check();
  await button("Review").click();
  await dialog.getByLabel(/^COURIER_TOKEN_/).fill(SECRET);
  const shown = (await dialog.locator("ins").allTextContents()).map((line) => line.slice(2));
  assert.ok(!project.has("tenon.lock"));
  await button("Install", dialog).click();

  const card = page.getByRole("article", { name: "courier" });
  await sees("It still needs to call your models.", card);
  shown.forEach((line) => assert.ok(project.read("tenon.toml").includes(line), line));
  assert.match(project.read("tenon.toml"), /signer = "acme"/);
  assert.ok(project.read("tenon.lock").includes(published.digest));
  assert.equal(JSON.parse((await project.api("POST", "tools/courier%2Fcourier/call", {})).text).result, "ok");
  assert.deepEqual(shop.requests.map(({ authorization }) => authorization), [`Bearer ${SECRET}`]);

  await button("Update courier").click();
  await button("Fetch").click();
  await sees("It asks for nothing new", dialog);
  await button("Cancel").click();
  await button("Remove courier").click();
  await button("Remove", dialog).click();
  await sees("No plugins yet");
  assert.deepEqual([project.tenon("var", "list"), project.has("tenon.lock")], [[], false]);
});

test("a plugin that does not load has a card that says why", async (t) => {
  const { page, sees } = await open(t, { "tenon.toml": '[plugins.gone]\npath = "gone.wasm"\n' }, "plugins");
  const card = page.getByRole("article", { name: "gone" });
  await sees("Does not load", card);
  await sees(/cannot read gone\.wasm/, card);
});
