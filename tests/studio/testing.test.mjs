import assert from "node:assert/strict";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { eventually, open, parts, postsTo, SCRIPTED } from "./support.mjs";

const GREET = 'nodes:\n  - {id: start, type: start, next: done}\n  - {id: done, type: stop, data: {reply: "Hello {{input}}"}}\n';
const FILES = { "tenon.toml": SCRIPTED, "workflows/greet.yaml": GREET };
const cases = (reply) => `workflow: greet\ncases:\n  - name: greets\n    message: Ann\n    expect: {reply: ${reply}}\n`;

test("tests are created, checked as they are typed, and run, and a failure shows its difference", async (t) => {
  const { project, page, visit, button, field, sees, write } = await open(t, FILES, "tests");
  await sees("No tests yet");
  await button("New tests").click();
  await field("Name").fill("greet");
  await button("Create").dblclick();
  const results = page.getByRole("region", { name: "Results" });
  await button("Run").click();
  await sees("1 passed, 0 failed", results);

  await write("tests/greet.yaml", cases("x").replace("message", "mesage"));
  await sees(/There is no key mesage here.*message/, page.getByRole("list", { name: "Problems" }));
  await write("tests/greet.yaml", cases("<b>Hi Ann</b>"));
  const posts = postsTo(page, /test-runs/);
  await button("Run").dblclick();
  await sees("0 passed, 1 failed", results);
  assert.deepEqual([posts.length, project.read("tests/greet.yaml")], [1, cases("<b>Hi Ann</b>")]);
  const [{ diff }] = project.tenon("test").cases[0].failures;
  assert.equal(await results.getByRole("figure").locator("pre").innerText(), diff);
  assert.equal(diff, '- "<b>Hi Ann</b>"\n+ "Hello Ann"');

  project.write("tests/deep/greet.yaml", cases("Hello Ann"));
  await visit("tests");
  await sees("deep/greet.yaml");
  await button("Run all").click();
  await sees("1 passed, 1 failed");
  await button("greet.yaml:5").click();
  await sees("expect:", page.locator(".cm-activeLine"));
  await visit(`tests/${encodeURIComponent("deep/greet.yaml")}`);
  await page.getByRole("textbox", { name: "tests/deep/greet.yaml" }).waitFor();
  await button("Run").click();
  await sees("1 passed, 0 failed", results);
});

test("edits of tests outlast a reload and a failed save, and never overwrite another tab's", async (t) => {
  const { project, page, button, sees, write, menu } = await open(t, { ...FILES, "tests/t.yaml": cases("old") }, "tests/t.yaml");
  const other = await page.context().newPage();
  await other.goto(page.url());
  await parts(other).write("tests/t.yaml", cases("theirs"));
  await write("tests/t.yaml", cases("mine"));
  await page.reload();
  await sees("mine");
  await parts(other).save();
  await button("Run").click();
  await sees("has changed on disk since your edits began");
  assert.equal(project.read("tests/t.yaml"), cases("theirs"));
  await other.close();
  await button("Review").click();
  await page.getByRole("dialog").getByRole("button", { name: /Keep (all of )?mine/ }).first().click();

  await page.route("**/api/tests/t.yaml", (route) => route.abort());
  await button("Save").click();
  await sees("Tenon cannot be reached");
  await page.unroute("**/api/tests/t.yaml");
  await button("Save").click();
  await eventually(() => assert.equal(project.read("tests/t.yaml"), cases("mine")));
  await page.getByText("Saved", { exact: true }).waitFor();
  await menu("Delete");
  await button("Delete", page.getByRole("dialog")).click();
  await sees("No tests yet");
  assert.ok(!project.has("tests/t.yaml"));
});

test("a past run becomes a test, and no name leads out of the folders of tests and evaluations", async (t) => {
  const { project, page, button, sees } = await open(t, FILES, "tests");
  await project.api("POST", "runs", { workflow: "greet", message: "Bea" });
  await button("From a run").click();
  await page.getByRole("option", { name: /greet · completed/ }).waitFor({ state: "attached" });
  await button("Create").click();
  await sees("Hello Bea");
  await button("Run").click();
  await sees("1 passed, 0 failed");

  symlinkSync("../workflows", join(project.root, "tests/link"));
  const before = project.files();
  const names = {
    tests: ["../workflows/new.yaml", "/new.yaml", ".new.yaml", "new.js", "fixtures/new.yaml", "link/new.yaml"],
    evaluations: ["../new", "a/b", "a.b"],
    datasets: ["../new.csv", "new.yaml"],
  };
  for (const [kind, name] of Object.entries(names).flatMap(([kind, all]) => all.map((name) => [kind, name]))) {
    assert.equal((await project.api("PUT", `${kind}/${encodeURIComponent(name)}`, {})).status, 400, name);
  }
  assert.deepEqual(project.files(), before);
});
