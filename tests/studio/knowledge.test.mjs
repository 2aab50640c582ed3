import assert from "node:assert/strict";
import { lstatSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { open, Project, REPOSITORY } from "./support.mjs";

const BASES = { "knowledge/faq/returns.md": "Return an item within 30 days.", "knowledge/menu/soup.md": "Leek soup." };

async function upload(page, files) {
  const [chooser] = await Promise.all([page.waitForEvent("filechooser"), page.getByRole("button", { name: "Upload" }).click()]);
  await chooser.setFiles(Object.entries(files).map(([name, content]) => ({ name, mimeType: "text/plain", buffer: Buffer.from(content) })));
}

async function search(page, query) {
  await page.getByRole("searchbox").fill(query);
  await page.keyboard.press("Enter");
}

test("documents are uploaded, indexed, previewed, replaced and deleted, and skipped ones say why", async (t) => {
  const { project, page, button, sees } = await open(t, BASES, "knowledge");
  const row = (name) => page.getByRole("listitem").filter({ hasText: name });
  await sees("Not indexed", row("returns.md"));
  await upload(page, {
    "50% off? #1 ü.html": "<h1>Sale</h1><script>alert(1)</script><p>Lamps are cheap &lt;b&gt;today&lt;/b&gt;",
    "leave.docx": readFileSync(join(REPOSITORY, "host/knowledge/tests/samples/leave.docx")),
    "photo.png": [0x89, 0, 0xff],
    "returns.md": "Return an item within 60 days.",
    ".env": "KEY=1",
    "huge.txt": Buffer.alloc((20 << 20) + 1),
  });
  await sees(/Skipped/, row("photo.png"));
  await sees("It is not UTF-8 text", row("photo.png"));
  await sees(/\d chunks?/, row("leave.docx"));
  await sees(/\.env was not uploaded.*cannot name a document/);
  await sees(/huge\.txt was not uploaded.*20 MB/);
  await sees("The base already has returns.md");
  assert.match(project.read("knowledge/faq/returns.md"), /30 days/);
  await button("Replace").dblclick();
  await button("Replace").waitFor({ state: "detached" });
  await search(page, "return");
  await sees("60 days", page.getByRole("article"));

  await button("Preview 50% off? #1 ü.html").click();
  assert.equal(await page.getByRole("dialog").locator("pre").innerText(), "# Sale\n\nLamps are cheap <b>today</b>");
  await page.keyboard.press("Escape");
  await button("Delete returns.md").click();
  await button("Delete", page.getByRole("dialog")).dblclick();
  await row("returns.md").waitFor({ state: "detached" });
  await search(page, "return");
  await sees(/0 hits.*2 documents, without 1 skipped file/);
});

test("one base's hits and failures never show under another", async (t) => {
  const { project, page, button, field, sees } = await open(t, BASES, "knowledge");
  await search(page, "return");
  await sees("30 days", page.getByRole("article"));
  await field("Knowledge base").selectOption("menu");
  await sees("soup.md");
  assert.equal(await page.getByRole("article").count(), 0);

  await page.route("**/index", (route) => route.fulfill({ status: 502, json: { error: { message: "the provider is down" } } }));
  await upload(page, { "tea.md": "Green tea." });
  await sees("The provider is down");
  await sees("The next search first indexes 2 documents");
  assert.ok(project.has("knowledge/menu/tea.md"));
  await field("Knowledge base").selectOption("faq");
  await sees("returns.md");
  assert.equal(await page.getByRole("alert").count(), 0);
  await page.unroute("**/index");
  await field("Knowledge base").selectOption("menu");
  await button("Index now").click();
  await sees("1 chunk", page.getByRole("listitem").filter({ hasText: "tea.md" }));
});

test("no document's name leaves its base or changes a definition", async (t) => {
  const project = new Project({ ...BASES, "tools/t.yaml": "body: return 1", "tenon.toml": "" });
  t.after(() => project.close());
  const links = { "faq/out": "../../tools", "faq/t.yaml": "../../tools/t.yaml", tools: "../tools", all: "..", above: "../.." };
  Object.entries(links).forEach(([link, target]) => symlinkSync(target, join(project.root, "knowledge", link)));
  await project.serve();
  const send = (method, base, name) =>
    project.api(method, `knowledge/${encodeURIComponent(base)}/documents/${encodeURIComponent(name)}?replace=true`, method === "PUT" ? "new" : undefined);
  const refused = {
    faq: ["../../tools/t.yaml", "../menu/soup.md", join(project.root, "tenon.toml"), "a//b", "a\\b", "a\0b", "a\nb", "x".repeat(256), "out/t.yaml", "returns.md/a"],
    tools: ["t.yaml", "new.yaml"],
    all: ["tenon.toml", "tools/t.yaml"],
    above: ["workshop/tenon.toml"],
  };
  for (const [base, name] of Object.entries(refused).flatMap(([base, names]) => names.map((name) => [base, name]))) {
    for (const method of ["PUT", "DELETE"]) assert.equal((await send(method, base, name)).status, 400, `${method} ${base} ${name}`);
  }
  assert.equal((await send("PUT", "../tools", "t.yaml")).status, 404);
  assert.equal((await send("GET", "faq", "../../tenon.toml")).status, 404);
  assert.match((await send("GET", "faq", "t.yaml")).text, /"chunks":\[\].*symbolic link/);

  assert.equal((await send("PUT", "faq", "t.yaml")).status, 204);
  assert.ok(lstatSync(join(project.root, "knowledge/faq/t.yaml")).isFile());
  assert.deepEqual([project.read("tools/t.yaml"), project.read("tenon.toml"), project.has("tools/new.yaml")], ["body: return 1", "", false]);
});

test("a base is made, filled and switched to hybrid search without leaving the page", async (t) => {
  const { project, page, button, field, sees } = await open(t, { ...BASES, "tenon.toml": "# Ours\n" }, "knowledge");
  await button("New base").click();
  await field("Name").fill("../tools");
  await button("Review").click();
  await sees(/cannot name/, page.getByRole("dialog"));
  await field("Name").fill("shop");
  await button("Review").click();
  await sees("Makes the folder knowledge/shop");
  await button("Apply").dblclick();
  await sees("No documents yet");
  await upload(page, { "tea.md": "Green tea." });
  await sees("1 chunk");
  assert.equal(project.read("knowledge/shop/tea.md"), "Green tea.");

  await button("Settings", page.getByRole("main")).click();
  await field("Provider of embeddings").fill("scripted");
  await field("Model of embeddings").fill("words");
  await field("Most hits", page.getByRole("dialog")).fill("0");
  await button("Review").click();
  await sees(/top_k is 0/, page.getByRole("dialog"));
  await field("Most hits", page.getByRole("dialog")).fill("3");
  await button("Review").click();
  await sees("The documents of shop and its queries go to scripted");
  await button("Apply").click();
  await button("Index now").click();
  await sees("1 chunk");
  assert.match(project.read("tenon.toml"), /^# Ours\n\s*\[knowledge\.shop\]\nembeddings_provider = "scripted"\n/);
});
