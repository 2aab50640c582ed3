import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { open, Project, SCRIPTED } from "./support.mjs";

test("a template is added beside the project's own files, and its knowledge is searched", async (t) => {
  const own = { "tenon.toml": SCRIPTED, "tools/find_order.json": '{"body": "return 1"}' };
  const { project, page, visit, button, sees } = await open(t, own, "knowledge");
  await sees("No knowledge bases yet");
  await visit("templates");
  await button("Add to the project", page.getByRole("article", { name: "support" })).click();
  await sees("Keeps your own tools/find_order.json");
  await button("Add").click();
  await button("Open support").waitFor();
  assert.ok(project.read("tenon.toml").startsWith(SCRIPTED));
  assert.equal(project.tenon("chat", "support", "Please refund order 4821").status, "paused");
  assert.ok(!project.has("tools/find_order.yaml"));

  await visit("knowledge");
  await page.getByRole("searchbox").fill("return an item");
  await page.keyboard.press("Enter");
  await sees("returns.md", page.getByRole("article").first());
});

test("variables are stored, and a credential never comes back", async (t) => {
  const { project, page, button, field, sees } = await open(t, {}, "variables");
  const store = async (name, kind, value) => {
    await button("New variable").click();
    await field("Name").fill(name);
    await field("Kind").selectOption(kind);
    await field("Value").fill(value);
    await button("Store").click();
    await button(`Change ${name.toUpperCase()}`).waitFor();
  };
  await store("shop_key", "Credential", "a-secret-value");
  await store("shop", "Plain text", "Oak & Ash");
  await sees("Oak & Ash");
  assert.ok(!(await page.content()).includes("a-secret-value"));
  await button("Delete SHOP").click();
  await button("Delete", page.getByRole("dialog")).click();
  await button("Change SHOP").waitFor({ state: "detached" });
  assert.deepEqual(project.tenon("var", "list").map(({ name }) => name), ["SHOP_KEY"]);
});

test("a plugin shows its needs beside its grant, and its node gets a place in the palette and a form", async (t) => {
  const project = new Project({
    "nodes/rate.yaml": `label: Rate a lead
icon: gauge
category: sales
needs: {http: ["https://crm.example.com"], model: true}
config_schema: {type: object, properties: {region: {enum: [north, south]}}}
body: return
`,
    "workflows/w.yaml": "nodes:\n  - {id: start, type: start, next: done}\n  - {id: done, type: stop}\n",
  });
  project.tenon("export", "node", "rate", "-o", join(project.root, "crm.wasm"));
  project.remove("nodes/rate.yaml");
  project.write("tenon.toml", '[plugins.crm]\npath = "crm.wasm"\n[grants.crm]\nmodel = true\n');
  const { page, visit, button, field, sees, save } = await open(t, project, "plugins");
  await sees("crm.example.com", page.getByRole("region", { name: "Needs" }));
  await sees("Models", page.getByRole("region", { name: "Is granted" }));
  await sees(/needs.*crm\.example\.com/, page.getByRole("status"));

  await visit("workflows/w");
  await button("Rate a lead crm", page.getByRole("group", { name: "sales" })).locator("[data-icon=gauge]").click();
  await field("Region").selectOption("south");
  await save();
  assert.match(project.read("workflows/w.yaml"), /\{id: rate, type: crm\/rate, data: \{region: south\}\}/);
});
