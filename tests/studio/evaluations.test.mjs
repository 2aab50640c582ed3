import assert from "node:assert/strict";
import { once } from "node:events";
import { readdirSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { test } from "node:test";
import { eventually, open, parts, postsTo, SCRIPTED } from "./support.mjs";

const WORDS = ["one", "two", "three", "four", "five", "six", "seven", "eight"];
const ROWS = `message,expected\n${WORDS.map((word) => `${word},${word.toUpperCase()}\n`).join("")}`;
const EVALUATION = "agent: a\ndata: rows.csv\nscorers: [{name: exact, expect: {reply: '{{expected}}'}}]\n";

/** A provider that shouts if its instructions say so. It holds back its answers to the messages in `held`. */
async function openProvider(t, held = new Set()) {
  const asked = [];
  const server = createServer(async (request, response) => {
    const [{ content: system }, { content: message }] = (await json(request)).messages;
    asked.push(message);
    if (held.has(message)) return;
    const content = system.includes("Shout") || message === "one" ? message.toUpperCase() : message;
    const choices = [{ message: { role: "assistant", content }, finish_reason: "stop" }];
    response.setHeader("content-type", "application/json");
    response.end(JSON.stringify({ choices, usage: { prompt_tokens: 5, completion_tokens: 5 } }));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  const settings = `model = {provider = "own", name = "m"}\n[providers.own]\nbase_url = "http://127.0.0.1:${server.address().port}/v1"
prices.m = {prompt_per_1k = 1, completion_per_1k = 1}\n`;
  const files = { "tenon.toml": settings, "agents/a.yaml": "instructions: Shout.\n", "evals/rows.csv": ROWS };
  return { asked, files: { ...files, "evals/e.yaml": EVALUATION } };
}

test("an evaluation is created with its data, checked as it is typed, and run", async (t) => {
  const files = { "tenon.toml": SCRIPTED, "agents/echo.yaml": "instructions: Echo.\n" };
  const { project, page, button, field, tab, sees, write, menu } = await open(t, files, "evaluations");
  await button("New evaluation").click();
  await field("Name").fill("echo");
  await button("Create").click();
  const problems = page.getByRole("list", { name: "Problems" });
  await page.getByRole("textbox", { name: "evals/echo.yaml" }).waitFor();
  await write("evals/echo.yaml", project.read("evals/echo.yaml").replace('"echo"', "ecko"));
  await sees(/ecko/, problems);
  await menu("Discard unsaved edits");

  await tab("Data");
  await write("evals/echo.csv", "message,expected\nHi,hi,there\n");
  await sees("The row has 3 cells", problems);
  await button("Run").click();
  await sees("the row has 3 cells", page.getByRole("dialog"));
  await page.keyboard.press("Escape");

  const rows = `message,expected\n${Array.from({ length: 51 }, (_, at) => `w${at},${at === 7 ? "other" : "w"}\n`).join("")}`;
  const [chooser] = await Promise.all([page.waitForEvent("filechooser"), menu("Import rows")]);
  await chooser.setFiles({ name: "rows.csv", mimeType: "text/csv", buffer: Buffer.from(rows) });
  await sees("w7,other");
  await button("Run").click();
  await sees("This makes 51 runs");
  assert.equal(project.read("evals/echo.csv"), rows);
  await button("Start").click();
  await sees(/^Finished$/);
  await sees("Cases 1 to 50 of 51");
  await sees("0.980");
  assert.equal(await page.locator(".case").first().getAttribute("aria-label"), "w7");
  await button("Next").click();
  await page.getByRole("article", { name: "w50" }).waitFor();

  await button("Delete these results").click();
  await button("Delete", page.getByRole("dialog")).click();
  await sees("No results yet");
  assert.deepEqual(project.tenon("eval", "echo", "--list"), []);
});

test("a double click or a second tab starts one evaluation, which outlasts a reload, is cancelled and resumes", async (t) => {
  const held = new Set(["seven", "eight"]);
  const { asked, files } = await openProvider(t, held);
  const { project, page, button, sees } = await open(t, files, "evaluations/e");
  const other = await page.context().newPage();
  await other.goto(page.url());
  await parts(other).button("Run").click();
  await parts(other).button("Start").waitFor();

  const posts = postsTo(page, /\/start$/);
  await button("Run").click();
  await sees("This makes 8 runs");
  await button("Start").dblclick();
  await sees("6 of 8 runs done");
  await parts(other).button("Start").click();
  await parts(other).sees("is running already");
  await other.close();
  await page.reload();
  await sees("6 of 8 runs done");
  await page.getByRole("article", { name: "six" }).waitFor();
  assert.deepEqual([posts.length, asked.toSorted()], [1, WORDS.toSorted()]);

  await button("Cancel").click();
  await sees("Unfinished");
  held.delete("seven");
  await button("Resume").click();
  await button("Start").click();
  await sees("7 of 8 runs done");
  await eventually(() => assert.equal(asked.length, 10));

  // A server that dies loses no finished run, and starts nothing by itself.
  await project.stop();
  held.clear();
  await project.serve();
  await page.goto("about:blank");
  await page.goto(project.link);
  await page.getByRole("navigation").waitFor();
  await page.evaluate(() => (location.hash = "#/evaluations/e/results"));
  await button("Resume").click();
  await button("Start").click();
  await sees(/^Finished$/);
  assert.deepEqual(asked.slice(8).toSorted(), ["eight", "eight", "seven"]);
  assert.equal(readdirSync(join(project.root, ".tenon/evals/e")).length, 1);
});

test("two results are compared case by case, as on the command line, and spending stops at its limit", async (t) => {
  const { files } = await openProvider(t);
  const { project, page, button, field, sees, tab } = await open(t, files, "evaluations/e/results");
  const start = async () => {
    await button("Run").click();
    await button("Start").click();
  };
  await start();
  await sees(/^Finished$/);
  project.write("agents/a.yaml", "instructions: Whisper.\n");
  project.write("evals/rows.csv", `${ROWS}nine,NINE\n`);
  await start();
  const comparison = page.getByRole("region", { name: "Comparison" });
  await sees(/Of 8 cases, 7 got worse and 0 got better\. Not compared.*1 case/, comparison);
  await sees(/^Worse$/, comparison);
  const [{ overall }] = project.tenon("eval", "e", "--show", "latest", "--baseline", "previous").comparisons;
  await sees(overall.difference.toFixed(3).replace("-", "−"), comparison);
  const side = (word, name) => page.getByRole("article", { name: word }).getByRole("group", { name }).locator("pre");
  assert.deepEqual([await side("two", "Baseline").innerText(), await side("two", "Result").innerText()], ["TWO", "two"]);
  await sees("Not compared", page.getByRole("article", { name: "nine" }));
  await sees("Same score", page.getByRole("article", { name: "one", exact: true }));

  await page.getByRole("combobox", { name: "Result" }).selectOption({ index: 1 });
  await page.reload();
  await sees(/^Better$/, comparison);
  await page.setViewportSize({ width: 390, height: 800 });
  assert.ok(await page.locator(".results").evaluate((it) => it.scrollWidth <= it.clientWidth && it.clientWidth <= 390));

  project.write("evals/e.yaml", `${EVALUATION}max_cost: 0.001\nvariants: {plain: , loud: {with: {instructions: Shout.}}}\n`);
  await button("Run").click();
  await sees("This makes 18 runs");
  await field("Variant plain").click();
  await field("Cases").fill("6");
  await sees(/This makes 6 runs.*No case starts after \$0\.001/);
  await button("Start").click();
  await sees(/stopped early: max_cost was reached/);
  await tab("Results");
  await sees("only 4 of 6 samples have run");
});
