// A key goes only where it was granted, and never as nothing.
import assert from "node:assert/strict";
import { test } from "node:test";
import { eventually, open, openShop, Project } from "./support.mjs";

const OTHERS = '# The shop.\n\n[grants.other]\nmodel = true # Stays.\n';

/** The tool `look` has a key, and has stored something. */
async function start(t, path, { rest = OTHERS, files = {} } = {}) {
  const shop = await openShop(t);
  const grant = `[grants.look]\nhttp = [{ url = "${shop.url}", headers = { Authorization = "Bearer {{var.KEY}}" } }]\n`;
  const body = `const old = kv.get("seen", "nothing");\nkv.set("seen", "something");\nconst got = await fetch("${shop.url}").then(() => "answered", () => "refused");\nreturn \`had \${old}, was \${got}\`;\n`;
  const project = new Project({ "tenon.toml": `${rest}${rest && "\n"}${grant}`, "tools/look.json": JSON.stringify({ body }), "tools/other.yaml": "body: return 1\n", ...files });
  project.tenon("var", "set", "KEY", "the-secret-key");
  assert.equal((await project.tenonAsync("tool", "call", "look")).result, "had nothing, was answered");
  const studio = await open(t, project, path);
  const { page, button, field, write, menu, sees } = studio;
  return {
    ...studio,
    shop,
    async remove() {
      await menu("Delete");
      await button("Delete", page.getByRole("dialog")).click();
      await button("New tool").waitFor();
    },
    async create() {
      await button("New tool").click();
      await field("Name").fill("look");
      await button("Create").click();
    },
    async gives(result) {
      await write("Body", body);
      await page.getByRole("complementary", { name: "Panel" }).getByRole("textbox").fill("Ada");
      await button("Test").click();
      await sees(result, page.getByRole("figure", { name: "Result" }));
    },
  };
}

test("a credential is not erased by a change of its kind, and an empty value is never sent", async (t) => {
  const { project, shop, field, button, sees } = await start(t, "variables");
  await button("Change KEY").click();
  await field("Kind").selectOption("Plain text");
  await button("Store").click();
  await sees("its kind cannot be changed");
  assert.equal((await project.api("PUT", "variables/KEY", { value: " " })).status, 400);
  assert.equal((await project.api("PUT", "variables/KEY", { value: "other", kind: "generic" })).status, 409);
  await project.tenonAsync("tool", "call", "look");

  project.tenon("var", "remove", "KEY");
  assert.equal((await project.api("PUT", "variables/KEY", { value: "", kind: "generic" })).status, 204);
  project.write("tools/look.json", JSON.stringify({ body: `await fetch("${shop.url}")` }));
  assert.match((await project.tenonAsync("tool", "call", "look")).error.message, /KEY\S* is empty/);
  assert.deepEqual(shop.requests.map(({ authorization }) => authorization), ["Bearer the-secret-key", "Bearer the-secret-key"]);
});

for (const [what, rest, left] of [
  ["other settings", `invoke_hooks = ["other", "look"]\ntrusted_builds = ["look"]\n${OTHERS}`, `invoke_hooks = ["other"]\ntrusted_builds = []\n${OTHERS}`],
  ["no other settings", "", "# No settings.\n"],
]) {
  test(`a new tool has neither the grant nor the data of a deleted one, with ${what}`, async (t) => {
    const { project, shop, remove, create, gives } = await start(t, "tools/look", { rest });
    await remove();
    assert.equal(project.read("tenon.toml"), left);
    await create();
    await gives("had nothing, was refused");
    assert.equal(shop.requests.length, 1);
  });
}

test("a paused run loses the grant of a deleted tool", async (t) => {
  const text = `nodes:
  - {id: start, type: start, next: ask}
  - {id: ask, type: human, next: look}
  - {id: look, type: tool, data: {tool_ref: look}, next: done}
  - {id: done, type: stop, data: {reply: "{{tool_result.result}}"}}
`;
  const { project, remove } = await start(t, "tools/look", { files: { "workflows/w.yaml": text } });
  project.tenon("run", "w", "--id", "old");
  await remove();
  assert.equal((await project.tenonAsync("resume", "old", "yes")).reply, "had nothing, was refused");
});

for (const [choice, result] of [
  ["Remove them, and start with nothing", "had nothing, was refused"],
  ["Keep them for the new one", "had something, was answered"],
]) {
  test(`what a file that was deleted on disk left behind needs a choice: ${choice}`, async (t) => {
    const { project, create, field, button, sees, gives } = await start(t, "tools");
    project.remove("tools/look.json");
    await create();
    await sees("already has a grant in tenon.toml and key-value data");
    assert.ok(!project.has("tools/look.yaml"));
    await field("Leftovers").selectOption(choice);
    await button("Create").click();
    await gives(result);
  });
}

test("a tool that is written again keeps its grant, which a node of its name neither gets nor takes away", async (t) => {
  const { project, button, write } = await start(t, "tools/look");
  const settings = project.read("tenon.toml");
  const refusal = await project.api("PUT", "nodes/look?leftovers=remove", { body: "" });
  assert.deepEqual([refusal.status, /would share the access of tools\/look.json/.test(refusal.text)], [409, true]);
  assert.equal((await project.api("DELETE", "tools/look")).status, 412);

  await write("Body", "return kv.get('seen')");
  project.remove("tools/look.json");
  await button("Write it again").click();
  await eventually(() => assert.equal(project.tenon("tool", "call", "look").result, "something"));
  assert.equal(project.read("tenon.toml"), settings);
});
