import assert from "node:assert/strict";
import { test } from "node:test";
import { eventually, open, SCRIPTED } from "./support.mjs";

const FILE = "agents/clerk.yaml";
const AGENT = "description: Sells\ntemperature: 1\nmax_tokens: 50\ninstructions: Be brief.\n";
const start = (t) => open(t, { "tenon.toml": SCRIPTED, [FILE]: AGENT }, "agents/clerk");

test("a change on disk shows at once, and under unsaved edits is merged only when asked", async (t) => {
  const { project, page, field, sees, button, save } = await start(t);
  await field("Description").waitFor();
  project.write(FILE, AGENT.replace("Sells", "Buys"));
  await eventually(async () => assert.equal(await field("Description").inputValue(), "Buys"));

  await field("Instructions").fill("Be kind.");
  const theirs = AGENT.replace("Sells", "Lends");
  project.write(FILE, theirs);
  await sees("has changed on disk since your edits began");
  await page.keyboard.press("Control+s");
  await sees("Not saved");
  assert.equal(project.read(FILE), theirs);

  await button("Review").click();
  await sees("+ description: Lends", page.getByRole("figure", { name: "On disk" }));
  await button("Merge both").click();
  await save();
  assert.equal(project.read(FILE), theirs.replace("brief", "kind"));

  await field("Instructions").fill("Mine.");
  project.write(FILE, theirs.replace("Be brief", "Theirs"));
  await button("Review").click();
  assert.ok(await button("Merge both").isDisabled());
  await button("Keep mine").click();
  await save();
  assert.equal(project.read(FILE), theirs.replace("Be brief", "Mine"));

  project.remove(FILE);
  await button("Write it again").click();
  await eventually(() => assert.match(project.read(FILE), /Mine/));
});

test("unsaved work outlasts leaving the page, a reload, and a server that dies", async (t) => {
  const { project, page, field, sees, visit, save } = await start(t);
  const isKept = () => eventually(async () => assert.equal(await field("Instructions").inputValue(), "Not yet saved"));
  await field("Instructions").fill("Not yet saved");
  await visit("runs");
  await sees("No runs yet");
  await visit("agents/clerk");
  await isKept();
  await page.reload();
  await isKept();

  await project.stop();
  await sees("The connection is lost");
  await field("Description").fill("Typed offline");
  await page.keyboard.press("Control+s");
  await sees("Tenon cannot be reached");
  await project.serve();
  await sees("Open the link");
  const other = await page.context().newPage();
  await other.goto(project.link);
  await other.getByRole("navigation").waitFor();
  await other.close();
  await page.getByText("Unsaved work is kept").waitFor({ state: "detached" });
  await save();
  assert.equal(project.read(FILE), AGENT.replace("Be brief.", "Not yet saved").replace("Sells", "Typed offline"));
});

test("a file that cannot be read opens as text, with its problem, and can be mended and deleted", async (t) => {
  const file = "workflows/broken.yaml";
  const { project, page, sees, write, tab, node, save, menu, button } = await open(t, { [file]: "nodes: [\n" }, "workflows/broken");
  await sees("can be edited only here");
  await page.getByRole("list", { name: "Problems" }).waitFor();
  await write(file, "nodes: [{id: a, type: start, next: b}, {id: b, type: stop}, 7, {id: a}, {id: c, type: unheard_of}]\n");
  await tab("Canvas");
  await node("c").locator("[data-problem=error]").waitFor();
  await save();
  await menu("Delete");
  await button("Delete", page.getByRole("dialog")).click();
  await sees("No workflows yet");
  assert.ok(!project.has(file));
});
