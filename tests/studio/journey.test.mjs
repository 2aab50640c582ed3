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

for (const browser of ["chromium", "firefox"]) {
  test(`in ${browser}, from an empty project: a tool, an agent, a custom node, a workflow, an approval and the trace`, (t) => journey(t, browser));
}

async function journey(t, browser) {
  const { project, page, button, field, tab, sees, save, node, choose } = await open(t, { "tenon.toml": SETTINGS }, "", { browser });
  // Real keys, because in Firefox Playwright's `fill` sets a value without the page hearing of it.
  const type = async (locator, text) => {
    await locator.click();
    await page.keyboard.press("Control+a");
    await page.keyboard.press("Backspace");
    await page.keyboard.type(text);
  };
  const create = async (section, noun, name) => {
    await page.getByRole("navigation").getByRole("link", { name: section }).click();
    await sees(`No ${section.toLowerCase()} yet`);
    await button(`New ${noun}`).click();
    await type(field("Name"), name);
    await button("Create").click();
    await page.getByRole("heading", { name, exact: true }).waitFor();
  };
  await sees("This project is empty");

  await create("Tools", "tool", "refund");
  await type(page.getByRole("textbox", { name: "Body" }), "console.log('paying', input.name);\nreturn `refunded ${input.name}`;\n");
  await type(field("Name"), "Bo");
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
  await type(field("Label"), "Check the bar");
  await type(field("Icon"), "gauge");
  await save();

  await create("Workflows", "workflow", "claims");
  const palette = page.getByRole("complementary", { name: "Node types" });
  await button("Check the bar", palette).locator("[data-icon=gauge]").waitFor();
  await choose("start");
  await button("Check the bar", palette).click();
  await type(field("Bar"), "-15");
  await field("low leads to").selectOption("done");
  await button("Agent", palette).click();
  await type(field("Agent ref"), "clerk");
  await field("Stream").check();
  await field("default leads to").selectOption("done");
  await choose("done");
  await type(field("Reply"), "{{agent_response}} (margin {{margin}})");

  await button("Run").click();
  await type(field("Message"), "Refund Ana");
  await button("Start the run").click();
  await node("agent").locator("[data-status=paused]").waitFor();
  await node("threshold").locator("[data-status=completed]").waitFor();
  await button("Approve", page.getByRole("region", { name: "Approval needed" })).click();
  await sees("Done: refunded Ana (margin 15)", page.getByRole("figure", { name: "Reply" }));
  assert.equal(await page.locator(".said").first().textContent(), "Done: refunded Ana");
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
}
