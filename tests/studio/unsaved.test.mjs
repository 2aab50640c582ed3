// Work that has not been saved or sent is never lost without a word.
import assert from "node:assert/strict";
import { test } from "node:test";
import { eventually, holds, open, parts, SCRIPTED } from "./support.mjs";

const FILE = "agents/clerk.yaml";
const AGENT = "description: Sells\ntemperature: 1\nmax_tokens: 50\ninstructions: Be brief.\n";
const start = (t) => open(t, { "tenon.toml": SCRIPTED, [FILE]: AGENT }, "agents/clerk");

async function secondTab(page) {
  const other = await page.context().newPage();
  await other.goto(page.url());
  await parts(other).field("Description").waitFor();
  return { page: other, ...parts(other) };
}

test("two tabs keep their own edits of one file, and either can be taken up", async (t) => {
  const { project, page, field, visit, sees, button, save } = await start(t);
  const other = await secondTab(page);
  await field("Instructions").fill("From the first");
  await visit("runs");
  await other.field("Description").fill("From the second");
  await other.save();

  await visit("agents/clerk");
  await holds(field("Instructions"), "From the first");
  await other.field("Description").fill("From the second, again");
  await sees("has other unsaved edits");
  await other.page.close();
  await button("Review").click();
  await button("Merge both").click();
  assert.ok(await button("Undo").isDisabled(), "undoing would take back the other's change");
  await save();

  await button("Switch to them").click();
  await button("Review").click();
  await button("Merge both").click();
  await save();
  assert.equal(project.read(FILE), AGENT.replace("Sells", "From the second, again").replace("Be brief.", "From the first"));
  await eventually(async () => assert.deepEqual(await page.evaluate(() => Object.keys(localStorage)), ["tenon:token"]));
});

test("a new tab is offered an open tab's edits, and saves only its own", async (t) => {
  const { project, page, field } = await start(t);
  await field("Instructions").fill("From the first");
  await page.waitForFunction(() => Object.values(localStorage).some((text) => text.includes("From the first")));
  const other = await secondTab(page);
  await holds(other.field("Instructions"), "Be brief.");
  await other.sees("has other unsaved edits");
  await other.field("Description").fill("From the second");
  await other.save();
  assert.equal(project.read(FILE), AGENT.replace("Sells", "From the second"));
  await holds(field("Instructions"), "From the first");
});

for (const [what, act] of Object.entries({
  "undoes its own": (other) => other.field("Description").fill("Mine").then(() => other.button("Undo").click()),
  "discards its own": (other) => other.field("Description").fill("Mine").then(() => other.menu("Discard unsaved edits")),
  "saves its own": (other) => other.field("Instructions").fill("From the second").then(other.save),
})) {
  test(`a tab keeps its edits across a reload, though another ${what}`, async (t) => {
    const { page, field, visit, sees } = await start(t);
    await field("Instructions").fill("From the first");
    await page.reload();
    await holds(field("Instructions"), "From the first");
    const other = await secondTab(page);
    await holds(other.field("Instructions"), "Be brief.");
    await act(other);
    await other.sees("has other unsaved edits");
    if (what === "saves its own") await sees("has changed on disk");
    await holds(field("Instructions"), "From the first");

    await visit("runs");
    await page.reload();
    await visit("agents/clerk");
    await holds(field("Instructions"), "From the first");
    await sees("Unsaved");
  });
}

test("the edits of a closed tab are taken up by the next, and leave nothing behind", async (t) => {
  const { project, page, field, visit } = await start(t);
  await field("Description").waitFor();
  const other = await secondTab(page);
  await visit("runs");
  await other.field("Instructions").fill("Begun");
  await other.page.goto("about:blank");
  await visit("agents/clerk");
  await holds(field("Instructions"), "Begun");
  await field("Instructions").fill("Finished");
  await parts(page).save();
  assert.match(project.read(FILE), /Finished/);
  await eventually(async () => assert.deepEqual(await page.evaluate(() => Object.keys(localStorage)), ["tenon:token"]));
});

for (const [ending, text] of Object.entries({ yml: AGENT, json: '{\n  "description": "Sells",\n  "temperature": 1,\n  "max_tokens": 50,\n  "instructions": "Be brief."\n}\n' })) {
  test(`edits of a file that is renamed to .${ending} meet a conflict, and can be saved there`, async (t) => {
    const { project, page, field, sees, button, save } = await start(t);
    const renamed = `agents/clerk.${ending}`;
    await field("Instructions").fill("Mine");
    project.write(renamed, text);
    project.remove(FILE);
    await sees(`is now ${renamed}`);
    await page.reload();
    await sees(`is now ${renamed}`);
    await holds(field("Instructions"), "Mine");
    await page.keyboard.press("Control+s");
    await sees("Not saved");
    await button("Review").click();
    await button("Merge both").click();
    await save();
    assert.deepEqual([project.read(renamed), project.has(FILE)], [text.replace("Be brief.", "Mine"), false]);
    await eventually(async () => assert.deepEqual(await page.evaluate(() => Object.keys(localStorage)), ["tenon:token"]));
  });
}

test("edits are marked in the list, and outlast a full storage and the deletion of their file", async (t) => {
  const { project, page, field, visit, sees, button } = await start(t);
  await page.evaluate(() => {
    for (let [size, key] = [1 << 22, 0]; size >= 1; key++) {
      try {
        localStorage.setItem(key, "x".repeat(size));
      } catch {
        size >>= 1;
      }
    }
  });
  await field("Instructions").fill("Not yet saved");
  await visit("agents");
  await sees("Unsaved", page.getByRole("link", { name: "clerk" }));
  const [question] = await Promise.all([page.waitForEvent("dialog"), page.close({ runBeforeUnload: true })]);
  await question.dismiss();

  project.remove(FILE);
  await page.getByRole("link", { name: "Deleted on disk" }).click();
  await button("Write it again").click();
  await eventually(() => assert.equal(project.read(FILE), AGENT.replace("Be brief.", "Not yet saved")));
});

test("discarding edits shows what is on disk now, and a save during a save is not dropped", async (t) => {
  const { project, page, field, sees, menu } = await start(t);
  await field("Instructions").fill("Mine");
  project.write(FILE, AGENT.replace("Sells", "Lends"));
  await sees("has changed on disk");
  await menu("Discard unsaved edits");
  await holds(field("Description"), "Lends");

  let release;
  const held = new Promise((resolve) => (release = resolve));
  await page.route("**/api/agents/clerk", (route) => held.then(() => route.continue()));
  for (const text of ["First", "Second"]) {
    await field("Instructions").fill(text);
    await page.keyboard.press("Control+s");
  }
  release();
  await eventually(() => assert.match(project.read(FILE), /Lends[^]*Second/));
});

test("a message that cannot be sent stays, and a conversation outlasts a look at its trace", async (t) => {
  const { page, field, sees, button } = await start(t);
  await page.route("**/api/chat", (route) => route.abort(), { times: 1 });
  await field("Message").fill("A long question");
  await button("Send").click();
  await sees("Tenon cannot be reached");
  await holds(field("Message"), "A long question");
  await button("Send").click();
  await sees("Completed");
  await field("Message").fill("The next one");
  await page.getByRole("link", { name: "Open the trace" }).click();
  await page.getByRole("tree").waitFor();
  await page.goBack();
  await sees("A long question", page.getByRole("log"));
  await holds(field("Message"), "The next one");
});

test("a run on the canvas and its changed arguments outlast a look at a node and at the trace", async (t) => {
  const files = {
    "tools/pay.yaml": "require_approval: true\nbody: return `paid ${input.amount}`\n",
    "workflows/w.yaml": `nodes:
  - {id: start, type: start, next: pay}
  - {id: pay, type: tool, data: {tool_ref: pay, parameters: {amount: 100}}, next: done}
  - {id: done, type: stop, data: {reply: "{{tool_result.result}}"}}
`,
  };
  const { page, field, button, choose, tab, sees } = await open(t, files, "workflows/w");
  await button("Run").click();
  await field("Message").fill("Typed once");
  await button("Start the run").click();
  await field("Arguments of pay").fill('{"amount": 20}');
  await choose("pay");
  await tab("Run");
  await page.getByRole("link", { name: "Open the trace" }).click();
  await page.getByRole("tree").waitFor();
  await page.goBack();
  await holds(field("Message"), "Typed once");
  await button("Approve as edited").click();
  await sees("paid 20", page.getByRole("figure", { name: "Reply" }));
});

test("a duplicate has a body of its own", async (t) => {
  const files = { "tools/a.yaml": 'aliases: ["db:1"]\nsource: a.js\n', "tools/a.js": "return 1;\n" };
  const { project, page, menu, button, write, save, sees } = await open(t, files, "tools/a");
  await sees("return 1");
  await menu("Duplicate");
  await button("Create").click();
  await page.getByRole("heading", { name: "a_copy" }).waitFor();
  await write("Body", "return 2;\n");
  await save();
  assert.deepEqual(["db:1", "a_copy"].map((name) => project.tenon("tool", "call", name).result), [1, 2]);
});
