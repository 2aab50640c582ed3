// Whatever sends something does so once for a double click or a held key.
import assert from "node:assert/strict";
import { test } from "node:test";
import { open, postsTo, SCRIPTED } from "./support.mjs";

/** The second click comes after `between`, as it does when the first is dealt with quickly. */
async function doubleClick(page, locator, between = () => undefined) {
  await locator.click();
  await between();
  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });
}

test("a test call is made once", async (t) => {
  const { page, button, sees } = await open(t, { "tools/count.yaml": "body: kv.set('n', kv.get('n', 0) + 1); return `call ${kv.get('n')}`\n" }, "tools/count");
  const calls = postsTo(page, /call$/);
  await button("Test").dblclick();
  await sees("call 1");
  await doubleClick(page, button("Save and call"), () => sees("call 2"));
  await page.keyboard.down("Control");
  await page.keyboard.down("Enter");
  await sees("call 3");
  await page.keyboard.down("Enter");
  await page.keyboard.up("Enter");
  await page.keyboard.up("Control");

  let release;
  const held = new Promise((resolve) => (release = resolve));
  await page.route("**/call", (route) => held.then(() => route.continue()));
  await page.keyboard.press("Control+Enter");
  await page.keyboard.press("Control+Enter");
  await button("Test").click();
  release();
  await sees("call 4");
  assert.equal(calls.length, 4);
});

test("a run is started once, so Cancel stops all that was started, and it is forked once", async (t) => {
  const text = "nodes:\n  - {id: start, type: start, next: set}\n  - {id: set, type: set_state, data: {value: 1}, next: wait}\n  - {id: wait, type: delay, data: {seconds: 600}, next: done}\n  - {id: done, type: stop}\n";
  const { project, page, node, button, sees } = await open(t, { "workflows/w.yaml": text }, "workflows/w");
  const posts = postsTo(page, /api\/runs/);
  await button("Run").dblclick();
  await button("Start the run").dblclick();
  await node("wait").locator("[data-status=running]").waitFor();
  await page.keyboard.press("Control+Enter");
  await button("Cancel the run").dblclick();
  await sees("Cancelled", page.getByRole("log"));
  assert.deepEqual(project.tenon("runs", "list").map(({ status }) => status), ["cancelled"]);

  await page.getByRole("link", { name: "Open the trace" }).click();
  await page.getByRole("treeitem", { name: "set" }).first().click();
  await button("Fork from this step").click();
  await button("Fork").dblclick();
  await sees("Running");
  assert.deepEqual(posts.map((url) => url.split("/").at(-1)), ["runs", "cancel", "fork"]);
});

test("a message is not sent without the file that is still being attached", async (t) => {
  const { page, field, button, sees } = await open(t, { "tenon.toml": SCRIPTED, "agents/clerk.yaml": "instructions: Be brief.\n" }, "agents/clerk");
  const sent = postsTo(page, /chat$/);
  let hold;
  const held = new Promise((resolve) => (hold = resolve));
  await page.route(/api\/attachments/, hold);
  const [chooser] = await Promise.all([page.waitForEvent("filechooser"), button("Attach files").click()]);
  await chooser.setFiles({ name: "note.txt", mimeType: "text/plain", buffer: Buffer.from("Buy milk") });
  const upload = await held;
  await field("Message").fill("Read this");
  await button("Send").click();
  await sees("still being attached");
  assert.equal(sent.length, 0);

  await upload.continue();
  await button("Remove note.txt").waitFor();
  const [request] = await Promise.all([page.waitForRequest(/chat$/), button("Send").click()]);
  assert.equal(request.postDataJSON().attachments.length, 1);
});

test("a message is sent once", async (t) => {
  const { page, field, button, sees } = await open(t, { "tenon.toml": SCRIPTED, "agents/clerk.yaml": "instructions: Be brief.\n" }, "agents/clerk");
  const sent = postsTo(page, /chat$/);
  await field("Message").fill("Hello");
  await button("Send").evaluate((send) => [send.click(), send.click()]);
  await sees("Completed");
  assert.equal(sent.length, 1);
});
