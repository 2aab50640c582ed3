import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { changedLines, eventually, open, REPOSITORY, SCRIPTED } from "./support.mjs";

const FLOW = `# Greets.
description: Greets
nodes:
  - {id: start, type: start, next: greet}   # the way in

  # What is said.
  - id: greet
    type: set_state
    x-owner: sales
    data: {key: text, value: 'Hello'}
    next: done

  - {id: done, type: stop, data: {reply: "{{text}}"}}
`;
const FILE = "workflows/hello.yaml";

test("an edit changes one line of the file, and undoing it brings back every byte", async (t) => {
  const { project, page, field, choose, save, button } = await open(t, { [FILE]: FLOW }, "workflows/hello");
  await choose("greet");
  await field("Value").fill("Hi");
  await save();
  assert.equal(project.read(FILE), FLOW.replace("'Hello'", "'Hi'"));

  await field("Id").fill("say");
  await page.keyboard.press("Enter");
  await save();
  assert.equal(project.read(FILE), FLOW.replace("'Hello'", "'Hi'").replaceAll(": greet", ": say"));

  await button("Undo").click();
  await page.keyboard.press("Control+z");
  await save();
  assert.equal(project.read(FILE), FLOW);
});

test("an edge can be let go on a node's body, and a node with named handles keeps the chain", async (t) => {
  const files = { [FILE]: FLOW, "nodes/grade.yaml": "label: Grade\nhandles: [high, low]\nbody: return 'high'" };
  const { project, choose, save, button, drag, handle, node } = await open(t, files, "workflows/hello");
  await choose("greet");
  await button("Add a node").click();
  await button("Grade").click();
  await save();
  assert.match(project.read(FILE), /high: done/);
  await drag(handle("grade", "low"), node("done"));
  await save();
  assert.match(project.read(FILE), /low: done/);
});

test("by mouse: drop, connect, bind a tool, move, note, arrange and delete", async (t) => {
  const files = { "tenon.toml": SCRIPTED, [FILE]: FLOW };
  const { project, page, field, choose, save, button, drag, handle, node, tab } = await open(t, files, "workflows/hello");
  const drop = (label, x, y) => button(label).dragTo(page.locator(".react-flow__pane"), { targetPosition: { x, y } });
  await button("Add a node").click();
  await drop("Agent", 370, 480);
  await drag(handle("greet", "default"), handle("agent", "in"));
  await drag(handle("agent", "default"), handle("done", "in"));
  await drop("Agent", 370, 630);
  await tab("Tool Mode");
  await drag(handle("agent_2", "toolset"), handle("agent", "tools"));
  await drop("Note", 200, 120);
  await field("Text").fill("Ask sales first");
  await save();
  for (const part of ["tools: [node:agent_2]", "tool_mode: true", "Ask sales first", "# What is said.", "# the way in"]) {
    assert.ok(project.read(FILE).includes(part), `${part} in ${project.read(FILE)}`);
  }
  assert.equal(project.tenon("run", "hello", "echo").state.agent_response, "echo");

  const before = project.read(FILE);
  await drag(node("greet").locator("header"), [640, 260]);
  await save();
  assert.match(changedLines(before, project.read(FILE)).join("\n"), /^-\s+position: .*\n\+\s+position: .*$/);

  await button("Arrange").click();
  await eventually(async () => {
    const boxes = await Promise.all(["start", "greet", "agent", "done"].map((id) => node(id).boundingBox()));
    assert.ok(boxes.every((box, at) => at === 0 || (box.x > boxes[at - 1].x + box.width && Math.abs(box.y - boxes[0].y) < 1)));
  });
  await choose("agent_2");
  await page.keyboard.press("Delete");
  await save();
  assert.doesNotMatch(project.read(FILE), /agent_2|tools/);
  await page.getByLabel("From agent by default to done").dispatchEvent("click");
  await button("Delete the edge").click();
  await save();
  assert.doesNotMatch(project.read(FILE), /next: done/);
});

test("by keyboard alone: open, add, edit, copy, paste and run", async (t) => {
  const { project, page, node, field, sees } = await open(t, { [FILE]: FLOW });
  const { keyboard } = page;
  const hasFocus = (locator) => locator.evaluate((element) => element === document.activeElement);
  const tabTo = async (locator) => {
    await locator.waitFor();
    for (let presses = 0; !(await hasFocus(locator)); presses++) {
      assert.ok(presses < 80, "Tab never reaches it");
      await keyboard.press("Tab");
    }
  };
  await keyboard.press("Control+k");
  await keyboard.type("hello");
  await sees("hello", page.getByRole("dialog"));
  await keyboard.press("Enter");
  await tabTo(node("greet"));
  await keyboard.press("Enter");
  await keyboard.press("n");
  await keyboard.type("ask");
  await keyboard.press("Enter");
  await tabTo(node("human"));
  await keyboard.press("i");
  assert.ok(await hasFocus(field("Id")));
  await tabTo(field("Output key"));
  await keyboard.type("text");
  await keyboard.press("Escape");
  assert.ok(await hasFocus(node("human")));
  await keyboard.press("Control+Enter");
  await tabTo(field("Your answer"));
  await keyboard.type("By hand");
  await tabTo(page.getByRole("button", { name: "Answer" }));
  await keyboard.press("Enter");
  await sees("By hand", page.getByRole("figure", { name: "Reply" }));

  await tabTo(node("done"));
  for (const key of ["Enter", "ArrowDown", "Control+s"]) await keyboard.press(key);
  await eventually(() => assert.match(project.read(FILE), /id: done.*position: /));
  for (const keys of ["Control+a", "Control+c", "Control+v"]) await keyboard.press(keys);
  await node("done_2").waitFor();
  await keyboard.press("Control+s");
  await eventually(() => assert.match(project.read(FILE), /id: greet_2\n[^]*x-owner: sales[^]*next: human_2/));
  assert.equal(await node("start_2").count(), 0);
});

test("a fork gets branches from the palette and by dragging, and they can be renamed", async (t) => {
  const text = `nodes:
  - {id: start, type: start, next: both}
  - {id: both, type: fork, next: merge}
  - {id: merge, type: join, next: done}
  - {id: done, type: stop}
  - {id: other, type: set_state, data: {key: b, value: 2}, next: merge}
`;
  const { project, page, field, choose, button, drag, handle, save } = await open(t, { [FILE]: text }, "workflows/hello");
  await drag(handle("both", "+"), handle("other", "in"));
  await choose("both");
  await field("Name of branch_1").fill("second");
  await page.keyboard.press("Enter");
  await button("Add a node").click();
  await button("Set state").click();
  await field("Value").fill("1");
  await field("default leads to").selectOption("merge");
  await save();
  assert.deepEqual(project.tenon("run", "hello").state.parallel_results, { second: 2, branch_1: 1 });
});

test("problems show on their nodes and fields before anything is saved", async (t) => {
  const { project, page, field, choose, node, button, sees, tab, write } = await open(t, { [FILE]: FLOW.replace("    x-owner: sales\n", "") }, "workflows/hello");
  await choose("greet");
  await button("Add a node").click();
  await button("Tool").click();
  await field("Tool ref").fill("tool:missing");
  await node("tool").locator("[data-problem=error]").waitFor();
  await sees(/missing/, page.locator(".field[data-tone=error]"));
  await tab("JSON", page.getByRole("tablist", { name: "Inspector" }));
  await write("The node’s data", '{"tool_ref": "toolkit:calculator:sum", "parameters": {"number1": 1, "number2": 2}}');
  await tab("Form");
  assert.equal(await field("Tool ref").inputValue(), "toolkit:calculator:sum");
  await node("tool").locator("[data-problem=error]").waitFor({ state: "detached" });
  assert.doesNotMatch(project.read(FILE), /tool/);
});

test("an export is Studio's JSON, and means the same when it is imported", async (t) => {
  const { project, page, menu, visit, button, field, node } = await open(t, { [FILE]: FLOW }, "workflows/hello");
  const [download] = await Promise.all([page.waitForEvent("download"), menu("Export as Studio JSON")]);
  const buffer = readFileSync(await download.path());
  const { meta, graph } = JSON.parse(buffer);
  assert.deepEqual(meta, { name: "hello", description: "Greets", status: "draft" });
  assert.deepEqual(graph.edges.map(({ source, sourceHandle, target }) => [source, sourceHandle, target].join()), ["start,default,greet", "greet,default,done"]);
  assert.ok(graph.nodes.every(({ position, next }) => Number.isFinite(position.x) && !next));

  await visit("workflows");
  const [chooser] = await Promise.all([page.waitForEvent("filechooser"), button("Import").click()]);
  await chooser.setFiles({ name: "hello.json", mimeType: "application/json", buffer });
  await button("Create").click();
  await page.getByRole("alert").getByText("already a workflow").waitFor();
  await field("Name").fill("copy");
  await button("Create").click();
  await node("greet").waitFor();
  assert.equal(project.tenon("run", "copy").reply, "Hello");
});

test("a large graph has a map, and a click on it goes there", async (t) => {
  const nodes = Array.from({ length: 21 }, (_, at) => ({ id: `n${at}`, type: "stop", position: { x: at * 300, y: 0 } }));
  const { page, node } = await open(t, { "workflows/wide.json": JSON.stringify({ nodes }) }, "workflows/wide");
  await node("n20").waitFor();
  await page.keyboard.press("f");
  await eventually(async () => assert.ok((await node("n20").boundingBox()).x < 1000));
  await sleep(300);
  await page.getByRole("img", { name: "Map" }).click({ position: { x: 150, y: 50 }, force: true });
  await eventually(async () => {
    const [last, pane] = [await node("n20").boundingBox(), await page.locator(".react-flow__pane").boundingBox()];
    assert.ok(Math.abs(last.x + last.width / 2 - pane.x - pane.width / 2) < 20);
  });
});

const TEMPLATES = join(REPOSITORY, "../shared/reference/studio-templates");
const skip = !existsSync(TEMPLATES) && "../shared holds no templates of Studio's";

test("each of Studio's templates opens whole, and a save changes only what was edited", { skip }, async (t) => {
  const named = ["workflows", "agents"].flatMap((kind) => readdirSync(join(TEMPLATES, kind)).map((file) => `${kind}/${file}`));
  const files = Object.fromEntries(named.map((file) => [file, readFileSync(join(TEMPLATES, file), "utf8")]));
  const { project, page, visit, field, save, node, sees } = await open(t, files);
  for (const [file, original] of Object.entries(files)) {
    const { meta, graph } = JSON.parse(original);
    await visit(file.replace(".json", ""));
    await page.getByRole("heading", { name: file.split(/[/.]/)[1], exact: true }).waitFor();
    if (graph) await eventually(async () => assert.equal(await page.locator(".react-flow__edge").count(), graph.edges.length, file));
    await field("Description").fill("Edited");
    // Each form is drawn, which must change nothing.
    for (const { id } of graph?.nodes ?? []) {
      await node(id).dispatchEvent("click");
      await page.waitForFunction((id) => document.querySelector(".side input")?.value === id, id);
    }
    await save();
    const expected = { ...JSON.parse(original), meta: { ...meta, description: "Edited" } };
    assert.deepEqual(JSON.parse(project.read(file)), expected);
    assert.equal(changedLines(original, project.read(file)).length, 2, file);
  }
  await sees("Saved");
});
