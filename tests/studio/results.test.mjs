// Finding runs, taking their files, and going on from where they stopped.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { eventually, holds, open, postsTo, Project } from "./support.mjs";

const workflow = (...nodes) => `nodes:\n  - {id: start, type: start, next: first}\n${nodes.map((node) => `  - ${node}\n`).join("")}`;
const DONE = '{id: done, type: stop, data: {reply: "**Done**"}}';
const FAILING = {
  "tools/count.yaml": 'body: |\n  await kv.set("n", ((await kv.get("n")) ?? 0) + 1);\n  return kv.get("n");\n',
  "tools/check.yaml": 'body: throw new Error("the ledger is closed")\n',
  "workflows/w.yaml": workflow("{id: first, type: tool, data: {tool_ref: count, output_key: counted}, next: check}", "{id: check, type: tool, data: {tool_ref: check}, next: done}", DONE),
};

test("a failed run is forked from the step that failed, and cancelled only when that is confirmed", async (t) => {
  const project = new Project(FAILING);
  project.tenon("run", "w", "--id", "r");
  const { page, button, sees, visit } = await open(t, project, "runs/r");
  project.write("tools/check.yaml", "body: return 1\n");
  await page.getByRole("treeitem", { name: "check" }).first().click();
  await button("Fork from this step").click();
  await sees("Fork from step 2");
  await page.keyboard.press("Escape");
  await page.getByRole("tab", { name: "Result" }).click();
  await button("Fork from the step that failed").click();
  await button("Fork").click();
  await sees(/^Done$/, page.getByRole("figure", { name: "Reply" }).locator("strong"));
  await button("Show the text as written").click();
  await sees("**Done**", page.getByRole("figure", { name: "Reply" }));
  const fork = project.tenon("runs", "show", project.tenon("runs", "list")[0].run_id);
  assert.deepEqual([fork.state.counted.result, fork.started_by], [1, { kind: "studio" }]);

  await visit("runs/r");
  const cancelled = postsTo(page, /cancel$/);
  await button("Cancel the run").dblclick();
  await button("Cancel").click();
  assert.equal(cancelled.length, 0);
  await button("Cancel the run").click();
  await button("Cancel it for good").dblclick();
  await sees("Cancelled");
  assert.equal(cancelled.length, 1);
});

test("rows show the message, the thread and the error, and the filter outlasts Back and a reload", async (t) => {
  const project = new Project({ ...FAILING, "workflows/ok.yaml": workflow(DONE.replace("done", "first")) });
  project.tenon("run", "w", "Close the books", "--thread", "june & july?");
  project.tenon("run", "w", "Other");
  project.tenon("run", "ok", "Close the door");
  const { page, field, visit } = await open(t, project, "runs");
  const lists = (pattern) => eventually(async () => assert.match((await page.locator("tbody tr").allTextContents()).join("|"), pattern));
  await field("Status").selectOption("Failed");
  await field("Find a message").fill("close the");
  const row = /^[^|]*Close the books\s*Thread june & july\?[^|]*the ledger is closed[^|]*$/;
  await lists(row);
  await page.getByRole("link", { name: "w", exact: true }).click();
  await page.getByRole("tree").waitFor();
  for (const move of ["goBack", "reload"]) {
    await page[move]();
    await holds(field("Find a message"), "close the");
    await lists(row);
  }
  await page.getByRole("link", { name: "w", exact: true }).click();
  await page.getByRole("link", { name: "june & july?" }).click();
  await holds(field("Find a message"), "");
  await lists(row);
  await visit("runs");
  await lists(/door.*\|.*Other.*\|.*books/);
});

test("a file goes into a run and a test call, and those that come out are previewed and downloaded", async (t) => {
  const schema = "input_schema: {type: object, properties: {list: {type: object, format: file}}}\n";
  const files = {
    "tools/make.yaml": `${schema}body: |
  const text = await (await files.read(input.list)).text();
  const chart = '<svg xmlns="http://www.w3.org/2000/svg" width="120" height="80"><rect width="60" height="80" fill="teal"/><script>parent.planted = 1</script></svg>';
  const html = new File(["<b id=planted>bold</b>"], "page.html", { type: "text/html" });
  return [html, new File([text.toUpperCase()], "table.csv"), new File([chart], "chart.svg", { type: "image/svg+xml" }), new File([new Uint8Array([0, 255, 1])], "raw.bin")];
`,
    "workflows/w.yaml": schema + workflow('{id: first, type: tool, data: {tool_ref: make, parameters: {list: "{{list}}"}}, next: done}', DONE),
  };
  const { page, button, sees, visit } = await open(t, files, "workflows/w");
  const choose = async () => {
    const [chooser] = await Promise.all([page.waitForEvent("filechooser"), page.getByText("Choose a file").click()]);
    await chooser.setFiles({ name: "list.txt", mimeType: "text/plain", buffer: Buffer.from("crème") });
    await button("Preview list.txt").waitFor();
  };
  const preview = async (name, check) => {
    await button(`Preview ${name}`).click();
    await check(page.getByRole("dialog", { name }));
    await page.keyboard.press("Escape");
  };
  await button("Run").click();
  await choose();
  await button("Start the run").click();
  await preview("table.csv", (dialog) => sees("CRÈME", dialog));
  await preview("page.html", (dialog) => sees("<b id=planted>bold</b>", dialog));
  await preview("raw.bin", (dialog) => sees("This file has no preview", dialog));

  await page.getByRole("link", { name: "Open the trace" }).click();
  await page.getByRole("tree").waitFor();
  await preview("chart.svg", (dialog) => eventually(async () => assert.equal(await dialog.getByRole("img", { name: "chart.svg" }).evaluate((image) => image.naturalWidth), 120)));
  assert.equal(await page.evaluate(() => "planted" in globalThis), false);
  await page.route("**/api/attachments/*", (route) => route.abort(), { times: 1 });
  await button("Download raw.bin").click();
  await sees("Tenon cannot be reached");
  const [download] = await Promise.all([page.waitForEvent("download"), button("Download raw.bin").click()]);
  assert.deepEqual([download.suggestedFilename(), [...readFileSync(await download.path())]], ["raw.bin", [0, 255, 1]]);

  await visit("tools/make");
  await choose();
  await page.keyboard.press("Control+Enter");
  await preview("table.csv", (dialog) => sees("CRÈME", dialog));
});

test("an upgrade shows its dry run, and then moves only the runs that it showed", async (t) => {
  const asking = (prompt, reply) => workflow(`{id: first, type: human, data: {prompt: ${prompt}}, next: done}`, `{id: done, type: stop, data: {reply: ${reply}}}`);
  const project = new Project({ "workflows/a.yaml": asking("Sure", "old"), "workflows/b.yaml": asking("Sure", "old") });
  for (const [name, id] of [["a", "fits"], ["a", "kept"], ["b", "stuck"]]) project.tenon("run", name, "--id", id);
  project.write("workflows/a.yaml", asking("Sure", "new"));
  project.write("workflows/b.yaml", asking("Really", "new"));
  const { page, button, sees, visit } = await open(t, project, "runs");
  await button("Upgrade runs").click();
  await sees("Dry run: 2 runs would move, and 1 cannot");
  await sees(/Stays\. first would ask another question/);
  await button("Cancel").click();
  assert.equal(project.tenon("resume", "kept", "yes").reply, "old");

  await button("Upgrade runs").click();
  await button("Upgrade 1 run").waitFor();
  project.write("workflows/a.yaml", asking("Sure", "between"));
  project.tenon("run", "a", "--id", "late");
  project.write("workflows/a.yaml", asking("Sure", "new"));
  const posts = postsTo(page, /upgrades$/);
  await button("Upgrade 1 run").dblclick();
  await sees("1 run moved");
  assert.deepEqual([posts.length, project.tenon("resume", "fits", "yes").reply], [1, "new"]);
  await button("Done").click();

  await visit("runs/late");
  await button("Upgrade").click();
  await button("Upgrade 1 run").click();
  await sees("1 run moved");
  assert.equal(project.tenon("resume", "late", "yes").reply, "new");
});
