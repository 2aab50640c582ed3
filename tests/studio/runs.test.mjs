import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { test } from "node:test";
import { eventually, open, Project } from "./support.mjs";

const FILES = {
  "tools/pay.yaml": "require_approval: true\nbody: return `paid ${input.amount}`\n",
  "workflows/both.yaml": `nodes:
  - {id: start, type: start, next: split}
  - {id: split, type: fork, next: {asking: ask, paying: pay, default: merge}}
  - {id: ask, type: human, data: {prompt: "Which colour?", output_key: colour}, next: merge}
  - {id: pay, type: tool, data: {tool_ref: pay, parameters: {amount: 100, to: "a\\u202Eb"}, output_key: paid}, next: merge}
  - {id: merge, type: join, next: done}
  - {id: done, type: stop, data: {reply: "{{colour}}, {{paid.result}}"}}
`,
};

test("the inbox follows the command line's runs, and a call is approved with other arguments", async (t) => {
  const { project, page, field, button, sees } = await open(t, FILES, "inbox");
  await sees("Nothing is waiting");
  project.tenon("run", "both", "--id", "a/b #1");
  assert.match(await field("Arguments of pay").inputValue(), /"a\\u202eb"/);
  await field("Arguments of pay").fill('{"amount": ');
  assert.ok(await button("Approve as edited").isDisabled());
  await field("Arguments of pay").fill('{"amount": 20}');
  await button("Approve as edited").click();
  await field("Arguments of pay").waitFor({ state: "detached" });
  await page.getByRole("link", { name: "Open the trace" }).first().click();
  await page.getByRole("tree").waitFor();
  await field("Your answer").fill("red");
  await button("Answer").click();
  await sees("red, paid 20", page.getByRole("figure", { name: "Reply" }));
});

test("a run on the canvas shows what is running, and follows an answer given elsewhere", async (t) => {
  const slow = FILES["workflows/both.yaml"].replace("join, next: done}", "join, next: wait}\n  - {id: wait, type: delay, data: {seconds: 600}, next: done}");
  const { project, page, node, button, field, sees } = await open(t, { ...FILES, "workflows/both.yaml": slow }, "workflows/both");
  await node("ask").waitFor();
  await page.keyboard.press("Control+Enter");
  await node("pay").locator("[data-status=paused]").waitFor();
  const { run_id: id, pauses } = await eventually(() => project.tenon("runs", "show", project.tenon("runs", "list", "--status", "paused")[0].run_id));
  project.tenon("resume", id, "--approve", "--pause", pauses.find(({ kind }) => kind === "approval").id);
  await node("pay").locator("[data-status=completed]").waitFor();
  await field("Your answer").fill("red");
  await button("Answer").click();
  await node("wait").locator("[data-status=running]").waitFor();
  await button("Cancel the run").click();
  await sees("Cancelled", page.getByRole("log"));
});

test("the stream of changes tells of the command line's runs", async (t) => {
  const project = await new Project(FILES).serve();
  t.after(() => project.close());
  const headers = { authorization: `Bearer ${project.token}`, accept: "text/event-stream" };
  const { body } = await fetch(`${project.url}/api/changes`, { headers });
  let heard = "";
  body.pipeThrough(new TextDecoderStream()).pipeTo(new WritableStream({ write: (text) => void (heard += text) })).catch(() => {});
  project.tenon("run", "both", "--id", "outside");
  await eventually(() => assert.match(heard, /"run_id":"outside","status":"paused"/));
  project.tenon("runs", "cancel", "outside");
  await eventually(() => assert.match(heard, /"run_id":"outside","status":"cancelled"/));
});

test("a request whose outcome is unknown is sent again, or settled, from the inbox", async (t) => {
  let requests = 0;
  const shop = createServer((request) => request.resume().on("end", () => (requests++, request.socket.destroy())));
  await once(shop.listen(0, "127.0.0.1"), "listening");
  t.after(() => shop.close());
  const url = `http://127.0.0.1:${shop.address().port}`;
  const files = {
    "tenon.toml": `[grants.charge]\nhttp = ["${url}"]\n`,
    "tools/charge.yaml": `body: |\n  return (await fetch("${url}/charges", {method: "POST", body: "12 euros"})).text();\n`,
    "workflows/w.yaml": `nodes:
  - {id: start, type: start, next: pay}
  - {id: pay, type: tool, retry: {max_attempts: 3, backoff_ms: 1}, data: {tool_ref: charge}, next: done}
  - {id: done, type: stop, data: {reply: "{{tool_result.result}}"}}
`,
  };
  const { page, node, visit, button, field, sees } = await open(t, files, "workflows/w");
  await node("pay").waitFor();
  await page.keyboard.press("Control+Enter");
  await sees(/charges[^]*12 euros/, page.getByRole("figure", { name: "The request" }));
  await button("No, send it again").click();
  await eventually(() => assert.equal(requests, 2));
  await button("Yes, go on").click({ trial: true });
  await visit("inbox");
  await field("Its response").fill("receipt 7");
  await button("Yes, go on").click();
  await sees("Nothing is waiting");
  await visit("workflows/w");
  await sees("receipt 7", page.getByRole("figure", { name: "Reply" }));
  assert.equal(requests, 2);
});

const counting = (passes, reply = "end") => `nodes:
  - {id: start, type: start, next: again}
  - {id: again, type: loop, data: {state_key: never, max_steps: ${passes}, on_limit: exit}, next: {continue: note, exit: done}}
  - {id: note, type: set_state, data: {key: pass, value: "{{__loop_iterations.again}}"}, next: again}
  - {id: done, type: stop, data: {reply: ${reply}}}
`;

test("a long trace draws only what is in sight, and is replayed and forked", async (t) => {
  const project = new Project({ "workflows/count.yaml": counting(500) });
  project.tenon("run", "count");
  const { page, button, field, sees, visit } = await open(t, project, "runs");
  await field("Status").selectOption("Failed");
  await sees("No run matches");
  await field("Status").selectOption("Completed");
  await page.getByRole("link", { name: "count" }).click();
  await sees("1,002 steps");
  assert.ok((await page.getByRole("treeitem").count()) < 60);
  await page.getByRole("tree").press("End");
  await sees('"reply": "end"', page.getByRole("figure", { name: "State changes" }));

  project.write("workflows/count.yaml", counting(500, "changed"));
  await button("Replay").click();
  await button("Replay", page.getByRole("dialog")).click();
  await sees("Step 1002, done, is the first that differs");
  await field("Use the present definitions").uncheck();
  await button("Replay", page.getByRole("dialog")).click();
  await sees("Every step matched");
  await page.keyboard.press("Escape");

  await button("Fork from this step").click();
  await button("Fork").click();
  await sees("changed", page.getByRole("figure", { name: "Reply" }));
  await visit("");
  await sees("In 30 days: 2 runs");
});
