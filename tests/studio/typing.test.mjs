// What is typed or imported is what the file gets.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { holds, open } from "./support.mjs";

test("Enter begins a line, unless a completion has been chosen", async (t) => {
  const text = "input_schema: {type: object, properties: {name: {type: string}}}\nsource: a.js\n";
  const { project, page, save } = await open(t, { "tools/a.yaml": text, "tools/a.js": "" }, "tools/a");
  const { keyboard } = page;
  const offered = async () => {
    await page.getByRole("option", { name: "input.name" }).waitFor();
    // The editor heeds no key for a list that has only just opened.
    await page.waitForTimeout(300);
  };
  await page.getByRole("textbox", { name: "Body" }).click();
  await keyboard.type("const { name } = input");
  await offered();
  await keyboard.press("Enter");
  await keyboard.type("// Greets by input");
  await page.waitForTimeout(500);
  await keyboard.press("Enter");
  await keyboard.type("return input.na");
  await offered();
  await keyboard.press("ArrowDown");
  await keyboard.press("Enter");
  await save();
  assert.equal(project.read("tools/a.js"), "const { name } = input\n// Greets by input\nreturn input.name");
});

const NODES = [
  { id: "start", type: "start", next: "set" },
  { id: "set", type: "set_state", data: { key: "v", value: 12.5 }, next: "done" },
  { id: "done", type: "stop", data: { reply: "is {{v}}" } },
];

for (const ending of ["yaml", "json"]) {
  test(`a typed number keeps its digits in a .${ending} file, a run and an export`, async (t) => {
    const [file, text] = [`workflows/w.${ending}`, JSON.stringify({ nodes: NODES })];
    const { project, page, choose, field, menu, sees } = await open(t, { [file]: text }, "workflows/w");
    for (const digits of ["12.50", "1.10", "123456789012345678901234"]) {
      await choose("set");
      await field("Value").fill("");
      await field("Value").pressSequentially(digits);
      await page.keyboard.press("Control+Enter");
      await page.getByRole("log").getByText("State", { exact: true }).click();
      await sees(`"v": ${digits},`, page.getByRole("log"));
      assert.match(project.read(file), new RegExp(`value"?: ?${digits}}`));
      await page.reload();
      await choose("set");
      await holds(field("Value"), digits);
      const [download] = await Promise.all([page.waitForEvent("download"), menu("Export as Studio JSON")]);
      assert.ok(readFileSync(await download.path(), "utf8").includes(`"value": ${digits}\n`));
    }
  });
}

test("a field's default has the field's type", async (t) => {
  const { page, tab, button, field, sees } = await open(t, { "tools/a.yaml": "body: return `${typeof input.field} ${input.field}`\n" }, "tools/a");
  const gives = async (result) => {
    await button("Test").click();
    await sees(result, page.getByRole("figure", { name: "Result" }));
    await tab("Schema");
  };
  await tab("Schema");
  await button("Add a field").click();
  await field("Default").fill("10115");
  await gives("string 10115");
  await field("Type").selectOption("integer");
  await gives("number 10115");
  await field("Type").selectOption("string");
  await gives("string 10115");
});

test("a file that is not in UTF-8 is not imported", async (t) => {
  const { project, page, button, sees } = await open(t, {}, "agents");
  const text = "instructions: Sers un café.\n";
  const pick = async (encoding) => {
    const [chooser] = await Promise.all([page.waitForEvent("filechooser"), button("Import").click()]);
    await chooser.setFiles({ name: `${encoding}.yaml`, mimeType: "application/yaml", buffer: Buffer.from(text, encoding) });
  };
  for (const encoding of ["latin1", "utf16le"]) {
    await pick(encoding);
    await sees(`${encoding}.yaml is not in UTF-8`);
  }
  await pick("utf8");
  await button("Create").click();
  await page.getByRole("heading", { name: "utf8" }).waitFor();
  assert.deepEqual([project.files(), project.read("agents/utf8.yaml")], [["agents/utf8.yaml"], text]);
});
