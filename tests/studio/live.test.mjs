// The page against a real Ollama server, which scripts/with-ollama starts.
import assert from "node:assert/strict";
import { test } from "node:test";
import { open } from "./support.mjs";

const url = process.env.TENON_TEST_OLLAMA_URL;
const options = { skip: !url && "needs Ollama: run it under scripts/with-ollama" };
/** The server loads a model when it is first asked, and computes on the processor. */
const SLOW = { timeout: 180_000 };
const PROVIDER = `[providers.live]\napi = "ollama"\nbase_url = "${url}"\n`;

const WEATHER = `input_schema: {type: object, properties: {city: {type: string}}, required: [city]}
body: |
  return \`\${{ Oslo: "Snow", Rome: "Sun", Lima: "Fog" }[input.city] ?? "Rain"} in \${input.city}\`;
`;
const EXAMPLES = ["Oslo", "Rome", "Lima"];
const SCRIPT = EXAMPLES.map(
  (city) => `[[providers.scripted.replies]]\nwhen = {message = "${city}"}\ntool_calls = [{name = "weather", arguments = {city = "${city}"}}]\n`,
);

test("a real model calls a tool in the playground, and answers from its result", options, async (t) => {
  const files = {
    "tenon.toml": `[model]\nprovider = "scripted"\n${SCRIPT.join("")}`,
    "tools/weather.yaml": WEATHER,
    "agents/forecaster.yaml": "tools: [tool:weather]\ntemperature: 0\nmax_tokens: 40\n",
  };
  const { project, page, button, field, sees } = await open(t, files, "agents/forecaster");
  const ask = async (city, turn) => {
    await field("Message").fill(`Weather in the city ${city}?`);
    await button("Send").click();
    await page.locator("footer .badge").filter({ hasText: /Completed|Failed/ }).nth(turn).waitFor(SLOW);
  };
  // The model is so small that it calls a tool only after examples, so the thread begins with scripted turns.
  for (const [turn, city] of EXAMPLES.entries()) await ask(city, turn);
  project.write("tenon.toml", `[model]\nprovider = "live"\nname = "smollm2"\n${PROVIDER}`);
  // The form shows the new model once the server has read the settings again.
  await page.getByPlaceholder(/smollm2/).waitFor();
  await ask("Paris", EXAMPLES.length);

  await sees('{"city":"Paris"}', page.locator(".call").nth(EXAMPLES.length));
  await sees(/Rain in Paris/);
  const [{ run_id: id }] = project.tenon("runs", "list");
  const { reply, steps } = project.tenon("runs", "show", id);
  const asked = steps[0].children.filter(({ effect }) => effect === "model");
  assert.deepEqual(asked.map(({ result }) => result.provider), ["live", "live"]);
  assert.match(reply, /Rain in Paris/);
});

test("with real embeddings, an uploaded document is found by its meaning alone", options, async (t) => {
  const files = { "tenon.toml": PROVIDER, "knowledge/shop/lunch.md": "Leek soup is served at noon." };
  const { project, page, button, sees } = await open(t, files, "knowledge");
  const [chooser] = await Promise.all([page.waitForEvent("filechooser"), button("Upload").click()]);
  await chooser.setFiles({ name: "refunds.md", mimeType: "text/markdown", buffer: Buffer.from("We refund any order within 30 days.") });
  await sees("1 chunk", page.getByRole("listitem").filter({ hasText: "refunds.md" }));
  await page.getByRole("searchbox").fill("Can I get my money back?");
  await button("Search").click();
  await sees("0 hits in 2 chunks");

  const hybrid = '[knowledge.shop]\nembeddings_provider = "live"\nembeddings_model = "minilm"\nthreshold = 0.3\n';
  project.write("tenon.toml", PROVIDER + hybrid);
  await button("Index now").click();
  await page.getByText("1 chunk", { exact: true }).nth(1).waitFor(SLOW);
  await button("Search").click();
  await page.getByText("1 hit in 2 chunks").waitFor(SLOW);
  await sees("We refund any order", page.getByRole("article"));
});
