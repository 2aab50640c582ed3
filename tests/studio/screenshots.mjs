// Usage: node screenshots.mjs FOLDER [light|dark]... Takes a picture of every page. docs/studio.png is `canvas-run`.
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { closeBrowser, newPage, parts, Project } from "./support.mjs";

const [folder, ...themes] = process.argv.slice(2);
mkdirSync(folder, { recursive: true });

const REFUNDS = `description: Answers a customer, and asks a person before any refund
nodes:
  - {id: start, type: start, next: triage, position: {x: 0, y: 190}}
  - id: triage
    type: urgency
    title: Rate the request
    data: {words: [refund, broken]}
    next: {urgent: clerk, routine: policies}
    position: {x: 240, y: 190}
  - {id: clerk, type: agent, title: Handle the order, data: {agent_ref: support, stream: true}, next: done, position: {x: 500, y: 30}}
  - {id: sums, type: tool, title: Add up, data: {tool_ref: "toolkit:calculator:sum"}, position: {x: 500, y: 160}}
  - {id: policies, type: rag, title: Look it up, next: done, position: {x: 500, y: 340}}
  - {id: done, type: stop, position: {x: 750, y: 190}}
edges: [{source: sums, target: clerk, targetHandle: tools}]
annotations: [{id: why, type: note, position: {x: 130, y: 30}, data: {text: "Rating is a custom node: three lines of JavaScript, in a sandbox."}}]
`;
const URGENCY = `label: Urgency
description: Looks for words that cannot wait
icon: gauge
handles: [urgent, routine]
needs: {http: ["https://crm.example.com"]}
config_schema: {type: object, properties: {words: {type: array, items: {type: string}, default: []}}}
body: |
  const text = state.get("input", "").toLowerCase();
  console.log(\`\${text.length} characters\`);
  return data.words.some((word) => text.includes(word)) ? "urgent" : "routine";
`;

function fill(project) {
  for (const template of ["team", "extract", "support"]) {
    const other = new Project();
    other.tenon("init", "--template", template);
    for (const file of other.files()) project.write(file, other.read(file));
    other.close();
  }
  project.write("workflows/refunds.yaml", REFUNDS);
  project.write("nodes/urgency.yaml", URGENCY);
  project.tenon("export", "node", "urgency", "-o", join(project.root, "crm.wasm"));
  project.write("nodes/urgency.yaml", URGENCY.replace(/needs.*\n/, ""));
  project.write("tenon.toml", `${project.read("tenon.toml")}\n[plugins.crm]\npath = "crm.wasm"\n`);
  project.tenon("var", "set", "SHOP_KEY", "secret");
  for (const message of ["How long does shipping take?", "Please refund order 4821"]) project.tenon("run", "refunds", message);
}

async function tour(theme) {
  const project = await new Project().serve();
  const { page } = await newPage(project, { colorScheme: theme });
  const { button, field, choose, sees, tab, write } = parts(page);
  const shoot = async (name, path, prepare) => {
    if (path !== undefined) await page.goto(`${project.url}/#/${path}`);
    await prepare?.();
    await sleep(450);
    await page.screenshot({ path: join(folder, `${name}-${theme}.png`) });
  };
  try {
    await shoot("sign-in", "");
    await page.goto(project.link);
    await shoot("empty", undefined, () => sees("is empty"));
    await shoot("new", "tools", () => button("New tool").click());
    fill(project);
    await page.reload();
    for (const name of ["", "workflows", "inbox", "runs", "plugins", "variables", "templates", "schemas/Lead"]) await shoot(name.split("/")[0] || "overview", name);
    await shoot("knowledge", "knowledge", () => page.getByRole("searchbox").fill("return shipping").then(() => button("Search").click()));
    await shoot("canvas", "workflows/quote", () => choose("supervisor").then(() => button("Add a node").click()));
    await shoot("canvas-branches", "workflows/inbox", () => page.locator(".step").first().waitFor());
    await shoot("canvas-node", "workflows/refunds", () => choose("triage"));
    await shoot("canvas-run", undefined, async () => {
      await page.locator(".react-flow__pane").click({ position: { x: 500, y: 40 } });
      await tab("Run");
      await field("Message").fill("Please refund order 4821");
      await button("Start the run").click();
      await button("Approve").waitFor();
    });
    await shoot("trace", undefined, async () => {
      await button("Approve").click();
      await sees("Completed");
      await page.getByRole("link", { name: "Open the trace" }).click();
      await page.getByRole("treeitem").filter({ hasText: "model" }).first().click();
    });
    await shoot("agent", "agents/support", async () => {
      await field("Message").fill("Where is order 4821?");
      await button("Send").click();
      await sees("Completed");
    });
    await shoot("agent-memory", undefined, () => field("Budget for state").scrollIntoViewIfNeeded());
    await shoot("node", "nodes/urgency", () => button("Save and call").click().then(() => sees("Returned")));
    await shoot("node-settings", undefined, () => tab("Settings"));
    await shoot("tool", "tools/issue_refund", async () => {
      await tab("Schema");
      await write("Body", "const total = input.amount;\nreturn total +* 2;\n");
      await sees("Line 2");
    });
    await shoot("text", undefined, () => tab("YAML"));
    await shoot("conflict", undefined, async () => {
      project.write("tools/issue_refund.yaml", project.read("tools/issue_refund.yaml").replace("Pays back", "Refunds"));
      await button("Review").click();
    });
  } finally {
    await page.context().close();
    await project.close();
  }
}

try {
  for (const theme of themes.length > 0 ? themes : ["light", "dark"]) await tour(theme);
} finally {
  await closeBrowser();
}
