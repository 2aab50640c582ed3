// The files that a body imports, and errors on the editor's own lines.
import assert from "node:assert/strict";
import { test } from "node:test";
import { eventually, open } from "./support.mjs";

const importing = (from) => `description: Prices\nbody: |\n  import { rate } from "${from}";\n  return rate();\n`;
const problems = (page) => page.getByRole("list", { name: "Problems" });

test("a missing import is created, and its errors lead to its own lines", async (t) => {
  const { project, page, button, field, write, sees, save } = await open(t, { "tools/price.yaml": importing("../lib/rates.ts") }, "tools/price");
  await button("Create the file").click();
  assert.equal(await field("Path").inputValue(), "lib/rates.ts");
  await field("Path").fill("../rates.ts");
  await button("Create").click();
  await sees("is not the path of a module");
  await field("Path").fill("lib/rates.ts");
  await button("Create").dblclick();

  await write("lib/rates.ts", "export const unit: number = 1;\nexport const rate = () => 2 +* 3;\n");
  await save();
  await field("File").selectOption("Body");
  await problems(page).getByText("Line 2 of lib/rates.ts").click();
  await page.locator(".cm-lintRange-error", { hasText: "export const rate" }).waitFor();
  await sees(/^lib\/rates\.ts:2: SyntaxError/, problems(page));

  // A test saves the file, even one that is no longer shown.
  await write("lib/rates.ts", "type Rate = number;\nexport const rate = (): Rate => {\n  throw new Error('no rate');\n};\n");
  await field("File").selectOption("Body");
  await button("Test").click();
  await sees("Line 2: lib/rates.ts:3: no rate");
  await problems(page).getByText("Line 3 of lib/rates.ts").click();
  await write("lib/rates.ts", "export const rate = () => 42;\n");
  await page.keyboard.press("Control+Enter");
  await sees("42", page.getByRole("figure", { name: "Result" }));

  await button("Delete the file").click();
  await button("Delete", page.getByRole("dialog")).click();
  await button("Create the file").waitFor();
  await sees("Saved");
  assert.equal(project.has("lib/rates.ts"), false);
});

test("edits of an imported file outlast a reload and a failing server, and overwrite no other change", async (t) => {
  const files = { "tools/price.yaml": importing("../lib/rates.js"), "lib/rates.js": "export const rate = () => 1;\n" };
  const { project, page, button, field, write, sees, save } = await open(t, files, "tools/price");
  await button("New file to import").click();
  await field("Path").fill("lib/rates.js");
  await button("Create").click();
  await sees("exists; open it");
  await button("Cancel").click();

  await field("File").selectOption("lib/rates.js");
  await write("lib/rates.js", "export const rate = () => 2;\n");
  await page.reload();
  await field("File").getByText("lib/rates.js (unsaved)").waitFor({ state: "attached" });
  await page.route("**/api/modules/*", (route) => (route.request().method() === "PUT" ? route.abort() : route.fallback()));
  await button("Save").click();
  await sees("cannot be reached");
  await page.unroute("**/api/modules/*");
  await save();
  assert.equal(project.read("lib/rates.js"), "export const rate = () => 2;\n");

  await field("File").selectOption("lib/rates.js");
  await write("lib/rates.js", "export const rate = () => 3;\n");
  project.write("lib/rates.js", "export const rate = () => 4;\n");
  await page.keyboard.press("Control+s");
  await button("Review").waitFor();
  assert.equal(project.read("lib/rates.js"), "export const rate = () => 4;\n");
});

test("a PHP tool is made with a file that it requires, and an unknown package leads to the packages", async (t) => {
  const { page, button, field, write, sees, visit } = await open(t, { "tools/check.yaml": importing("zod") }, "tools/check");
  await page.getByRole("link", { name: "Install a package" }).click();
  await eventually(() => assert.match(page.url(), /#\/settings\/packages$/));

  await visit("tools/check");
  await field("Language").selectOption("PHP");
  await write("Body", "require 'lib/shared.php';\nreturn cents('12.50');\n");
  await button("New file to import").click();
  await button("Create").click();
  await write("lib/shared.php", "<?php\nfunction cents(string $amount): int { return (int) bcmul($amount, '100'); }\n");
  await button("Test").click();
  await sees("1250", page.getByRole("figure", { name: "Result" }));
});

test("a failed test names the editor's line, wherever the body is kept", async (t) => {
  const code = 'const a = 1;\nthrow new Error("no luck");\n';
  const files = {
    "tools/block.yaml": `description: Fails\n\nbody: |\n  ${code.replace("\n", "\n  ")}`,
    "tools/quoted.json": JSON.stringify({ description: "Fails", body: code }, null, 2),
    "tools/apart.yaml": "source: ../src/apart.js\n",
    "src/apart.js": code,
  };
  const { page, button, sees, visit } = await open(t, files);
  for (const name of ["block", "quoted", "apart"]) {
    await visit(`tools/${name}`);
    await page.getByRole("heading", { name }).waitFor();
    await button("Test").click();
    await sees(/^Line 2: no luck$/);
    await page.locator(".cm-lintRange-error", { hasText: "no luck" }).waitFor();
  }
});

test("a TypeScript source and its duplicate are TypeScript, and a source imports from its own folder", async (t) => {
  const files = {
    "tools/size.yaml": "source: size.ts\n",
    "tools/size.ts": "const size: number = 3;\nreturn size;\n",
    "tools/far.yaml": "source: ../src/far.js\n",
    "src/far.js": 'import { a } from "./near.js";\nreturn a;\n',
    "src/near.js": "export const a = 1;\n",
  };
  const { project, page, button, field, menu, visit, write, sees } = await open(t, files, "tools/size");
  await page.getByRole("textbox", { name: "Body" }).waitFor();
  assert.equal(await field("Language").locator(":checked").textContent(), "TypeScript");
  await menu("Duplicate");
  await button("Create").click();
  await page.getByRole("heading", { name: "size_copy" }).waitFor();
  assert.equal(project.tenon("tool", "call", "size_copy").result, 3);

  await visit("tools/far");
  await page.getByRole("heading", { name: "far" }).waitFor();
  await write("Body", 'import { a } from "./near.js";\nreturn a +* 1;\n');
  await sees("Line 2", problems(page));
  const checked = page.waitForResponse("**/unsaved_body/check");
  await write("Body", 'import { a } from "./near.js";\nreturn a + 1;\n');
  await checked;
  await problems(page).waitFor({ state: "detached" });
});
