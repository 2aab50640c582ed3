// Renaming and deleting show their plan first, and can be undone.
import assert from "node:assert/strict";
import { test } from "node:test";
import { eventually, holds, open, openShop, postsTo, Project } from "./support.mjs";

const FLOW = `nodes:
  - {id: start, type: start, next: ask}
  - {id: ask, type: human, next: count}
  - {id: count, type: tool, data: {tool_ref: count}, next: rate} # Stays.
  - {id: rate, type: rate, next: {hot: done, cold: done}}
  - {id: done, type: stop}
`;
const FILES = {
  "tenon.toml": "# May think.\n[grants.count]\nmodel = true\n",
  "tools/count.yaml": "body: kv.set('n', kv.get('n', 0) + 1); return kv.get('n')\n",
  "tools/caller.yaml": "body: const name = 'count'; return host.tool(name)\n",
  "nodes/rate.yaml": "handles: [hot, cold]\nbody: return 'hot'\n",
  "workflows/flow.yaml": FLOW,
};

async function start(t, path, options) {
  const project = new Project(FILES);
  project.tenon("tool", "call", "count");
  const studio = await open(t, project, path, options);
  const dialog = studio.page.getByRole("dialog");
  const isUnchanged = () => assert.deepEqual(Object.keys(FILES).map(project.read), Object.values(FILES));
  return { ...studio, dialog, isUnchanged, recent: studio.page.getByRole("region", { name: "Recent changes" }) };
}

test("a rename shows its plan, is sent once, and can be undone after a reload", async (t) => {
  const { project, page, dialog, recent, menu, field, button, sees, visit, isUnchanged } = await start(t, "tools/count");
  const posts = postsTo(page, /refactorings\?/);
  await menu("Rename");
  await field("New name").fill("caller");
  await page.keyboard.press("Enter");
  await sees("is taken by tools/caller.yaml", dialog);
  await field("New name").fill("tally");
  await page.keyboard.press("Enter");
  await sees("+ [grants.tally]", dialog);
  await sees("tools/caller.yaml:1", dialog);
  isUnchanged();

  await button("Rename", dialog).dblclick();
  await page.getByRole("heading", { name: "tally", level: 1 }).waitFor();
  assert.equal(posts.length, 1);
  assert.equal(project.read("workflows/flow.yaml"), FLOW.replace("tool_ref: count", "tool_ref: tally"));
  assert.equal(project.tenon("tool", "call", "tally").result, 2);

  await visit("tools");
  await page.reload();
  await button("Undo", recent).dblclick();
  await button("Rename count").waitFor();
  isUnchanged();
});

test("a deletion lists what depends on it, outlasts a failing server, and is undone whole", async (t) => {
  const { project, page, dialog, recent, button, sees, isUnchanged } = await start(t, "tools", { viewport: { width: 390, height: 760 } });
  await button("Delete count").click();
  await sees("workflows/flow.yaml:4", dialog);
  await sees("- [grants.count]", dialog);
  await page.route(/refactorings\?/, (route) => route.abort(), { times: 1 });
  await button("Delete", dialog).click();
  await sees("cannot be reached", dialog);
  isUnchanged();

  await button("Delete", dialog).click();
  await button("Delete count").waitFor({ state: "detached" });
  assert.equal(project.read("tenon.toml"), "# No settings.\n");
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));
  await button("Undo", recent).click();
  await recent.waitFor({ state: "detached" });
  isUnchanged();
  assert.equal(project.tenon("tool", "call", "count").result, 2);
});

test("a paused run and unsaved edits hold a rename back", async (t) => {
  const { project, page, dialog, field, button, sees, write, visit, menu } = await start(t, "tools/count");
  project.tenon("run", "flow", "--id", "waiting");
  await write("Body", "return 7");
  await visit("tools");
  await button("Rename count").click();
  await field("New name").fill("tally");
  await dialog.getByRole("checkbox").check();
  await sees("Save or discard them first", dialog);
  assert.ok(await button("Rename", dialog).isDisabled());
  await button("Cancel").click();

  await visit("tools/count");
  await menu("Rename");
  await field("New name").fill("tally");
  await dialog.getByRole("link", { name: "waiting" }).waitFor();
  assert.ok(await button("Rename", dialog).isDisabled());
  await dialog.getByRole("checkbox").check();
  await button("Rename", dialog).click();
  await page.getByRole("heading", { name: "tally", level: 1 }).waitFor();
  assert.equal(project.tenon("tool", "call", "tally").result, 7);
});

test("after a forced rename a paused call still waits for approval, and its card claims no more than that", async (t) => {
  const shop = await openShop(t);
  const project = new Project({
    "tenon.toml": `[grants.count]\nhttp = ["${shop.url}"]\n`,
    "tools/count.yaml": `require_approval: true\nbody: await fetch("${shop.url}")\n`,
    "nodes/rate.yaml": FILES["nodes/rate.yaml"],
    "workflows/flow.yaml": FLOW.replace("next: ask}\n  - {id: ask, type: human, ", ""),
  });
  project.tenon("run", "flow", "--id", "waiting");
  const { page, field, button, sees, visit, menu } = await open(t, project, "tools/count");
  await menu("Rename");
  await field("New name").fill("tally");
  await page.getByLabel(/Upgrade may refuse them/).check();
  await button("Rename", page.getByRole("dialog")).click();
  await page.getByRole("heading", { name: "tally", level: 1 }).waitFor();
  assert.equal(project.tenon("runs", "upgrade").left[0].run_id, "waiting");

  await visit("inbox");
  await button("Approve").click();
  await sees("You approved this, so the call may run.");
  await eventually(() => assert.equal(project.tenon("runs", "list")[0].status, "failed"));
  assert.deepEqual(shop.bodies(), []);
});

test("a handle is renamed from its node's settings, and keeps its edges", async (t) => {
  const { project, dialog, tab, field, button, sees } = await start(t, "nodes/rate");
  await tab("Settings");
  await button("Rename hot").click();
  await field("New name").fill("urgent");
  await sees("nodes/rate.yaml:2", dialog);
  await button("Rename", dialog).click();
  await button("Rename urgent").waitFor();
  assert.equal(project.read("workflows/flow.yaml"), FLOW.replace("hot", "urgent"));
});

test("a variable's name keeps the cursor, and the variable is renamed, deleted and forgotten", async (t) => {
  const files = { "agents/clerk.yaml": "instructions: You work at {{var.MY_SHOP}}.\n" };
  const { project, page, field, button, sees } = await open(t, files, "variables");
  const dialog = page.getByRole("dialog");
  await button("New variable").click();
  await field("Name").pressSequentially("shop");
  await page.keyboard.press("Home");
  await page.keyboard.type("my_");
  await holds(field("Name"), "MY_SHOP");
  await field("Value").fill("a-secret-value");
  await button("Store").click();

  await button("Rename MY_SHOP").click();
  await field("New name").fill("store");
  await button("Rename", dialog).click();
  await button("Delete STORE").click();
  await sees("agents/clerk.yaml:1", dialog);
  await button("Delete", dialog).click();
  await sees("No variables yet");
  assert.equal(project.read("agents/clerk.yaml"), "instructions: You work at {{var.STORE}}.\n");

  await button("Forget", page.getByRole("listitem").filter({ hasText: "Delete the variable" })).click();
  await button("Forget", dialog).click();
  await eventually(() => assert.deepEqual(project.tenon("undo", "--list").map((it) => it.refactoring.action), ["rename"]));
});

test("a submission is withdrawn, and cannot be renamed", async (t) => {
  const { project, page, button, sees } = await open(t, { "tenon.toml": "accept_submissions = true\n" }, "schemas");
  const { token } = project.tenon("token", "add", "author", "--scope", "author");
  const request = { method: "PUT", headers: { authorization: `Bearer ${token}` }, body: "type: object\n" };
  assert.equal((await fetch(`${project.url}/api/schemas/theirs`, request)).status, 200);
  await page.reload();
  await button("Delete theirs").click();
  assert.equal(await button("Rename theirs").count(), 0);
  await button("Delete", page.getByRole("dialog")).click();
  await sees("No schemas yet");
});

test("a leaked key can be deleted for good", async (t) => {
  const { project, page, dialog, button, sees } = await start(t, "tools");
  project.tenon("var", "set", "LEAKED", "a-secret-key");
  await page.getByRole("link", { name: "Variables" }).click();
  await button("Delete LEAKED").click();
  await dialog.getByRole("checkbox", { name: "Erase it for good" }).check();
  await button("Delete", dialog).click();
  await sees("LEAKED for good");
  assert.deepEqual([project.tenon("var", "list"), project.tenon("undo", "--list")], [[], []]);
});
