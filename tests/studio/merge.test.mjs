// Two edits of one file are merged by nodes and fields.
import assert from "node:assert/strict";
import { test } from "node:test";
import { holds, open } from "./support.mjs";

const FILE = "agents/clerk.yaml";
const AGENT = "# The clerk.\ndescription: Sells\ninstructions: Be brief.\n";

test("both sides add a node at one place, and both nodes are kept", async (t) => {
  const file = "workflows/flow.yaml";
  const flow = "nodes:\n  - {id: start, type: start, next: done} # First.\n  - {id: done, type: stop}\n";
  const { project, tab, write, button, save, node } = await open(t, { [file]: flow }, "workflows/flow");
  await tab("YAML");
  await write(file, `${flow}  - {id: mine, type: stop}\n`);
  project.write(file, `${flow}  - {id: theirs, type: stop}\n`);
  await button("Review").click();
  await button("Merge both").dblclick();
  await save();
  const added = project.read(file).slice(flow.length);
  assert.ok(project.read(file).startsWith(flow));
  assert.deepEqual(added.match(/(?<=id: )\w+/g), ["mine", "theirs"]);
  await tab("Canvas");
  await node("theirs").waitFor();
});

test("a true conflict is chosen field by field, and a key that both add is written once", async (t) => {
  const { project, page, tab, write, button, save, sees } = await open(t, { [FILE]: AGENT }, "agents/clerk");
  await tab("YAML");
  await write(FILE, "# The clerk.\nmax_tokens: 5\ndescription: Mine\ninstructions: Be kind.\n");
  project.write(FILE, "# The clerk.\ndescription: Theirs\ninstructions: Be quick.\nmax_tokens: 5\n");
  await button("Review").click();
  await sees("Choose a side for 2 conflicts");
  const choose = (name, side) => page.getByRole("group", { name }).getByRole("radio", { name: side }).check();
  await choose("description", "Mine");
  assert.ok(await button("Merge both").isDisabled());
  await choose("instructions", "The disk’s");
  await button("Merge both").click();
  await save();
  const lines = ["", "# The clerk.", "description: Mine", "instructions: Be quick.", "max_tokens: 5"];
  assert.deepEqual(project.read(FILE).split("\n").sort(), lines);
});

test("taking the disk's version can be undone, which brings the conflict back", async (t) => {
  const { project, field, button, save } = await open(t, { [FILE]: AGENT }, "agents/clerk");
  await field("Instructions").fill("Be kind.");
  project.write(FILE, AGENT.replace("Sells", "Lends"));
  for (const undo of ["Undo", "Bring mine back"]) {
    await button("Review").click();
    await button("Take the disk’s").click();
    await holds(field("Instructions"), "Be brief.");
    await button(undo).click();
    await holds(field("Instructions"), "Be kind.");
  }
  await button("Review").click();
  await button("Merge both").click();
  await save();
  assert.equal(project.read(FILE), AGENT.replace("Sells", "Lends").replace("brief", "kind"));
});
