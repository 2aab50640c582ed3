import assert from "node:assert/strict";
import { test } from "node:test";
import { open, SCRIPTED } from "./support.mjs";

const SETTINGS = `${SCRIPTED}
[[providers.scripted.replies]]
when = { offers = "refund" }
tool_calls = [{ name = "refund", arguments = { name = "Ana" } }]

[[providers.scripted.replies]]
when = { after_tool = "refund" }
text = "Done: {{message}}"
`;

test("from an empty project: a tool, an agent, a custom node, a workflow, an approval and the trace", async (t) => {
  const { project, page, button, field, tab, sees, write, save, node, choose } = await open(t, { "tenon.toml": SETTINGS });
  const create = async (section, noun, name) => {
    await page.getByRole("navigation").getByRole("link", { name: section }).click();
    await sees(`No ${section.toLowerCase()} yet`);
    await button(`New ${noun}`).click();
    await field("Name").fill(name);
    await button("Create").click();
    await page.getByRole("heading", { name, exact: true }).waitFor();
  };
  await sees("This project is empty");

  await create("Tools", "tool", "refund");
  await write("Body", "console.log('paying', input.name);\nreturn `refunded ${input.name}`;\n");
  await field("Name").fill("Bo");
  await button("Save and call").click();
  await sees("refunded Bo", page.getByRole("figure", { name: "Result" }));
  await sees("paying Bo", page.getByRole("figure", { name: "Logs" }));

  await create("Agents", "agent", "clerk");
  await field("Tools").selectOption("tool:refund");
  await field("Approval").selectOption("For every call");
  await save();
  assert.match(project.read("agents/clerk.yaml"), /tools: \[tool:refund\]\nrequire_tool_approval: true\n$/);

  await create("Custom nodes", "node", "threshold");
  await tab("Settings");
  await field("Label").fill("Check the bar");
  await field("Icon").fill("gauge");
  await save();

  await create("Workflows", "workflow", "claims");
  const palette = page.getByRole("complementary", { name: "Node types" });
  await button("Check the bar", palette).locator("[data-icon=gauge]").waitFor();
  await choose("start");
  await button("Check the bar", palette).click();
  await field("Bar").fill("-15");
  await field("low leads to").selectOption("done");
  await button("Agent", palette).click();
  await field("Agent ref").fill("clerk");
  await field("Stream").check();
  await field("default leads to").selectOption("done");
  await choose("done");
  await field("Reply").fill("{{agent_response}} (margin {{margin}})");

  await button("Run").click();
  await field("Message").fill("Refund Ana");
  await button("Start the run").click();
  await node("agent").locator("[data-status=paused]").waitFor();
  await node("threshold").locator("[data-status=completed]").waitFor();
  await button("Approve", page.getByRole("region", { name: "Approval needed" })).click();
  await sees("Done: refunded Ana (margin 15)", page.getByRole("figure", { name: "Reply" }));
  assert.equal(await page.locator(".said").textContent(), "Done: refunded Ana");
  await node("done").locator("[data-status=completed]").waitFor();
  await choose("threshold");
  await sees('"margin": 15', page.getByRole("figure", { name: "In the last run it wrote" }));
  await tab("Run");
  assert.deepEqual(project.tenon("check").problems, []);

  await page.getByRole("link", { name: "Open the trace" }).click();
  const row = (name) => page.getByRole("treeitem").filter({ hasText: name }).first().click();
  await row("threshold");
  await sees('"margin": 15', page.getByRole("figure", { name: "State changes" }));
  await row("model");
  await sees("Refund Ana", page.getByRole("figure", { name: "Prompt", exact: true }));
  await row("tool refund");
  await sees("refunded Ana", page.getByRole("figure", { name: "Result" }));
  await sees(/3 steps · \d+ tokens · \$0\.00/);
});
