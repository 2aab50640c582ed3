// A walk through every page, with real content and with dialogs open. It is both pictured and checked.
import { join } from "node:path";
import { newPage, parts, Project } from "./support.mjs";

export const PHONE = { viewport: { width: 390, height: 800 }, hasTouch: true };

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
const SETTINGS = `
[plugins.crm]
path = "crm.wasm"

[triggers.morning]
workflow = "refunds"
cron = "0 8 * * MON-FRI"

[connections.shop]
type = "basic"
username = "tenon"
password = "{{var.SHOP_KEY}}"

[grants.find_order]
http = [{ url = "https://shop.example.com/orders/", auth = "shop" }]
`;
const FILES = {
  "workflows/refunds.yaml": REFUNDS,
  "workflows/ask.yaml": `nodes:
  - {id: start, type: start, next: ask}
  - {id: ask, type: human, timeout_ms: 86400000, data: {prompt: "Which carrier takes {{input}}?"}, next: done}
  - {id: done, type: stop}
`,
  "lib/stock.js": 'export const stockOf = async (item) => (await fetch(`https://stock.example.com/${item}`)).json();\n',
  "tools/stock.yaml": `description: Counts what is left of an item
needs: {http: ["https://stock.example.com"]}
body: |
  import { stockOf } from "../lib/stock.js";
  return stockOf("saw");
`,
  "tools/notify.yaml": "type: webhook\ndescription: Tells the warehouse\nconfig: {url: https://stock.example.com/notes}\n",
  "tests/ask.yaml": "workflow: ask\ncases:\n  - {name: it asks, expect: {status: paused}}\n  - {name: it ends, expect: {status: completed}}\n",
  "evals/orders.yaml": "agent: support\ndata: orders.csv\nscorers: [{name: exact, expect: {reply: '{{expected}}'}}]\n",
  "evals/orders.csv": "message,expected\nWhere is order 4821?,Shipped\nHello,Hello\n",
};

function fill(project) {
  let replies;
  for (const template of ["data-analyst", "team", "extract", "support"]) {
    const other = new Project();
    other.tenon("init", "--template", template);
    for (const file of other.files()) project.write(file, other.read(file));
    replies ??= /\[\[providers[^]*?''' } }]\n/.exec(other.read("tenon.toml"))[0];
    other.close();
  }
  Object.entries(FILES).forEach(([file, text]) => project.write(file, text));
  project.write("nodes/urgency.yaml", URGENCY);
  project.tenon("export", "node", "urgency", "-o", join(project.root, "crm.wasm"));
  project.write("nodes/urgency.yaml", URGENCY.replace(/needs.*\n/, ""));
  project.write("tenon.toml", project.read("tenon.toml").replace("# Try:", () => `${replies}\n# Try:`) + SETTINGS);
  project.tenon("var", "set", "SHOP_KEY", "secret");
  for (const message of ["How long does shipping take?", "Please refund order 4821"]) project.tenon("run", "refunds", message);
  project.tenon("run", "ask", "order 4821");
  project.tenon("chat", "analyst", "Which region sold most?", "--attach", join(project.root, "sales.csv"), "--id", "analysis");
  project.tenon("eval", "orders");
}

/** Calls `look(name, page)` at each stop. `options` are those of the browser. Returns what no page may ever do. */
export async function tour(options, look) {
  const project = await new Project().serve();
  const { page, faults } = await newPage(project, options);
  const { button, field, sees, tab, write, menu, node } = parts(page);
  const stop = async (name, path, prepare) => {
    if (path !== undefined) await page.goto(`${project.url}/#/${path}`);
    await prepare?.();
    await page.getByRole("status", { name: "Loading" }).first().waitFor({ state: "detached" });
    await look(name, page);
  };
  const dialog = async (name, opener, text) => {
    await (typeof opener === "string" ? button(opener).first().click() : opener());
    await page.getByRole("dialog").waitFor();
    await stop(name, undefined, text && (() => sees(text, page.getByRole("dialog"))));
    await button("Close", page.getByRole("dialog")).click();
  };
  const showing = (text) => () => page.getByRole("main").getByText(text).filter({ visible: true }).first().waitFor();
  // On a phone, a node may lie beyond the edge of the canvas.
  const choose = (id) => node(id).locator("header").waitFor().then(() => node(id).press("Enter"));

  async function firstVisit() {
    await stop("sign-in", "", () => sees("Sign in"));
    await page.goto(project.link);
    await stop("empty", undefined, () => sees("is empty"));
    await stop("empty-list", "tools", () => sees("No tools yet"));
    await dialog("new", "New tool");
  }

  async function lists() {
    await stop("overview", "", showing("refunds"));
    await dialog("go-to", "Go to Ctrl K");
    if (options.hasTouch) {
      await stop("all-pages", undefined, () => button("All pages").click());
      await page.getByRole("navigation").getByRole("link", { name: "Workflows" }).click();
    }
    for (const [name, text] of Object.entries({ workflows: "refunds", agents: "analyst", tools: "stock", nodes: "urgency", schemas: "Lead" })) await stop(name, name, showing(text));
    await stop("inbox", "inbox", showing("Which carrier"));
    await stop("runs", "runs", showing("refunds"));
    await dialog("upgrade", "Upgrade runs");
  }

  async function settings() {
    await stop("triggers", "triggers", showing("Next times"));
    await dialog("trigger", "Change morning");
    await dialog("settings-change", "Remove morning", "MON-FRI");
    await stop("plugins", "plugins", showing("crm"));
    await dialog("plugin", "Install a plugin");
    await stop("variables", "variables", showing("SHOP_KEY"));
    await dialog("variable", "New variable");
    await stop("settings", "settings", showing("Providers"));
    await dialog("provider", "New provider");
    await dialog("connection", "Change shop");
    await stop("packages", "settings/packages", () => sees("shop.example.com"));
    await dialog("package", "Add packages");
    await stop("templates", "templates", showing("Starter"));
    await dialog("template", "Add to the project");
    await stop("knowledge", "knowledge", async () => {
      await page.getByRole("searchbox").first().fill("return shipping");
      await page.keyboard.press("Enter");
      await page.getByRole("article").first().waitFor();
    });
    await dialog("document", "Preview returns.md", "30 days");
  }

  async function testing() {
    await stop("tests", "tests", showing("ask.yaml"));
    await stop("test", "tests/ask.yaml", () => button("Run").click().then(showing("1 passed, 1 failed")));
    await stop("evaluations", "evaluations", showing("orders"));
    await stop("evaluation", "evaluations/orders", () => page.getByRole("textbox", { name: "evals/orders.yaml" }).waitFor());
    await dialog("evaluation-start", "Run", "This makes 2 runs");
    project.tenon("eval", "orders");
    await stop("evaluation-results", "evaluations/orders/results", () => page.reload().then(showing("Too few cases to tell")));
  }

  async function workflows() {
    await stop("canvas", "workflows/quote", () => choose("supervisor").then(() => button("Add a node").click()));
    await stop("canvas-branches", "workflows/inbox", () => node("start").waitFor());
    await stop("canvas-node", "workflows/refunds", () => choose("triage"));
    await stop("canvas-run", undefined, async () => {
      await page.reload();
      await tab("Run");
      await field("Message").fill("Please refund order 4821");
      await button("Start the run").click();
      await button("Approve").waitFor();
    });
    await stop("trace", undefined, async () => {
      await button("Approve").click();
      await sees("Completed");
      await page.getByRole("link", { name: "Open the trace" }).click();
      await page.getByRole("treeitem").filter({ hasText: "model" }).first().click();
    });
    await stop("trace-program", "runs/analysis", () => page.getByRole("treeitem").filter({ hasText: "run_code" }).first().click());
  }

  async function agents() {
    await stop("agent", "agents/support", async () => {
      await field("Message").fill("Where is order 4821?");
      await button("Send").click();
      await sees("Completed");
    });
    await stop("agent-code-mode", "agents/analyst", () => field("Most tool calls in a program").scrollIntoViewIfNeeded());
    await stop("schema", "schemas/Lead", showing("Structured answer"));
  }

  async function code() {
    await stop("node", "nodes/urgency", () => button("Save and call").click().then(showing("Returned")));
    await stop("node-settings", undefined, () => tab("Settings"));
    await stop("webhook", "tools/notify", showing("Address"));
    await stop("denied", "tools/stock", () => button("Test").click().then(() => button("Grant this").waitFor()));
    await dialog("grant", "Grant this");
    await stop("access", undefined, () => button("Open Access").click().then(showing("Grant its needs")));
    await stop("module", undefined, () => field("File").selectOption("lib/stock.js").then(showing("stockOf = async")));
    await dialog("new-module", "New file to import");
    await stop("menu", "tools/issue_refund", () => showing("issue_refund")().then(() => button("More").click()));
    await page.keyboard.press("Escape");
    await dialog("rename", () => menu("Rename").then(() => field("New name").fill("pay_back")), "agents/support.yaml");
    await dialog("delete", () => menu("Delete"), "support");
    await stop("tool", undefined, async () => {
      await tab("Schema");
      await write("Body", 'import { z } from "zod";\nreturn z.number().parse(input.amount);\n');
      await sees("Install a package");
    });
    await stop("text", undefined, () => tab("YAML").then(showing("input_schema")));
    project.write("tools/issue_refund.yaml", project.read("tools/issue_refund.yaml").replace(/^body:[^]*/m, "body: return 0\n"));
    await dialog("conflict", "Review");
  }

  try {
    await firstVisit();
    fill(project);
    await page.reload();
    for (const part of [lists, settings, testing, workflows, agents, code]) await part();
    return faults;
  } finally {
    await page.context().close();
    await project.close();
  }
}
