// An agent's reasoning, fallback, provider options and tool choice, and what a trace shows of them.
import assert from "node:assert/strict";
import test from "node:test";
import { open, SCRIPTED } from "./support.mjs";

test("the agent's form sets the model's controls, and keeps those that it does not touch", async (t) => {
  const file = "agents/a.json";
  const kept = { provider_options: { metadata: { team: "{{a}}" } }, tool_choice: "none" };
  const files = { "tenon.toml": SCRIPTED, [file]: JSON.stringify(kept, null, 2) };
  const { project, page, field, button, save } = await open(t, files, "agents/a");
  await page.locator("summary", { hasText: "Reasoning, fallback" }).click();
  await field("Reasoning").selectOption({ label: "high" });
  await button("Add", field("Fallback")).click();
  await field("Item 1").fill("scripted/spare");
  await save();
  assert.deepEqual(JSON.parse(project.read(file)), { ...kept, reasoning: "high", fallback: ["scripted/spare"] });
});

test("a trace shows a model's reasoning and sources as text", async (t) => {
  const reply = 'reasoning = "Clouds <b>mean</b> rain."\ncitations = [{ url = "https://example.com/rain", title = "Rain" }]';
  const files = { "tenon.toml": `${SCRIPTED}[[providers.scripted.replies]]\n${reply}\n`, "agents/a.yaml": "{}" };
  const { project, page, sees } = await open(t, files, "runs");
  project.tenon("chat", "a", "Hello", "--id", "forecast");
  await page.getByRole("link", { name: "chat a" }).first().click();
  await page.getByRole("treeitem", { name: /model/ }).last().click();
  await sees("Clouds <b>mean</b> rain.", page.getByRole("figure", { name: "Reasoning" }));
  await sees("https://example.com/rain", page.getByRole("figure", { name: "Source" }));
});
