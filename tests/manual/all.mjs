// The manual, held against the real binary. docs/developing.md says how a page is read.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { describe, test } from "node:test";

import { assertParses } from "./commands.mjs";
import { follow } from "./examples.mjs";
import { manual, read } from "./markdown.mjs";
import { PAGES } from "./pages.mjs";
import { assertSettingsListed, assertVariablesListed } from "./reference.mjs";
import { temporaryFolder } from "./shell.mjs";

/** They begin as commands do. */
const NO_COMMANDS = ["tenon COMMAND --help", "tenon plugin 1"];

const pages = manual();
const chosen = process.argv.slice(2);
for (const name of [...Object.keys(PAGES), ...chosen]) {
  assert.ok(pages.some((page) => page.name === name), `the manual has no page ${name}`);
}

function leadsNowhere(page, link) {
  const [relative, anchor] = link.split("#");
  const file = relative ? path.resolve(path.dirname(page.file), relative) : page.file;
  return !fs.existsSync(file) || (anchor && !read(file).anchors.includes(anchor));
}

for (const page of pages.filter(({ name }) => chosen.length === 0 || chosen.includes(name))) {
  describe(page.name, () => {
    test("its links lead somewhere, and one leads to it", () => {
      assert.deepEqual(page.links.filter((link) => !URL.canParse(link) && leadsNowhere(page, link)), []);
      const leadsHere = (link) => path.basename(link.split("#")[0]) === page.name;
      assert.ok(pages.some((other) => other.links.some(leadsHere)), "no page links to it");
    });

    test("the commands in its prose parse", (t) => {
      const commands = page.spans.filter((span) => span.startsWith("tenon ") && !NO_COMMANDS.includes(span));
      assertParses(temporaryFolder(t), commands.join("\n"));
    });

    if (page.blocks.length > 0) test("its examples work", (t) => follow(t, page, PAGES[page.name] ?? {}));

    if (page.name === "reference.md") {
      test("it lists every setting", (t) => assertSettingsListed(t, page));
      test("it lists every variable", () => assertVariablesListed(page));
    }
  });
}
